#include "runtime/parameters/Json.h"

#include <charconv>

namespace tensmith::runtime {

Status JsonReader::malformed() const {
  return Status::error(TENSMITH_INVALID_ARGUMENT, "its JSON is malformed at character %zu",
                       position);
}

char JsonReader::peek() {
  position = std::min(text.find_first_not_of(" \t\r\n", position), text.size());
  return position < text.size() ? text[position] : '\0';
}

bool JsonReader::accept(char wanted) {
  bool found = peek() == wanted;
  position += found;
  return found;
}

Status JsonReader::string(Array<char> &value) {
  value.clear();
  TENSMITH_TRY(expect('"'));
  while (position < text.size()) {
    char next = text[position++];
    if (next == '"')
      return {};
    TENSMITH_TRY(next == '\\' ? escape(value) : value.append(next));
  }
  return malformed();
}

Status JsonReader::codeUnit(uint32_t &unit) {
  std::string_view digits = rest().substr(0, 6);
  if (digits.size() < 6 || !digits.starts_with("\\u") ||
      std::from_chars(&digits[2], digits.data() + 6, unit, 16).ptr != digits.data() + 6)
    return malformed();
  position += digits.size();
  return {};
}

Status JsonReader::escape(Array<char> &value) {
  constexpr std::string_view kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  if (size_t found = position < text.size() ? kLetters.find(text[position]) : text.npos;
      found != text.npos) {
    ++position;
    return value.append(kMeanings[found]);
  }
  --position;
  uint32_t point = 0, low = 0;
  TENSMITH_TRY(codeUnit(point));
  if (point >> 10 == 0xD800 >> 10) {
    TENSMITH_TRY(codeUnit(low));
    point = 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF));
  }
  // As UTF-8.
  constexpr uint8_t kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  TENSMITH_TRY(value.append(static_cast<char>(kLeads[more] | point >> 6 * more)));
  while (more-- > 0)
    TENSMITH_TRY(value.append(static_cast<char>(0x80 | (point >> 6 * more & 0x3F))));
  return {};
}

Status JsonReader::sizes(Array<int64_t> &values) {
  values.clear();
  return list('[', ']', [&] {
    peek();
    int64_t size = -1;
    const char *end = std::from_chars(text.data() + position, text.data() + text.size(), size).ptr;
    if (size < 0)
      return malformed();
    position = end - text.data();
    return values.append(size);
  });
}

Status JsonReader::skip(int depth) {
  constexpr int kDeepest = 64;
  if (depth == kDeepest)
    return Status::error(TENSMITH_INVALID_ARGUMENT, "its JSON is nested more than %d deep", depth);
  Array<char> ignored;
  switch (peek()) {
  case '{':
    return object([&](std::string_view) { return skip(depth + 1); });
  case '[':
    return list('[', ']', [&] { return skip(depth + 1); });
  case '"':
    return string(ignored);
  }
  size_t end = std::min(text.find_first_of(",]} \t\r\n", position), text.size());
  return std::exchange(position, end) == end ? malformed() : Status();
}

} // namespace tensmith::runtime
