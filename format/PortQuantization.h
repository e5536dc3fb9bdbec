#pragma once

#include <cstdint>
#include <vector>

namespace tensmith {

/// What the integers of an input or an output stand for: (integer - zero point) * scale.
struct PortQuantization {
  /// One of each, or one for each index along `axis`; none if the tensor is not quantized.
  std::vector<float> scales;
  std::vector<int32_t> zeroPoints;
  uint32_t axis = 0;
};

} // namespace tensmith
