#include "compiler/builder/Attention.h"

#include "compiler/builder/Normalization.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

#include <cmath>

namespace tensmith {
namespace {

Tensor zeroMaskedRows(Tensor x, Tensor rowPeaks) {
  return elementwiseOnto(x, rowPeaks, [](Scalar element, Scalar peak) {
    return select(peak == -HUGE_VAL, 0, element);
  });
}

} // namespace

Tensor splitHeads(Tensor x, const Dim &heads) {
  requireRank(x, 3, "an operand with its heads side by side");
  Shape shape = {x.dim(0), x.dim(1), heads, floorDiv(x.dim(2), max(heads, 1))};
  return transpose(reshape(x, shape), {0, 2, 1, 3});
}

Tensor mergeHeads(Tensor x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

AttentionResult attention(Tensor queries, Tensor keys, Tensor values,
                          const AttentionOptions &options) {
  Builder &builder = queries.builder();
  for (Tensor operand : {queries, keys, values}) {
    requireRank(operand, 4, "each of the queries, keys and values");
    requireFloat(operand, "each of the queries, keys and values");
  }
  Dim batch = queries.dim(0), heads = queries.dim(1), keyHeads = keys.dim(1);
  Dim keyCount = keys.dim(2), depth = queries.dim(3);
  requireShape(keys, {batch, keyHeads, keyCount, depth}, "the keys");
  requireShape(values, {batch, keyHeads, keyCount, values.dim(3)}, "the values");
  Dim sharing = heads == keyHeads ? Dim(1) : floorDiv(heads, max(keyHeads, 1));
  builder.requireEqual(sharing * keyHeads, heads, "{} query heads cannot share {} key heads",
                       {heads, keyHeads});
  auto keyHead = [&](Indices i) { return floorDiv(i[1], sharing); };

  ElementType type = widened(queries.type());
  Tensor products = builder.contract(
      {batch, heads, queries.dim(2), keyCount}, {depth}, type,
      [&](Indices i, Indices k) { return queries.at({i[0], i[1], i[2], k[0]}); },
      [&](Indices i, Indices k) { return keys.at({i[0], keyHead(i), i[3], k[0]}); });
  Tensor scaled = elementwise(products, [&](Scalar x) {
    return options.scale ? x * *options.scale
                         : x * (1 / sqrt(convert(builder.valueOf(depth), type)));
  });
  Tensor capped = options.softCap <= 0 ? scaled : elementwise(scaled, [&](Scalar x) {
    return options.softCap * tanh(x / options.softCap);
  });
  Tensor biased =
      options.bias ? elementwiseOnto(capped, convert(options.bias, type), std::plus()) : capped;
  Tensor weights = softmax(options.changeScores ? options.changeScores(biased) : biased, {3});
  if (options.changeWeights)
    weights = options.changeWeights(weights);
  Tensor output = builder.contract(
      replaceAt(weights.shape(), 3, values.dim(3)), {keyCount}, type,
      [&](Indices i, Indices k) { return weights.at({i[0], i[1], i[2], k[0]}); },
      [&](Indices i, Indices k) { return values.at({i[0], keyHead(i), k[0], i[3]}); });

  if (options.bias && options.zeroMaskedRows) {
    // Decided on the bias and applied to the output, so that a NaN in the operands still shows.
    size_t last = options.bias.rank() - 1;
    Tensor peaks =
        reduce(builder, replaceAt(options.bias.shape(), last, 1), {options.bias.dim(last)}, type,
               Reduction::Max,
               [&](Indices i, Indices k) { return options.bias.at(replaceAt(i, last, k[0])); });
    output = zeroMaskedRows(output, peaks);
    weights = zeroMaskedRows(weights, peaks);
  }
  return {convert(output, queries.type()), {scaled, capped, biased, weights}};
}

Tensor rotaryEmbedding(Tensor x, Tensor cosines, Tensor sines, const Dim &n, bool interleaved) {
  Builder &builder = x.builder();
  requireRank(x, 4, "the input");
  builder.require(min(n - 1, x.dim(3) - 2 * n), "cannot rotate {} of {} features",
                  {2 * n, x.dim(3)});
  Shape angles = {x.dim(0), x.dim(2), n};
  requireBroadcast(builder, cosines.shape(), angles);
  requireBroadcast(builder, sines.shape(), angles);
  bool rotatesAll = x.dim(3) == 2 * n;
  return builder.map(x.shape(), [&](Indices i) {
    Index feature = rotatesAll ? i[3] : min(i[3], 2 * n - 1);
    Index pair = interleaved ? floorDiv(feature, 2) : mod(feature, n);
    Index isSecond = interleaved ? mod(feature, 2) : floorDiv(feature, n);
    Index partner = feature + (1 - 2 * isSecond) * (interleaved ? Dim(1) : n);
    Scalar own = widen(x.at(i)), other = widen(x.at(replaceAt(i, 3, partner)));
    auto read = [&](Tensor table) { return widen(broadcastAt(table, angles, {i[0], i[2], pair})); };
    Scalar rotated =
        own * read(cosines) + select(builder.holds({isSecond - 1}), other, -other) * read(sines);
    return convert(rotatesAll ? rotated : select(builder.holds({2 * n - 1 - i[3]}), rotated, own),
                   x.type());
  });
}

} // namespace tensmith
