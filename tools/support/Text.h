// Reading what people type, and writing numbers for them to read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensmith::tools {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);

/// The trimmed pieces between any of `separators`, empty ones included.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// `text` in quotes for a message: on one line, and cut short if it is long.
std::string quote(std::string_view text);

/// "1 input", "2 inputs".
std::string countOf(uint64_t count, std::string_view noun);

/// "512 B", "1.5 MiB".
std::string formatBytes(uint64_t bytes);

} // namespace tensmith::tools
