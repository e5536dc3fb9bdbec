// Ops that combine the elements along axes. 16-bit floats accumulate in F32.
#pragma once

#include "compiler/builder/Elementwise.h"

namespace tensmith {

enum class Reduction : uint8_t { Sum, Product, Max, Min };
enum class Order : uint8_t { Ascending, Descending };

Scalar combine(Reduction reduction, Scalar a, Scalar b);
Scalar identityOf(Reduction reduction, Builder &builder, ElementType type);

/// Builder::reduce for one result of type `type`.
Tensor reduce(Builder &builder, const Shape &shape, const Shape &over, ElementType type,
              Reduction reduction, const Builder::Summand<Scalar> &element);

/// Builder::reduce for the first of (value, I64 position) pairs in `order`. NaN comes before every
/// number, and the lowest position wins a tie.
Tensors reduceToFirst(Builder &builder, const Shape &shape, const Shape &over, ElementType type,
                      Order order, const Builder::Summand<Scalars> &element);

// These drop the reduced axes.

Tensor reduce(Tensor x, const Axes &axes, Reduction reduction);
Tensor mean(Tensor x, const Axes &axes);
Tensor logSumExp(Tensor x, const Axes &axes);
/// The position of the least or the greatest element.
Tensor argFirst(Tensor x, size_t axis, Order order);

/// Applies `function` to each element of `x` and the element of `reduced` that it went into.
Tensor withReduced(Tensor x, Tensor reduced, const Axes &axes, const BinaryFunction &function);

/// Running results, each including its own element.
Tensor cumulative(Tensor x, size_t axis, Reduction reduction);

/// The first `count` values in `order`, and their positions. NaN is greater than every number.
Tensors topK(Tensor x, size_t axis, const Dim &count, Order order);

} // namespace tensmith
