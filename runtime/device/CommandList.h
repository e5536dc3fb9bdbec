// A GPU's work as plain numbers. A call that lists the same work as an earlier one, as it does for
// new inputs of the same shapes, can replay what the driver made of that.
#pragma once

#include "runtime/base/Memory.h"

#include <span>

namespace tensmith::runtime {

/// The VM's pointer to device memory.
using Address = uint64_t;
enum Visibility : bool { DeviceOnly, HostToo };

/// Device memory that a command uses.
struct Range {
  Address address;
  uint64_t bytes, isWritten;
  bool operator==(const Range &) const = default;
};

struct Command {
  enum Kind : uint32_t { Launch, Copy, Upload, Download, Clear, Timestamp } kind;
  /// A launch's kernel, or a timestamp's number.
  uint32_t ordinal = 0;
  uint32_t grid[3] = {};
  uint32_t firstRange = 0, rangeCount = 0, firstConstant = 0, constantCount = 0;
  bool operator==(const Command &) const = default;
};

struct CommandList {
  /// A copy's ranges are its target and its source.
  Status add(Command command, std::span<const Range> used = {},
             std::span<const uint32_t> pushed = {});
  void clear();
  Status copyFrom(const CommandList &other);
  bool operator==(const CommandList &other) const;

  std::span<const Range> rangesOf(const Command &command) const {
    return {ranges.data() + command.firstRange, command.rangeCount};
  }
  std::span<const uint32_t> constantsOf(const Command &command) const {
    return {constants.data() + command.firstConstant, command.constantCount};
  }

  /// Whether command `n` must wait for one of those from `first` up to it.
  bool dependsOnAny(size_t n, size_t first) const;

  Array<Command> commands;
  Array<Range> ranges;
  Array<uint32_t> constants;
};

/// What a driver has made of the latest lists.
template <typename T>
class RecentlyUsed {
public:
  /// If none `matches`, `create` makes one, which may take the place of that used longest ago.
  Status find(auto matches, auto create, T *&found) {
    constexpr size_t kMostKept = 32;
    auto *slot = std::ranges::find_if(items, [&](const auto &item) { return matches(*item); });
    if (slot == items.end()) {
      std::unique_ptr<T> made;
      TENSMITH_TRY(create(made));
      if (items.size() < kMostKept)
        TENSMITH_TRY(items.append(nullptr));
      slot = items.end()[-1] ? items.begin() : items.end() - 1;
      *slot = std::move(made);
    }
    found = slot->get();
    std::rotate(slot, slot + 1, items.end());
    return {};
  }
  void clear() { items.clear(); }

private:
  Array<std::unique_ptr<T>> items;
};

} // namespace tensmith::runtime
