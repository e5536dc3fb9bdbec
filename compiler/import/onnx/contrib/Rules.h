// The table of the ops that ONNX Runtime adds to the standard. Each family's file holds its rows.
#pragma once

#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx::contrib {

Rules activationRules();

/// Null if the op is not supported.
const Rule *findRule(Name domain, Name opType);
/// In alphabetical order.
std::vector<Name> supportedOps(Name domain);

} // namespace tensmith::onnx::contrib
