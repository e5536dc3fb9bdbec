// Errors as values. Success is a null pointer, and costs nothing.
#pragma once

#include "runtime/Parts.h"
#include "tensmith/tensmith.h"

#include <cstdarg>
#include <cstdio> // Until it is included, newlib hides PRIu64.
#include <utility>

#define TENSMITH_PRINTF(index) [[gnu::format(printf, index, (index) + 1)]]

/// The arguments of a "%.*s".
#define TENSMITH_TEXT(view) static_cast<int>((view).size()), (view).data()

/// Returns from the enclosing function if `expression` is a failure.
#define TENSMITH_TRY(expression)                                                                   \
  do {                                                                                             \
    if (::tensmith::runtime::Status tried = (expression); !tried.ok()) [[unlikely]]                \
      return tried;                                                                                \
  } while (false)

namespace tensmith::runtime {

class [[nodiscard]] Status {
public:
  Status() = default;
  Status(Status &&other) noexcept : failure(other.release()) {}
  Status &operator=(Status other) noexcept {
    std::swap(failure, other.failure);
    return *this;
  }
  ~Status() {
    if (failure)
      tensmith_status_free(failure);
  }

  TENSMITH_PRINTF(2) static Status error(tensmith_code code, const char *format, ...);

  bool ok() const { return !failure; }
  tensmith_code code() const { return tensmith_status_code(failure); }
  const char *message() const { return tensmith_status_message(failure); }

  /// Puts "place: " before the message of a failure.
  TENSMITH_PRINTF(2) Status in(const char *placeFormat, ...) &&;

  /// Hands the failure over to a caller of the C API.
  tensmith_status *release() { return std::exchange(failure, nullptr); }

private:
  tensmith_status *failure = nullptr;
};

Status outOfMemory(uint64_t bytes);
/// For a function of the C API.
Status nullArgument(const char *function);

/// Text for a status, put together without allocating. What does not fit is dropped.
class Message {
public:
  Message() { text[0] = '\0'; }
  TENSMITH_PRINTF(2) void append(const char *format, ...);
  void appendList(const char *format, va_list arguments);
  const char *str() const { return text; }
  char *data() { return text; }

private:
  /// Bare metal has little stack.
  char text[kHasOs ? 1024 : 256];
  size_t length = 0;
};

} // namespace tensmith::runtime
