#include "compiler/target/vulkan/Lower.h"

#include "compiler/base/CompileError.h"
#include "compiler/codegen/math/EmulateFma.h"
#include "compiler/codegen/math/ExpandMath.h"
#include "compiler/codegen/math/Expression.h"
#include "compiler/graph/Graph.h"
#include "compiler/target/vulkan/DriverFaults.h"
#include "compiler/target/vulkan/NarrowTypes.h"
#include "format/ShaderAbi.h"

#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/SPIRV/Serialization.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tensmith::vulkan {
namespace {

using ieee::Int, ieee::Real;
using spirv::Capability, spirv::Extension;

void tidy(spirv::FuncOp function) {
  IRRewriter rewriter(function);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

Value fuseMultiplyAdd(ImplicitLocOpBuilder &ir, Operation *op) {
  auto mayFuse = [](auto typed) {
    return typed && bitEnumContainsAny(typed.getFastmath(), arith::FastMathFlags::contract);
  };
  if (!mayFuse(dyn_cast<arith::AddFOp>(op)) ||
      op->getResult(0).getType().getIntOrFloatBitWidth() < 32)
    return {};
  for (unsigned n : {0, 1})
    if (auto product = op->getOperand(n).getDefiningOp<arith::MulFOp>(); mayFuse(product))
      return math::FmaOp::create(ir, product.getLhs(), product.getRhs(), op->getOperand(1 - n),
                                 arith::FastMathFlags::contract);
  return {};
}

/// The ops that upstream has no conversion for, or a wrong one.
Value expandRest(ImplicitLocOpBuilder &ir, Operation *op) {
  if (isa<math::TruncOp>(op)) {
    Real x{{&ir, op->getOperand(0)}};
    return copysign(x.emit<math::FloorOp, Real>(abs(x).value), x).value;
  }
  if (isa<arith::RemSIOp>(op)) {
    Int a{{&ir, op->getOperand(0)}}, b{{&ir, op->getOperand(1)}};
    return (a - a.emit<arith::DivSIOp, Int>(a.value, b.value) * b).value;
  }
  if (!isa<arith::FloorDivSIOp>(op))
    return {};
  // Of an index, by a positive number: ~(~a / b) for a negative a.
  Int a{{&ir, op->getOperand(0)}}, sign = shiftRightSigned(a, a.width() - 1);
  return (a.emit<arith::DivUIOp, Int>((a ^ sign).value, op->getOperand(1)) ^ sign).value;
}

/// Vulkan lets an f32 quotient or root be several units off, so that `floor(6 / 3)` may be 1. One
/// step of Newton's method makes exact results exact.
void refineDivisions(spirv::FuncOp function) {
  spirv::SpecConstantOp flag;
  rewriteEach(function, [&](ImplicitLocOpBuilder &ir, Operation *op) -> Value {
    if (!isa<arith::DivFOp, math::SqrtOp>(op) || !op->getResult(0).getType().isF32())
      return {};
    if (!flag) {
      OpBuilder before(function);
      flag =
          spirv::SpecConstantOp::create(before, op->getLoc(), "refines", before.getBoolAttr(true));
      flag->setAttr("spec_id", before.getI32IntegerAttr(kRefinesConstant));
    }
    Real x{{&ir, op->getOperand(0)}}, rough{{&ir, ir.clone(*op)->getResult(0)}};
    Real y = isa<math::SqrtOp>(op) ? rough : Real{{&ir, op->getOperand(1)}};
    Real error = fma(-rough, y, x),
         better = fma(error, (isa<math::SqrtOp>(op) ? 0.5 : 1) / y, rough);
    ieee::Mask refines{{&ir, spirv::ReferenceOfOp::create(ir, ir.getI1Type(), flag.getSymName())}};
    // Zeros keep their signs, and infinities make the step NaN.
    return select(refines & (abs(better) < ieee::kInfinity) & (abs(error) > 0), better, rough)
        .value;
  });
}

/// Upstream's conversion leaves the results of a loop that takes no step undefined.
void guardLoop(scf::ForOp loop) {
  if (loop.getNumResults() == 0 || matchPattern(loop.getUpperBound(), m_Constant()))
    return;
  ImplicitLocOpBuilder ir(loop.getLoc(), loop);
  Value runs = arith::CmpIOp::create(ir, arith::CmpIPredicate::slt, loop.getLowerBound(),
                                     loop.getUpperBound());
  auto branch = scf::IfOp::create(ir, loop.getResultTypes(), runs, /*withElseRegion=*/true);
  loop.replaceAllUsesWith(branch);
  loop->moveBefore(branch.thenBlock(), branch.thenBlock()->end());
  for (auto [block, results] : {std::pair(branch.thenBlock(), ValueRange(loop.getResults())),
                                {branch.elseBlock(), ValueRange(loop.getInitArgs())}}) {
    ir.setInsertionPointToEnd(block);
    scf::YieldOp::create(ir, results);
  }
}

/// The first op with a 64-bit type that the target lacks, as an error.
std::string findMissingType(spirv::FuncOp function, const Environment &environment) {
  std::string error;
  for (bool isFloat : {true, false}) {
    if (isFloat ? environment.hasFloat64 : environment.hasInt64)
      continue;
    function.walk([&](Operation *op) {
      auto isMissing = [&](Type type) { return isFloat ? type.isF64() : type.isInteger(64); };
      if (!error.empty() || llvm::none_of(op->getResultTypes(), isMissing))
        return;
      std::string place = graph::errorPrefixOf(op->getLoc());
      error = fmt::format("{}it computes in {}, and target {} has no {}",
                          place.empty() ? graph::errorPrefixOf(function.getLoc()) : place,
                          isFloat ? "f64" : "64-bit integers", environment.name,
                          isFloat ? "shaderFloat64" : "shaderInt64");
    });
  }
  return error;
}

LogicalResult convert(spirv::FuncOp function) {
  // The types have been checked, so the converter must never narrow one.
  MLIRContext *context = function.getContext();
  auto everything = spirv::VerCapExtAttr::get(
      spirv::Version::V_1_3,
      {Capability::Shader, Capability::Float16, Capability::Float64, Capability::Int64},
      ArrayRef<Extension>(), context);
  SPIRVTypeConverter types(
      spirv::TargetEnvAttr::get(everything, spirv::getDefaultResourceLimits(context)));
  ScfToSPIRVContext variables;
  RewritePatternSet patterns(context);
  arith::populateArithToSPIRVPatterns(types, patterns);
  populateMathToSPIRVPatterns(types, patterns);
  populateSCFToSPIRVPatterns(types, variables, patterns);
  populateVectorToSPIRVPatterns(types, patterns);
  ConversionTarget target(*context);
  // Upstream has patterns for OpenCL too.
  target.addDynamicallyLegalDialect<spirv::SPIRVDialect>([](Operation *op) {
    return !op->getName().getStringRef().starts_with("spirv.CL.") &&
           !isa<spirv::OrderedOp, spirv::UnorderedOp>(op);
  });
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(function, target, std::move(patterns), config);
}

/// Declares what the module has come to use, and pins its arithmetic down.
void declareNeeds(spirv::ModuleOp module, spirv::FuncOp function, const Environment &environment) {
  llvm::SetVector<Capability> capabilities;
  llvm::SetVector<Extension> extensions;
  llvm::SetVector<int32_t> floatWidths;
  auto need = [&](Capability capability, std::optional<Extension> extension = {}) {
    capabilities.insert(capability);
    if (extension)
      extensions.insert(*extension);
  };
  need(Capability::Shader);
  if (module.getAddressingModel() != spirv::AddressingModel::Logical)
    need(Capability::PhysicalStorageBufferAddresses, Extension::SPV_KHR_physical_storage_buffer);
  if (module.getMemoryModel() == spirv::MemoryModel::Vulkan) {
    need(Capability::VulkanMemoryModel, Extension::SPV_KHR_vulkan_memory_model);
    need(Capability::CooperativeMatrixKHR, Extension::SPV_KHR_cooperative_matrix);
    need(Capability::Float16);
  }
  function.walk([&](Operation *op) {
    // The math library depends on each op rounding as written.
    if (isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp, spirv::FDivOp>(op))
      op->setAttr("no_contraction", UnitAttr::get(op->getContext()));
    if (isa<spirv::GroupNonUniformShuffleXorOp>(op))
      need(Capability::GroupNonUniformShuffle);
    for (Type type : op->getResultTypes()) {
      type = isa<VectorType>(type) ? getElementTypeOrSelf(type) : type;
      if (isa<FloatType>(type))
        floatWidths.insert(int32_t(type.getIntOrFloatBitWidth()));
      if (type.isF16() || type.isF64() || type.isInteger(64))
        need(type.isF16()   ? Capability::Float16
             : type.isF64() ? Capability::Float64
                            : Capability::Int64);
      if (type.isInteger(8))
        need(Capability::StorageBuffer8BitAccess, Extension::SPV_KHR_8bit_storage);
      if (type.isInteger(16))
        need(Capability::StorageBuffer16BitAccess);
    }
  });
  auto ir = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto control = [&](Capability capability, spirv::ExecutionMode mode, int32_t width) {
    need(capability, Extension::SPV_KHR_float_controls);
    spirv::ExecutionModeOp::create(ir, function, mode, {width});
  };
  for (int32_t width :
       environment.hasFloatControls ? floatWidths.getArrayRef() : ArrayRef<int32_t>()) {
    control(Capability::SignedZeroInfNanPreserve, spirv::ExecutionMode::SignedZeroInfNanPreserve,
            width);
    if (width == 16) {
      control(Capability::RoundingModeRTE, spirv::ExecutionMode::RoundingModeRTE, width);
      control(Capability::DenormPreserve, spirv::ExecutionMode::DenormPreserve, width);
    }
  }
  module.setVceTripleAttr(spirv::VerCapExtAttr::get(spirv::Version::V_1_3,
                                                    capabilities.getArrayRef(),
                                                    extensions.getArrayRef(), module.getContext()));
}

} // namespace

void prepareLowering(MLIRContext &context) {
  context.loadDialect<spirv::SPIRVDialect, vector::VectorDialect>();
}

std::vector<uint32_t> lowerToSpirv(ModuleOp outer, const Environment &environment,
                                   bool keepsNames) {
  auto module = *outer.getOps<spirv::ModuleOp>().begin();
  auto function = *module.getOps<spirv::FuncOp>().begin();
  tidy(function);
  rewriteEach(function, fuseMultiplyAdd);
  expandMath(function);
  if (!environment.hasFma)
    emulateFma(function);
  rewriteEach(function, expandRest);
  avoidDriverFaults(function, environment.machine.hasHalf);
  widenNarrowTypes(function, environment.machine.hasHalf);
  refineDivisions(function);
  function.walk(guardLoop);
  tidy(function);
  if (std::string error = findMissingType(function, environment); !error.empty())
    throw CompileError(error);
  if (failed(convert(function)))
    return {};
  declareNeeds(module, function, environment);
  SmallVector<uint32_t> words;
  if (failed(verify(module)) ||
      failed(spirv::serialize(module, words, {.emitSymbolName = keepsNames})))
    return {};
  return std::vector<uint32_t>(words.begin(), words.end());
}

} // namespace tensmith::vulkan
