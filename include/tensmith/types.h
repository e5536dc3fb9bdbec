// What the C++ headers share: element types and the exception.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace tensmith::inline v1 {

/// The bits of the 16-bit floats.
struct F16 {
  uint16_t bits;
};
struct BF16 {
  uint16_t bits;
};

/// Its message names the place and the cause.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace tensmith::inline v1
