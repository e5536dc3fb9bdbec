#include "runtime/job/Mpi.h"

#include "runtime/base/Platform.h"

#include <algorithm>
#include <dlfcn.h>

namespace tensmith::runtime {
namespace {

/// Its symbols become global, as its own plugins need, and it is never closed.
Status loadLibrary() {
  constexpr int kMode = RTLD_NOW | RTLD_GLOBAL;
  if (const char *path = environmentVariable("TENSMITH_MPI_LIBRARY"))
    return dlopen(path, kMode)
               ? Status()
               : Status::error(TENSMITH_NOT_FOUND, "TENSMITH_MPI_LIBRARY: %s", dlerror());
  const char *names[] = {"libmpi.so.40", "libmpich.so.12", "libmpi.so.12"};
  // Each works only under its own launcher, and this variable is MPICH's.
  if (environmentVariable("PMI_RANK"))
    std::ranges::reverse(names);
  for (const char *name : names)
    if (dlopen(name, kMode))
      return {};
  return Status::error(TENSMITH_NOT_FOUND,
                       "the module needs MPI, and this machine has neither Open MPI (libmpi.so.40) "
                       "nor MPICH (libmpi.so.12)");
}

template <typename Symbol>
Status find(const char *name, Symbol &symbol) {
  void *found = dlsym(RTLD_DEFAULT, name);
  symbol = reinterpret_cast<Symbol>(found);
  return found ? Status() : Status::error(TENSMITH_NOT_FOUND, "the MPI library lacks %s", name);
}

} // namespace

Status Mpi::open() {
  if (!dlsym(RTLD_DEFAULT, "MPI_Init_thread"))
    TENSMITH_TRY(loadLibrary());
#define TENSMITH_FIND(member, name, ...) TENSMITH_TRY(find(name, member));
  TENSMITH_MPI_FUNCTIONS(TENSMITH_FIND)
  if (dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world")) {
    TENSMITH_MPI_CONSTANTS(TENSMITH_FIND)
    noStatus = 0;
  }
#undef TENSMITH_FIND
  return {};
}

} // namespace tensmith::runtime
