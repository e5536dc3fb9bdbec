#include "tools/cli/FlagValues.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/TensorText.h"

#include <cmath>

namespace tensmith::tools {

int64_t parseCount(std::string_view flag, std::string_view text, int64_t least, int64_t most) {
  std::optional<int64_t> count = parseSize(trim(text));
  if (!count || *count < least || *count > most)
    fail<UsageError>("{} takes a whole number from {} to {}, got {}", flag, least, most,
                     quote(text));
  return *count;
}

double parseAmount(std::string_view flag, std::string_view text) {
  std::string number(trim(text));
  char *end = nullptr;
  double amount = std::strtod(number.c_str(), &end);
  if (number.empty() || *end != '\0' || !std::isfinite(amount) || amount < 0)
    fail<UsageError>("{} takes a number that is not negative, got {}", flag, quote(text));
  return amount;
}

RunLength parseRunLength(std::string_view flag, std::string_view text) {
  std::string value = lowercase(trim(text));
  if (value.ends_with('x'))
    return {.calls = parseCount(flag, value.substr(0, value.size() - 1), 1, 1'000'000'000)};
  if (value.ends_with('s'))
    value.pop_back();
  try {
    return {.seconds = parseAmount(flag, value)};
  } catch (const UsageError &) {
    fail<UsageError>("{} takes seconds (2s) or a number of calls (10x), got {}", flag, quote(text));
  }
}

void parseShape(std::string_view text, CompileOptions &options) {
  size_t equals = text.rfind('=');
  std::string name(trim(text.substr(0, equals)));
  if (equals == text.npos || name.empty())
    fail<UsageError>("--shape takes an input's name and its shape, as in ids=1x128; got {}",
                     quote(text));

  std::string_view sizes = trim(text.substr(equals + 1));
  if (sizes.starts_with('[') && sizes.ends_with(']'))
    sizes = trim(sizes.substr(1, sizes.size() - 2));
  std::vector<int64_t> shape;
  for (std::string_view part :
       sizes.empty() ? std::vector<std::string_view>() : split(sizes, "xX,")) {
    std::optional<int64_t> size = part == "?" || part == "-1" ? -1 : parseSize(part);
    if (!size)
      fail<UsageError>("--shape {}: {} is neither a size nor \"?\"", quote(text), quote(part));
    shape.push_back(*size);
  }
  if (!options.inputShapes.emplace(name, std::move(shape)).second)
    fail<UsageError>("--shape is given twice for {}", quote(name));
}

void setPrecision(std::string_view name, CompileOptions &options) {
  using enum ElementType;
  options.precision = name == "f16" ? F16 : name == "bf16" ? BF16 : name == "i16" ? I16 : F32;
  options.allowsTf32 = name == "tf32";
}

} // namespace tensmith::tools
