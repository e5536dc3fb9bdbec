// The most that this machine's CPU can compute and move, measured on the spot.
#pragma once

#include <cstddef>
#include <string_view>

namespace tensmith::tools {

struct Ceilings {
  size_t threads;
  /// The vectors that were used: "AVX-512".
  std::string_view instructions;
  /// f32 multiply-adds, counted as two operations each.
  double gigaflopsPerSecond;
  /// From main memory. A kernel whose data is in cache can go faster.
  double gigabytesPerSecond;
};

/// Takes about half a second, with the widest vectors that have at most `maxLanes` of f32.
Ceilings measureCeilings(size_t threads, size_t maxLanes = 16);

} // namespace tensmith::tools
