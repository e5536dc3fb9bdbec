// GroupQueryAttention: a step of a language model's attention, over a cache in which each sequence
// of the batch has its own length.
#include "compiler/builder/Indexing.h"
#include "compiler/import/onnx/contrib/Operands.h"
#include "compiler/import/onnx/contrib/Rules.h"

namespace tensmith::onnx::contrib {
namespace {

using enum ElementType;

enum Input : uint8_t {
  kQueries,
  kKeys,
  kValues,
  kPastKeys,
  kPastValues,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSinks
};

/// For each sequence, as I64: where this step's tokens start, and the last that is not padding.
struct Extent {
  Tensor first, last;
};

Extent extentOf(Node &node, Tensor queries, const Dim &capacity) {
  Builder &builder = node.builder;
  Tensor given = reshape(node.tensor(kLastPositions), {queries.dim(0)});
  requireInteger(given, "seqlens_k");
  Tensors ends = builder.mapMany(given.shape(), [&](Indices i) {
    Scalar last = clamp(convert(given.at(i), I64), 0, builder.valueOf(capacity - 1));
    return Scalars{maximum(last + 1 - builder.valueOf(queries.dim(2)), 0), last};
  });
  return {ends[0], ends[1]};
}

/// The queries, keys and values, split into heads.
Tensors headsOf(Node &node) {
  int64_t queryHeads = node.positive("num_heads"), keyHeads = node.positive("kv_num_heads");
  if (node.has(kKeys) || node.has(kValues))
    return {splitHeads(node.tensor(kQueries), queryHeads), splitHeads(node.tensor(kKeys), keyHeads),
            splitHeads(node.tensor(kValues), keyHeads)};
  Tensor packed = splitHeads(node.tensor(kQueries), queryHeads + 2 * keyHeads);
  return tensorsOf(node.builder, split(node.builder, packed, 1, {queryHeads, keyHeads, keyHeads}));
}

/// (batch, token). Of the positions given for a first prompt, only the very first counts.
Tensor positionsOf(Node &node, Tensor queries, const Extent &extent, const Dim &total) {
  Builder &builder = node.builder;
  Shape shape = {queries.dim(0), queries.dim(2)};
  Tensor given = node.optionalTensor(kPositions);
  if (given) {
    requireType(given, I64, "the positions");
    requireBroadcast(builder, given.shape(), shape);
  }
  return builder.map(shape, [&](Indices i) {
    if (!given)
      return extent.first.at({i[0]}) + builder.valueOf(i[1]);
    return select(builder.holds({shape[1] - total}),
                  broadcastAt(given, shape, {0, 0}) + builder.valueOf(i[1]),
                  broadcastAt(given, shape, i));
  });
}

Tensor rotate(Node &node, Tensor x, Tensor positions) {
  Tensor cosines = node.tensor(kCosines);
  requireRank(cosines, 2, "each cache of angles");
  requireShape(node.tensor(kSines), cosines.shape(), "each cache of angles");
  return rotaryEmbedding(x, gather(cosines, positions, 0),
                         gather(node.tensor(kSines), positions, 0), cosines.dim(1),
                         node.flag("rotary_interleaved"));
}

/// Each sequence's part of `past`, which may be absent, then `fresh`, then zeros.
Tensor append(Tensor past, Tensor fresh, const Extent &extent, const Dim &capacity) {
  Builder &builder = fresh.builder();
  if (past) {
    requireType(past, fresh.type(), "the past keys and values");
    requireShape(past, replaceAt(fresh.shape(), 2, past.dim(2)), "the past keys and values");
  }
  return builder.map(replaceAt(fresh.shape(), 2, capacity), [&](Indices i) {
    Index row = i[2] - builder.indexFrom(extent.first.at({i[0]}));
    Scalar added = fresh.atIf(replaceAt(i, 2, row), {row, fresh.dim(2) - 1 - row});
    if (!past)
      return added;
    return select(builder.holds({row}), added, past.atIf(i, {past.dim(2) - 1 - i[2]}));
  });
}

/// -inf for the keys that a query does not see. Padding sees what the last true token does: a row
/// with no keys would give NaN, which the next layer would spread to the true tokens.
Tensor maskOf(Node &node, Tensor queries, const Extent &extent, const Dim &capacity) {
  Builder &builder = node.builder;
  bool isCausal = node.flag("causal", true);
  int64_t window = node.integer("local_window_size", -1);
  if (window != -1)
    window = node.positive("local_window_size");
  if (window != -1 && !isCausal)
    node.fail("local_window_size needs a causal mask");
  return builder.map({queries.dim(0), 1, queries.dim(2), capacity}, [&](Indices i) {
    Index latest = builder.indexFrom(extent.last.at({i[0]}));
    if (isCausal)
      latest = min(latest, builder.indexFrom(extent.first.at({i[0]})) + i[2]);
    Exprs guards = {latest - i[3]};
    if (window != -1)
      guards.push_back(i[3] - latest + window - 1);
    return select(builder.holds(guards), 0, lowestScalar(builder, widened(queries.type())));
  });
}

Tensor padKeys(Tensor x, size_t axis, const Dim &count) {
  Shape zeros(x.rank());
  return count == Expr(0) ? x : pad(x, zeros, replaceAt(zeros, axis, count));
}

/// Each head's sink is the score of one more key, whose value is zero. Absent if there is none.
Tensor sinksOf(Node &node, Tensor queries) {
  ElementType type = widened(queries.type());
  bool isSmooth = node.integer("smooth_softmax", 0) == 1;
  if (node.has(kSinks))
    return reshape(convert(node.tensor(kSinks), type), {queries.dim(1), 1, 1});
  return isSmooth ? full(node.builder, type, {}, 0) : Tensor();
}

Tensor attendWithSinks(Tensor queries, Tensor keys, Tensor values, AttentionOptions options,
                       Tensor sinks) {
  auto stretched = [&](Tensor x, const Dim &count) {
    Shape shape = replaceAt(queries.shape(), 3, count);
    return rearrange(x, broadcastView(x.builder(), x.shape(), shape));
  };
  options.bias =
      tensmith::concatenate({stretched(options.bias, keys.dim(2)), stretched(sinks, 1)}, 3);
  return attention(queries, padKeys(keys, 2, 1), padKeys(values, 2, 1), options).output;
}

void requireOrdinaryCache(Node &node) {
  requireOff(node, "sliding_window_cache");
  requireOff(node, "qk_output");
  for (Name attribute : {"k_quant_type", "v_quant_type"})
    node.choice<bool>(attribute, {{"NONE", true}});
  // These go with inputs that are refused.
  node.ignore({"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"});
}

Values lowerGroupQueryAttention(Node &node) {
  requireOrdinaryCache(node);
  Tensors heads = headsOf(node);
  Tensor queries = heads[0], keys = heads[1], values = heads[2];
  for (Tensor operand : {keys, values})
    requireShape(operand, replaceAt(queries.shape(), 1, operand.dim(1)), "the keys and values");
  Dim total = node.size(node.integer(kTotalLength)), capacity = total;
  node.builder.require(total - queries.dim(2),
                       "a total length of {} is less than the {} new tokens",
                       {total, queries.dim(2)});
  Tensor pastKeys, pastValues;
  if (node.has(kPastKeys) || node.has(kPastValues)) {
    pastKeys = node.tensor(kPastKeys);
    pastValues = node.tensor(kPastValues);
    for (Tensor past : {pastKeys, pastValues})
      requireRank(past, 4, "the past keys and values");
    // A cache that was made at its full size keeps it.
    capacity = max(total, pastKeys.dim(2));
  }
  Extent extent = extentOf(node, queries, total);
  node.ignore({"rotary_interleaved"});
  if (node.flag("do_rotary")) {
    Tensor positions = positionsOf(node, queries, extent, total);
    queries = rotate(node, queries, positions);
    keys = rotate(node, keys, positions);
  }
  keys = append(pastKeys, keys, extent, capacity);
  values = append(pastValues, values, extent, capacity);

  AttentionOptions options = attentionOptionsOf(node);
  options.softCap = node.real("softcap", 0);
  options.bias = maskOf(node, queries, extent, capacity);
  if (Tensor bias = node.optionalTensor(kBias)) {
    requireRank(bias, 4, "the attention bias");
    bias = padKeys(convert(bias, options.bias.type()), 3, capacity - bias.dim(3));
    options.bias = elementwise(options.bias, bias, std::plus());
  }
  Tensor sinks = sinksOf(node, queries);
  Tensor output = sinks ? attendWithSinks(queries, keys, values, options, sinks)
                        : attention(queries, keys, values, options).output;
  return {mergeHeads(output), keys, values};
}

constexpr Rule kRules[] = {{"GroupQueryAttention", lowerGroupQueryAttention}};

} // namespace

Rules groupQueryAttentionRules() { return kRules; }

} // namespace tensmith::onnx::contrib
