// The descriptors of MLIR's C ABI. This header needs no library. See docs/memrefs.md.
#pragma once

#include "tensmith/types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <functional>
#include <memory>
#include <new>
#include <string>
#include <utility>

namespace tensmith::inline v1 {

/// MLIR's `vector<2x4xf32>` is `Vector<float, 2, 4>`.
template <typename T, size_t kCount, size_t... kInner>
struct Vector {
  Vector<T, kInner...> elements[kCount];
};
template <typename T, size_t kCount>
struct alignas(std::bit_ceil(kCount * sizeof(T))) Vector<T, kCount> {
  T elements[kCount];
};

/// A view that owns nothing. The offset, the sizes and the strides count elements.
template <typename T, size_t kRank>
struct MemRef {
  /// Only for freeing.
  T *allocated;
  T *aligned;
  int64_t offset;
  int64_t sizes[kRank];
  int64_t strides[kRank];

  T &operator[](const std::array<int64_t, kRank> &indices) const {
    int64_t position = offset;
    for (size_t axis = 0; axis < kRank; ++axis)
      position += indices[axis] * strides[axis];
    return aligned[position];
  }
  template <std::integral... Index>
    requires(sizeof...(Index) == kRank)
  T &operator()(Index... indices) const {
    return (*this)[{static_cast<int64_t>(indices)...}];
  }
};

template <typename T>
struct MemRef<T, 0> {
  T *allocated;
  T *aligned;
  int64_t offset;

  T &operator()() const { return aligned[offset]; }
};

/// One that a function returns has a descriptor from `malloc`, which the caller frees.
template <typename T>
struct UnrankedMemRef {
  int64_t rank;
  void *descriptor;

  template <size_t kRank>
  MemRef<T, kRank> &as() const {
    if (!std::cmp_equal(rank, kRank))
      throw Error("the memref has rank " + std::to_string(rank) + ", not " + std::to_string(kRank));
    return *static_cast<MemRef<T, kRank> *>(descriptor);
  }
};

/// It refers to `ranked`.
template <typename T, size_t kRank>
UnrankedMemRef<T> unranked(MemRef<T, kRank> &ranked) {
  return {kRank, &ranked};
}

struct MemRefAllocator {
  /// Gives null on failure. Its memory need not be aligned.
  std::function<void *(size_t bytes)> allocate = [](size_t bytes) { return std::calloc(bytes, 1); };
  std::function<void(void *)> free = [](void *memory) { std::free(memory); };
  /// A power of two.
  size_t alignment = 64;
};

/// A row-major memref that frees its elements. Pass it wherever a MemRef is wanted.
template <typename T, size_t kRank>
class OwningMemRef : public MemRef<T, kRank> {
  static_assert(std::is_trivially_copyable_v<T>);

public:
  using Indices = std::array<int64_t, kRank>;

  /// With no `initializer`, the elements are as allocated: zero, by default.
  explicit OwningMemRef(const Indices &shape = {},
                        const std::function<T(const Indices &)> &initializer = {},
                        const MemRefAllocator &allocator = {})
      : MemRef<T, kRank>{}, memory(nullptr, allocator.free) {
    if (!std::has_single_bit(allocator.alignment))
      throw Error("a memref's alignment must be a power of two");
    size_t alignment = std::max(allocator.alignment, alignof(T));
    int64_t count = layOut(shape);
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, sizeof(T), &bytes) ||
        __builtin_add_overflow(bytes, alignment, &bytes))
      throw Error("a memref's size overflows");
    memory.reset(allocator.allocate(bytes));
    void *start = memory.get();
    if (!start)
      throw std::bad_alloc();
    this->allocated = static_cast<T *>(start);
    this->aligned = static_cast<T *>(std::align(alignment, count * sizeof(T), start, bytes));

    Indices indices{};
    for (int64_t n = 0; initializer && n < count; ++n) {
      this->aligned[n] = initializer(indices);
      for (size_t axis = kRank; axis-- > 0;) {
        if (++indices[axis] < shape[axis])
          break;
        indices[axis] = 0;
      }
    }
  }

  /// Takes over one that a function has allocated and returned.
  static OwningMemRef adopt(const MemRef<T, kRank> &returned) { return OwningMemRef(returned, {}); }

private:
  using Memory = std::unique_ptr<void, std::function<void(void *)>>;

  template <std::same_as<MemRef<T, kRank>> Returned>
  OwningMemRef(const Returned &returned, std::nullptr_t)
      : Returned(returned), memory(returned.allocated, MemRefAllocator().free) {}

  /// Returns the number of elements.
  int64_t layOut(const Indices &shape) {
    int64_t count = 1;
    if constexpr (kRank > 0) {
      for (size_t axis = kRank; axis-- > 0;) {
        if (shape[axis] < 0)
          throw Error("dimension " + std::to_string(axis) + " of a memref is negative");
        this->sizes[axis] = shape[axis];
        this->strides[axis] = count;
        if (__builtin_mul_overflow(count, shape[axis], &count))
          throw Error("a memref's size overflows");
      }
    }
    return count;
  }

  Memory memory;
};

} // namespace tensmith::inline v1
