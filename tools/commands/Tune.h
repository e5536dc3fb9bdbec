#pragma once

#include "tools/session/Session.h"

namespace tensmith::tools {

struct TuneOptions {
  SessionOptions session;
  std::vector<std::string> inputs;
  std::string outputPath;
  /// How many tiles to try for each product.
  size_t candidates = 8;
};

/// Times the likeliest tiles for each of a model's products on a GPU, and saves the best.
void tune(const TuneOptions &options);

} // namespace tensmith::tools
