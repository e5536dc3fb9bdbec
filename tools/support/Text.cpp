#include "tools/support/Text.h"

#include <fmt/core.h>

#include <cctype>

namespace tensmith::tools {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  size_t first = text.find_first_not_of(kSpace);
  if (first == text.npos)
    return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char &c : result)
    c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (true) {
    size_t end = text.find_first_of(separators);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == text.npos)
      return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string shown(text.substr(0, kLongest));
  for (char &c : shown)
    if (std::iscntrl(static_cast<unsigned char>(c)))
      c = ' ';
  return fmt::format("\"{}{}\"", shown, text.size() > kLongest ? "..." : "");
}

std::string countOf(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string formatBytes(uint64_t bytes) {
  if (bytes < 1024)
    return fmt::format("{} B", bytes);
  double scaled = static_cast<double>(bytes) / 1024;
  const char *prefix = "KMGTPE";
  for (; scaled >= 1024; ++prefix)
    scaled /= 1024;
  return fmt::format("{:.1f} {}iB", scaled, *prefix);
}

} // namespace tensmith::tools
