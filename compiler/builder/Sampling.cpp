#include "compiler/builder/Sampling.h"

namespace tensmith {
namespace {

constexpr size_t kMostTaps = 256;

Scalar sumOverTaps(Tensor x, const Exprs &source, const Exprs &guards, std::span<const Taps> axes) {
  if (axes.empty())
    return widen(x.atIf(source, guards));
  std::optional<Scalar> sum;
  for (const auto &[index, weight] : axes.front()) {
    Exprs inside = {index, x.dim(source.size()) - 1 - index};
    Scalar term = sumOverTaps(x, join(source, {index}), join(guards, inside), axes.subspan(1));
    term = term * convert(weight, term.type());
    sum = sum ? *sum + term : term;
  }
  return *sum;
}

} // namespace

Taps linearTaps(Scalar coordinate) {
  Scalar below = floor(coordinate), fraction = coordinate - below;
  // Through I32, so that no arithmetic on the index overflows.
  Index index = coordinate.builder().indexFrom(convert(below, ElementType::I32));
  return {{index, 1 - fraction}, {index + 1, fraction}};
}

Scalar interpolate(Tensor x, const Exprs &leading, const std::vector<Taps> &axes) {
  size_t count = 1;
  for (const Taps &taps : axes)
    if (count *= taps.size(); count > kMostTaps)
      x.builder().fail("interpolating along " + std::to_string(axes.size()) +
                       " axes is not supported");
  return sumOverTaps(x, leading, {}, axes);
}

} // namespace tensmith
