// The file that `tune` writes and `compile` reads: JSON, with the best tile for each product.
#pragma once

#include "compiler/base/CompileOptions.h"

namespace tensmith::tools {

/// A product that the file lacks, or whose tile is no longer a choice, gets the cost model's.
Tuner readTuning(const std::string &path);

struct TileTime {
  std::string tile;
  double microseconds;
};

/// For each product, the tiles that were timed, in the cost model's order.
std::string formatTuning(const std::string &target,
                         const std::map<std::string, std::vector<TileTime>> &times);

} // namespace tensmith::tools
