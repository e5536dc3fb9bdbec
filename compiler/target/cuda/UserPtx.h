#pragma once

#include "compiler/target/cuda/Chip.h"
#include "compiler/target/gpu/UserShaders.h"

namespace tensmith::cuda {

/// Nothing if the file is not PTX.
std::optional<gpu::UserShader> readPtx(const std::string &path, const Chip &chip);

} // namespace tensmith::cuda
