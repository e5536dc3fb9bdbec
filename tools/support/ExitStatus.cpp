#include "tools/support/ExitStatus.h"

#include "tools/support/Error.h"

#include <csignal>
#include <cstdio>

namespace tensmith::tools {
namespace {

int report(const char *message, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "error: %s\n", message);
  return status;
}

} // namespace

int exitStatusOf(const std::function<bool()> &work) {
  // Past a limit on file size, a write then fails as it does on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    bool succeeded = work();
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
      fail("cannot write to standard output");
    return succeeded ? 0 : 1;
  } catch (const UsageError &error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc &) {
    return report("out of memory", 1);
  } catch (const std::exception &error) {
    return report(error.what(), 1);
  }
}

} // namespace tensmith::tools
