// `tensmith inspect`: says what is in a module.
#pragma once

#include "tools/session/Model.h"

namespace tensmith::tools {

struct InspectOptions {
  ModelOptions model;
  bool json = false;
  bool bytecode = false;
};

/// Prints the description, and then throws if the weights do not match their checksum.
void inspect(const InspectOptions &options);

} // namespace tensmith::tools
