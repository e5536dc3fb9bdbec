// Attention, FlexAttention and RotaryEmbedding.
#include "compiler/builder/Attention.h"
#include "compiler/builder/Indexing.h"
#include "compiler/import/onnx/Rules.h"

#include <cmath>

namespace tensmith::onnx {
namespace {

/// Brings (batch, position, head * feature) to (batch, head, position, feature).
Tensor splitHeads(Node &node, Tensor x, Name headCount) {
  if (x.rank() != 3) {
    node.ignore({headCount});
    requireRank(x, 4, "an operand that is not of rank 3");
    return x;
  }
  return tensmith::splitHeads(x, node.positive(headCount));
}

Tensor mergeHeadsLike(Tensor x, const Value &original) {
  return original.rank() == 4 ? x : mergeHeads(x);
}

/// The mask as a bias, with -inf for the keys that it is too short to cover.
Tensor biasOfMask(Tensor mask, ElementType type, const Dim &keyCount) {
  Builder &builder = mask.builder();
  requireMinRank(mask, 1, "the mask");
  Tensor bias = elementwise(mask, [&](Scalar x) {
    return x.type() == ElementType::Bool ? select(x, 0, lowestScalar(builder, type))
                                         : convert(x, type);
  });
  Dim missing = keyCount - bias.shape().back();
  builder.require(missing, "the mask covers more than the {} keys", {keyCount});
  if (missing == Expr(0))
    return bias;
  Shape zeros(bias.rank());
  return pad(bias, zeros, replaceAt(zeros, bias.rank() - 1, missing),
             full(builder, type, {}, -HUGE_VAL));
}

/// -inf for the keys outside each query's window or past its sequence's length, if there are any.
Tensor biasOfPositions(Node &node, Tensor queries, const Dim &keyCount, const Dim &pastCount) {
  Builder &builder = node.builder;
  int64_t left = node.integer("left_window_size", -1),
          right = node.integer("right_window_size", -1);
  if (node.flag("is_causal"))
    right = 0;
  Tensor lengths = node.optionalTensor(6);
  if (left < 0 && right < 0 && !lengths)
    return {};
  if (lengths)
    requireShape(lengths, {queries.dim(0)}, "the sequence lengths");
  Shape shape = {lengths ? queries.dim(0) : 1, 1, queries.dim(2), keyCount};
  return builder.map(shape, [&](Indices i) {
    Exprs guards;
    Index position = i[2] + pastCount;
    if (lengths) {
      Index length = builder.indexFrom(convert(lengths.at({i[0]}), ElementType::I64));
      position = i[2] + length - queries.dim(2);
      guards.push_back(length - 1 - i[3]);
    }
    if (left >= 0)
      guards.push_back(i[3] - position + std::min<int64_t>(left, INT32_MAX));
    if (right >= 0)
      guards.push_back(position + std::min<int64_t>(right, INT32_MAX) - i[3]);
    return select(builder.holds(guards), 0, lowestScalar(builder, widened(queries.type())));
  });
}

Values lowerAttention(Node &node) {
  Tensor queries = splitHeads(node, node.tensor(0), "q_num_heads");
  Tensor keys = splitHeads(node, node.tensor(1), "kv_num_heads");
  Tensor values = splitHeads(node, node.tensor(2), "kv_num_heads");
  Dim pastCount = 0;
  if (node.has(4) || node.has(5)) {
    if (node.has(6))
      node.fail("nonpad_kv_seqlen cannot be used with past keys");
    requireRank(node.tensor(4), 4, "the past keys");
    requireRank(node.tensor(5), 4, "the past values");
    pastCount = node.value(4).shape()[2];
    keys = tensmith::concatenate({node.tensor(4), keys}, 2);
    values = tensmith::concatenate({node.tensor(5), values}, 2);
  }
  ElementType type = queries.type();
  if (node.type("softmax_precision", type) == ElementType::F64)
    queries = convert(queries, ElementType::F64);

  AttentionOptions options{.softCap = node.real("softcap", 0),
                           .bias = biasOfPositions(node, queries, keys.dim(2), pastCount)};
  if (node.has("scale"))
    options.scale = node.real("scale");
  if (node.has(3)) {
    Tensor mask = biasOfMask(node.tensor(3), widened(queries.type()), keys.dim(2));
    options.bias = options.bias ? elementwise(mask, options.bias, std::plus()) : mask;
  }
  // A causal mask alone always leaves a query its first key.
  options.zeroMaskedRows = node.has(3) || node.has(6) || node.integer("left_window_size", -1) >= 0;
  AttentionResult result = attention(queries, keys, values, options);

  Values outputs = {mergeHeadsLike(convert(result.output, type), node.value(0)), keys, values};
  int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(result.stages))
    node.fail("qk_matmul_output_mode {} is not supported", stage);
  if (node.wants(3))
    outputs.push_back(convert(result.stages[stage], type));
  return outputs;
}

Values lowerFlexAttention(Node &node) {
  Tensor queries = node.tensor(0);
  ElementType type = queries.type(), precision = node.type("softmax_precision", widened(type));
  auto modifier = [&](Name attribute) -> std::function<Tensor(Tensor)> {
    if (!node.has(attribute))
      return {};
    return [&, attribute](Tensor x) {
      Values results = node.importGraph(node.graph(attribute), {convert(x, precision)});
      if (results.size() != 1)
        node.fail("{} must give one result, got {}", attribute, results.size());
      Tensor result = results[0].tensor(node.builder);
      requireShape(result, x.shape(), "the result of a modifier");
      return convert(result, x.type());
    };
  };
  AttentionOptions options{.changeScores = modifier("score_mod"),
                           .changeWeights = modifier("prob_mod")};
  if (node.has("scale"))
    options.scale = node.real("scale");
  if (precision == ElementType::F64)
    queries = convert(queries, precision);
  return {convert(attention(queries, node.tensor(1), node.tensor(2), options).output, type)};
}

Values lowerRotaryEmbedding(Node &node) {
  Tensor x = splitHeads(node, node.tensor(0), "num_heads");
  int64_t rotated = node.integer("rotary_embedding_dim", 0);
  auto table = [&](size_t input) {
    if (!node.has(3))
      return node.tensor(input);
    requireRank(node.tensor(input), 2, "each cache");
    return gather(node.tensor(input), node.tensor(3), 0);
  };
  Dim pairs = floorDiv(rotated == 0 ? x.dim(3) : rotated, 2);
  Tensor result = rotaryEmbedding(x, table(1), table(2), pairs, node.flag("interleaved"));
  return {mergeHeadsLike(result, node.value(0))};
}

constexpr Rule kRules[] = {{"Attention", lowerAttention},
                           {"RotaryEmbedding", lowerRotaryEmbedding}};
constexpr Rule kPreviewRules[] = {{"FlexAttention", lowerFlexAttention}};

} // namespace

Rules attentionRules() { return kRules; }
Rules previewRules() { return kPreviewRules; }

} // namespace tensmith::onnx
