#include "compiler/import/program/Fourier.h"

#include <numbers>

namespace tensmith::program {
namespace {

/// exp(direction * 2 pi i k / n) for each k below n.
Value rootsOfUnity(Builder &builder, const Element &element, int64_t n, int direction) {
  return generate(builder, element, {n}, [&](Indices k) {
    Scalar angle =
        convert(builder.valueOf(k[0]), ElementType::F64) * (direction * 2 * std::numbers::pi / n);
    return store(element, {cos(angle), sin(angle)});
  });
}

int64_t radixFor(int64_t n) {
  constexpr int64_t kLargestRadix = 16;
  for (int64_t radix = std::min(n, kLargestRadix); radix > 1; --radix)
    if (n % radix == 0)
      return radix;
  for (int64_t radix = kLargestRadix + 1; radix * radix <= n; ++radix)
    if (n % radix == 0)
      return radix;
  return n;
}

} // namespace

// Cooley and Tukey's algorithm. With j = j1 * rest + j2 and k = k2 * radix + k1,
//   X[k] = sum over j2 of w_rest^(k2 j2) * (sum over j1 of w_n^(k1 j) * x[j]).
Value transformAlong(const Value &x, size_t axis, int direction) {
  int64_t n = x.dim(axis).constantTerm();
  if (n <= 1)
    return x;
  Builder &builder = x.builder();
  int64_t radix = radixFor(n), rest = n / radix;
  Value roots = rootsOfUnity(builder, x.element, n, direction);
  Value inner =
      sum(builder, x.element, insertAt(replaceAt(x.shape(), axis, rest), axis, radix), {radix},
          [&](Indices i, Indices k) {
            Index j = k[0] * rest + i[axis + 1];
            return x.at(replaceAt(dropAxes(i, {axis}), axis, j)) * roots.at({mod(i[axis] * j, n)});
          });
  return rearrange(transformAlong(inner, axis + 1, direction),
                   {x.shape(), [&](Indices i) {
                      return insertAt(replaceAt(i, axis, floorDiv(i[axis], radix)), axis,
                                      mod(i[axis], radix));
                    }});
}

} // namespace tensmith::program
