#include "compiler/builder/Fourier.h"

#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

#include <bit>
#include <numbers>

namespace tensmith {
namespace {

using enum ElementType;

constexpr int64_t kPreferredRadix = 16;
/// Above this, a prime factor is cheaper as a convolution.
constexpr int64_t kLargestRadix = 128;

struct Complex {
  Scalar re, im;
};

Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
Complex convert(Complex z, ElementType type) { return {convert(z.re, type), convert(z.im, type)}; }

Complex at(const ComplexTensor &x, Indices i, Indices guards = {}) {
  return {x.re.atIf(i, guards), x.im.atIf(i, guards)};
}

ComplexTensor generate(Builder &builder, const Shape &shape,
                       const Builder::Element<Complex> &element) {
  Tensors parts = builder.mapMany(shape, [&](Indices i) {
    Complex z = element(i);
    return Scalars{z.re, z.im};
  });
  return {parts[0], parts[1]};
}

/// exp(direction * 2 pi i k / n), in F64.
Complex rootOfUnity(Scalar k, const Dim &n, int direction) {
  Scalar turns = convert(k, F64) / convert(k.builder().valueOf(n), F64);
  Scalar angle = turns * (direction * 2 * std::numbers::pi);
  return {cos(angle), sin(angle)};
}

ComplexTensor rootsOfUnity(Builder &builder, ElementType type, const Dim &n, int direction) {
  return generate(builder, {n}, [&](Indices k) {
    return convert(rootOfUnity(builder.valueOf(k[0]), n, direction), type);
  });
}

std::optional<int64_t> radixFor(int64_t n) {
  for (int64_t radix = kPreferredRadix; radix > 1; --radix)
    if (n % radix == 0)
      return radix;
  for (int64_t radix = kPreferredRadix + 1; radix <= kLargestRadix; ++radix)
    if (n % radix == 0)
      return radix;
  return std::nullopt;
}

// Cooley and Tukey's algorithm. With j = j1 * rest + j2 and k = k2 * radix + k1,
//   X[k] = sum over j2 of w_rest^(k2 j2) * (sum over j1 of w_n^(k1 j) * x[j]).
ComplexTensor byFactors(const ComplexTensor &x, size_t axis, int direction, int64_t radix) {
  Builder &builder = x.re.builder();
  int64_t n = x.re.dim(axis).constantTerm(), rest = n / radix;
  ComplexTensor roots = rootsOfUnity(builder, x.re.type(), n, direction);
  Tensors inner = builder.reduce(
      insertAt(replaceAt(x.re.shape(), axis, rest), axis, radix), {radix},
      [&](Indices i, Indices k) {
        Index j = k[0] * rest + i[axis + 1];
        Complex z =
            at(x, replaceAt(dropAxes(i, {axis}), axis, j)) * at(roots, {mod(i[axis] * j, n)});
        return Scalars{z.re, z.im};
      },
      [&] { return Scalars(2, constantScalar(builder, x.re.type(), 0)); },
      [](const Scalars &a, const Scalars &b) { return Scalars{a[0] + b[0], a[1] + b[1]}; });
  ComplexTensor outer = fourierTransform({inner[0], inner[1]}, axis + 1, direction);
  View inOrder = {x.re.shape(), [&](Indices i) {
                    return insertAt(replaceAt(i, axis, floorDiv(i[axis], radix)), axis,
                                    mod(i[axis], radix));
                  }};
  return {rearrange(outer.re, inOrder), rearrange(outer.im, inOrder)};
}

/// Stockham's algorithm, for a length of `2^passes` that is known only at run time. Each pass joins
/// pairs of transforms of length `2^pass`, and leaves them in order.
ComplexTensor byHalves(const ComplexTensor &x, size_t axis, int direction, const Dim &passes) {
  Builder &builder = x.re.builder();
  Dim n = x.re.dim(axis);
  ComplexTensor roots = rootsOfUnity(builder, x.re.type(), n, direction);
  Tensors parts = builder.forLoop(passes, {x.re, x.im}, [&](const Dim &step, const Tensors &now) {
    ComplexTensor next = generate(builder, x.re.shape(), [&](Indices i) {
      Scalar k = builder.valueOf(i[axis]), pass = builder.valueOf(step), below = (1 << pass) - 1;
      Index j = builder.indexFrom(((k >> 1) & ~below) | (k & below));
      Index root = builder.indexFrom((k & (2 * below + 1)) << builder.valueOf(passes - 1 - step));
      auto half = [&](const Index &index) {
        return at({now[0], now[1]}, replaceAt(i, axis, index));
      };
      return half(j) + half(j + floorDiv(n, 2)) * at(roots, {root});
    });
    return Tensors{next.re, next.im};
  });
  return {parts[0], parts[1]};
}

// Bluestein's algorithm. Since 2 j k = j^2 + k^2 - (k - j)^2, with c[j] = w_2n^(j^2),
//   X[k] = c[k] * sum over j of (x[j] * c[j]) * conjugate(c[k - j]),
// a convolution that transforms of any length from 2n - 1 up can compute. There are three of them,
// so they work in F64.
ComplexTensor byConvolution(const ComplexTensor &x, size_t axis, int direction) {
  Builder &builder = x.re.builder();
  Dim n = x.re.dim(axis), padded, passes;
  if (n.isConstant()) {
    padded = std::bit_ceil<uint64_t>(2 * n.constantTerm() - 1);
  } else {
    Tensor doublings = reduce(builder, {}, {62}, I64, Reduction::Sum, [&](Indices, Indices k) {
      return (1 << builder.valueOf(k[0])) < builder.valueOf(2 * n - 1);
    });
    passes = builder.readBack(doublings);
    padded = builder.readBack(elementwise(doublings, [](Scalar count) { return 1 << count; }));
  }
  auto transform = [&](const ComplexTensor &z, size_t along, int sign) {
    return n.isConstant() ? fourierTransform(z, along, sign) : byHalves(z, along, sign, passes);
  };
  ComplexTensor chirp = generate(builder, {n}, [&](Indices j) {
    return rootOfUnity(builder.valueOf(j[0] * j[0]) % builder.valueOf(2 * n), 2 * n, direction);
  });
  ComplexTensor filter = generate(builder, {padded}, [&](Indices j) {
    Index distance = min(j[0], padded - j[0]);
    Complex z = at(chirp, {distance}, {n - 1 - distance});
    Scalar length = convert(builder.valueOf(padded), F64);
    return Complex{z.re / length, -z.im / length};
  });
  filter = transform(filter, 0, -1);

  Shape shape = replaceAt(x.re.shape(), axis, padded);
  ComplexTensor z = generate(builder, shape, [&](Indices i) {
    Exprs isInside = {n - 1 - i[axis]};
    return convert(at(x, i, isInside), F64) * at(chirp, {i[axis]}, isInside);
  });
  z = transform(z, axis, -1);
  z = generate(builder, shape, [&](Indices i) { return at(z, i) * at(filter, {i[axis]}); });
  z = transform(z, axis, 1);
  return generate(builder, x.re.shape(),
                  [&](Indices i) { return convert(at(z, i) * at(chirp, {i[axis]}), x.re.type()); });
}

} // namespace

ComplexTensor fourierTransform(const ComplexTensor &x, size_t axis, int direction) {
  std::optional<int64_t> n = x.re.dim(axis).constant();
  if (n && *n <= 1)
    return x;
  std::optional<int64_t> radix = n ? radixFor(*n) : std::nullopt;
  return radix ? byFactors(x, axis, direction, *radix) : byConvolution(x, axis, direction);
}

} // namespace tensmith
