#include "tools/values/HostTensor.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace tensmith::tools {
namespace {

/// A cache line, so that timings do not depend on where an input happens to lie.
constexpr size_t kAlignment = 64;
/// NumPy's limit.
constexpr size_t kHighestRank = 64;

size_t countElements(const TensorType &type) {
  if (type.shape.size() > kHighestRank)
    fail("a tensor can have at most {} dimensions, got {}", kHighestRank, type.shape.size());
  if (std::ranges::count(type.shape, 0) > 0)
    return 0;
  uint64_t memoryBytes = uint64_t(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  size_t count = 1;
  for (int64_t size : type.shape)
    if (__builtin_mul_overflow(count, size, &count) ||
        count > memoryBytes / storageBytes(type.element))
      fail("{} is larger than this machine's {} of memory", formatType(type),
           formatBytes(memoryBytes));
  return count;
}

} // namespace

std::string formatType(const TensorType &type) {
  return fmt::format("{}{}{}", fmt::join(type.shape, "x"), type.shape.empty() ? "" : "x",
                     nameOf(type.element));
}

HostTensor::HostTensor(TensorType type)
    : tensorType(std::move(type)), count(countElements(tensorType)) {
  size_t paddedBytes = (count * stride() / kAlignment + 1) * kAlignment;
  storage.reset(static_cast<std::byte *>(std::aligned_alloc(kAlignment, paddedBytes)));
  if (!storage)
    fail("out of memory for {}", formatType(tensorType));
}

std::string formatPosition(const HostTensor &tensor, size_t index) {
  std::vector<size_t> position(tensor.shape().size());
  for (size_t axis = position.size(); axis-- > 0;) {
    position[axis] = index % tensor.shape()[axis];
    index /= tensor.shape()[axis];
  }
  return fmt::format("[{}]", fmt::join(position, ", "));
}

} // namespace tensmith::tools
