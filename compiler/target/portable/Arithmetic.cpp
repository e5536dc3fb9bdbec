// The instructions are few, to keep the runtime small. The rest of arithmetic is made of them here.
#include "compiler/target/portable/Arithmetic.h"

#include "compiler/base/CompileError.h"
#include "compiler/codegen/math/EmulateFma.h"
#include "compiler/codegen/math/ExpandMath.h"

#include <bit>

using namespace mlir;

namespace tensmith::portable {
namespace {

using enum Op;

unsigned bitsOf(Value value) { return value.getType().getIntOrFloatBitWidth(); }

class Selector {
public:
  explicit Selector(Assembler &code) : code(code) {}

  Registers select(Operation &op, Registers x) {
    if (isa<arith::MulUIExtendedOp>(op))
      return {emit(Mul, x[0], x[1]), upperProduct(x[0], x[1])};
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return {constantOf(constant.getValue())};
    if (isa<arith::BitcastOp>(op))
      return x;
    if (isa<arith::SelectOp>(op))
      return {code.compute(Select, x)};
    Value source = op.getOperand(0), result = op.getResult(0);
    if (!isa<FloatType>(source.getType()))
      return {ofIntegers(op, x.front(), x.back(), bitsOf(source), bitsOf(result))};
    if (source.getType().isF16())
      for (Register &operand : x)
        operand = emit(FromHalf, operand);
    Register value = ofFloats(op, x, bitsOf(result));
    return {result.getType().isF16() ? emit(ToHalf, value) : value};
  }

private:
  Register emit(Op op, auto... operands) { return code.compute(op, {operands...}); }
  Register emit(Op op, Register a, int64_t b) { return emit(op, a, code.constant(b, a.laneBytes)); }
  Register invert(Register mask) { return emit(Xor, mask, int64_t{-1}); }

  Register constantOf(TypedAttr number) {
    auto real = dyn_cast<FloatAttr>(number);
    APInt bits = real ? real.getValue().bitcastToAPInt() : cast<IntegerAttr>(number).getValue();
    return code.constant(bits.getSExtValue(), bits.getBitWidth() > 32 ? 8 : 4);
  }

  [[noreturn]] static void refuse(Operation &op) {
    throw CompileError("internal error: the portable target has no " +
                       op.getName().getStringRef().str());
  }

  // Integers.

  /// The low `bits` of `x`, as such a type is held.
  Register wrap(Register x, unsigned bits) {
    if (x.laneBytes == 8 && bits < 64)
      x = emit(Resize, x);
    int64_t spare = 32 - int64_t(bits);
    return spare > 0 ? emit(ShiftRight, emit(ShiftLeft, x, spare), spare) : x;
  }

  Register extend(Register x, unsigned bits, bool isSigned, unsigned wideBits = 32) {
    if (x.laneBytes == 4 && wideBits == 64)
      x = emit(Resize, x);
    return isSigned || bits == 8 * x.laneBytes ? x : emit(And, x, (int64_t{1} << bits) - 1);
  }

  Register upperProduct(Register a, Register b) {
    int64_t half = 4 * a.laneBytes;
    auto high = [&](Register x) { return emit(ShiftRightUnsigned, x, half); };
    auto low = [&](Register x) { return emit(And, x, (int64_t{1} << half) - 1); };
    Register middle = emit(Add, emit(Mul, high(a), low(b)), high(emit(Mul, low(a), low(b))));
    Register other = emit(Add, emit(Mul, low(a), high(b)), low(middle));
    return emit(Add, emit(Add, emit(Mul, high(a), high(b)), high(middle)), high(other));
  }

  /// Sign extension keeps the order of unsigned numbers too.
  Register compare(arith::CmpIPredicate test, Register a, Register b) {
    using enum arith::CmpIPredicate;
    if (test == eq)
      return emit(Eq, a, b);
    if (test == slt || test == ult)
      return emit(test == slt ? Lt : LtUnsigned, a, b);
    if (test == sgt || test == ugt)
      return emit(test == sgt ? Lt : LtUnsigned, b, a);
    return invert(compare(arith::invertPredicate(test), a, b));
  }

