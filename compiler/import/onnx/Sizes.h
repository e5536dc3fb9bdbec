// Sizes, bounds and axes that a model gives as values. The TFLite importer shares these.
#pragma once

#include "compiler/import/onnx/Value.h"

namespace tensmith::onnx {

/// The `count` elements of an integer tensor, read back at run time if they depend on data.
Numbers integersOf(Builder &builder, const Value &tensor, int64_t count);
/// Demands that `number` is not negative.
Dim sizeFrom(Builder &builder, const Number &number);
/// What a squeeze with no axes drops. Demands that no dynamic size is 1.
Axes axesOfSizeOne(Builder &builder, const Shape &shape);
/// All of a known tensor's elements in one, as when a shape's product is taken. `fold` may be null.
std::optional<Value> foldAll(const Value &x, Fold fold);

} // namespace tensmith::onnx
