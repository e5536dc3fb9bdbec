// A tensor as the tools hold it: dense, row-major, in this process's memory.
#pragma once

#include "format/ElementType.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tensmith::tools {

struct TensorType {
  ElementType element = ElementType::F32;
  std::vector<int64_t> shape;

  bool operator==(const TensorType &) const = default;
};

/// "2x3xf32", or "f32" for rank 0.
std::string formatType(const TensorType &type);

class HostTensor {
public:
  /// Leaves the elements unset. Throws if they cannot fit in this machine's memory.
  explicit HostTensor(TensorType type);

  const TensorType &type() const { return tensorType; }
  ElementType elementType() const { return tensorType.element; }
  const std::vector<int64_t> &shape() const { return tensorType.shape; }
  size_t elementCount() const { return count; }

  std::span<std::byte> bytes() { return {storage.get(), count * stride()}; }
  std::span<const std::byte> bytes() const { return {storage.get(), count * stride()}; }
  std::byte *element(size_t index) { return storage.get() + index * stride(); }
  const std::byte *element(size_t index) const { return storage.get() + index * stride(); }

private:
  struct Free {
    void operator()(std::byte *memory) const { std::free(memory); }
  };

  size_t stride() const { return storageBytes(tensorType.element); }

  TensorType tensorType;
  size_t count;
  std::unique_ptr<std::byte, Free> storage;
};

/// The position of the `index`th element, as "[1, 0]".
std::string formatPosition(const HostTensor &tensor, size_t index);

} // namespace tensmith::tools
