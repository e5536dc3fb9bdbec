// The table of the ops that ONNX Runtime adds to the standard. Each family's file holds its rows.
#pragma once

#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx::contrib {

// Of the domain `com.microsoft`.

Rules activationRules();
Rules attentionRules();
Rules blockQuantizedRules();
Rules fusedRules();
Rules groupQueryAttentionRules();
Rules integerProductRules();
Rules normalizationRules();
Rules quantizedRules();

/// What ONNX Runtime puts in the default domain, though the standard lacks it.
Rules defaultDomainRules();

/// Null if the op is not supported.
const Rule *findRule(Name domain, Name opType);
/// In alphabetical order.
std::vector<Name> supportedOps(Name domain);

} // namespace tensmith::onnx::contrib
