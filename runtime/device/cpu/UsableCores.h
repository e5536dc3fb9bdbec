// How many threads this process can keep busy.
#pragma once

#include <cstddef>

namespace tensmith::runtime {

/// The cores in the affinity mask, or fewer if a cgroup quota allows only the time of fewer.
size_t usableCores();

/// The tightest CPU quota, in whole cores and at least 1, on the cgroups (v1 or v2) that
/// `membershipFile` lists and on their ancestors. SIZE_MAX if there is none.
size_t cgroupQuotaCores(const char *membershipFile, const char *cgroupRoot);

} // namespace tensmith::runtime
