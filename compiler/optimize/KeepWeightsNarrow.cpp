// Folding would store a dequantized or widened weight at its full size. So its arithmetic moves
// into the products and gathers that read it, where nothing folds it:
//
//   %w = map { itofp(read %codes) * read %scales }      contract { ... } times {
//   contract { ... } times { read %w }              ->    itofp(read %codes) * read %scales }
#include "compiler/graph/Inline.h"
#include "compiler/optimize/Passes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// The maps that compute a tensor from constants alone.
struct Decoder {
  DenseSet<Operation *> maps, constants;
  double storedBytes = 0;
  size_t size = 0;
  bool widens = false;

  bool add(Value tensor) {
    constexpr size_t kMaxOps = 192;
    if (auto constant = tensor.getDefiningOp<ConstantOp>()) {
      storedBytes += constants.insert(constant).second ? estimate(typeOf(tensor).getBytes()) : 0;
      return true;
    }
    auto map = tensor.getDefiningOp<MapOp>();
    if (!map || !hasSmallIndices(map))
      return false;
    maps.insert(map);
    for (Operation &op : map.getBody().front()) {
      widens |=
          isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp, arith::UIToFPOp>(op);
      if (++size > kMaxOps || (isa<ReadOp>(op) && !add(cast<ReadOp>(op).getTensor())))
        return false;
    }
    return true;
  }
};

void inlineDecoders(ComputeOp op) {
  constexpr double kLargestShare = 0.6;
  DenseSet<Operation *> chosen;
  for (ReadOp read : readsOf(op)) {
    bool isTable = !read.getDynamic().empty() && shapeOf(read.getTensor()).size() > 1;
    Decoder decoder;
    if ((isa<ContractOp>(op) || isTable) && decoder.add(read.getTensor()) && decoder.widens &&
        decoder.storedBytes > 0 &&
        decoder.storedBytes <= kLargestShare * estimate(typeOf(read.getTensor()).getBytes()))
      chosen.insert_range(decoder.maps);
  }
  if (!chosen.empty())
    inlineMaps(op, [&](MapOp map) { return chosen.contains(map); });
}

} // namespace

void keepWeightsNarrow(func::FuncOp function) {
  // Only maps that come earlier are erased.
  for (Operation *op : graphOpsOf(function))
    if (isa<ContractOp, MapOp>(op))
      inlineDecoders(cast<ComputeOp>(op));
  eraseDeadOps(function);
}

} // namespace tensmith
