#include "runtime/base/Status.h"

#include "runtime/base/Format.h"
#include "runtime/base/Platform.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <new>

struct tensmith_status {
  tensmith_code code;
  const char *message;
};

namespace {
/// Stands in when there is no memory even for the message.
tensmith_status noMemory = {TENSMITH_OUT_OF_RESOURCES, "out of memory"};
} // namespace

tensmith_code tensmith_status_code(const tensmith_status *status) {
  return status ? status->code : TENSMITH_OK;
}

const char *tensmith_status_message(const tensmith_status *status) {
  return status ? status->message : "ok";
}

void tensmith_status_free(tensmith_status *status) {
  if (status != &noMemory)
    tensmith::runtime::freeMemory(status);
}

namespace tensmith::runtime {

Status Status::error(tensmith_code code, const char *format, ...) {
  Message message;
  va_list arguments;
  va_start(arguments, format);
  message.appendList(format, arguments);
  va_end(arguments);

  Status status;
  status.failure = &noMemory;
  size_t textBytes = std::strlen(message.str()) + 1;
  if (void *memory = allocateMemory(sizeof(tensmith_status) + textBytes)) {
    char *text = static_cast<char *>(memory) + sizeof(tensmith_status);
    std::memcpy(text, message.str(), textBytes);
    status.failure = new (memory) tensmith_status{code, text};
  }
  return status;
}

Status Status::in(const char *placeFormat, ...) && {
  if (ok())
    return {};
  Message place;
  va_list arguments;
  va_start(arguments, placeFormat);
  place.appendList(placeFormat, arguments);
  va_end(arguments);
  return error(code(), "%s: %s", place.str(), message());
}

Status outOfMemory(uint64_t bytes) {
  return Status::error(TENSMITH_OUT_OF_RESOURCES, "cannot allocate %" PRIu64 " bytes", bytes);
}

Status nullArgument(const char *function) {
  return Status::error(TENSMITH_INVALID_ARGUMENT, "%s: a required pointer is null", function);
}

void Message::append(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  appendList(format, arguments);
  va_end(arguments);
}

void Message::appendList(const char *format, va_list arguments) {
  constexpr auto print = kHasOs ? std::vsnprintf : formatText;
  int written = print(text + length, sizeof text - length, format, arguments);
  length = std::min(length + std::max(written, 0), sizeof text - 1);
}

} // namespace tensmith::runtime
