#include "compiler/builder/Convolution.h"

#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Views.h"

namespace tensmith {
namespace {

/// The result's channels as a contraction sees them: (group, channel in group), or just the channel
/// when there is one group. They follow the batch axis.
struct GroupedChannels {
  int64_t groups;
  Dim inputsPerGroup, resultsPerGroup;

  Shape shape() const {
    return groups == 1 ? Shape{resultsPerGroup} : Shape{groups, resultsPerGroup};
  }
  Index group(Indices i) const { return groups == 1 ? Index(0) : i[1]; }
  Index inGroup(Indices i) const { return i[shape().size()]; }
  Exprs spatial(Indices i) const { return dropFront(i, 1 + shape().size()); }
  Index input(Indices i, Indices k) const { return group(i) * inputsPerGroup + k[0]; }
};

/// Returns the channels in each group of the weights' first axis.
Dim checkOperands(Tensor x, Tensor weights, int64_t groups) {
  requireType(weights, x.type(), "the weights");
  x.builder().require(-mod(weights.dim(0), groups), "cannot split {} channels into {} groups",
                      {weights.dim(0), groups});
  return floorDiv(weights.dim(0), groups);
}

void requireChannels(Tensor x, const Dim &expected) {
  x.builder().requireEqual(x.dim(1), expected, "the input has {} channels, but the weights take {}",
                           {x.dim(1), expected});
}

Tensor addBias(Tensor sums, Tensor bias, ElementType type) {
  if (!bias)
    return convert(sums, type);
  requireShape(bias, {sums.dim(1)}, "the bias");
  return sums.builder().map(
      sums.shape(), [&](Indices i) { return convert(sums.at(i) + widen(bias.at({i[1]})), type); });
}

} // namespace

Tensor convolution(Tensor x, Tensor weights, Tensor bias, const Window &window, int64_t groups) {
  GroupedChannels channels{groups, weights.dim(1), checkOperands(x, weights, groups)};
  requireChannels(x, channels.inputsPerGroup * groups);
  Tensor sums = x.builder().contract(
      join({x.dim(0)}, channels.shape(), outputOf(window)), dropFront(weights.shape(), 1),
      widened(x.type()),
      [&](Indices i, Indices k) {
        WindowTap tap =
            locateTap(window, dropFront(x.shape(), 2), channels.spatial(i), dropFront(k, 1));
        return x.atIf(join({i[0], channels.input(i, k)}, tap.position), tap.guards);
      },
      [&](Indices i, Indices k) {
        return weights.at(
            join({channels.group(i) * channels.resultsPerGroup + channels.inGroup(i)}, k));
      });
  sums = reshape(sums, join({x.dim(0), weights.dim(0)}, outputOf(window)));
  return addBias(sums, bias, x.type());
}

// A padded result position is `block * stride + phase`. Only the kernel offsets `phase + t *
// stride` reach it, from the inputs `block - t`, so each phase is an ordinary convolution over the
// blocks.
Tensor transposedConvolution(Tensor x, Tensor weights, Tensor bias, const Window &window,
                             int64_t groups) {
  Builder &builder = x.builder();
  GroupedChannels channels{groups, checkOperands(x, weights, groups), weights.dim(1)};
  requireChannels(x, weights.dim(0));
  Shape blocks, phases, over = {channels.inputsPerGroup};
  for (const WindowAxis &axis : window) {
    builder.require(axis.output, "the padding leaves a dimension of {}", {axis.output});
    blocks.push_back(ceilDiv(axis.output + mod(axis.padBefore, axis.stride), axis.stride));
    phases.push_back(axis.stride);
    over.push_back(axis.stride == 1 ? axis.taps : ceilDiv(axis.extent(), axis.stride));
  }
  // With one phase, `t` can skip the holes of a dilated kernel.
  auto distance = [&](size_t n, Indices k) {
    return k[1 + n] * (window[n].stride == 1 ? window[n].dilation : 1);
  };
  auto readInput = [&](Indices i, Indices k) {
    Exprs source = {i[0], channels.input(i, k)}, guards;
    for (size_t n = 0; n < window.size(); ++n) {
      Index block = channels.spatial(i)[n] + floorDiv(window[n].padBefore, window[n].stride);
      source.push_back(block - distance(n, k));
      guards = join(guards, {source.back(), x.dim(2 + n) - 1 - source.back()});
    }
    return x.atIf(source, guards);
  };
  auto readWeight = [&](Indices i, Indices k) {
    Exprs source = {channels.input(i, k), channels.inGroup(i)}, guards;
    for (size_t n = 0; n < window.size(); ++n) {
      const WindowAxis &axis = window[n];
      Index phase = axis.stride == 1 ? Index(0) : channels.spatial(i)[window.size() + n];
      Index offset = phase + distance(n, k) * axis.stride;
      source.push_back(floorDiv(offset, axis.dilation));
      if (mod(axis.extent(), axis.stride) != Expr(0))
        guards.push_back(axis.extent() - 1 - offset);
      if (Index gap = mod(offset, axis.dilation); gap != Expr(0))
        guards.push_back(-gap);
    }
    return weights.atIf(source, guards);
  };
  Tensor sums = builder.contract(join({x.dim(0)}, channels.shape(), join(blocks, phases)), over,
                                 widened(x.type()), readInput, readWeight);

  Shape shape = join({x.dim(0), channels.resultsPerGroup * groups}, outputOf(window));
  Tensor interleaved = builder.map(shape, [&](Indices i) {
    Exprs block, phase;
    for (size_t n = 0; n < window.size(); ++n) {
      Index position = i[2 + n] + mod(window[n].padBefore, window[n].stride);
      block.push_back(floorDiv(position, window[n].stride));
      phase.push_back(mod(position, window[n].stride));
    }
    return sums.at(join({i[0]}, delinearize(i[1], channels.shape()), join(block, phase)));
  });
  return addBias(interleaved, bias, x.type());
}

} // namespace tensmith
