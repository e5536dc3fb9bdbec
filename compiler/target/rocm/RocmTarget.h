#pragma once

#include "compiler/backend/Target.h"

namespace tensmith::rocm {

std::unique_ptr<Target> createRocmTarget(std::string_view chip, const CompileOptions &options);

} // namespace tensmith::rocm
