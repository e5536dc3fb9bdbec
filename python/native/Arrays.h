// Python's arrays as the runtime's tensors, and the reverse. Neither way copies.
#pragma once

#include "python/native/Errors.h"

#include <nanobind/ndarray.h>

#include <span>

namespace tensmith::python {

/// Keeps an array's memory in place.
using Borrowed = nb::ndarray<nb::ro>;

/// What an array is wanted for.
struct Port {
  const char *role;
  const char *name;
  tensmith_type type;
  bool isWritten = false;
  /// DLPack's number for the kind of GPU whose memory will do too, if any.
  int gpu = 0;

  /// As errors start: `input "x": `.
  std::string prefix() const;
};

/// Throws unless `value` is a dense array of the port's type, in memory that it can use. A number
/// or a list that is only read is converted.
Borrowed borrow(nb::handle value, const Port &port);
/// Throws unless `array` has this shape.
void requireShape(const Borrowed &array, std::span<const int64_t> shape, const Port &port);

/// A NumPy array on the tensor's memory, which `owner` keeps alive. With no owner, it is a copy.
nb::object toNumpy(const tensmith_tensor &tensor, nb::handle owner);
/// An object that gives the tensor by DLPack. It is on the GPU that `neighbour` is on.
nb::object toGpuArray(const tensmith_tensor &tensor, nb::handle owner, const Borrowed &neighbour);
/// NumPy's name for a type.
std::string numpyNameOf(tensmith_type type);

} // namespace tensmith::python
