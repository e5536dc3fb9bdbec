// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
// Counters and their words are dealt to the elements as XLA deals them, so the bits are the same.
#include "compiler/builder/Random.h"
#include "compiler/import/program/Rules.h"

#include <array>

namespace tensmith::program {
namespace {

using enum ElementType;

std::array<Scalar, 2> threefry(Scalar key, Scalar counter) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  constexpr int64_t kParity = 0x1BD11BDA;
  std::array keys = {lowWord(key), highWord(key), lowWord(key) ^ highWord(key) ^ kParity};
  Scalar a = lowWord(counter) + keys[0], b = highWord(counter) + keys[1];
  for (int block = 1; block <= 5; ++block) {
    for (int rotation : kRotations[(block - 1) % 2]) {
      a = a + b;
      b = ((b << rotation) | (b >> (32 - rotation))) ^ a;
    }
    a = a + keys[block % 3];
    b = b + keys[(block + 1) % 3] + block;
  }
  return {a, b};
}

class Generator {
public:
  Generator(Tensor state, Shape shape, bool isWide)
      : builder(state.builder()), state(state), shape(std::move(shape)), isWide(isWide) {}

  /// A counter gives one 64-bit element, or two narrower ones that are neighbors along the first
  /// even axis, or else along the longest.
  Scalar threefryBits(Indices i) {
    Shape counters = shape;
    Exprs position = i;
    Index word = 0;
    if (!isWide && !shape.empty()) {
      if (!std::ranges::all_of(shape, &Dim::isConstant))
        fail("THREE_FRY needs a static shape for elements of fewer than 64 bits");
      auto even =
          std::ranges::find_if(shape, [](const Dim &size) { return size.constantTerm() % 2 == 0; });
      size_t axis =
          (even != shape.end() ? even : std::ranges::max_element(shape, {}, &Dim::constantTerm)) -
          shape.begin();
      counters[axis] = ceilDiv(shape[axis], 2);
      position[axis] = floorDiv(i[axis], 2);
      word = mod(i[axis], 2);
    }
    used = product(counters);
    auto [a, b] = threefry(state.at({0}), advanced(linearize(position, counters)));
    return isWide ? joinWords(a, b) : select(builder.holds({-word}), a, b);
  }

  /// A counter gives four consecutive elements, or two of 64 bits.
  Scalar philoxBits(Indices i) {
    int64_t perCounter = isWide ? 2 : 4;
    used = ceilDiv(product(shape), perCounter);
    Index position = linearize(i, shape), word = mod(position, perCounter);
    Index steps = floorDiv(position, perCounter);
    auto [a, b, c, d] = philox(state.at({0}), advanced(steps), advancedHigh(steps));
    Scalars words = isWide ? Scalars{joinWords(a, b), joinWords(c, d)} : Scalars{a, b, c, d};
    for (int n = 1; n < perCounter; ++n)
      words[0] = select(builder.holds({word - n}), words[n], words[0]);
    return words[0];
  }

  Scalar nextState(Indices i) const {
    return select(builder.holds({-i[0]}), state.at({0}),
                  select(builder.holds({1 - i[0]}), advanced(used), advancedHigh(used)));
  }

private:
  Scalar advanced(const Index &steps) const {
    return state.at({1}) + convert(builder.valueOf(steps), U64);
  }
  /// A state of two words lends its key as the high half of Philox's counter.
  Scalar advancedHigh(const Index &steps) const {
    return state.at({state.dim(0) == Expr(3) ? 2 : 0}) +
           convert(advanced(steps) < state.at({1}), U64);
  }

  Builder &builder;
  Tensor state;
  Shape shape;
  bool isWide;
  /// How many counters the elements have taken.
  Dim used;
};

Values generateBits(Node &node, const Shape &shape) {
  Tensor state = node.tensor(0).parts[0];
  requireType(state, U64, "the state");
  if (state.shape() != Shape{2} && state.shape() != Shape{3})
    fail("the state must have 2 or 3 elements, got shape {}", node.builder.describe(state.shape()));
  const Element &element = node.resultElement(1);
  if (!element.isPlain() || element.storage() == Bool)
    fail("cannot generate {}", element.str());
  bool isThreefry = node.attributes.text("rng_algorithm") == "THREE_FRY";
  Generator generator(state, shape, element.format->bits == 64);
  Tensor bits = node.builder.map(shape, [&](Indices i) {
    Scalar word = isThreefry ? generator.threefryBits(i) : generator.philoxBits(i);
    return bitcast(convert(word, unsignedTypeLike(element.storage())), element.storage());
  });
  Tensor next = node.builder.map(state.shape(), [&](Indices i) { return generator.nextState(i); });
  return {Value::of(next), Value::of(bits)};
}

/// Each element takes the next value of a counter in the context, so each call draws anew.
Values rng(Node &node) {
  Builder &builder = node.builder;
  const Element &element = node.resultElement();
  bool isNormal = node.attributes.text("rng_distribution") == "NORMAL";
  if (!element.isPlain() || (isNormal && !isFloat(element.storage())))
    fail("cannot draw {} from this distribution", element.str());
  Shape shape = node.shapeIn(2);
  Globals &globals = node.importer.globals;
  Value counter = globals.load(Globals::kRandomCounter);
  auto advanced = [&](const Index &steps) {
    return counter.scalar().re + convert(builder.valueOf(steps), U64);
  };
  Value result = generate(builder, element, shape, [&](Indices i) {
    Scalar zero = constantScalar(builder, U64, 0);
    Scalar a = node.tensor(0).scalar().re, b = node.tensor(1).scalar().re;
    RandomWords words = philox(zero, advanced(linearize(i, shape)), zero);
    return store(element, {isNormal ? convert(a, F64) + convert(b, F64) * randomNormal(words)
                                    : randomUniform(words, a, b)});
  });
  globals.store(Globals::kRandomCounter,
                Value::of(builder.map({}, [&](Indices) { return advanced(product(shape)); })));
  return {result};
}

constexpr Rule kRules[] = {
    {"stablehlo.rng", rng},
    {"stablehlo.rng_bit_generator",
     [](Node &node) { return generateBits(node, node.resultShape(1)); }},
    {"@stablehlo.dynamic_rng_bit_generator",
     [](Node &node) { return generateBits(node, node.shapeIn(1, 1)); }},
};

} // namespace

Rules randomRules() { return kRules; }

} // namespace tensmith::program
