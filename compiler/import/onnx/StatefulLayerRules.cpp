// The layers of linear-time sequence models, which hand a state from one call to the next.
#include "compiler/builder/Convolution.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/LinearAttention.h"
#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

Values lowerCausalConv(Node &node) {
  Tensor x = node.tensor(0), weights = node.tensor(1);
  requireRank(x, 3, "the input");
  requireRank(weights, 3, "the weights");
  requireShape(weights, {x.dim(1), 1, weights.dim(2)}, "the weights");
  node.builder.require(weights.dim(2) - 1, "the kernel is empty");
  std::optional<int64_t> channels = weights.dim(0).constant();
  if (!channels)
    node.fail("the number of channels must be known at compile time");
  WindowAxis axis{
      .taps = weights.dim(2), .dilation = node.positive("dilation", 1), .output = x.dim(2)};
  Shape stateShape = replaceAt(x.shape(), 2, max(axis.extent() - 1, 0));
  Tensor past = node.has(3) ? node.tensor(3) : full(node.builder, x.type(), stateShape, 0);
  requireShape(past, stateShape, "the past state");
  Tensor whole = tensmith::concatenate({past, x}, 2);
  Tensor result =
      convolution(whole, weights, node.optionalTensor(2), {axis}, std::max<int64_t>(*channels, 1));
  if (node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}}))
    result = elementwise(result,
                         [](Scalar z) { return convert(widen(z) * sigmoid(widen(z)), z.type()); });
  return {result, slice(whole, 2, {x.dim(2), stateShape[2]})};
}

Values lowerLinearAttention(Node &node) {
  Builder &builder = node.builder;
  node.ignore({"chunk_size"});
  auto byHead = [&](size_t input, int64_t heads) {
    Tensor x = convert(node.tensor(input), ElementType::F32);
    requireRank(x, 3, "each operand");
    return reshape(x, {x.dim(0), x.dim(1), heads, floorDiv(x.dim(2), heads)});
  };
  int64_t keyHeads = node.positive("kv_num_heads");
  int64_t heads = node.integer("v_num_heads", 0) ? node.positive("v_num_heads") : keyHeads;
  LinearAttention operands{byHead(0, node.positive("q_num_heads")), byHead(1, keyHeads),
                           byHead(2, heads)};
  Dim depth = operands.queries.dim(3);
  operands.state = node.has(3)
                       ? convert(node.tensor(3), ElementType::F32)
                       : full(builder, ElementType::F32,
                              {operands.queries.dim(0), heads, depth, operands.values.dim(3)}, 0);
  auto [decays, corrects] =
      node.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                         {"gated", {true, false}},
                                                         {"delta", {false, true}},
                                                         {"linear", {false, false}}});
  if (node.has(4) != decays || node.has(5) != corrects)
    node.fail("its update rule takes {} decay and {} beta", decays ? "a" : "no",
              corrects ? "a" : "no");
  if (decays)
    operands.decay = byHead(4, heads);
  if (corrects)
    operands.rate = convert(node.tensor(5), ElementType::F32);

  LinearAttentionResult result = linearAttention(operands, node.wants(2));
  ElementType type = node.value(0).type(), stateType = node.has(3) ? node.value(3).type() : type;
  double scale = node.real("scale", 0);
  Tensor output = elementwise(result.output, [&](Scalar x) {
    return convert(scale != 0 ? x * scale : x / sqrt(convert(builder.valueOf(depth), x.type())),
                   type);
  });
  Values outputs = {reshape(output, {output.dim(0), output.dim(1), output.dim(2) * output.dim(3)}),
                    convert(result.state, stateType)};
  if (result.everyState)
    outputs.push_back(convert(result.everyState, stateType));
  return outputs;
}

constexpr Rule kRules[] = {{"CausalConvWithState", lowerCausalConv},
                           {"LinearAttention", lowerLinearAttention}};

} // namespace

Rules statefulLayerRules() { return kRules; }

} // namespace tensmith::onnx
