// A Python callable as a function that a module imports.
#pragma once

#include "python/native/Arrays.h"

#include <exception>

namespace tensmith::python {

struct Import {
  /// A tensmith_native_function, whose `user` is an Import.
  static const char *call(void *user, const tensmith_tensor *inputs, size_t inputCount,
                          const tensmith_output *outputs, size_t outputCount);
  /// What an import has just raised on this thread, if anything.
  static std::exception_ptr takeException();

  const char *name;
  nb::object callable;
};

} // namespace tensmith::python
