#include "compiler/builder/Elementwise.h"
#include "compiler/builder/SpecialFunctions.h"
#include "compiler/import/program/ComplexMath.h"
#include "compiler/import/program/Rules.h"

#include <cmath>

namespace tensmith::program {
namespace {

using enum ElementType;
using In = const Operands &;
using Given = const OpFacts &;
using Symbolic = std::optional<Expr>;

template <Scalar (*Function)(Scalar)>
Number real(In x) {
  return {Function(x[0])};
}
template <Scalar (*Function)(Scalar, Scalar)>
Number real(In x) {
  return {Function(x[0], x[1])};
}
template <Number (*Function)(Number)>
Number complex(In x) {
  return Function(x.numbers[0]);
}
template <Number (*Function)(Number, Number)>
Number complex(In x) {
  return Function(x.numbers[0], x.numbers[1]);
}
/// An operator on real or complex numbers.
template <typename Operator>
Number either(In x) {
  return Operator()(x.numbers[0], x.numbers[1]);
}
template <typename Operator>
Number bitwise(In x) {
  return {Operator()(x[0], x[1])};
}
template <typename Operator>
Symbolic symbolic(Given, const Exprs &x) {
  return Operator()(x[0], x[1]);
}

// Comparisons.

Number compare(In x) {
  std::string direction = x.attributes.text("comparison_direction");
  if (isFloat(x[0].type()) && x.attributes.text("compare_type", "") == "TOTALORDER")
    return {compareScalars(direction, totalOrderKey(x[0]), totalOrderKey(x[1]))};
  return {compareScalars(direction, x[0], x[1])};
}

/// Complex numbers are ordered by their real parts first.
Scalar compareComplex(const std::string &direction, Number a, Number b) {
  return select(a.re == b.re, compareScalars(direction, a.im, b.im),
                compareScalars(direction, a.re, b.re));
}

Symbolic compareSymbolic(Given op, const Exprs &x) {
  return compareExprs(op.attributes.text("comparison_direction"), x[0], x[1]);
}

Number complexMaximum(Number a, Number b) { return select(compareComplex("GE", a, b), a, b); }
Number complexMinimum(Number a, Number b) { return select(compareComplex("LE", a, b), a, b); }

// Bits.

Scalar unsignedBits(In x, size_t index) {
  if (!isInteger(x[index].type()))
    fail("expected an integer type, got {}", x.format.name);
  return wrapTo(x.format.bits, convert(x[index], unsignedTypeLike(x[index].type())));
}

Number shiftRightArithmetic(In x) {
  ElementType type = signedTypeLike(x[0].type());
  return {wrapTo(x.format.bits, convert(unsignedBits(x, 0), type)) >> convert(x[1], type)};
}

Number countLeadingZeros(In x) {
  Scalar bits = unsignedBits(x, 0);
  for (int shift = 1; shift < x.format.bits; shift *= 2)
    bits = bits | (bits >> shift);
  return {x.format.bits - countOnes(bits)};
}

Number multiplyHigh(In x) {
  if (x.format.bits < 64) {
    ElementType wide = isSigned(x[0].type()) ? I64 : U64;
    return {(convert(x[0], wide) * convert(x[1], wide)) >> x.format.bits};
  }
  constexpr int64_t kLow = 0xffffffff;
  Scalar a = x[0], b = x[1];
  Scalar lowest = convert(convert((a & kLow) * (b & kLow), U64) >> 32, a.type());
  Scalar middle = (a >> 32) * (b & kLow) + lowest;
  return {(a >> 32) * (b >> 32) + (middle >> 32) +
          (((a & kLow) * (b >> 32) + (middle & kLow)) >> 32)};
}

// Floats.

Scalar requireCoreFloat(In x) {
  if (!isFloat(x.format.storage))
    fail("expected f16, bf16, f32 or f64, got {}", x.format.name);
  return x[0];
}

Number reducePrecision(In x) {
  int64_t exponentBits = x.attributes.integer("exponent_bits");
  int64_t mantissaBits = x.attributes.integer("mantissa_bits");
  if (!isFloat(x[0].type()) || exponentBits < 1 || mantissaBits < 0)
    fail("cannot reduce {} to e{}m{}", x.format.name, exponentBits, mantissaBits);
  Scalar rounded = roundMantissa(x[0], std::min<int64_t>(mantissaBits, 64));
  if (exponentBits < formatOf(x[0].type()).bits - 1 - mantissaBitsOf(x[0].type())) {
    int bias = (1 << (exponentBits - 1)) - 1;
    Scalar size = abs(rounded);
    size = select(size >= std::ldexp(1.0, bias + 1), HUGE_VAL,
                  select(size < std::ldexp(1.0, 1 - bias), 0, size));
    rounded = copySign(size, x[0]);
  }
  // A format without a mantissa has no NaN.
  return {select(isNan(x[0]), mantissaBits > 0 ? x[0] : constantLike(x[0], HUGE_VAL), rounded)};
}

Number nextAfter(In x) {
  Scalar from = requireCoreFloat(x), to = x[1], bits = bitcast(from, signedTypeLike(from.type()));
  Scalar stepped = bitcast(select((from < to) == (from > 0), bits + 1, bits - 1), from.type());
  Scalar smallest = copySign(bitcast(constantLike(bits, 1), from.type()), to);
  return {select(isNan(from) | isNan(to), from + to,
                 select(from == to, to, select(from == 0, smallest, stepped)))};
}

Number choose(In x) { return select(x[0], x.numbers[1], x.numbers[2]); }
Number same(In x) { return x.numbers[0]; }
Number square(In x) { return x.numbers[0] * x.numbers[0]; }

/// Rounds toward zero.
Symbolic divideSymbolic(Given, const Exprs &x) {
  if (x[1].isConstant() ? *x[1].constant() <= 0 : !provablyNonNegative(x[1]))
    return std::nullopt;
  return floorDiv(max(x[0], 0), x[1]) - floorDiv(max(-x[0], 0), x[1]);
}

Symbolic remainderSymbolic(Given op, const Exprs &x) {
  if (!divideSymbolic(op, x))
    return std::nullopt;
  return mod(max(x[0], 0), x[1]) - mod(max(-x[0], 0), x[1]);
}

bool isTruth(const Expr &x) { return provablyNonNegative(x) && provablyNonNegative(1 - x); }

template <Expr (*Function)(const Expr &, const Expr &)>
Symbolic logical(Given, const Exprs &x) {
  return isTruth(x[0]) && isTruth(x[1]) ? Symbolic(Function(x[0], x[1])) : std::nullopt;
}
template <Expr (*Function)(const Expr &, const Expr &)>
Symbolic extreme(Given, const Exprs &x) {
  return Function(x[0], x[1]);
}

constexpr ElementwiseRule kRules[] = {
    {"stablehlo.add", 2, either<std::plus<>>, either<std::plus<>>, symbolic<std::plus<>>},
    {"stablehlo.subtract", 2, either<std::minus<>>, either<std::minus<>>, symbolic<std::minus<>>},
    {"stablehlo.multiply", 2, either<std::multiplies<>>, either<std::multiplies<>>,
     symbolic<std::multiplies<>>},
    {"stablehlo.divide", 2, either<std::divides<>>,
     [](In z) { return convertParts(z.numbers[0], F64) / convertParts(z.numbers[1], F64); },
     divideSymbolic},
    {"stablehlo.remainder", 2, bitwise<std::modulus<>>, nullptr, remainderSymbolic},
    {"stablehlo.negate", 1, [](In x) { return Number{-x[0]}; },
     [](In z) { return Number{-z[0], -z.numbers[0].im}; },
     [](Given, const Exprs &x) { return Symbolic(-x[0]); }},
    {"stablehlo.abs", 1, real<abs>, complex<complexAbs>,
     [](Given, const Exprs &x) { return Symbolic(max(x[0], -x[0])); }},
    {"stablehlo.sign", 1, real<sign>, complex<complexSign>,
     [](Given, const Exprs &x) { return Symbolic(min(max(x[0], -1), 1)); }},
    {"stablehlo.maximum", 2, [](In x) { return Number{maximum(x[0], x[1])}; },
     complex<complexMaximum>, extreme<max>},
    {"stablehlo.minimum", 2, [](In x) { return Number{minimum(x[0], x[1])}; },
     complex<complexMinimum>, extreme<min>},
    {"stablehlo.clamp", 3, [](In x) { return Number{clamp(x[1], x[0], x[2])}; },
     [](In z) { return complexMinimum(complexMaximum(z.numbers[1], z.numbers[0]), z.numbers[2]); },
     [](Given, const Exprs &x) { return Symbolic(min(max(x[1], x[0]), x[2])); }},
    {"stablehlo.compare", 2, compare,
     [](In z) {
       std::string direction = z.attributes.text("comparison_direction");
       return Number{compareComplex(direction, z.numbers[0], z.numbers[1])};
     },
     compareSymbolic},
    {"stablehlo.select", 3, choose, choose,
     [](Given, const Exprs &x) { return Symbolic(x[0] * (x[1] - x[2]) + x[2]); }, true},
    {"stablehlo.convert", 1, same, same, [](Given, const Exprs &x) { return Symbolic(x[0]); }},

    {"stablehlo.and", 2, bitwise<std::bit_and<>>, nullptr, logical<min>},
    {"stablehlo.or", 2, bitwise<std::bit_or<>>, nullptr, logical<max>},
    {"stablehlo.xor", 2, bitwise<std::bit_xor<>>},
    {"stablehlo.not", 1, [](In x) { return Number{~x[0]}; }},
    {"stablehlo.shift_left", 2, [](In x) { return Number{x[0] << x[1]}; }},
    {"stablehlo.shift_right_arithmetic", 2, shiftRightArithmetic},
    {"stablehlo.shift_right_logical", 2,
     [](In x) { return Number{unsignedBits(x, 0) >> unsignedBits(x, 1)}; }},
    {"stablehlo.popcnt", 1, [](In x) { return Number{countOnes(unsignedBits(x, 0))}; }},
    {"stablehlo.count_leading_zeros", 1, countLeadingZeros},
    {"chlo.mulhi", 2, multiplyHigh},

    {"stablehlo.complex", 2, [](In x) { return Number{x[0], x[1]}; }},
    {"stablehlo.real", 1, same, [](In z) { return Number{z[0]}; }},
    {"stablehlo.imag", 1, [](In x) { return Number{constantLike(x[0], 0)}; },
     [](In z) { return Number{z.numbers[0].im}; }},
    {"chlo.conj", 1, same, complex<conjugate>},

    {"stablehlo.floor", 1, real<floor>},
    {"stablehlo.ceil", 1, real<ceil>},
    {"stablehlo.round_nearest_afz", 1, real<round>},
    {"stablehlo.round_nearest_even", 1, real<roundEven>},
    {"stablehlo.reduce_precision", 1, reducePrecision},
    {"chlo.next_after", 2, nextAfter},
    {"stablehlo.is_finite", 1, [](In x) { return Number{abs(x[0]) < HUGE_VAL}; }},
    {"chlo.is_inf", 1, [](In x) { return Number{abs(x[0]) == HUGE_VAL}; }},
    {"chlo.is_pos_inf", 1, [](In x) { return Number{x[0] == HUGE_VAL}; }},
    {"chlo.is_neg_inf", 1, [](In x) { return Number{x[0] == -HUGE_VAL}; }},

    {"chlo.square", 1, square, square},
    {"stablehlo.sqrt", 1, real<sqrt>, complex<complexSqrt>},
    {"stablehlo.rsqrt", 1, real<rsqrt>, complex<complexRsqrt>},
    {"stablehlo.cbrt", 1, real<cbrt>, complex<complexCbrt>},
    {"stablehlo.power", 2, [](In x) { return Number{pow(x[0], x[1])}; }, complex<complexPow>},
    {"stablehlo.exponential", 1, real<exp>, complex<complexExp>},
    {"stablehlo.exponential_minus_one", 1, real<expm1>, complex<complexExpm1>},
    {"stablehlo.log", 1, real<log>, complex<complexLog>},
    {"stablehlo.log_plus_one", 1, real<log1p>, complex<complexLog1p>},
    {"stablehlo.logistic", 1, [](In x) { return Number{sigmoid(widen(x[0]))}; },
     complex<complexLogistic>},
    {"stablehlo.sine", 1, real<sin>, complex<complexSin>},
    {"stablehlo.cosine", 1, real<cos>, complex<complexCos>},
    {"stablehlo.tan", 1, real<tan>, complex<complexTan>},
    {"stablehlo.tanh", 1, real<tanh>, complex<complexTanh>},
    {"stablehlo.atan2", 2, real<atan2>, complex<complexAtan2>},
    {"chlo.sinh", 1, real<sinh>, complex<complexSinh>},
    {"chlo.cosh", 1, real<cosh>, complex<complexCosh>},
    {"chlo.asin", 1, real<asin>, complex<complexAsin>},
    {"chlo.acos", 1, real<acos>, complex<complexAcos>},
    {"chlo.atan", 1, real<atan>, complex<complexAtan>},
    {"chlo.asinh", 1, real<asinh>, complex<complexAsinh>},
    {"chlo.acosh", 1, real<acosh>, complex<complexAcosh>},
    {"chlo.atanh", 1, real<atanh>, complex<complexAtanh>},
    {"chlo.erf", 1, real<erf>},
    {"chlo.erfc", 1, real<erfc>},
    {"chlo.erf_inv", 1, real<inverseErf>},
    {"chlo.lgamma", 1, real<logGamma>},
    {"chlo.digamma", 1, real<digamma>},
    {"chlo.polygamma", 2, real<polygamma>},
    {"chlo.zeta", 2, real<zeta>},
    {"chlo.bessel_i1e", 1, real<scaledBesselI1>},
};

struct Interval {
  double least, greatest;

