// Products, normalizations and attention.
#include "compiler/builder/Attention.h"
#include "compiler/builder/MatMul.h"
#include "compiler/builder/Normalization.h"
#include "compiler/import/torch/Rules.h"

#include <cfloat>
#include <cmath>

namespace tensmith::torch {
namespace {

Results linear(Call &call) {
  Tensor sums = widenedMatmul(call.tensor(0), transposedIf(true, call.tensor(1)));
  if (call.has(2))
    sums = elementwiseOnto(sums, call.tensor(2, sums.type()), std::plus());
  return convert(sums, call.type());
}

/// `beta * addend + alpha * (a @ b)`. With a `beta` of zero, even a NaN in the addend is ignored.
Results addProduct(Call &call) {
  Tensor sums = widenedMatmul(call.tensor(1), call.tensor(2));
  auto scaled = [&](Tensor x, size_t factor) {
    return call.constant(factor) == 1
               ? x
               : elementwiseOnto(x, call.tensor(factor, x.type()), std::multiplies());
  };
  sums = scaled(sums, 4);
  if (call.constant(3) != 0)
    sums = elementwiseOnto(sums, scaled(call.tensor(0, sums.type()), 3), std::plus());
  return convert(sums, call.type());
}

Results einsumOp(Call &call) {
  Tensors operands = call.tensors(1);
  if (operands.empty() || !std::ranges::all_of(operands, &Tensor::opaque))
    fail("expected a list of tensors");
  return einsum(call.text(0), operands);
}

template <Tensor (*function)(Tensor, const Axes &)>
Results alongAxis(Call &call) {
  Tensor x = call.tensor(0, call.type());
  return function(x, call.axes(1, x.rank()));
}

/// The last axes of the input, whose sizes the second operand lists.
Axes normalizedAxes(Call &call) {
  Tensor x = call.tensor(0);
  Shape sizes = call.sizes(1);
  requireMinRank(x, sizes.size(), "the input");
  size_t first = x.rank() - sizes.size();
  requireShape(x, join(takeFront(x.shape(), first), sizes), "the input");
  return axisRange(first, x.rank());
}

Results layerNormOp(Call &call) {
  Axes axes = normalizedAxes(call);
  Normalized normalized = layerNorm(call.tensor(0), axes, call.real(4),
                                    {call.optionalTensor(2), call.optionalTensor(3)});
  if (call.node.op.results.size() == 1)
    return normalized.result;
  return Tensors{normalized.result, convert(unsqueeze(normalized.mean, axes), call.type(1)),
                 convert(unsqueeze(normalized.inverseDeviation, axes), call.type(2))};
}

Results rmsNormOp(Call &call) {
  double smallest = call.type() == ElementType::F64 ? DBL_EPSILON : FLT_EPSILON;
  return rmsNorm(call.tensor(0), normalizedAxes(call), call.has(3) ? call.real(3) : smallest,
                 {call.optionalTensor(2)});
}

/// From the operand at `index` and the next, each of which may be `None`.
ScaleAndBias perChannel(Call &call, size_t index) {
  Tensor x = call.tensor(0);
  requireMinRank(x, 2, "the input");
  auto orFull = [&](size_t operand, int value) {
    return call.has(operand) ? call.tensor(operand)
                             : full(call.builder, x.type(), {x.dim(1)}, value);
  };
  return {orFull(index, 1), orFull(index + 1, 0)};
}

Tensor batchNormWith(Call &call, size_t epsilon) {
  return batchNorm(call.tensor(0), call.tensor(3), call.tensor(4), call.real(epsilon),
                   perChannel(call, 1));
}

Results batchNormOp(Call &call) {
  if (call.flag(5))
    fail("training is not supported; call the model's `eval()` first");
  return batchNormWith(call, 7);
}

/// The other results are the batch's statistics, which only training computes.
Results nativeBatchNorm(Call &call) {
  Tensors results = {batchNormWith(call, 6)};
  for (size_t n : {1, 2})
    results.push_back(full(call.builder, call.type(n), call.node.resultShape(n), 0));
  return results;
}

Results groupNormOp(Call &call) {
  return groupNorm(call.tensor(0), call.integers(1, 1, 1)[0], call.real(4), perChannel(call, 2));
}

/// What a mask adds to the scores.
Tensor biasOf(Tensor mask) {
  if (mask.type() != ElementType::Bool)
    return mask;
  return elementwise(mask, [](Scalar isSeen) {
    return select(isSeen, constantScalar(isSeen.builder(), ElementType::F32, 0), -HUGE_VAL);
  });
}

Results scaledDotProductAttention(Call &call) {
  Builder &builder = call.builder;
  if (call.real(4) != 0)
    fail("dropout is not supported; call the model's `eval()` first");
  // The axes before the heads broadcast, and become one.
  constexpr size_t kInnerRank = 3;
  Tensors operands = {call.tensor(0), call.tensor(1), call.tensor(2)};
  auto padded = [&](Tensor x) {
    return join(Shape(kInnerRank - std::min(x.rank(), kInnerRank), 1), x.shape());
  };
  auto innerOf = [&](Tensor x) { return dropFront(padded(x), padded(x).size() - kInnerRank); };
  Shape batch;
  size_t rank = 0;
  for (Tensor x : operands) {
    requireMinRank(x, 2, "each of the queries, keys and values");
    batch = broadcastShapes(builder, batch, takeFront(padded(x), padded(x).size() - kInnerRank));
    rank = std::max(rank, x.rank());
  }
  auto merged = [&](Tensor x) {
    return reshape(broadcastTo(x, join(batch, innerOf(x))), join({product(batch)}, innerOf(x)));
  };
  Tensor queries = merged(operands[0]), keys = merged(operands[1]), values = merged(operands[2]);

  AttentionOptions options;
  if (call.has(6))
    options.scale = call.real(6);
  if (call.flag(5)) {
    if (call.has(3))
      fail("a causal attention cannot also have a mask");
    options.bias = biasOf(builder.map({queries.dim(2), keys.dim(2)},
                                      [&](Indices i) { return builder.holds({i[0] - i[1]}); }));
  } else if (call.has(3)) {
    Tensor bias = biasOf(call.tensor(3));
    options.bias = batch.size() > 1 ? merged(bias) : reshape(bias, padded(bias));
    options.zeroMaskedRows = true;
  }
  Tensor output = attention(queries, keys, values, options).output;
  Shape shape = join(batch, innerOf(output));
  return reshape(output, dropFront(shape, shape.size() - rank));
}

constexpr Rule kRules[] = {
    {"matmul mm bmm mv dot",
     [](Call &call) -> Results { return matmul(call.tensor(0), call.tensor(1)); }},
    {"linear", linear},
    {"addmm baddbmm", addProduct},
    {"einsum", einsumOp},
    {"softmax.int _softmax", alongAxis<softmax>},
    {"log_softmax.int _log_softmax", alongAxis<logSoftmax>},
    {"layer_norm native_layer_norm", layerNormOp},
    {"rms_norm", rmsNormOp},
    {"batch_norm", batchNormOp},
    {"_native_batch_norm_legit_no_training", nativeBatchNorm},
    {"group_norm", groupNormOp},
    {"scaled_dot_product_attention", scaledDotProductAttention},
};

} // namespace

Rules layerRules() { return kRules; }

} // namespace tensmith::torch
