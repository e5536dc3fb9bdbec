// The tables of `benchmark --profile`.
#pragma once

#include "tools/profile/Ceilings.h"
#include "tools/profile/Profile.h"

#include <optional>
#include <string>

namespace tensmith::tools {

/// A row for each launch, with its median time, and then a row for each kind of kernel.
std::string formatReport(const Profile &profile, const std::optional<Ceilings> &ceilings);

} // namespace tensmith::tools
