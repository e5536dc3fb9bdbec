#pragma once

#include "compiler/target/Target.h"

namespace tensmith::rocm {

std::unique_ptr<Target> createRocmTarget(std::string_view chip, const CompileOptions &options);

} // namespace tensmith::rocm
