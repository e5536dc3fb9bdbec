#include "compiler/import/program/Fourier.h"

#include "compiler/builder/Fourier.h"

namespace tensmith::program {

Value transformAlong(const Value &x, size_t axis, int direction) {
  ComplexTensor result = fourierTransform({x.parts[0], x.parts[1]}, axis, direction);
  return Value::of(x.element, {result.re, result.im});
}

} // namespace tensmith::program
