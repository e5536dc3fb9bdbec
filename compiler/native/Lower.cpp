#include "compiler/native/Lower.h"

#include "compiler/import/linalg/read/Lower.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

#include <numeric>

using namespace mlir;

namespace tensmith::native {
namespace {

LogicalResult checkTypes(Operation *op, TypeRange types) {
  for (Type type : types) {
    if (isa<TensorType>(type))
      return op->emitError("tensors cannot be mixed with memrefs; compile a program on tensors as "
                           "a model");
    if (auto memref = dyn_cast<MemRefType>(type); memref && !memref.isStrided())
      return op->emitError() << "the layout of " << type << " cannot be told by strides";
  }
  return success();
}

/// Upstream would call a support library for a copy that is not contiguous.
void copyInLoops(memref::CopyOp copy) {
  if (isa<UnrankedMemRefType>(copy.getSource().getType()) ||
      isa<UnrankedMemRefType>(copy.getTarget().getType()))
    return;
  OpBuilder builder(copy);
  linalg::makeMemRefCopyOp(builder, copy.getLoc(), copy.getSource(), copy.getTarget());
  copy.erase();
}

/// Moves the loop along the result's rows inside the reductions, if no operand is then read across
/// its rows. LLVM can vectorize that, and each sum keeps its order.
void putRowsInnermost(linalg::LinalgOp op) {
  if (op.getNumReductionLoops() == 0 || op.getNumDpsInits() != 1)
    return;
  ArrayRef<AffineExpr> written = op.getIndexingMapsArray().back().getResults();
  auto row = written.empty() ? nullptr : dyn_cast<AffineDimExpr>(written.back());
  if (!row || llvm::any_of(op.getIndexingMapsArray(), [&](AffineMap map) {
        return map.getNumResults() > 1 &&
               map.dropResult(map.getNumResults() - 1).isFunctionOfDim(row.getPosition());
      }))
    return;
  SmallVector<unsigned> order(op.getNumLoops());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + row.getPosition(), order.begin() + row.getPosition() + 1,
              order.end());
  IRRewriter rewriter(op);
  FailureOr<linalg::GenericOp> generic = isa<linalg::GenericOp>(op)
                                             ? cast<linalg::GenericOp>(op.getOperation())
                                             : linalg::generalizeNamedOp(rewriter, op);
  if (succeeded(generic))
    (void)linalg::interchangeGenericOp(rewriter, *generic, order);
}

} // namespace

void registerDialects(DialectRegistry &registry) {
  program::registerUpstreamDialects(registry);
  registry.insert<affine::AffineDialect, LLVM::LLVMDialect, memref::MemRefDialect,
                  vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

LogicalResult prepareFunctions(ModuleOp module) {
  WalkResult checked = module.walk<WalkOrder::PreOrder>([](Operation *op) -> WalkResult {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function)
      return checkTypes(op, op->getResultTypes());
    if (function.isPublic())
      op->setAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName(), UnitAttr::get(op->getContext()));
    return success(succeeded(checkTypes(op, function.getArgumentTypes())) &&
                   succeeded(checkTypes(op, function.getResultTypes())));
  });
  if (checked.wasInterrupted())
    return failure();
  module.walk(copyInLoops);
  return success();
}

LogicalResult lowerToLlvmDialect(ModuleOp module) {
  module.walk(putRowsInnermost);
  PassManager passes(module.getContext());
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(createConvertVectorToSCFPass());
  passes.addPass(createConvertComplexToStandardPass());
  // Older C libraries have no routines for bf16.
  passes.addPass(math::createMathExtendToSupportedTypes());
  passes.addPass(arith::createArithEmulateUnsupportedFloats({{"bf16"}, "f32"}));
  passes.addPass(arith::createArithExpandOpsPass({.includeBf16 = true}));
  passes.addPass(memref::createExpandReallocPass());
  passes.addPass(memref::createExpandOpsPass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertVectorToLLVMPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createConvertMathToLibmPass());
  passes.addPass(createConvertComplexToLLVMPass());
  passes.addPass(createFinalizeMemRefToLLVMConversionPass());
  passes.addPass(createConvertIndexToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertFuncToLLVMPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createUBToLLVMConversionPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
  if (failed(passes.run(module)))
    return failure();
  WalkResult checked = module.getBody()->walk([](Operation *op) -> WalkResult {
    if (isa<LLVM::LLVMDialect>(op->getDialect()) || isa<UnrealizedConversionCastOp>(op))
      return success();
    return op->emitError() << op->getName() << " is not supported in a function on memrefs";
  });
  return failure(checked.wasInterrupted());
}

} // namespace tensmith::native
