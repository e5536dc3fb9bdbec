// The imports that the runtime itself supplies, to pass tensors between the ranks of a job. Their
// names say all that is fixed: "collective all_sum 4 1 0,1;2,3". See docs/module-format.md.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tensmith {

struct Collective {
  enum Kind : uint8_t {
    Rank,
    Wait,
    Send,
    // These only start, and a Wait ends them.
    Receive,
    Permute,
    AllSum,
    SumScatter,
    AllGather,
    AllToAll,
    Broadcast,
  };
  static constexpr std::string_view kPrefix = "collective ";
  static constexpr std::string_view kKinds[] = {
      "rank",    "wait",        "send",       "receive",    "permute",
      "all_sum", "sum_scatter", "all_gather", "all_to_all", "broadcast"};
  /// MPI promises tags up to 32767, and a permutation takes one.
  static constexpr int kMostChannel = 32766;

  Kind kind = Rank;
  /// That the job must have; 0 for any.
  int rankCount = 0;
  /// How many a Wait may leave unfinished, an AllSum's tensors, a channel, or a root's position.
  int number = 0;
  /// Groups of ranks, or pairs of a source and a target. Empty for one group of all.
  std::string_view groups;

  bool needsWait() const { return kind >= Receive; }
  bool hasPairs() const { return kind == Send || kind == Receive || kind == Permute; }

  /// Takes what precedes the first `separator`, and the separator, off `text`.
  static std::string_view takeField(std::string_view &text, char separator) {
    std::string_view field = text;
    field.remove_suffix(text.size() - std::min(text.find(separator), text.size()));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
    return field;
  }

  /// The same for a field that is a number. Negative if it is not.
  static int takeNumber(std::string_view &text, char separator) {
    std::string_view field = takeField(text, separator);
    const char *begin = field.data(), *end = begin + field.size();
    int number = -1;
    return std::from_chars(begin, end, number).ptr == end ? number : -1;
  }

  /// The result points into `name`.
  static std::optional<Collective> parse(std::string_view name) {
    if (!name.starts_with(kPrefix))
      return std::nullopt;
    name.remove_prefix(kPrefix.size());
    const auto *kind = std::ranges::find(kKinds, takeField(name, ' '));
    int rankCount = takeNumber(name, ' '), number = takeNumber(name, ' ');
    if (kind == std::end(kKinds) || rankCount < 0 || number < 0)
      return std::nullopt;
    return Collective{Kind(kind - kKinds), rankCount, number, name};
  }
};

} // namespace tensmith
