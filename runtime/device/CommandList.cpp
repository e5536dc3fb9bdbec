#include "runtime/device/CommandList.h"

namespace tensmith::runtime {
namespace {

template <typename T>
Status appendAll(Array<T> &array, std::span<const T> items) {
  TENSMITH_TRY(array.resize(array.size() + items.size()));
  std::ranges::copy_backward(items, array.end());
  return {};
}

bool conflict(const Range &a, const Range &b) {
  return (a.isWritten || b.isWritten) &&
         std::max(a.address, b.address) < std::min(a.address + a.bytes, b.address + b.bytes);
}

} // namespace

Status CommandList::add(Command command, std::span<const Range> used,
                        std::span<const uint32_t> pushed) {
  command.firstRange = ranges.size();
  command.rangeCount = used.size();
  command.firstConstant = constants.size();
  command.constantCount = pushed.size();
  TENSMITH_TRY(appendAll(ranges, used));
  TENSMITH_TRY(appendAll(constants, pushed));
  return commands.append(command);
}

void CommandList::clear() {
  commands.clear();
  ranges.clear();
  constants.clear();
}

Status CommandList::copyFrom(const CommandList &other) {
  clear();
  TENSMITH_TRY(appendAll<Command>(commands, other.commands));
  TENSMITH_TRY(appendAll<Range>(ranges, other.ranges));
  return appendAll<uint32_t>(constants, other.constants);
}

bool CommandList::operator==(const CommandList &other) const {
  return std::ranges::equal(commands, other.commands) && std::ranges::equal(ranges, other.ranges) &&
         std::ranges::equal(constants, other.constants);
}

bool CommandList::dependsOnAny(size_t n, size_t first) const {
  // Past this many, a barrier costs less than the search.
  constexpr size_t kMostSideBySide = 256;
  std::span earlier(ranges.begin() + commands[first].firstRange,
                    ranges.begin() + commands[n].firstRange);
  return n - first > kMostSideBySide ||
         std::ranges::any_of(rangesOf(commands[n]), [&](const Range &own) {
           return std::ranges::any_of(earlier,
                                      [&](const Range &other) { return conflict(own, other); });
         });
}

} // namespace tensmith::runtime
