// Hopper's templates, for 16-bit operands that are DirectReads. One warpgroup keeps rings of tiles
// in shared memory full, and one or two others multiply them with `wgmma`.
#pragma once

#include "compiler/codegen/gpu/Tiling.h"

namespace tensmith::gpu::hopper {

void emitContraction(KernelWriter &writer, graph::ContractOp op, const Tile &tile);
/// False, with nothing emitted, if the op does not suit the template.
bool tryToEmitAttention(KernelWriter &writer, graph::AttentionOp op);

} // namespace tensmith::gpu::hopper
