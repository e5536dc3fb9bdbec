// The only file that includes the headers of TOSA and linalg, which are slow to compile.
#include "compiler/import/linalg/read/Lower.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToMLProgram/TosaToMLProgram.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace tensmith::program {
namespace {

// clang-format off
constexpr StringLiteral kLoweredOps[] = {
    "affine.apply", "affine.max", "affine.min", "cf.br", "cf.cond_br", "cf.switch",
    "linalg.winograd_filter_transform", "linalg.winograd_input_transform",
    "linalg.winograd_output_transform", "scf.forall",
    "tosa.abs", "tosa.add", "tosa.apply_scale", "tosa.argmax", "tosa.arithmetic_right_shift",
    "tosa.avg_pool2d", "tosa.bitwise_and", "tosa.bitwise_not", "tosa.bitwise_or",
    "tosa.bitwise_xor", "tosa.cast", "tosa.ceil", "tosa.clamp", "tosa.clz", "tosa.concat",
    "tosa.cond_if", "tosa.conv2d", "tosa.conv3d", "tosa.cos", "tosa.depthwise_conv2d",
    "tosa.equal", "tosa.erf", "tosa.exp", "tosa.floor", "tosa.gather",
    "tosa.greater", "tosa.greater_equal", "tosa.intdiv", "tosa.log", "tosa.logical_and",
    "tosa.logical_left_shift", "tosa.logical_not", "tosa.logical_or", "tosa.logical_right_shift",
    "tosa.logical_xor", "tosa.matmul", "tosa.max_pool2d", "tosa.maximum", "tosa.minimum",
    "tosa.mul", "tosa.negate", "tosa.pad", "tosa.pow", "tosa.reciprocal", "tosa.reduce_all",
    "tosa.reduce_any", "tosa.reduce_max", "tosa.reduce_min", "tosa.reduce_product",
    "tosa.reduce_sum", "tosa.rescale", "tosa.reshape", "tosa.reverse",
    "tosa.rsqrt", "tosa.select", "tosa.sigmoid", "tosa.sin", "tosa.slice",
    "tosa.sub", "tosa.table", "tosa.tanh", "tosa.variable",
    "tosa.variable_read", "tosa.variable_write", "tosa.while_loop",
};
// clang-format on

/// TOSA's ops take their scales and zero points as operands, so those in a type are only a label.
void useStorageTypes(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](quant::QuantizedType type) -> Type {
    return IntegerType::get(type.getContext(), type.getStorageTypeIntegralWidth(),
                            type.isSigned() ? IntegerType::Signless : IntegerType::Unsigned);
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

/// Its steps may run in any order, so they run in loops.
void runInOrder(scf::ForallOp op) {
  OpBuilder builder(op);
  auto step = [&](OpBuilder &inner, Location location, ValueRange indices, ValueRange carried) {
    IRMapping values;
    values.map(op.getInductionVars(), indices);
    values.map(op.getRegionOutArgs(), carried);
    for (Operation &member : op.getBody()->without_terminator())
      inner.clone(member, values);
    for (Operation &member : op.getTerminator().getYieldingOps()) {
      auto slice = cast<tensor::ParallelInsertSliceOp>(inner.clone(member, values));
      values.map(cast<tensor::ParallelInsertSliceOp>(member).getDest(),
                 tensor::InsertSliceOp::create(inner, location, slice.getSource(), slice.getDest(),
                                               slice.getMixedOffsets(), slice.getMixedSizes(),
                                               slice.getMixedStrides()));
      slice.erase();
    }
    scf::ValueVector next;
    for (Value shared : op.getRegionOutArgs())
      next.push_back(values.lookup(shared));
    return next;
  };
  op.replaceAllUsesWith(scf::buildLoopNest(builder, op.getLoc(), op.getLowerBound(builder),
                                           op.getUpperBound(builder), op.getStep(builder),
                                           op.getOutputs(), step)
                            .results);
  op.erase();
}

LogicalResult prepare(ModuleOp module) {
  useStorageTypes(module);
  module.walk(runInOrder);
  PassManager passes(module.getContext());
  passes.addPass(createLiftControlFlowToSCFPass());
  // TOSA's conversions count on results being as static as their operands make them.
  passes.nest<func::FuncOp>().addPass(tosa::createTosaInferShapesPass());
  return passes.run(module);
}

} // namespace

void registerUpstreamDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect, complex::ComplexDialect,
                  func::FuncDialect, linalg::LinalgDialect, math::MathDialect,
                  ml_program::MLProgramDialect, quant::QuantDialect, scf::SCFDialect,
                  tensor::TensorDialect, tosa::TosaDialect, ub::UBDialect>();
}

ArrayRef<StringLiteral> loweredOps() { return kLoweredOps; }

LogicalResult lowerToLinalg(ModuleOp module) {
  if (failed(prepare(module)))
    return failure();
  MLIRContext *context = module.getContext();
  TypeConverter toSignless;
  tosa::populateTosaTypeConversion(toSignless);
  RewritePatternSet patterns(context);
  tosa::populateTosaToLinalgNamedConversionPatterns(toSignless, &patterns, {});
  tosa::populateTosaToLinalgConversionPatterns(toSignless, &patterns);
  tosa::populateTosaToTensorConversionPatterns(toSignless, &patterns);
  tosa::populateTosaRescaleToArithConversionPatterns(&patterns);
  tosa::populateTosaToSCFConversionPatterns(&patterns);
  tosa::populateTosaToMLProgramConversionPatterns(&patterns);
  linalg::populateDecomposeWinogradOpsPatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);

  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  for (StringLiteral name : kLoweredOps)
    target.addIllegalOp(OperationName(name, context));
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyPartialConversion(module, target, std::move(patterns), config);
}

std::optional<Structure> structureOf(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return std::nullopt;
  return Structure{structured.getIndexingMapsArray(),
                   llvm::map_to_vector(structured.getIteratorTypesArray(), [](auto kind) {
                     return kind == utils::IteratorType::reduction;
                   })};
}

std::optional<int64_t> lengthOfTosaShape(Type type) {
  auto shape = dyn_cast<tosa::shapeType>(type);
  return shape ? std::optional<int64_t>(shape.getRank()) : std::nullopt;
}

std::optional<StringRef> nameOfResizeMode(Attribute attribute) {
  auto mode = dyn_cast<tosa::ResizeModeAttr>(attribute);
  return mode ? std::optional(tosa::stringifyResizeMode(mode.getValue())) : std::nullopt;
}

bool isStructured(OperationName name) { return name.hasInterface<linalg::LinalgOp>(); }

} // namespace tensmith::program
