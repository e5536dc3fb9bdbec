// The tensors whose elements are in the file.
#pragma once

#include "compiler/import/onnx/Value.h"
#include "compiler/import/tflite/Model.h"

namespace tensmith::tflite {

// Converters compute shapes with ordinary ops, as ONNX's exporters do, so the values are the same.
using onnx::Number;
using onnx::Numbers;
using onnx::Value;
using onnx::Values;

/// Fails if nothing stands for its type.
ElementType elementTypeOf(Builder &builder, const TensorInfo &tensor);

/// Converters give an empty constant no data.
bool isConstant(const TensorInfo &tensor);

/// Refers to the data in place, which `owner` keeps valid. Packed and sparse data get an op that
/// decodes them.
Value loadConstant(Builder &builder, const TensorInfo &tensor,
                   const std::shared_ptr<const void> &owner, bool isExporting);

} // namespace tensmith::tflite
