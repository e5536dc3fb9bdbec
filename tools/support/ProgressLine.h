// Shows how long work is going.
#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

namespace tensmith::tools {

/// One line on standard error that rewrites itself, and is erased at the end. Prints nothing unless
/// standard error is a terminal.
class ProgressLine {
public:
  ProgressLine();
  ProgressLine(const ProgressLine &) = delete;
  ProgressLine &operator=(const ProgressLine &) = delete;
  ~ProgressLine();

  void update(std::string_view stage, size_t done, size_t total);

private:
  bool enabled;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

} // namespace tensmith::tools
