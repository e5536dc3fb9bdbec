#pragma once

#include "compiler/codegen/cpu/Machine.h"

#include <string>
#include <vector>

namespace tensmith::cpu {

struct Processor {
  std::string triple;
  /// The instructions that may be used, and the core that they are scheduled for, as LLVM names
  /// them.
  std::string level, tuning;
  /// What the runtime checks for.
  std::vector<std::string> features;
  Machine machine;
  /// Those of the features that are beyond the level.
  std::vector<std::string> extensions;
};

/// Best first. An empty `name` is this machine, and `x86-64` is every level. Throws CompileError.
std::vector<Processor> findProcessors(std::string_view name);

/// The processors that differ once each has only the given dot products, and their features. So a
/// module asks for no extension that it does not use.
std::vector<Processor> withExtensions(const std::vector<Processor> &processors, bool quadDot,
                                      bool bf16Dot);

} // namespace tensmith::cpu
