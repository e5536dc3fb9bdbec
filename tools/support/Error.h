// How the tools fail: an exception whose text is ready to print.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace tensmith::tools {

/// Bad input or a failed operation. The tool exits with 1.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A command line that is wrong whatever the model. The tool exits with 2.
class UsageError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

template <typename Exception = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args &&...args) {
  throw Exception(fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `body`, and puts `place` in front of any Error that it throws.
template <typename Body>
decltype(auto) withPlace(std::string_view place, Body &&body) {
  try {
    return body();
  } catch (const Error &error) {
    fail("{}: {}", place, error.what());
  }
}

} // namespace tensmith::tools
