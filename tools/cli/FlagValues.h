// Parsers for the values of flags. Each throws a UsageError that names the flag.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "tools/profile/Profile.h"

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace tensmith::tools {

/// A whole number from `least` to `most`.
int64_t parseCount(std::string_view flag, std::string_view text, int64_t least, int64_t most);
/// A finite number that is not negative.
double parseAmount(std::string_view flag, std::string_view text);
/// "2s", "2", or "10x" for ten calls.
RunLength parseRunLength(std::string_view flag, std::string_view text);
/// Adds "INPUT=1x?x128" to the options.
void parseShape(std::string_view text, CompileOptions &options);
/// The first is the default.
inline constexpr std::initializer_list<std::string_view> kPrecisions = {"f32", "f16", "bf16",
                                                                        "tf32", "i16"};
/// `name` is one of those.
void setPrecision(std::string_view name, CompileOptions &options);

} // namespace tensmith::tools