  Register toFloat(Register x, unsigned bits, bool isSigned, unsigned floatBits) {
    x = extend(x, bits, isSigned, floatBits);
    Op conversion = isSigned || bits < 8 * x.laneBytes ? ToFloat : UnsignedToFloat;
    if (8 * x.laneBytes == floatBits)
      return emit(conversion, x);
    // By way of f64 it would round twice, so the bits that f64 would lose become one that it keeps.
    constexpr int64_t kExact = int64_t{1} << 53, kLost = (1 << 11) - 1;
    Register isExact =
        isSigned ? emit(LtUnsigned, emit(Add, x, kExact), 2 * kExact) : emit(LtUnsigned, x, kExact);
    Register sticky = emit(And, emit(Or, x, emit(Add, emit(And, x, kLost), kLost)), ~kLost);
    return emit(FResize, emit(conversion, emit(Select, isExact, x, sticky)));
  }

  Register ofIntegers(Operation &op, Register a, Register b, unsigned bits, unsigned resultBits) {
    auto wrapped = [&](Op own) { return [=, this](auto) { return wrap(emit(own, a, b), bits); }; };
    auto plain = [&](Op own) { return [=, this](auto) { return emit(own, a, b); }; };
    auto onUnsigned = [&](Op own) {
      return emit(own, extend(a, bits, false), extend(b, bits, false));
    };
    auto remainder = [&](Register quotient) {
      return wrap(emit(Sub, a, emit(Mul, quotient, b)), bits);
    };
    return llvm::TypeSwitch<Operation *, Register>(&op)
        .Case<arith::AddIOp>(wrapped(Add))
        .Case<arith::SubIOp>(wrapped(Sub))
        .Case<arith::MulIOp>(wrapped(Mul))
        .Case<arith::DivSIOp>(wrapped(Div))
        .Case<arith::ShLIOp>(wrapped(ShiftLeft))
        .Case<arith::ShRSIOp>(plain(ShiftRight))
        .Case<arith::MinSIOp>(plain(Min))
        .Case<arith::MaxSIOp>(plain(Max))
        .Case<arith::AndIOp>(plain(And))
        .Case<arith::OrIOp>(plain(Or))
        .Case<arith::XOrIOp>(plain(Xor))
        .Case([&](arith::DivUIOp) { return wrap(onUnsigned(DivUnsigned), bits); })
        .Case([&](arith::ShRUIOp) { return wrap(onUnsigned(ShiftRightUnsigned), bits); })
        .Case([&](arith::RemSIOp) { return remainder(emit(Div, a, b)); })
        .Case([&](arith::RemUIOp) { return remainder(onUnsigned(DivUnsigned)); })
        .Case([&](arith::MinUIOp) { return emit(Select, emit(LtUnsigned, a, b), a, b); })
        .Case([&](arith::MaxUIOp) { return emit(Select, emit(LtUnsigned, a, b), b, a); })
        .Case([&](arith::CmpIOp test) { return compare(test.getPredicate(), a, b); })
        .Case([&](arith::TruncIOp) { return wrap(a, resultBits); })
        .Case([&](arith::ExtSIOp) { return extend(a, bits, true, resultBits); })
        .Case([&](arith::ExtUIOp) { return extend(a, bits, false, resultBits); })
        .Case([&](arith::SIToFPOp) { return toFloat(a, bits, true, resultBits); })
        .Case([&](arith::UIToFPOp) { return toFloat(a, bits, false, resultBits); })
        .Default([&](Operation *) -> Register { refuse(op); });
  }

  // Floats.

  Register number(double value, Register like) {
    return like.laneBytes == 8 ? code.constant(std::bit_cast<int64_t>(value))
                               : code.constant(std::bit_cast<int32_t>(float(value)), 4);
  }
  static int64_t signOf(Register x) { return x.laneBytes == 8 ? INT64_MIN : INT32_MIN; }
  Register abs(Register x) { return emit(And, x, ~signOf(x)); }
  Register copySign(Register magnitude, Register sign) {
    return emit(Or, abs(magnitude), emit(And, sign, signOf(sign)));
  }

