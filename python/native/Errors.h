// The runtime's failures, as Python's exceptions.
#pragma once

#include "tensmith/tensmith.h"

#include <nanobind/nanobind.h>

#include <string>

namespace tensmith::python {

namespace nb = nanobind;

/// tensmith.Error, for what none of Python's own exceptions describes.
nb::object errorType();

[[noreturn]] void fail(nb::handle type, const std::string &message);
/// Frees `status`, and throws it if it is a failure. Needs the GIL.
void check(tensmith_status *status);

} // namespace tensmith::python
