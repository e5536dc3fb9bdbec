// Remainders, which are the only functions with control flow: their cost grows with the quotient.
#include "compiler/codegen/math/Functions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <array>
#include <bit>

using namespace mlir;

namespace tensmith::ieee {
namespace {

/// Subtracts n * pi / 2 in three parts (Cody and Waite).
ReducedAngle reduceModestAngle(Real x) {
  using Parts = std::array<double, 3>;
  Parts halfPi = x.choose(Parts{0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
                          Parts{kHalfPi.high, kHalfPi.low, -0x1.f1976b7ed8fbcp-110});
  Whole n = nearestWhole(x, 1 / kHalfPi.high);
  Real head = fma(n.real, -halfPi[0], x);
  Wide middle = exactProduct(n.real, x.constant(-halfPi[1]));
  Wide sum = exactSum(head, middle.high);
  return {n.bits, orderedSum(sum.high, fma(n.real, -halfPi[2], sum.low + middle.low))};
}

/// Word `index` of the digits of 2 / pi, where word 0 is the whole part.
int64_t twoOverPiWord(unsigned index, unsigned width) {
  if (index == 0)
    return 0;
  unsigned position = (index - 1) * width;
  return static_cast<int64_t>(kTwoOverPiDigits[position / 64] >> (64 - width - position % 64));
}

/// Three words of 2 / pi, starting `position` bits into word 0. The table is a tree of selects,
/// because kernels have no constant memory in common across targets.
std::array<Int, 3> twoOverPiWindow(Int position, unsigned maxPosition) {
  unsigned width = position.width(), wordCount = maxPosition / width + 4;
  std::vector<Int> words;
  for (unsigned i = 0; i < wordCount; ++i)
    words.push_back(position.constant(twoOverPiWord(i, width)));
  for (unsigned step = std::bit_floor(maxPosition / width); step > 0; step /= 2) {
    Mask stays = (position & step * width) == 0;
    for (unsigned i = 0; i < step + 3 && i + step < wordCount; ++i)
      words[i] = select(stays, words[i], words[i + step]);
  }
  Int left = position & (width - 1), right = left ^ (width - 1);
  auto word = [&](int i) { return (words[i] << left) | (words[i + 1] >> 1 >> right); };
  return {word(0), word(1), word(2)};
}

/// Multiplies the mantissa by just those digits of 2 / pi that bear on the quadrant and the angle
/// (Payne and Hanek). The earlier digits only add whole turns.
ReducedAngle reduceHugeAngle(Real x) {
  int width = x.width(), fractionBits = x.fractionBits();
  int64_t leadingBit = int64_t{1} << fractionBits;
  Int bits = bitsOf(x);
  Int mantissa = (bits & (leadingBit - 1)) | leadingBit;
  int offset = width - 2 - fractionBits;
  Int position = (bits >> fractionBits) + (offset - x.exponentBias());
  auto [first, second, third] = twoOverPiWindow(position, x.exponentBias() + offset);

  auto upperHalf = [&](Int word) {
    auto product = arith::MulUIExtendedOp::create(*x.builder, mantissa.value, word.value);
    return Int{{x.builder, product.getHigh()}};
  };
  Int carried = upperHalf(third);
  Int low = mantissa * second + carried;
  Int high = mantissa * first + upperHalf(second);
  high = select(lessUnsigned(low, carried), high + 1, high);

  // high:low counts quarter turns, with two bits before the point. Read as signed, the bits after
  // the point are the distance to the nearest quadrant. Half a word converts exactly.
  Int quadrant = ((high >> (width - 3)) + 1) >> 1;
  int half = width / 2;
  int64_t halfMask = (int64_t{1} << half) - 1;
  auto piece = [&](Int digits, int index) {
    return toReal(digits) * std::ldexp(1.0, 2 - half * index);
  };
  Wide fraction = widen(piece(shiftRightSigned(high << 2, half + 2), 1));
  fraction = fraction + piece(high & halfMask, 2);
  fraction = fraction + piece(low >> half, 3);
  fraction = fraction + piece(low & halfMask, 4);
  return {quadrant, fraction * kHalfPi.like(x)};
}

} // namespace

ReducedAngle reduceAngle(Real x) {
  ImplicitLocOpBuilder &builder = *x.builder;
  ReducedAngle modest = reduceModestAngle(x);
  Mask isHuge = (x > x.choose(0x1p17, 0x1p45)) & (x < kInfinity);
  auto yield = [&](ReducedAngle r) {
    scf::YieldOp::create(builder,
                         ValueRange{r.quadrant.value, r.angle.high.value, r.angle.low.value});
  };

  Type type = x.value.getType();
  auto branch = scf::IfOp::create(builder, TypeRange{modest.quadrant.value.getType(), type, type},
                                  any(isHuge), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  ReducedAngle huge = reduceHugeAngle(x);
  yield({select(isHuge, huge.quadrant, modest.quadrant), select(isHuge, huge.angle, modest.angle)});
  builder.setInsertionPointToStart(branch.elseBlock());
  yield(modest);

  auto result = [&](int i) { return Handle{&builder, branch.getResult(i)}; };
  return {Int{result(0)}, {Real{result(1)}, Real{result(2)}}};
}

// Long division. Each step divides by |y| times a power of two that keeps the quotient under half a
// mantissa long. Its products with the step's two halves are then exact, even where `fma` rounds.
Real fmod(Real x, Real y) {
  ImplicitLocOpBuilder &builder = *x.builder;
  Mask isDefined = (abs(x) < kInfinity) & (abs(y) > 0);
  Real divisor = select(isDefined, abs(y), kInfinity);
  Real dividend = select(isDefined, abs(x), kNaN);
  int half = (x.fractionBits() + 1) / 2;
  Real stepFactor = decompose(divisor).mantissa * std::ldexp(1.0, 3 - half);

  auto test = [&](OpBuilder &, Location, ValueRange values) {
    Real rest{{&builder, values[0]}};
    scf::ConditionOp::create(builder, any(rest >= divisor), values);
  };
  auto divide = [&](OpBuilder &, Location, ValueRange values) {
    Real rest{{&builder, values[0]}};
    Real power = fromBits(bitsOf(rest) & bitsOf(x.constant(kInfinity)));
    Real step = atLeast(power * stepFactor, divisor);
    Real high = fromBits(bitsOf(step) & -(int64_t{1} << half));
    Real quotient = atLeast(trunc(rest / step), 1);
    Real next = rest - quotient * high - quotient * (step - high);
    next = select(next < 0, next + step, next); // The quotient was rounded up to an integer.
    scf::YieldOp::create(builder, select(rest >= divisor, next, rest).value);
  };
  auto loop = scf::WhileOp::create(builder, x.value.getType(), dividend.value, test, divide);
  return copysign(Real{{&builder, loop.getResult(0)}}, x);
}

} // namespace tensmith::ieee
