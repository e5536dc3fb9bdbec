#pragma once

#include "llvm/ADT/StringRef.h"

#include <fmt/format.h>

#include <algorithm>

namespace tensmith {

/// Names the one of `known` that `word` may be a slip for, to follow the word in an error.
template <typename Names>
std::string suggestion(llvm::StringRef word, const Names &known) {
  auto distance = [&](std::string_view name) { return word.edit_distance_insensitive(name); };
  std::string_view nearest = *std::ranges::min_element(known, {}, distance);
  return distance(nearest) <= (word.size() + 1) / 3 ? fmt::format(" (did you mean {:?}?)", nearest)
                                                    : "";
}

} // namespace tensmith
