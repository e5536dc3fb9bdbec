// The ops of `arith`, `complex` and `math` that StableHLO has no twin of; Rules.cpp names those
// that it has.
//
// Integers are signless, and are stored as signed ones. Each op says how to read them.
#include "compiler/builder/Elementwise.h"
#include "compiler/import/program/Rules.h"

#include <cmath>
#include <numbers>

namespace tensmith::program {
namespace {

using enum ElementType;
using In = const Operands &;
using Given = const OpFacts &;
using Symbolic = std::optional<Expr>;

Scalar requireBits(In x, size_t index) {
  if (x.format.semantics)
    fail("expected an integer type, got {}", x.format.name);
  return x[index];
}

/// A true i1 is -1.
Scalar asSigned(In x, size_t index) {
  Scalar bits = requireBits(x, index);
  return bits.type() == Bool ? -convert(bits, I8) : convert(bits, signedTypeLike(bits.type()));
}

Scalar asUnsigned(In x, size_t index) {
  Scalar bits = requireBits(x, index);
  return bits.type() == Bool ? convert(bits, U8)
                             : wrapTo(x.format.bits, convert(bits, unsignedTypeLike(bits.type())));
}

/// An integer as the op's result, which keeps its low bits.
Number fit(In x, Scalar integer) {
  if (x.result.storage() == Bool)
    return {(integer & 1) != 0};
  return {convert(integer, computeTypeOf(x.result))};
}

using Reading = Scalar (*)(In, size_t);

template <Reading Read>
Number cast(In x) {
  return fit(x, Read(x, 0));
}
template <Reading Read, auto Function>
Number binary(In x) {
  return fit(x, Function(Read(x, 0), Read(x, 1)));
}

Scalar greater(Scalar a, Scalar b) { return maximum(a, b); }
Scalar lesser(Scalar a, Scalar b) { return minimum(a, b); }
Scalar floorDivide(Scalar a, Scalar b) {
  return a / b - convert((a % b != 0) & ((a < 0) != (b < 0)), a.type());
}
Scalar ceilDivide(Scalar a, Scalar b) {
  return a / b + convert((a % b != 0) & ((a < 0) == (b < 0)), a.type());
}

constexpr std::string_view kIntegerTests[] = {"EQ", "NE", "LT", "LE", "GT",
                                              "GE", "LT", "LE", "GT", "GE"};
constexpr int64_t kFirstUnsignedTest = 6;

int64_t predicateOf(Given op, int64_t count) {
  int64_t predicate = op.attributes.integer("predicate");
  if (predicate < 0 || predicate >= count)
    fail("{} is not a predicate", predicate);
  return predicate;
}

Number compareIntegers(In x) {
  int64_t predicate = predicateOf(x, std::ssize(kIntegerTests));
  Reading read = predicate < kFirstUnsignedTest ? asSigned : asUnsigned;
  return {compareScalars(kIntegerTests[predicate], read(x, 0), read(x, 1))};
}

Number compareFloats(In x) {
  enum Outcome : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
  constexpr int kOrdered[] = {0,    Equal,        Greater,        Greater | Equal,
                              Less, Less | Equal, Less | Greater, Less | Equal | Greater};
  int64_t predicate = predicateOf(x, 16);
  int outcomes = predicate < 8     ? kOrdered[predicate]
                 : predicate < 14  ? kOrdered[predicate - 7] | Unordered
                 : predicate == 14 ? Unordered
                                   : Less | Equal | Greater | Unordered;
  Scalar a = x[0], b = x[1];
  const Scalar ordered[] = {constantScalar(a.builder(), Bool, false), a<b, a == b, a <= b, a> b,
                            (a < b) | (a > b), a >= b, (a == a) & (b == b)};
  if (outcomes == (Less | Greater | Unordered))
    return {a != b};
  return {outcomes & Unordered ? ~ordered[15 - outcomes] : ordered[outcomes]};
}

/// Where one operand is NaN, gives the other.
template <auto Function>
Number ignoringNan(In x) {
  return {select(isNan(x[0]), x[1], select(isNan(x[1]), x[0], Function(x[0], x[1])))};
}

Number floatToUnsigned(In x) {
  return fit(x,
             convert(x[0], x.result.storage() == Bool ? U8 : unsignedTypeLike(x.result.storage())));
}

Number reinterpret(In x) {
  if (x.format.bits != x.result.format->bits || x.format.isSmallFloat() ||
      x.result.format->isSmallFloat() || x.result.isComplex || x.result.quantized)
    fail("cannot take the bits of {} as {}", x.format.name, x.result.str());
  return {bitcast(x[0], x.result.storage())};
}

Number countTrailingZeros(In x) {
  Scalar bits = asUnsigned(x, 0);
  return fit(x, minimum(countOnes(~bits & (bits - 1)), x.format.bits));
}

/// In F64, so that the constant adds no error to a narrower type.
Number scaledLog(In x, double factor) {
  return {convert(log(convert(x[0], F64)) * factor, x[0].type())};
}

Number isNormal(In x) {
  if (!x.format.semantics)
    fail("expected a floating-point type, got {}", x.format.name);
  double least = llvm::APFloat::getSmallestNormalized(x.format.semantics()).convertToDouble();
  return {(abs(x[0]) >= least) & (abs(x[0]) < HUGE_VAL)};
}

Number onlyComplex(In x) { fail("expected a complex type, got {}", x.format.name); }

Scalar areEqual(In z) { return (z[0] == z[1]) & (z.numbers[0].im == z.numbers[1].im); }

// Sizes.

template <auto Function>
Symbolic onSizes(Given op, const Exprs &x) {
  return op.format.bits >= 32 ? Symbolic(Function(x[0], x[1])) : std::nullopt;
}
Expr greaterSize(const Expr &a, const Expr &b) { return max(a, b); }
Expr lesserSize(const Expr &a, const Expr &b) { return min(a, b); }

template <auto Function>
Symbolic onNonNegative(Given op, const Exprs &x) {
  return std::ranges::all_of(x, provablyNonNegative) ? onSizes<Function>(op, x) : std::nullopt;
}

template <auto Function>
Symbolic dividing(Given op, const Exprs &x) {
  return provablyNonNegative(x[1] - 1) ? onSizes<Function>(op, x) : std::nullopt;
}
template <auto Function>
Symbolic dividingUnsigned(Given op, const Exprs &x) {
  return provablyNonNegative(x[0]) ? dividing<Function>(op, x) : std::nullopt;
}

Symbolic sameSize(Given op, const Exprs &x) {
  return op.format.bits >= 32 && op.result.format->bits >= 32 ? Symbolic(x[0]) : std::nullopt;
}
Symbolic sameIfNonNegative(Given, const Exprs &x) {
  return provablyNonNegative(x[0]) ? Symbolic(x[0]) : std::nullopt;
}

Symbolic compareSizes(Given op, const Exprs &x) {
  int64_t predicate = predicateOf(op, std::ssize(kIntegerTests));
  if (op.format.bits < 32 ||
      (predicate >= kFirstUnsignedTest && !std::ranges::all_of(x, provablyNonNegative)))
    return std::nullopt;
  return compareExprs(kIntegerTests[predicate], x[0], x[1]);
}

constexpr std::plus<> kAdd;
constexpr std::minus<> kSubtract;
constexpr std::divides<> kDivide;
constexpr std::modulus<> kRemainder;

constexpr ElementwiseRule kRules[] = {
    {"arith.addi", 2, binary<asSigned, kAdd>, nullptr, onSizes<kAdd>},
    {"arith.subi", 2, binary<asSigned, kSubtract>, nullptr, onSizes<kSubtract>},
    {"arith.divui", 2, binary<asUnsigned, kDivide>, nullptr, dividingUnsigned<floorDiv>},
    {"arith.remui", 2, binary<asUnsigned, kRemainder>, nullptr, dividingUnsigned<mod>},
    {"arith.floordivsi", 2, binary<asSigned, floorDivide>, nullptr, dividing<floorDiv>},
    {"arith.ceildivsi", 2, binary<asSigned, ceilDivide>, nullptr, dividing<ceilDiv>},
    {"arith.ceildivui", 2, binary<asUnsigned, ceilDivide>, nullptr, dividingUnsigned<ceilDiv>},
    {"arith.maxsi", 2, binary<asSigned, greater>, nullptr, onSizes<greaterSize>},
    {"arith.minsi", 2, binary<asSigned, lesser>, nullptr, onSizes<lesserSize>},
    {"arith.maxui", 2, binary<asUnsigned, greater>, nullptr, onNonNegative<greaterSize>},
    {"arith.minui", 2, binary<asUnsigned, lesser>, nullptr, onNonNegative<lesserSize>},
    {"arith.maxnumf", 2, ignoringNan<greater>},
    {"arith.minnumf", 2, ignoringNan<lesser>},
    {"arith.cmpi", 2, compareIntegers, nullptr, compareSizes},
    {"arith.cmpf", 2, compareFloats},

    {"arith.extsi", 1, cast<asSigned>, nullptr, sameSize},
    {"arith.trunci", 1, cast<asSigned>, nullptr, sameSize},
    {"arith.index_cast", 1, cast<asSigned>, nullptr, sameSize},
    {"arith.extui", 1, cast<asUnsigned>, nullptr, sameIfNonNegative},
    {"arith.index_castui", 1, cast<asUnsigned>, nullptr, sameIfNonNegative},
    {"arith.sitofp", 1, cast<asSigned>},
    {"arith.uitofp", 1, cast<asUnsigned>},
    {"arith.fptoui", 1, floatToUnsigned},
    {"arith.bitcast", 1, reinterpret},
    {"tensor.bitcast", 1, reinterpret},
    // TOSA's lowering makes unsigned integers signless with this.
    {"builtin.unrealized_conversion_cast", 1, reinterpret},

    {"complex.angle", 1, onlyComplex, [](In z) { return Number{atan2(z.numbers[0].im, z[0])}; }},
    {"complex.eq", 2, onlyComplex, [](In z) { return Number{areEqual(z)}; }},
    {"complex.neq", 2, onlyComplex, [](In z) { return Number{~areEqual(z)}; }},

    {"math.clampf", 3, [](In x) { return Number{clamp(x[0], x[1], x[2])}; }},
    {"math.copysign", 2, [](In x) { return Number{copySign(x[0], x[1])}; }},
    {"math.cttz", 1, countTrailingZeros},
    {"math.exp2", 1, [](In x) { return Number{pow(2, x[0])}; }},
    {"math.fma", 3, [](In x) { return Number{fma(x[0], x[1], x[2])}; }},
    {.name = "math.fpowi",
     .operandCount = 2,
     .real =
         [](In x) {
           return Number{convert(pow(convert(x[0], F64), convert(x[1], F64)), x[0].type())};
         },
     .firstOperandDiffers = true},
    {"math.isnan", 1, [](In x) { return Number{isNan(x[0])}; }},
    {"math.isnormal", 1, isNormal},
    {"math.log10", 1, [](In x) { return scaledLog(x, std::numbers::log10e); }},
    {"math.log2", 1, [](In x) { return scaledLog(x, std::numbers::log2e); }},
    {"math.trunc", 1, [](In x) { return Number{trunc(x[0])}; }},
};

} // namespace

std::span<const ElementwiseRule> arithRules() { return kRules; }

} // namespace tensmith::program