  /// A float as large as the shifter has no bits left for a fraction.
  Register roundEven(Register x) {
    Register shifter = number(x.laneBytes == 8 ? 0x1p52 : 0x1p23, x);
    Register rounded = emit(FSub, emit(FAdd, abs(x), shifter), shifter);
    return emit(Select, emit(FLt, abs(x), shifter), copySign(rounded, x), x);
  }

  Register roundTowards(Register x, int direction) {
    Register nearest = roundEven(x), next = emit(FAdd, nearest, number(direction, x));
    Register fallsShort = direction < 0 ? emit(FLt, x, nearest) : emit(FLt, nearest, x);
    return copySign(emit(Select, fallsShort, next, nearest), x);
  }

  Register compare(arith::CmpFPredicate test, Register a, Register b) {
    using enum arith::CmpFPredicate;
    auto unless = [&](arith::CmpFPredicate opposite) { return invert(compare(opposite, a, b)); };
    // clang-format off
    switch (test) {
    case OEQ: return emit(FEq, a, b);
    case OLT: return emit(FLt, a, b);
    case OLE: return emit(FLe, a, b);
    case OGT: return emit(FLt, b, a);
    case OGE: return emit(FLe, b, a);
    case ONE: return emit(Or, emit(FLt, a, b), emit(FLt, b, a));
    case ORD: return emit(And, emit(FEq, a, a), emit(FEq, b, b));
    case UNE: return unless(OEQ);
    case UGE: return unless(OLT);
    case UGT: return unless(OLE);
    case ULE: return unless(OGT);
    case ULT: return unless(OGE);
    case UEQ: return unless(ONE);
    case UNO: return unless(ORD);
    default:  return code.constant(test == AlwaysTrue ? -1 : 0, 4);
    }
    // clang-format on
  }

  Register toInteger(Register x, Op conversion, unsigned bits) {
    return wrap(emit(conversion, bits > 8 * x.laneBytes ? emit(FResize, x) : x), bits);
  }

  Register ofFloats(Operation &op, const Registers &x, unsigned resultBits) {
    Register a = x.front(), b = x.back();
    auto plain = [&](Op own) { return [&, own](auto) { return code.compute(own, x); }; };
    return llvm::TypeSwitch<Operation *, Register>(&op)
        .Case<arith::AddFOp>(plain(FAdd))
        .Case<arith::SubFOp>(plain(FSub))
        .Case<arith::MulFOp>(plain(FMul))
        .Case<arith::DivFOp>(plain(FDiv))
        .Case<arith::MinimumFOp>(plain(FMin))
        .Case<arith::MaximumFOp>(plain(FMax))
        .Case<math::SqrtOp>(plain(FSqrt))
        .Case<math::FmaOp>(plain(FMulAdd))
        .Case([&](arith::NegFOp) { return emit(Xor, a, signOf(a)); })
        .Case([&](math::AbsFOp) { return abs(a); })
        .Case([&](math::CopySignOp) { return copySign(a, b); })
        .Case([&](math::RoundEvenOp) { return roundEven(a); })
        .Case([&](math::FloorOp) { return roundTowards(a, -1); })
        .Case([&](math::CeilOp) { return roundTowards(a, 1); })
        .Case([&](math::TruncOp) { return copySign(roundTowards(abs(a), -1), a); })
        .Case([&](arith::CmpFOp test) { return compare(test.getPredicate(), a, b); })
        .Case([&](arith::FPToSIOp) { return toInteger(a, ToInteger, resultBits); })
        .Case([&](arith::FPToUIOp) { return toInteger(a, ToUnsigned, resultBits); })
        .Case<arith::ExtFOp, arith::TruncFOp>(
            [&](auto) { return (resultBits == 64) == (a.laneBytes == 8) ? a : emit(FResize, a); })
        .Default([&](Operation *) -> Register { refuse(op); });
  }

  Assembler &code;
};

} // namespace

void expandArithmetic(Operation *root) {
  expandMath(root);
  // The instruction works in f64, where only a product of f32 is exact.
  root->walk([](math::FmaOp op) {
    if (op.getType().isF64())
      emulateFma(op);
  });
}

Registers emitArithmetic(Assembler &code, Operation &op, const Registers &operands) {
  return Selector(code).select(op, operands);
}

} // namespace tensmith::portable