  double magnitude() const { return std::max(-least, greatest); }
  Interval operator*(Interval other) const {
    auto [low, high] = std::minmax({least * other.least, least * other.greatest,
                                    greatest * other.least, greatest * other.greatest});
    return {low, high};
  }
};

Interval rangeOf(const Expr &value, const Importer &importer);

/// What is computed from sizes alone is taken to fit in 32 bits, so they count as 0 or 1 here.
Interval rangeOf(const Atom &atom, const Importer &importer) {
  if (atom.isVariable())
    return {0, importer.mostSteps.contains(atom.id) ? double(importer.mostSteps.at(atom.id)) : 1};
  Interval a = rangeOf(atom.lhs, importer), b = rangeOf(atom.rhs, importer);
  if (atom.kind == AtomKind::Mod)
    return {0, b.greatest};
  if (atom.kind == AtomKind::Div)
    return {std::min(a.least, 0.0), std::max(a.greatest, 0.0) / std::max(b.least, 1.0)};
  if (atom.kind == AtomKind::Min)
    return {std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
  return {std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
}

Interval rangeOf(const Expr &value, const Importer &importer) {
  Interval total{double(value.constantTerm()), double(value.constantTerm())};
  for (const Term &term : value.terms()) {
    Interval range{double(term.coefficient), double(term.coefficient)};
    for (const Atom &factor : term.factors)
      range = range * rangeOf(factor, importer);
    total = {total.least + range.least, total.greatest + range.greatest};
  }
  return total;
}

/// Whether an expression is what a tensor of `type` holds, whose arithmetic wraps around.
bool fitsIn(const Expr &value, ElementType type, const Importer &importer) {
  constexpr size_t kMostAtoms = 64;
  size_t atoms = 0;
  value.walk([&](const Atom &) { ++atoms; });
  if (atoms > kMostAtoms || (!isSigned(type) && !provablyNonNegative(value)))
    return false;
  if (type == Bool)
    return isTruth(value);
  // Constants stay below 2^31, so that their products are exact.
  int bits = std::min(formatOf(type).bits - isSigned(type), 31);
  if (value.isConstant())
    return llvm::isIntN(bits + 1, value.constantTerm());
  return bits == 31 &&
         rangeOf(value, importer).magnitude() < (storageBytes(type) == 8 ? 0x1p62 : 0x1p31);
}

std::optional<Exprs> knownResult(const ElementwiseRule &rule, const Node &node,
                                 const Value &result) {
  auto isKnown = [](const Value &x) { return x.known && !x.known->empty(); };
  if (!rule.symbolic || !isTraceable(result.element, result.shape()) ||
      !std::ranges::all_of(node.operands, isKnown) || node.op.name.starts_with("chlo."))
    return std::nullopt;
  Exprs elements;
  for (int64_t n = 0; n < *product(result.shape()).constant(); ++n) {
    Exprs operands;
    for (const Value &operand : node.operands)
      operands.push_back((*operand.known)[n % operand.known->size()]);
    Symbolic element = rule.symbolic(
        {node.attributes, *node.operands.back().element.format, result.element}, operands);
    if (!element || !fitsIn(*element, result.element.storage(), node.importer))
      return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

/// Such an exponent may make a power a product or a root.
const Elements *constantExponent(const ElementwiseRule &rule, const Node &node) {
  if (rule.name != "stablehlo.power" || node.importer.test)
    return nullptr;
  const Element &base = node.tensor(0).element;
  bool isReal = base.isPlain() && isFloat(base.storage());
  return isReal && base.storedLike(node.tensor(1).element) ? node.tensor(1).splat : nullptr;
}

/// Gives the operands one shape, by CHLO's rules of broadcasting.
void broadcastOperands(Node &node) {
  size_t rank = 0;
  for (const Value &operand : node.tensors(0))
    rank = std::max(rank, operand.rank());
  Axes axes = node.axes("broadcast_dimensions", rank);
  Shape shape;
  for (Value &operand : node.operands) {
    if (operand.rank() == axes.size() && operand.rank() < rank)
      operand = rearrange(operand, {mergeAxes(Shape(rank - axes.size(), 1), operand.shape(), axes),
                                    [&](Indices i) { return pickAxes(i, axes); }});
    shape = broadcastShapes(node.builder, shape, operand.shape());
  }
  for (Value &operand : node.operands)
    operand = rearrange(operand, broadcastView(node.builder, operand.shape(), shape));
}

/// Prefers the dimensions that are static. An operand of rank 0 stands for any shape.
Shape commonShape(const Values &operands) {
  Shape shape = std::ranges::max(operands, {}, &Value::rank).shape();
  for (const Value &operand : operands)
    for (size_t axis = 0; axis < operand.rank(); ++axis)
      if (!shape[axis].isConstant() && operand.dim(axis).isConstant())
        shape[axis] = operand.dim(axis);
  for (const Value &operand : operands)
    if (operand.rank() > 0)
      requireShape(operand.parts[0], shape, "each operand");
  return shape;
}

} // namespace

std::span<const ElementwiseRule> elementwiseRules() { return kRules; }

Scalar compareScalars(std::string_view direction, Scalar a, Scalar b) {
  if (direction == "EQ" || direction == "NE")
    return direction == "EQ" ? a == b : a != b;
  if (direction == "LT" || direction == "GT")
    return direction == "LT" ? a < b : a > b;
  if (direction == "LE" || direction == "GE")
    return direction == "LE" ? a <= b : a >= b;
  fail("{:?} is not a comparison", direction);
}

Expr compareExprs(std::string_view direction, const Expr &a, const Expr &b) {
  // The difference would wrap for constants that are far apart, and for PyTorch's "no bound".
  auto atLeast = [](const Expr &x, const Expr &y) -> Expr {
    if (x.isConstant() && y.isConstant())
      return x.constantTerm() >= y.constantTerm() ? 1 : 0;
    return x == Expr(INT64_MAX) || y == Expr(INT64_MIN) ? Expr(1) : min(max(x - y + 1, 0), 1);
  };
  Expr greaterOrEqual = atLeast(a, b), lessOrEqual = atLeast(b, a);
  const std::map<std::string_view, Expr> answers = {{"GE", greaterOrEqual},
                                                    {"LE", lessOrEqual},
                                                    {"LT", 1 - greaterOrEqual},
                                                    {"GT", 1 - lessOrEqual},
                                                    {"EQ", min(greaterOrEqual, lessOrEqual)},
                                                    {"NE", 1 - min(greaterOrEqual, lessOrEqual)}};
  return answers.at(direction);
}

Number apply(const ElementwiseRule &rule, const Attributes &attributes,
             const StoredNumbers &operands, const Element &result, Indices position) {
  if (operands.size() != rule.operandCount)
    fail("expected {} operands, got {}", rule.operandCount, operands.size());
  const Element &last = operands.back().element;
  Operands loaded{{attributes, *last.format, result}};
  for (const auto &[element, number] : operands) {
    bool mayDiffer = rule.firstOperandDiffers && loaded.numbers.empty();
    if (!mayDiffer && !element.storedLike(last) && !(element.quantized && last.quantized))
      fail("operands must have one type, got {} and {}", element.str(), last.str());
    loaded.numbers.push_back(load(element, number, position));
  }
  if (last.isComplex && !rule.complex)
    fail("the op does not take complex numbers");
  Number number = last.isComplex ? rule.complex(loaded) : rule.real(loaded);
  bool keepsType = !result.quantized && !last.quantized && result.format == last.format;
  if (!keepsType && rule.real != same && !last.quantized &&
      number.re.type() != computeTypeOf(result))
    fail("the result is {}, but is declared as {}", nameOf(number.re.type()), result.str());
  return store(result, number, position);
}

Values lowerElementwise(const ElementwiseRule &rule, Node &node) {
  const Element &element = node.resultElement();
  const Element &first = node.tensor(0).element;
  if (rule.real == same && first.storedLike(element) && first.quantized == element.quantized &&
      node.operands.size() == 1)
    return {node.tensor(0)};
  if (node.op.name.starts_with("chlo.broadcast_"))
    broadcastOperands(node);
  Value result = generate(node.builder, element, commonShape(node.tensors(0)), [&](Indices i) {
    StoredNumbers operands;
    for (const Value &operand : node.operands)
      operands.push_back({operand.element, operand.at(takeFront(i, operand.rank()))});
    if (const Elements *exponent = constantExponent(rule, node))
      return store(element, {constantPow(widen(operands[0].number.re), exponent->floatAt(0))});
    return apply(rule, node.attributes, operands, element, i);
  });
  result.known = knownResult(rule, node, result);
  return {result};
}

} // namespace tensmith::program
