// Arithmetic on single elements, inside the callbacks that define a tensor.
//
// Both operands of a binary operation have one type, or the Builder fails. Signedness comes from
// that type. Every operation is defined for every input: integers wrap, and nothing traps.
#pragma once

#include "format/ElementType.h"

namespace tensmith {

class Builder;

/// A handle to one element. It is valid only inside the callback that made it.
class Scalar {
public:
  Scalar() = default;
  Scalar(Builder &builder, const void *value, ElementType type)
      : owner(&builder), handle(value), elementType(type) {}

  ElementType type() const { return elementType; }
  Builder &builder() const { return *owner; }
  const void *opaque() const { return handle; }

private:
  Builder *owner = nullptr;
  const void *handle = nullptr;
  ElementType elementType = ElementType::F32;
};

} // namespace tensmith
