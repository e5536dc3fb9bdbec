// Whether a caller's descriptors are those that a function on memrefs was compiled for.
#pragma once

#include "compiler/native/Interface.h"
#include "tensmith/jit.h"

#pragma GCC visibility push(hidden)
namespace tensmith::inline v1::detail {

/// A ranked or an unranked argument, whatever its element type.
struct Descriptor {
  explicit Descriptor(const JitSlot &slot);

  const void *aligned() const { return *reinterpret_cast<void *const *>(words + 1); }
  int64_t offset() const { return words[2]; }
  std::span<const int64_t> sizes() const { return {words + 3, size_t(rank)}; }
  std::span<const int64_t> strides() const { return {words + 3 + rank, size_t(rank)}; }

  int64_t rank;
  int64_t *words;
};

/// Throws Error.
void checkCall(const native::Function &function, std::span<const JitSlot> arguments,
               std::span<const JitSlot> results);

} // namespace tensmith::inline v1::detail
#pragma GCC visibility pop
