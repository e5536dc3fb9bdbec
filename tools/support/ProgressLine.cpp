#include "tools/support/ProgressLine.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

namespace tensmith::tools {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

bool canRewriteLine() {
  const char *terminal = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) && !(terminal && std::string_view(terminal) == "dumb");
}

} // namespace

ProgressLine::ProgressLine() : enabled(canRewriteLine()) {}

ProgressLine::~ProgressLine() {
  if (enabled)
    std::fwrite(kEraseLine.data(), 1, kEraseLine.size(), stderr);
}

void ProgressLine::update(std::string_view stage, size_t done, size_t total) {
  if (!enabled)
    return;
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  fmt::print(stderr, "{}[{:.1f} s] {}{}", kEraseLine, elapsed.count(), stage,
             total > 1 ? fmt::format(" {}/{}", done, total) : "");
}

} // namespace tensmith::tools
