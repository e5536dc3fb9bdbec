#pragma once

#include "tools/commands/Run.h"

namespace tensmith::tools {

struct TuneOptions {
  RunOptions run;
  std::string outputPath;
  /// How many tiles to try for each product.
  size_t candidates = 8;
};

/// Times the likeliest tiles for each of a model's products on a GPU, and saves the best.
/// False if a result was not as expected, which has been reported.
bool tune(const TuneOptions &options);

} // namespace tensmith::tools
