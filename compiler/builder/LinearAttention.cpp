#include "compiler/builder/LinearAttention.h"

#include "compiler/builder/Indexing.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

namespace tensmith {

LinearAttentionResult linearAttention(const LinearAttention &operands, bool keepsEveryState) {
  const auto &[queries, keys, values, initial, decay, rate] = operands;
  Builder &builder = queries.builder();
  ElementType type = queries.type();
  Dim batch = queries.dim(0), steps = queries.dim(1), depth = queries.dim(3);
  Dim heads = values.dim(2), width = values.dim(3), outputHeads = max(queries.dim(2), heads);
  Shape stateShape = {batch, heads, depth, width};
  Shape decayShape = {batch, steps, heads, depth}, rateShape = {batch, steps, heads};
  requireShape(keys, {batch, steps, keys.dim(2), depth}, "the keys");
  requireShape(values, {batch, steps, heads, width}, "the values");
  requireShape(initial, stateShape, "the state");
  if (decay)
    requireBroadcast(builder, decay.shape(), decayShape);
  if (rate)
    requireBroadcast(builder, rate.shape(), rateShape);
  auto sharing = [&](const Dim &many, const Dim &few) {
    builder.require(-mod(many, few), "{} heads cannot share {}", {many, few});
    return floorDiv(many, few);
  };
  Dim perKey = sharing(heads, keys.dim(2)), perQuery = sharing(outputHeads, queries.dim(2));
  Dim perState = sharing(outputHeads, heads);

  auto advance = [&](const Dim &step, const Tensors &now) {
    auto keyAt = [&](Indices i, const Index &feature) {
      return keys.at({i[0], step, floorDiv(i[1], perKey), feature});
    };
    Tensor state = now[0], update = selectAt(values, 1, step);
    if (decay)
      state = builder.map(stateShape, [&](Indices i) {
        return state.at(i) * exp(broadcastAt(decay, decayShape, {i[0], step, i[1], i[2]}));
      });
    if (rate) {
      Tensor recalled =
          reduce(builder, update.shape(), {depth}, type, Reduction::Sum, [&](Indices i, Indices k) {
            return state.at({i[0], i[1], k[0], i[2]}) * keyAt(i, k[0]);
          });
      update = builder.map(update.shape(), [&](Indices i) {
        return broadcastAt(rate, rateShape, {i[0], step, i[1]}) * (update.at(i) - recalled.at(i));
      });
    }
    state = builder.map(stateShape, [&](Indices i) {
      return state.at(i) + keyAt(i, i[2]) * update.at({i[0], i[1], i[3]});
    });
    Tensor output = reduce(builder, {batch, outputHeads, width}, {depth}, type, Reduction::Sum,
                           [&](Indices i, Indices k) {
                             return state.at({i[0], floorDiv(i[1], perState), k[0], i[2]}) *
                                    queries.at({i[0], step, floorDiv(i[1], perQuery), k[0]});
                           });
    Tensors next = {state, updateAt(now[1], step, output)};
    if (keepsEveryState)
      next.push_back(updateAt(now[2], step, state));
    return next;
  };
  Tensors carried = {rearrange(initial, {stateShape, std::identity()}),
                     full(builder, type, {steps, batch, outputHeads, width}, 0)};
  if (keepsEveryState)
    carried.push_back(full(builder, type, insertAt(stateShape, 0, steps), 0));
  carried = steps == Expr(1) ? advance(0, carried) : builder.forLoop(steps, carried, advance);
  return {transpose(carried[1], {1, 0, 2, 3}), carried[0],
          keepsEveryState ? transpose(carried[2], {1, 0, 2, 3, 4}) : Tensor()};
}

} // namespace tensmith
