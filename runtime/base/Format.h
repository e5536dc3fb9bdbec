// Bare metal's C libraries either lack 64-bit conversions, or bring in the heap and floats for
// them.
#pragma once

#include <cstdarg>
#include <cstddef>

namespace tensmith::runtime {

/// As vsnprintf, for %s, %.*s, %c, and %d, %u and %x with any length and a width filled by zeros.
int formatText(char *text, size_t room, const char *format, va_list arguments);

} // namespace tensmith::runtime
