#include "runtime/base/Format.h"

#include <cstdint>
#include <type_traits>

namespace tensmith::runtime {
namespace {

struct Formatter {
  char *text;
  size_t room;
  const char *format;
  va_list arguments;
  size_t length = 0;

  bool skip(char letter) {
    bool isNext = *format == letter;
    format += isNext;
    return isNext;
  }

  void put(char letter) {
    if (++length < room)
      text[length - 1] = letter;
  }

  void putDigits(uint64_t value, unsigned base, int width) {
    char digits[20];
    int count = 0;
    for (; value || !count; value /= base)
      digits[count++] = "0123456789abcdef"[value % base];
    for (; width > count; --width)
      put('0');
    while (count)
      put(digits[--count]);
  }

  template <typename Signed>
  void putInteger(int width) {
    Signed value = va_arg(arguments, Signed);
    bool isNegative = *format == 'd' && value < 0;
    std::make_unsigned_t<Signed> bits = value;
    if (isNegative)
      put('-');
    putDigits(isNegative ? -bits : bits, *format++ == 'x' ? 16 : 10, width - isNegative);
  }

  void convert() {
    int width = 0;
    while (*format >= '0' && *format <= '9')
      width = 10 * width + *format++ - '0';
    size_t most = skip('.') && skip('*') ? va_arg(arguments, int) : SIZE_MAX;
    if (skip('s'))
      for (const char *next = va_arg(arguments, const char *); most && *next; --most)
        put(*next++);
    else if (skip('c'))
      put(va_arg(arguments, int));
    else if (skip('z') || skip('t'))
      putInteger<ptrdiff_t>(width);
    else if (skip('l'))
      skip('l') ? putInteger<long long>(width) : putInteger<long>(width);
    else
      putInteger<int>(width);
  }
};

} // namespace

int formatText(char *text, size_t room, const char *format, va_list arguments) {
  Formatter formatter{text, room, format};
  va_copy(formatter.arguments, arguments);
  while (*formatter.format) {
    if (formatter.skip('%') && *formatter.format != '%')
      formatter.convert();
    else
      formatter.put(*formatter.format++);
  }
  va_end(formatter.arguments);
  if (room)
    text[formatter.length < room ? formatter.length : room - 1] = '\0';
  return formatter.length;
}

} // namespace tensmith::runtime
