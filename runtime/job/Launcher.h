// What `mpirun` and its like tell a process through its environment, before MPI has started.
#pragma once

#include <optional>

namespace tensmith::runtime {

/// Empty if no launcher started the process.
std::optional<int> launchedRank();
/// Among the ranks on this machine.
std::optional<int> launchedLocalRank();

} // namespace tensmith::runtime
