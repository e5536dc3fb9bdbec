#pragma once

#include "compiler/target/gpu/UserShaders.h"

namespace tensmith::cuda {

/// Nothing if the file is not PTX.
std::optional<gpu::UserShader> readPtx(const std::string &path);

} // namespace tensmith::cuda
