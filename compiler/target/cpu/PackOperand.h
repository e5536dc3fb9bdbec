#pragma once

#include "compiler/codegen/Staging.h"
#include "compiler/codegen/cpu/Dot.h"

namespace tensmith::cpu {

/// Whether a product's right operand is computed from weights that take less room than it would.
bool isNarrowWeight(graph::ContractOp op);

/// Packs the right operand in panels, with the groups of `dot` side by side. Of a narrow weight it
/// packs the codes and the scales, and leaves their arithmetic to the kernel. The last summed index
/// must be the whole run that the template will walk.
void packOperand(graph::ContractOp op, const Dot &dot, const Machine &machine, Stager &stager);

} // namespace tensmith::cpu
