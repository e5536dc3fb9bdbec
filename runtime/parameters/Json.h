// Enough of JSON for the headers of parameter files. The usual libraries need exceptions, and are
// larger than the rest of the runtime.
#pragma once

#include "runtime/base/Memory.h"

#include <string_view>

namespace tensmith::runtime {

/// Each method reads one value.
class JsonReader {
public:
  explicit JsonReader(std::string_view text) : text(text) {}

  /// Calls `member(key)`, which must read the value. The key lasts only as long as that call.
  template <typename Member>
  Status object(Member member) {
    Array<char> key;
    return list('{', '}', [&] {
      TENSMITH_TRY(string(key));
      TENSMITH_TRY(expect(':'));
      return member(std::string_view(key.data(), key.size()));
    });
  }

  Status string(Array<char> &value);
  /// A list of integers that are not negative.
  Status sizes(Array<int64_t> &values);
  Status skip(int depth = 0);

  /// What has not been read.
  std::string_view rest() const { return text.substr(position); }

private:
  template <typename Item>
  Status list(char open, char close, Item item) {
    TENSMITH_TRY(expect(open));
    if (accept(close))
      return {};
    do
      TENSMITH_TRY(item());
    while (accept(','));
    return expect(close);
  }

  /// Zero at the end.
  char peek();
  bool accept(char wanted);
  Status expect(char wanted) { return accept(wanted) ? Status() : malformed(); }
  Status escape(Array<char> &value);
  Status codeUnit(uint32_t &unit);
  Status malformed() const;

  std::string_view text;
  size_t position = 0;
};

} // namespace tensmith::runtime
