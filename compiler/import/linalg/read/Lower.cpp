// The only file that includes the headers of TOSA and linalg, which are slow to compile.
#include "compiler/import/linalg/read/Lower.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToMLProgram/TosaToMLProgram.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace tensmith::program {
namespace {

// clang-format off
constexpr StringLiteral kLoweredOps[] = {
    "affine.apply", "affine.max", "affine.min", "cf.br", "cf.cond_br", "cf.switch",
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
    "tosa.sub", "tosa.table", "tosa.tanh", "tosa.tile", "tosa.transpose", "tosa.variable",
    "tosa.variable_read", "tosa.variable_write", "tosa.while_loop",
};
// clang-format on

LogicalResult liftBranches(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.addPass(createLiftControlFlowToSCFPass());
  return passes.run(module);
}

} // namespace

void registerUpstreamDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                  linalg::LinalgDialect, math::MathDialect, ml_program::MLProgramDialect,
                  scf::SCFDialect, tensor::TensorDialect, tosa::TosaDialect, ub::UBDialect>();
}

ArrayRef<StringLiteral> loweredOps() { return kLoweredOps; }

LogicalResult lowerToLinalg(ModuleOp module) {
  if (failed(liftBranches(module)))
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
