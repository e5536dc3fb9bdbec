// The circular functions and their inverses.
#include "compiler/codegen/math/Functions.h"

namespace tensmith::ieee {
namespace {

/// sin(r) and cos(r) for |r| <= pi / 4, as a leading term and the rest.
struct SineAndCosine {
  Wide sine, cosine;
};

SineAndCosine sineAndCosine(Wide r) {
  Real square = r.high * r.high;
  Real sineTail = fma(evaluate(kSin, square) * square, r.high, fma(square, -0.5, 1) * r.low);
  // The second fma recovers what the first one rounded away.
  Real negatedHalf = r.high * -0.5;
  Real head = fma(negatedHalf, r.high, 1);
  Real lost = fma(negatedHalf, r.high, 1 - head);
  Real cosineTail = fma(evaluate(kCos, square) * square, square, fma(-r.high, r.low, lost));
  return {{r.high, sineTail}, {head, cosineTail}};
}

/// -x where the top bit of `flag` is set.
Real negateIf(Int flag, Real x) { return fromBits(bitsOf(x) ^ (flag & bitsOf(x.constant(-0.0)))); }

/// sin(quadrant * pi / 2 + angle)
Real sineOf(Int quadrant, Wide angle) {
  auto [sine, cosine] = sineAndCosine(angle);
  Real result = select((quadrant & 1) == 0, sine.rounded(), cosine.rounded());
  return negateIf(quadrant << (quadrant.width() - 2), result);
}

/// quarterTurns * pi / 2 + angle, for 0, 1 or 2 turns that outweigh the angle.
Real addQuarterTurns(Real quarterTurns, Wide angle) {
  Wide halfPi = kHalfPi.like(quarterTurns);
  Wide sum = orderedSum(quarterTurns * halfPi.high, angle.high);
  return sum.high + (fma(quarterTurns, halfPi.low, angle.low) + sum.low);
}

/// For a in [0, 1]: asin(a) up to 1/2, and above it acos(a) = 2 asin(sqrt((1 - a) / 2)).
Wide smallerArc(Real a, Mask isLarge) {
  Real z = fma(a, -0.5, 0.5);
  Wide s = select(isLarge, sqrt(widen(z)), widen(a));
  Real square = select(isLarge, z, a * a);
  Wide arc{s.high, fma(evaluate(kAsin, square) * square, s.high, s.low)};
  return select(isLarge, Wide{arc.high * 2, arc.low * 2}, arc);
}

/// atan(t) for t in [0, 1].
Wide smallArctangent(Real t) { return {t, oddTail(kAtan, t)}; }

} // namespace

Real sin(Real x) {
  auto [quadrant, angle] = reduceAngle(abs(x));
  return negateIf(bitsOf(x), sineOf(quadrant, angle));
}

Real cos(Real x) {
  auto [quadrant, angle] = reduceAngle(abs(x));
  return sineOf(quadrant + 1, angle);
}

Real tan(Real x) {
  auto [quadrant, angle] = reduceAngle(abs(x));
  auto [sine, cosine] = sineAndCosine(angle);
  sine = orderedSum(sine.high, sine.low);
  cosine = orderedSum(cosine.high, cosine.low);
  Mask isEven = (quadrant & 1) == 0;
  Wide numerator = select(isEven, sine, -cosine);
  return negateIf(bitsOf(x), (numerator / select(isEven, cosine, sine)).rounded());
}

Real asin(Real x) {
  Real a = abs(x);
  Mask isLarge = a > 0.5;
  Wide arc = smallerArc(a, isLarge);
  Real large = addQuarterTurns(x.constant(1), -arc);
  return copysign(select(isLarge, large, arc.rounded()), x);
}

// pi/2 - asin(x) in the middle, the arc itself near 1, and pi minus the arc near -1.
Real acos(Real x) {
  Real a = abs(x);
  Mask isLarge = a > 0.5;
  Wide arc = smallerArc(a, isLarge);
  Real turns = select(isLarge, select(x < 0, 2, x.constant(0)), 1);
  Mask adds = (x > 0.5) | ((x < 0) & ~isLarge);
  return addQuarterTurns(turns, select(adds, arc, -arc));
}

Real atan(Real x) {
  Real a = abs(x);
  Mask isSteep = a > 1;
  Wide arc = smallArctangent(select(isSteep, 1 / a, a));
  Real steep = addQuarterTurns(x.constant(1), -arc);
  return copysign(select(isSteep, steep, arc.rounded()), x);
}

Real atan2(Real y, Real x) {
  Real run = abs(x), rise = abs(y);
  Mask isSteep = rise > run;
  Real slope = select(isSteep, run, rise) / select(isSteep, rise, run);
  // Two zeros lie along the x axis, and two infinities along the diagonal.
  slope = select(rise == run, select(run == 0, run, 1), slope);
  Wide arc = smallArctangent(slope);
  Mask isLeft = hasSignBit(x);
  Real turns = select(isSteep, 1, select(isLeft, 2, x.constant(0)));
  Mask adds = (isSteep & isLeft) | ~(isSteep | isLeft);
  return copysign(addQuarterTurns(turns, select(adds, arc, -arc)), y);
}

} // namespace tensmith::ieee
