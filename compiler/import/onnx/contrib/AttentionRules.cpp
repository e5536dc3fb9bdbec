// Attention with padding masks, with or without its projections, and RotaryEmbedding.
#include "compiler/builder/Indexing.h"
#include "compiler/builder/MatMul.h"
#include "compiler/import/onnx/contrib/Operands.h"
#include "compiler/import/onnx/contrib/Rules.h"

#include <algorithm>

namespace tensmith::onnx::contrib {
namespace {

using enum ElementType;

/// Each is (batch, head, position, feature).
struct Heads {
  Tensor queries, keys, values;
};

/// Either may be absent.
struct Masks {
  Tensor padding, bias;
};

/// Whether a key is not padding, as (batch, 1, query or 1, key). `mask` has an element for each
/// key or each pair of query and key; or the end of each sequence, and then perhaps their starts.
Tensor keptKeys(Node &node, Tensor mask, const Dim &batch, const Dim &keyCount) {
  Builder &builder = node.builder;
  requireInteger(mask, "the mask");
  if (mask.rank() == 2 || mask.rank() == 3) {
    Tensor kept = elementwise(mask, [](Scalar x) { return x > 0; });
    return unsqueeze(kept, axisRange(1, 5 - mask.rank()));
  }
  if (mask.rank() != 1)
    node.fail("a mask of rank {} is not supported", mask.rank());
  Dim count = mask.dim(0);
  builder.require(max(equals(count, batch), equals(count, 2 * batch)),
                  "a mask of {} positions is not supported for a batch of {}", {count, batch});
  return builder.map({batch, 1, 1, keyCount}, [&](Indices i) {
    Scalar start = mask.atIf({batch + i[0]}, {count - 1 - batch - i[0]}), end = mask.at({i[0]});
    Scalar key = builder.valueOf(i[3]);
    return (key >= convert(start, I64)) & (key < convert(end, I64));
  });
}

/// -inf for the keys after each query.
Tensor causalBias(const Heads &heads, const Dim &pastCount) {
  Builder &builder = heads.queries.builder();
  Dim queryCount = heads.queries.dim(2), keyCount = heads.keys.dim(2);
  builder.require(max(equals(keyCount, pastCount + queryCount), 1 - queryCount),
                  "a causal mask cannot align {} queries with {} new keys",
                  {queryCount, keyCount - pastCount});
  return builder.map({queryCount, keyCount}, [&](Indices i) {
    return select(builder.holds({i[0] + keyCount - queryCount - i[1]}), 0,
                  lowestScalar(builder, widened(heads.queries.type())));
  });
}

/// Puts the past keys and values before those of `heads`. Returns their number.
Dim prependPast(Heads &heads, Tensor keys, Tensor values) {
  for (Tensor past : {keys, values})
    requireRank(past, 4, "each of the past keys and values");
  heads.keys = tensmith::concatenate({keys, heads.keys}, 2);
  heads.values = tensmith::concatenate({values, heads.values}, 2);
  return keys.dim(2);
}

Tensor attend(Node &node, const Heads &heads, const Dim &pastCount, const Masks &masks) {
  ElementType type = widened(heads.queries.type());
  AttentionOptions options = attentionOptionsOf(node);
  auto addBias = [&](Tensor bias) {
    options.bias = options.bias ? elementwise(options.bias, bias, std::plus()) : bias;
  };
  double paddingBias = node.real("mask_filter_value", -10000);
  if (masks.padding)
    addBias(elementwise(keptKeys(node, masks.padding, heads.queries.dim(0), heads.keys.dim(2)),
                        [&](Scalar kept) {
                          return select(kept, 0, constantScalar(node.builder, type, paddingBias));
                        }));
  if (masks.bias)
    addBias(convert(masks.bias, type));
  if (node.flag("unidirectional"))
    addBias(causalBias(heads, pastCount));
  return mergeHeads(attention(heads.queries, heads.keys, heads.values, options).output);
}

/// The rest of Attention and QAttention. `projected` has queries, keys and values side by side, and
/// `past`, which may be absent, stacks keys on values.
Values attendToProjected(Node &node, Tensor projected, Tensor past, const Masks &masks) {
  requireOff(node, "do_rotary");
  requireOff(node, "past_present_share_buffer");
  node.ignore({"rotary_embedding_dim"});
  requireRank(projected, 3, "the input");
  std::vector<int64_t> given = node.integers("qkv_hidden_sizes");
  if (!given.empty() &&
      (given.size() != 3 || std::ranges::min(given) < 1 || std::ranges::max(given) > INT32_MAX))
    node.fail("qkv_hidden_sizes must be 3 positive sizes, got [{}]", fmt::join(given, ", "));
  Shape widths =
      given.empty() ? Shape(3, floorDiv(projected.dim(2), 3)) : Shape(given.begin(), given.end());
  node.builder.requireEqual(widths[0] + widths[1] + widths[2], projected.dim(2),
                            "cannot split {} features into queries, keys and values",
                            {projected.dim(2)});
  Tensors parts = tensorsOf(node.builder, split(node.builder, projected, 2, widths));
  int64_t count = node.positive("num_heads");
  Heads heads = {splitHeads(parts[0], count), splitHeads(parts[1], count),
                 splitHeads(parts[2], count)};
  Dim pastCount = 0;
  if (past) {
    requireRank(past, 5, "the past");
    requireShape(past, replaceAt(past.shape(), 0, 2), "the past");
    pastCount = prependPast(heads, selectAt(past, 0, 0), selectAt(past, 0, 1));
  }
  Values outputs = {attend(node, heads, pastCount, masks)};
  if (node.wants(1))
    outputs.push_back(stack({heads.keys, heads.values}, 0));
  return outputs;
}

Values lowerAttention(Node &node) {
  Tensor projected = plusInput(node, widenedMatmul(node.tensor(0), node.tensor(1)), 2);
  return attendToProjected(node, convert(projected, node.value(0).type()), node.optionalTensor(4),
                           {node.optionalTensor(3), node.optionalTensor(5)});
}

Values lowerQAttention(Node &node) {
  Values zeroPoints = pickInputs(node, {6, 7});
  Tensor projected = scaledProduct(node, {node.value(0), node.scalar(3), zeroPoints[0]},
                                   {node.value(1), node.tensor(4), zeroPoints[1]});
  return attendToProjected(node, convert(plusInput(node, projected, 2), node.value(2).type()),
                           node.optionalTensor(8), {node.optionalTensor(5)});
}

/// Part `n` of `count` in a (batch, position, head, part, feature) tensor.
Tensor unpackHeads(Tensor packed, int64_t n, int64_t count) {
  requireRank(packed, 5, "a packed operand");
  requireShape(packed, replaceAt(packed.shape(), 3, count), "a packed operand");
  return transpose(selectAt(packed, 3, n), {0, 2, 1, 3});
}

Heads headsOf(Node &node) {
  int64_t count = node.positive("num_heads");
  Tensor first = node.tensor(0);
  if (!node.has(1))
    return {unpackHeads(first, 0, 3), unpackHeads(first, 1, 3), unpackHeads(first, 2, 3)};
  Tensor queries = splitHeads(first, count), second = node.tensor(1);
  if (!node.has(2))
    return {queries, unpackHeads(second, 0, 2), unpackHeads(second, 1, 2)};
  if (second.rank() != 4)
    return {queries, splitHeads(second, count), splitHeads(node.tensor(2), count)};
  requireRank(node.tensor(2), 4, "the values");
  return {queries, second, node.tensor(2)};
}

/// Adds the projections' bias. Keys and values that come split into heads have had theirs.
void addProjectionBias(Node &node, Heads &heads, Tensor bias) {
  auto widthOf = [](Tensor x) { return x.dim(1) * x.dim(3); };
  requireShape(bias, {widthOf(heads.queries) + widthOf(heads.keys) + widthOf(heads.values)},
               "the bias");
  Dim start = 0;
  for (Tensor *part : {&heads.queries, &heads.keys, &heads.values}) {
    Tensor share = slice(bias, 0, {start, widthOf(*part)});
    *part = elementwiseOnto(*part, reshape(share, {part->dim(1), 1, part->dim(3)}), std::plus());
    start = start + widthOf(*part);
    if (node.has(1) && node.value(1).rank() == 4)
      break;
  }
}

Values lowerMultiHeadAttention(Node &node) {
  Heads heads = headsOf(node);
  if (node.has(3))
    addProjectionBias(node, heads, node.tensor(3));
  Dim pastCount = 0;
  if (node.has(6) || node.has(7))
    pastCount = prependPast(heads, node.tensor(6), node.tensor(7));
  Masks masks = {node.optionalTensor(4), node.optionalTensor(5)};
  return {attend(node, heads, pastCount, masks), heads.keys, heads.values};
}

Values lowerRotaryEmbedding(Node &node) {
  requireOff(node, "is_packed_batching");
  if (node.real("scale", 1) != 1)
    node.fail("a scale other than 1 is not supported");
  Tensor x = node.tensor(0), positions = node.tensor(1), cosines = node.tensor(2);
  requireMinRank(x, 3, "the input");
  requireRank(cosines, 2, "each cache");
  requireShape(node.tensor(3), cosines.shape(), "each cache");
  Dim rotated = node.integer("rotary_embedding_dim", 0) ? Dim(node.positive("rotary_embedding_dim"))
                                                        : 2 * cosines.dim(1);
  requireShape(cosines, {cosines.dim(0), floorDiv(rotated, 2)}, "each cache");
  Dim count = node.integer("num_heads", 0) ? Dim(node.positive("num_heads"))
                                           : floorDiv(x.dim(2), max(rotated, 1));
  Tensor heads = x.rank() == 4 ? x : splitHeads(x, count);
  if (positions.rank() < 2) {
    Tensor first = node.scalar(1);
    positions = node.builder.map({heads.dim(2)}, [&](Indices i) {
      return convert(first.at({}), I64) + node.builder.valueOf(i[0]);
    });
  }
  Tensor result =
      rotaryEmbedding(heads, gather(cosines, positions, 0), gather(node.tensor(3), positions, 0),
                      cosines.dim(1), node.flag("interleaved"));
  return {x.rank() == 4 ? result : mergeHeads(result)};
}

constexpr Rule kRules[] = {
    {"Attention", lowerAttention},
    {"MultiHeadAttention", lowerMultiHeadAttention},
    {"QAttention", lowerQAttention},
    {"RotaryEmbedding", lowerRotaryEmbedding},
};

} // namespace

Rules attentionRules() { return kRules; }

} // namespace tensmith::onnx::contrib
