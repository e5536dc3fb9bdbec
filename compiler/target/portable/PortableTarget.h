#pragma once

#include "compiler/backend/Target.h"

namespace tensmith::portable {

/// `details` must be empty. Throws CompileError.
std::unique_ptr<Target> createPortableTarget(std::string_view details, const CompileOptions &);

} // namespace tensmith::portable
