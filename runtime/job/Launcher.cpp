#include "runtime/job/Launcher.h"

#include "format/Collective.h"
#include "runtime/base/Platform.h"

namespace tensmith::runtime {
namespace {

std::optional<int> firstNumberIn(std::initializer_list<const char *> variables) {
  for (const char *name : variables) {
    const char *value = environmentVariable(name);
    std::string_view text = value ? value : "";
    if (int number = Collective::takeNumber(text, ' '); number >= 0)
      return number;
  }
  return std::nullopt;
}

} // namespace

std::optional<int> launchedRank() {
  return firstNumberIn({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID"});
}

std::optional<int> launchedLocalRank() {
  return firstNumberIn(
      {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"});
}

} // namespace tensmith::runtime
