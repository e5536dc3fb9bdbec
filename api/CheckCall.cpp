#include "api/CheckCall.h"

#include <fmt/format.h>

namespace tensmith::inline v1::detail {
namespace {

using native::kAny;
using native::Type;

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

std::string textOf(const JitSlot &slot) {
  if (slot.rank == JitSlot::kScalar)
    return std::string(slot.element);
  return slot.rank == JitSlot::kUnranked
             ? fmt::format("an unranked memref of {}", slot.element)
             : fmt::format("a memref of {} and rank {}", slot.element, slot.rank);
}

void checkType(const Type &type, const JitSlot &slot, bool isResult) {
  bool matches = (type.kind == Type::Scalar) == (slot.rank == JitSlot::kScalar) &&
                 std::ranges::count(type.elements, slot.element) > 0;
  if (isResult && type.kind != Type::Scalar)
    matches &= slot.rank ==
               (type.kind == Type::Ranked ? std::ssize(type.layouts[0].sizes) : JitSlot::kUnranked);
  if (!matches)
    fail("expected {}, got {}", type.text, textOf(slot));
}

void checkLayout(const native::Layout &layout, const Descriptor &given, bool isEmpty) {
  if (given.rank != std::ssize(layout.sizes))
    fail("expected rank {}, got {}", layout.sizes.size(), given.rank);
  for (auto axis = given.rank; axis-- > 0;)
    if (layout.sizes[axis] != kAny && layout.sizes[axis] != given.sizes()[axis])
      fail("dimension {} must be {}, got {}", axis, layout.sizes[axis], given.sizes()[axis]);
  if (isEmpty)
    return;
  uint64_t dense = 1;
  for (auto axis = given.rank; axis-- > 0; dense *= given.sizes()[axis]) {
    int64_t wanted = layout.isRowMajor ? int64_t(dense) : layout.strides[axis];
    if (wanted != kAny && given.sizes()[axis] != 1 && wanted != given.strides()[axis])
      fail("stride {} must be {}, got {}", axis, wanted, given.strides()[axis]);
  }
  if (layout.offset != kAny && layout.offset != given.offset())
    fail("the offset must be {}, got {}", layout.offset, given.offset());
}

void checkArgument(const Type &type, const JitSlot &slot) {
  checkType(type, slot, false);
  if (type.kind == Type::Scalar)
    return;
  Descriptor given(slot);
  if (!given.words || given.rank < 0)
    fail("its descriptor is null, or its rank is negative");
  if (std::ranges::any_of(given.sizes(), [](int64_t size) { return size < 0; }))
    fail("its sizes are [{}]", fmt::join(given.sizes(), ", "));
  bool isEmpty = std::ranges::count(given.sizes(), 0) > 0;
  for (const native::Layout &layout : type.layouts)
    checkLayout(layout, given, isEmpty);
  if (!isEmpty &&
      (!given.aligned() || reinterpret_cast<uintptr_t>(given.aligned()) % slot.elementAlignment))
    fail("its elements are null, or not aligned to {} bytes", slot.elementAlignment);
}

template <typename Check>
void checkEach(const native::Function &function, std::string_view role,
               const std::vector<Type> &types, std::span<const JitSlot> slots, Check check) {
  if (types.size() != slots.size())
    fail("function {:?} has {} {}{}, got {}", function.name, types.size(), role,
         types.size() == 1 ? "" : "s", slots.size());
  for (size_t n = 0; n < types.size(); ++n) {
    try {
      check(types[n], slots[n]);
    } catch (const Error &error) {
      fail("function {:?}: {} {}: {}", function.name, role, n, error.what());
    }
  }
}

} // namespace

Descriptor::Descriptor(const JitSlot &slot)
    : rank(slot.rank), words(static_cast<int64_t *>(slot.address)) {
  if (rank == JitSlot::kUnranked) {
    const auto &outer = *static_cast<const UnrankedMemRef<std::byte> *>(slot.address);
    rank = outer.rank;
    words = static_cast<int64_t *>(outer.descriptor);
  }
}

void checkCall(const native::Function &function, std::span<const JitSlot> arguments,
               std::span<const JitSlot> results) {
  checkEach(function, "argument", function.arguments, arguments, checkArgument);
  checkEach(function, "result", function.results, results,
            [](const Type &type, const JitSlot &slot) { checkType(type, slot, true); });
  auto sizeOf = [&](native::Extent extent) {
    return Descriptor(arguments[extent.argument]).sizes()[extent.axis];
  };
  for (auto [first, second] : function.equalExtents)
    if (sizeOf(first) != sizeOf(second))
      fail("function {:?}: argument {}: dimension {} is {}, but dimension {} of argument {} is {}",
           function.name, second.argument, second.axis, sizeOf(second), first.axis, first.argument,
           sizeOf(first));
}

} // namespace tensmith::inline v1::detail
