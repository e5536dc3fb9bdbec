// LLVM carries a bf16 from one block to the next as an f32, and narrows it again with a library
// call. So even a loop or a masked load that does no arithmetic must not see the type.
#include "compiler/codegen/math/BF16Storage.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tensmith {
namespace {

bool isBF16(Type type) { return getElementTypeOrSelf(type).isBF16(); }

/// Whether the op means the same on any type of the same width.
bool onlyMovesBits(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (dialect == "vector")
    return !isa<vector::ContractionOp, vector::OuterProductOp, vector::MultiDimReductionOp,
                vector::ScanOp, vector::PrintOp>(op);
  if (dialect == "memref")
    return op->getName().stripDialect() != "atomic_rmw";
  return llvm::is_contained({"builtin", "cf", "func", "scf", "ub"}, dialect) ||
         op->hasTrait<OpTrait::ConstantLike>() ||
         isa<arith::BitcastOp, arith::SelectOp, LLVM::LoadOp, LLVM::StoreOp, LLVM::MaskedLoadOp,
             LLVM::MaskedStoreOp, LLVM::masked_gather, LLVM::masked_scatter>(op);
}

} // namespace

void storeBF16AsIntegers(Operation *root) {
  bool hasBF16 = false, canRetype = true;
  root->walk([&](Operation *op) {
    if (llvm::any_of(op->getOperandTypes(), isBF16) || llvm::any_of(op->getResultTypes(), isBF16)) {
      hasBF16 = true;
      canRetype &= onlyMovesBits(op);
    }
  });
  if (!hasBF16 || !canRetype)
    return;

  Type i16 = IntegerType::get(root->getContext(), 16);
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](BFloat16Type) { return i16; });
  replacer.addReplacement([&](FloatAttr number) -> Attribute {
    if (!isBF16(number.getType()))
      return number;
    return IntegerAttr::get(i16, number.getValue().bitcastToAPInt());
  });
  replacer.addReplacement([&](DenseFPElementsAttr numbers) -> Attribute {
    return isBF16(numbers.getType()) ? numbers.bitcast(i16) : numbers;
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace tensmith
