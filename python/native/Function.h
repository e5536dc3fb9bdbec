// A call from Python: matches arguments to the signature, and wraps the results.
#pragma once

#include "python/native/Session.h"

namespace tensmith::python {

class Function {
public:
  /// `session` must outlive this. A module with several functions and no `main` can be opened with
  /// an empty `name`, but not called.
  Function(Session &session, const char *name);

  nb::object call(const nb::args &positional, const nb::kwargs &named) const;
  /// Throws if no function is chosen.
  const tensmith_function &signature() const;

private:
  Session &session;
  const tensmith_function *function = nullptr;
};

} // namespace tensmith::python
