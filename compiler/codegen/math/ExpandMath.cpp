// Finds the ops that would become library calls, and emits their definitions in their place.
//
//   %y = math.tanh %x : vector<8xf16>
//
// becomes
//
//   %wide = arith.extf %x : vector<8xf16> to vector<8xf32>
//   ...  about twenty ops on vector<8xf32>
//   %y = arith.truncf %result : vector<8xf32> to vector<8xf16>
#include "compiler/codegen/math/ExpandMath.h"

#include "compiler/codegen/math/BF16Storage.h"
#include "compiler/codegen/math/Conversion.h"
#include "compiler/codegen/math/Functions.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tensmith::ieee {
namespace {

using Definition = Real (*)(ArrayRef<Real>);
using Definitions = llvm::DenseMap<TypeID, Definition>;

template <typename Op, Real (*function)(Real)>
Definitions::value_type unary() {
  return {TypeID::get<Op>(), [](ArrayRef<Real> x) { return function(x[0]); }};
}

template <typename Op, Real (*function)(Real, Real)>
Definitions::value_type binary() {
  return {TypeID::get<Op>(), [](ArrayRef<Real> x) { return function(x[0], x[1]); }};
}

Real rsqrt(Real x) { return 1 / sqrt(x); }

/// Adding a full half would carry the float just under 1/2 up to 1.
Real roundHalfAway(Real x) {
  return trunc(x + copysign(x.constant(0.5 - x.choose(0x1p-25, 0x1p-54)), x));
}

Real maxNumber(Real x, Real y) { return select(isNaN(x), y, atLeast(x, y)); }
Real minNumber(Real x, Real y) { return select(isNaN(x), y, atMost(x, y)); }

Definition definitionOf(Operation *op) {
  static const Definitions definitions = {
      unary<math::ExpOp, exp>(),      unary<math::Exp2Op, exp2>(),
      unary<math::ExpM1Op, expm1>(),  unary<math::LogOp, log>(),
      unary<math::Log2Op, log2>(),    unary<math::Log10Op, log10>(),
      unary<math::Log1pOp, log1p>(),  unary<math::ErfOp, erf>(),
      unary<math::ErfcOp, erfc>(),    unary<math::SinOp, sin>(),
      unary<math::CosOp, cos>(),      unary<math::TanOp, tan>(),
      unary<math::AsinOp, asin>(),    unary<math::AcosOp, acos>(),
      unary<math::AtanOp, atan>(),    unary<math::SinhOp, sinh>(),
      unary<math::CoshOp, cosh>(),    unary<math::TanhOp, tanh>(),
      unary<math::AsinhOp, asinh>(),  unary<math::AcoshOp, acosh>(),
      unary<math::AtanhOp, atanh>(),  unary<math::CbrtOp, cbrt>(),
      unary<math::RsqrtOp, rsqrt>(),  unary<math::RoundOp, roundHalfAway>(),
      binary<math::Atan2Op, atan2>(), binary<math::PowFOp, pow>(),
      binary<arith::RemFOp, fmod>(),
  };
  // Widening these is not enough: LLVM narrows them again, and then calls fmaxf or fminf.
  static const Definitions f16Definitions = {
      binary<arith::MaxNumFOp, maxNumber>(),
      binary<arith::MinNumFOp, minNumber>(),
  };
  TypeID id = op->getName().getTypeID();
  Definition definition = definitions.lookup(id);
  bool isF16 = getElementTypeOrSelf(op->getResult(0)).isF16();
  return !definition && isF16 ? f16Definitions.lookup(id) : definition;
}

bool isBF16(Type type) { return getElementTypeOrSelf(type).isBF16(); }

bool isHalf(Type type) { return isBF16(type) || getElementTypeOrSelf(type).isF16(); }

bool isNarrowFloat(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element && element.getWidth() < 32;
}

/// Whether an op that has no definition here lacks an instruction for its 16-bit operands.
/// Backends do widen the basic operations on f16 without help.
bool needsF32(Operation *op) {
  Type type = op->getOperand(0).getType();
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::NegFOp, arith::CmpFOp>(
          op))
    return isBF16(type);
  return isHalf(type) &&
         (isa<math::MathDialect>(op->getDialect()) ||
          isa<arith::MinimumFOp, arith::MaximumFOp, arith::MinNumFOp, arith::MaxNumFOp,
              arith::FPToSIOp, arith::FPToUIOp, vector::FMAOp, vector::ReductionOp>(op));
}

/// The exponent of a square or a cube, which models spell as powers in their hottest loops, or 0.
int smallExponent(Operation *op) {
  if (!isa<math::PowFOp>(op))
    return 0;
  Value exponent = op->getOperand(1);
  if (auto broadcast = exponent.getDefiningOp<vector::BroadcastOp>())
    exponent = broadcast.getSource();
  APFloat value(0.0);
  if (!matchPattern(exponent, m_ConstantFloat(&value)))
    return 0;
  return value.isExactlyValue(2) ? 2 : value.isExactlyValue(3) ? 3 : 0;
}

/// The same op on other operands, with a narrow result widened to f32.
Real cloneInF32(Operation *op, ArrayRef<Real> operands) {
  ImplicitLocOpBuilder *builder = operands[0].builder;
  Operation *clone = builder->clone(*op);
  for (auto [slot, operand] : llvm::zip(clone->getOpOperands(), operands))
    slot.set(operand.value);
  Real result{{builder, clone->getResult(0)}};
  if (isNarrowFloat(result.value.getType()))
    result.value.setType(result.typeWith(builder->getF32Type()));
  return result;
}

Value expandArithmetic(Operation *op, ImplicitLocOpBuilder &builder) {
  Definition definition = definitionOf(op);
  if (!definition && !needsF32(op))
    return {};
  SmallVector<Real, 3> operands;
  for (Value value : op->getOperands()) {
    Real x{{&builder, value}};
    operands.push_back(isNarrowFloat(value.getType()) ? convert(x, builder.getF32Type()) : x);
  }
  Real result = operands[0];
  if (int exponent = smallExponent(op)) {
    while (--exponent)
      result = result * operands[0];
  } else {
    result = definition ? definition(operands) : cloneInF32(op, operands);
  }
  return convert(result, getElementTypeOrSelf(op->getResult(0))).value;
}

/// The value that replaces `op`, or null if it stays.
Value expand(Operation *op, ImplicitLocOpBuilder &builder) {
  Handle source{&builder, op->getOperand(0)};
  Type from = getElementTypeOrSelf(source.value), to = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    bool isNative = !from.isBF16() && !to.isBF16() && !(from.isF64() && to.isF16());
    return isNative ? Value() : convert(Real{source}, to).value;
  }
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return isHalf(to) ? convert(Int{source}, isa<arith::SIToFPOp>(op), to).value : Value();
  return expandArithmetic(op, builder);
}

} // namespace
} // namespace tensmith::ieee

void tensmith::rewriteEach(Operation *root,
                           function_ref<Value(ImplicitLocOpBuilder &, Operation *)> rewrite) {
  root->walk([&](Operation *op) {
    ImplicitLocOpBuilder ir(op->getLoc(), op);
    if (Value replacement = op->getNumResults() == 1 ? rewrite(ir, op) : Value()) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  });
}

void tensmith::expandMath(Operation *root) {
  rewriteEach(root, [](ImplicitLocOpBuilder &builder, Operation *op) {
    return op->getNumOperands() > 0 && op->getDialect() ? ieee::expand(op, builder) : Value();
  });
  storeBF16AsIntegers(root);
}
