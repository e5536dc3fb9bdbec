#pragma once

#include "compiler/backend/Target.h"

namespace tensmith::cuda {

std::unique_ptr<Target> createCudaTarget(std::string_view chip, const CompileOptions &options);

} // namespace tensmith::cuda
