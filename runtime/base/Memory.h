// Owners of memory that report a failed allocation, which the standard ones cannot do without
// exceptions.
#pragma once

#include "runtime/base/Platform.h"
#include "runtime/base/Status.h"

#include <algorithm>
#include <memory>

namespace tensmith::runtime {

/// A base for classes that live on the heap: `new` uses the platform's allocator, and may be null.
struct Allocated {
  static void *operator new(size_t bytes) noexcept { return allocateMemory(bytes); }
  static void operator delete(void *memory) { freeMemory(memory); }
};

template <typename T, typename... Arguments>
Status make(std::unique_ptr<T> &owner, Arguments &&...arguments) {
  static_assert(std::is_base_of_v<Allocated, T>);
  owner.reset(new T(std::forward<Arguments>(arguments)...));
  return owner ? Status() : outOfMemory(sizeof(T));
}

/// A vector that keeps its capacity, so that one which is used over and over stops allocating.
template <typename T>
class Array {
public:
  Array() = default;
  Array(Array &&other) noexcept
      : items(std::exchange(other.items, nullptr)), count(std::exchange(other.count, 0)),
        capacity(std::exchange(other.capacity, 0)) {}
  ~Array() {
    clear();
    if (items)
      freeMemory(items);
  }

  /// Makes room for `wanted` elements, leaving the new room untouched.
  Status reserve(size_t wanted) { return wanted > capacity ? grow(wanted) : Status(); }

  /// New elements are value-initialized.
  Status resize(size_t wanted) {
    TENSMITH_TRY(reserve(wanted));
    if (wanted < count)
      std::destroy(items + wanted, end());
    else
      std::uninitialized_value_construct(end(), items + wanted);
    count = wanted;
    return {};
  }

  /// Like resize, but keeps none of the old elements.
  Status reset(size_t wanted) {
    clear();
    return resize(wanted);
  }

  Status append(T item) {
    TENSMITH_TRY(reserve(count + 1));
    std::construct_at(items + count++, std::move(item));
    return {};
  }

  /// Puts the last element in the place of `item`.
  void remove(T &item) {
    std::swap(item, items[--count]);
    std::destroy_at(end());
  }

  void clear() { std::destroy_n(items, std::exchange(count, 0)); }

  size_t size() const { return count; }
  T *data() const { return items; }
  T *begin() const { return items; }
  T *end() const { return items + count; }
  T &operator[](size_t index) const { return items[index]; }

private:
  Status grow(size_t wanted) {
    wanted = std::max(wanted, capacity + capacity / 2);
    size_t bytes = wanted > SIZE_MAX / sizeof(T) ? SIZE_MAX : wanted * sizeof(T);
    T *grown = static_cast<T *>(allocateMemory(bytes));
    if (!grown)
      return outOfMemory(bytes);
    std::uninitialized_move(begin(), end(), grown);
    std::destroy(begin(), end());
    freeMemory(std::exchange(items, grown));
    capacity = wanted;
    return {};
  }

  T *items = nullptr;
  size_t count = 0;
  size_t capacity = 0;
};

/// A view of memory that something else owns, at least until the call ends.
struct Buffer {
  std::byte *data = nullptr;
  size_t bytes = 0;
  bool isReadOnly = false;
};

/// `value` must leave room to round up.
constexpr size_t roundUp(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Whether [offset, offset + bytes) lies inside [0, limit), with no overflow on the way.
constexpr bool fitsWithin(uint64_t offset, uint64_t bytes, uint64_t limit) {
  return offset <= limit && bytes <= limit - offset;
}

inline bool isAligned(const void *pointer, size_t alignment) {
  return reinterpret_cast<uintptr_t>(pointer) % alignment == 0;
}

} // namespace tensmith::runtime
