#pragma once

#include "compiler/codegen/Staging.h"
#include "compiler/codegen/cpu/Machine.h"

namespace tensmith::cpu {

/// Replaces `op` and gives true, if it is a channels-last 3x3 convolution that would be faster so.
bool useWinograd(graph::ContractOp op, const Machine &machine, Stager &stager);

} // namespace tensmith::cpu
