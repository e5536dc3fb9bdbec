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

/// The maps that compute a tensor from weights alone, and the narrowest form of those weights.
struct Decoder {
  llvm::SetVector<Operation *> maps;
  llvm::SetVector<Value> stored;
  size_t size = 0;

  double storedBytes() const {
    double bytes = 0;
    for (Value tensor : stored)
      bytes += estimate(typeOf(tensor).getBytes());
    return bytes;
  }

  bool widens() const {
    return llvm::any_of(maps, [](Operation *map) {
      return llvm::any_of(map->getRegion(0).front(),
                          llvm::IsaPred<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp,
                                        arith::SIToFPOp, arith::UIToFPOp>);
    });
  }

  bool add(Value tensor) {
    constexpr size_t kMaxOps = 192;
    if (tensor.getDefiningOp<ConstantOp>()) {
      stored.insert(tensor);
      return true;
    }
    auto map = tensor.getDefiningOp<MapOp>();
    if (!map || !hasSmallIndices(map))
      return false;
    Decoder inner{.size = size + map.getBody().front().getOperations().size()};
    if (inner.size > kMaxOps ||
        !llvm::all_of(readsOf(map), [&](ReadOp read) { return inner.add(read.getTensor()); }))
      return false;
    size = inner.size;
    // Training leaves float weights that are quantized first. That step is left to be folded.
    if (inner.storedBytes() >= 2 * estimate(typeOf(tensor).getBytes()) && !viewedRead(map)) {
      stored.insert(tensor);
      return true;
    }
    maps.insert(map);
    maps.insert_range(inner.maps);
    stored.insert_range(inner.stored);
    return true;
  }
};

void inlineDecoders(ComputeOp op) {
  constexpr double kLargestShare = 0.6;
  DenseSet<Operation *> chosen;
  for (ReadOp read : readsOf(op)) {
    bool isTable = !read.getDynamic().empty() && shapeOf(read.getTensor()).size() > 1;
    Decoder decoder;
    if ((isa<ContractOp>(op) || isTable) && decoder.add(read.getTensor()) && decoder.widens() &&
        !decoder.stored.empty() &&
        decoder.storedBytes() <= kLargestShare * estimate(typeOf(read.getTensor()).getBytes()))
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
