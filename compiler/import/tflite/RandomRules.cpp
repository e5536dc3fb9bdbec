// Random numbers: for given seeds, those of LiteRT. Each op goes on where its last call ended.
#include "compiler/builder/Random.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/tflite/Rules.h"

#include <numbers>

namespace tensmith::tflite {
namespace {

using enum ElementType;

constexpr int64_t kWordsPerBlock = 4;

/// The words of one call.
class Stream {
public:
  /// The next call starts `blocks` further on. Like LiteRT, it keeps the low 32 bits of each seed.
  Stream(const Node &node, const Dim &blocks)
      : builder(node.builder), key(node.options.scalar<int32_t>(0)),
        subkey(node.options.scalar<int32_t>(1)) {
    Variables &variables = node.importer.variables;
    Variables::Id counter = variables.ofRandomCounter(node.scope.index, node.op);
    if (key == 0 && subkey == 0)
      key = counter + 1;
    start = variables.read(counter);
    variables.write(counter, elementwise(start, [&](Scalar x) { return x + offset(blocks); }));
  }

  /// Words `2 * n` and `2 * n + 1`.
  std::pair<Scalar, Scalar> pair(const Index &n) const {
    RandomWords words =
        philox(constantScalar(builder, U64, key), start.at({}) + offset(floorDiv(n, 2)),
               constantScalar(builder, U64, subkey));
    Scalar isFirst = isEven(n);
    return {select(isFirst, words[0], words[2]), select(isFirst, words[1], words[3])};
  }
  Scalar isEven(const Index &n) const { return builder.holds({-mod(n, 2)}); }

private:
  Scalar offset(const Expr &blocks) const { return convert(builder.valueOf(blocks), U64); }

  Builder &builder;
  int64_t key, subkey;
  Tensor start;
};

/// In [0, 1), from the low bits.
Scalar fractionOf(Scalar word) { return convert(word & ((1 << 23) - 1), F32) * 0x1p-23; }

/// `transform` makes the first or the second of two numbers from two fractions.
template <Scalar (*transform)(Scalar isFirst, Scalar a, Scalar b)>
Values lowerRandom(const Node &node) {
  Shape shape = node.sizes(0);
  Stream stream(node, ceilDiv(product(shape), kWordsPerBlock));
  return {node.builder.map(shape, [&](Indices i) {
    Index n = linearize(i, shape);
    auto [a, b] = stream.pair(floorDiv(n, 2));
    return transform(stream.isEven(n), fractionOf(a), fractionOf(b));
  })};
}

Scalar uniform(Scalar isFirst, Scalar a, Scalar b) { return select(isFirst, a, b); }

/// Box and Muller's transform.
Scalar normal(Scalar isFirst, Scalar a, Scalar b) {
  Scalar angle = 2 * std::numbers::pi * b;
  return sqrt(-2 * log(maximum(a, 1e-7))) * select(isFirst, sin(angle), cos(angle));
}

Values lowerMultinomial(const Node &node) {
  constexpr int64_t kBlocksPerSample = 512;
  Builder &builder = node.builder;
  Tensor logits = node.tensor(0);
  requireRank(logits, 2, "the logits");
  builder.require(logits.dim(1) - 1, "there is no class to draw");
  logits = elementwise(logits, [](Scalar x) { return select(abs(x) < HUGE_VAL, x, -HUGE_VAL); });
  Tensor odds = withReduced(logits, reduce(logits, {1}, Reduction::Max), {1},
                            [](Scalar x, Scalar peak) { return exp(x - peak); });
  Tensor totals = cumulative(odds, 1, Reduction::Sum);
  Shape shape = {logits.dim(0), node.size(node.integer(1))};
  Stream stream(node, shape[0] * roundUp(shape[1], kWordsPerBlock) * kBlocksPerSample);
  Tensor draws = builder.map(shape, [&](Indices i) {
    auto [high, low] = stream.pair(linearize(i, shape));
    return fractionOf((high << 3) | (low >> 29)) * totals.at({i[0], logits.dim(1) - 1});
  });
  return {reduce(builder, shape, {logits.dim(1) - 1}, node.resultType(), Reduction::Sum,
                 [&](Indices i, Indices k) { return totals.at({i[0], k[0]}) <= draws.at(i); })};
}

constexpr Rule kRules[] = {
    {"MULTINOMIAL", lowerMultinomial},
    {"RANDOM_STANDARD_NORMAL", lowerRandom<normal>},
    {"RANDOM_UNIFORM", lowerRandom<uniform>},
};

} // namespace

Rules randomRules() { return kRules; }

} // namespace tensmith::tflite
