// Ops that draw random numbers. Each number is a function of the seed, the call, the steps of the
// enclosing loops and its position, so there is no state but the count of calls.
#include "compiler/builder/Normalization.h"
#include "compiler/builder/Random.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Rules.h"

#include <bit>

namespace tensmith::onnx {
namespace {

using enum ElementType;

/// Nodes without a seed get one each, counting down from a number that no one would choose.
int64_t seedOf(Node &node) {
  if (!node.has("seed"))
    return INT64_MAX - node.importer.unseededNodes++;
  return node.proto.opType == "Dropout" ? node.integer("seed")
                                        : std::bit_cast<int64_t>(node.real("seed"));
}

/// A tensor whose elements each have random words of their own.
Tensor draw(Node &node, const Shape &shape,
            const std::function<Scalar(Indices, const RandomWords &)> &element) {
  Builder &builder = node.builder;
  requirePossible(builder, shape);
  Tensor calls = node.importer.callCount();
  int64_t seed = seedOf(node);
  auto word = [&](const Expr &value) { return convert(builder.valueOf(value), U64); };
  Tensor key = builder.map({}, [&](Indices) {
    Scalar mixed = constantScalar(builder, U64, seed);
    for (const Expr &step : node.importer.loopSteps) {
      RandomWords words = philox(mixed, word(step), word(-1));
      mixed = joinWords(words[0], words[1]);
    }
    return mixed;
  });
  return builder.map(shape, [&](Indices i) {
    return element(i, philox(key.at({}), word(linearize(i, shape)), calls.at({})));
  });
}

Tensor drawFractions(Node &node, const Shape &shape) {
  return draw(node, shape, [](Indices, const RandomWords &words) { return randomFraction(words); });
}

Tensor uniform(Node &node, const Shape &shape, ElementType type) {
  double low = node.real("low", 0), high = node.real("high", 1);
  return draw(node, shape, [&](Indices, const RandomWords &words) {
    return randomUniform(words, constantScalar(node.builder, type, low),
                         constantScalar(node.builder, type, high));
  });
}

Tensor normal(Node &node, const Shape &shape, ElementType type) {
  double mean = node.real("mean", 0), scale = node.real("scale", 1);
  return draw(node, shape, [&](Indices, const RandomWords &words) {
    return convert(mean + scale * randomNormal(words), type);
  });
}

template <Tensor (*distribution)(Node &, const Shape &, ElementType)>
Values ofShape(Node &node) {
  std::vector<int64_t> sizes = node.integers("shape");
  return {distribution(node, {sizes.begin(), sizes.end()}, node.type("dtype", F32))};
}

template <Tensor (*distribution)(Node &, const Shape &, ElementType)>
Values likeInput(Node &node) {
  return {distribution(node, node.value(0).shape(), node.type("dtype", node.value(0).type()))};
}

Values lowerBernoulli(Node &node) {
  Tensor odds = node.tensor(0);
  ElementType type = node.type("dtype", odds.type());
  return {draw(node, odds.shape(), [&](Indices i, const RandomWords &words) {
    return convert(randomFraction(words) < convert(odds.at(i), F64), type);
  })};
}

// A sample is the number of classes whose running total of odds it has passed.
Values lowerMultinomial(Node &node) {
  Tensor logits = node.tensor(0);
  requireRank(logits, 2, "the input");
  Dim classes = logits.dim(1);
  node.builder.require(classes - 1, "there are no classes to draw from");
  Tensor totals = cumulative(softmax(convert(logits, F64), {1}), 1, Reduction::Sum);
  Tensor fractions = drawFractions(node, {logits.dim(0), node.positive("sample_size", 1)});
  return {reduce(node.builder, fractions.shape(), {classes - 1}, node.type("dtype", I32),
                 Reduction::Sum, [&](Indices i, Indices k) {
                   return totals.at({i[0], k[0]}) <=
                          fractions.at(i) * totals.at({i[0], classes - 1});
                 })};
}

Values lowerDropout(Node &node) {
  Builder &builder = node.builder;
  node.ignore({"ratio", "seed"});
  const Value &x = node.value(0);
  if (!node.has(2) || (node.isConstant(2) && !node.constantInteger(2))) {
    if (!node.wants(1))
      return {x};
    return {x, full(builder, node.opset < 10 ? x.type() : Bool, x.shape(), 1)};
  }
  Tensor given = node.has(1) ? convert(node.scalar(1), F64) : full(builder, F64, {}, 0.5);
  Tensor ratio = elementwise(node.scalar(2), given,
                             [](Scalar isTraining, Scalar r) { return select(isTraining, r, 0); });
  Tensor kept = elementwise(drawFractions(node, x.shape()), ratio, std::greater_equal());
  return {elementwise({node.tensor(0), kept, ratio},
                      [&](const Scalars &a) {
                        Scalar scale = convert(1 / (1 - a[2]), widened(x.type()));
                        return convert(widen(a[0]) * select(a[1], scale, 0), x.type());
                      }),
          kept};
}

constexpr Rule kRules[] = {
    {"Bernoulli", lowerBernoulli},
    {"Dropout", lowerDropout},
    {"Multinomial", lowerMultinomial},
    {"RandomNormal", ofShape<normal>},
    {"RandomNormalLike", likeInput<normal>},
    {"RandomUniform", ofShape<uniform>},
    {"RandomUniformLike", likeInput<uniform>},
};

} // namespace

Rules randomRules() { return kRules; }

} // namespace tensmith::onnx
