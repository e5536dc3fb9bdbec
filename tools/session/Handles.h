// The runtime's C API, with owners for its handles and exceptions for its failures.
#pragma once

#include "tensmith/tensmith.h"
#include "tools/support/Error.h"

#include <memory>

namespace tensmith::tools {

struct FreeHandle {
  void operator()(tensmith_status *status) const { tensmith_status_free(status); }
  void operator()(tensmith_module *module) const { tensmith_module_free(module); }
  void operator()(tensmith_device *device) const { tensmith_device_free(device); }
  void operator()(tensmith_parameters *parameters) const { tensmith_parameters_free(parameters); }
  void operator()(tensmith_weights *weights) const { tensmith_weights_free(weights); }
  void operator()(tensmith_context *context) const { tensmith_context_free(context); }
};

template <typename T>
using Handle = std::unique_ptr<T, FreeHandle>;

inline void check(tensmith_status *status) {
  if (Handle<tensmith_status> failure{status})
    throw Error(tensmith_status_message(status));
}

} // namespace tensmith::tools
