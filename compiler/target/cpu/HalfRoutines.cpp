#include "compiler/target/cpu/HalfRoutines.h"

#include "compiler/codegen/math/Expression.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace tensmith::ieee;

namespace tensmith::cpu {
namespace {

/// How the fraction's width and the exponent's bias differ between the two types.
constexpr int64_t kExtraBits = 23 - 10, kExtraBias = (127 - 15) << 23;
constexpr int64_t kSign = 0x8000, kInfinityBits = 0x7c00, kNaNBits = 0x7e00, kLeastNormal = 0x400;

Real extend(Real x) {
  Int bits = x.emit<arith::ExtUIOp, Int>(x.builder->getI32Type(), bitsOf(x).value);
  Int magnitude = bits & (kSign - 1), shifted = magnitude << kExtraBits;
  Int wide =
      select(lessUnsigned(magnitude, kInfinityBits), shifted + kExtraBias, shifted | 0x7f800000);
  wide = select(lessUnsigned(magnitude, kLeastNormal), bitsOf(toReal(magnitude) * 0x1p-24), wide);
  return fromBits(wide | ((bits & kSign) << 16));
}

/// Rounds to nearest even.
Real truncate(Real x) {
  constexpr double kRoundsToInfinity = 65520;
  Real magnitude = abs(x);
  Int bits = bitsOf(magnitude);
  Int narrow = (bits - kExtraBias + 0xfff + ((bits >> kExtraBits) & 1)) >> kExtraBits;
  // The floats just above 1/2 are as far apart as the subnormals of f16, so the sum rounds to one.
  narrow = select(magnitude < 0x1p-14, bitsOf(magnitude + 0.5) - bitsOf(x.constant(0.5)), narrow);
  narrow = select(magnitude < kRoundsToInfinity, narrow, kInfinityBits);
  narrow = select(~isNaN(x), narrow, kNaNBits) | ((bitsOf(x) >> 16) & kSign);
  narrow = x.emit<arith::TruncIOp, Int>(x.builder->getI16Type(), narrow.value);
  return x.emit<arith::BitcastOp, Real>(x.builder->getF16Type(), narrow.value);
}

void define(ModuleOp module, StringRef name, Type from, Type to, Real (*convert)(Real)) {
  auto ir = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function = LLVM::LLVMFuncOp::create(ir, name, LLVM::LLVMFunctionType::get(to, from));
  function.setVisibility_(LLVM::Visibility::Hidden);
  ir.setInsertionPointToEnd(function.addEntryBlock(ir));
  LLVM::ReturnOp::create(ir, convert({{&ir, function.getArgument(0)}}).value);
}

} // namespace

OwningOpRef<ModuleOp> createHalfRoutines(MLIRContext &context) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  Type f16 = Float16Type::get(&context), f32 = Float32Type::get(&context);
  define(*module, "__extendhfsf2", f16, f32, extend);
  define(*module, "__truncsfhf2", f32, f16, truncate);
  return module;
}

} // namespace tensmith::cpu
