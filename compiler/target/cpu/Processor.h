#pragma once

#include "compiler/codegen/cpu/Machine.h"

#include <string>
#include <vector>

namespace tensmith::cpu {

/// The parts of `cpu:TRIPLE:CPU:FEATURES:ABI`, as LLVM names them.
struct Specification {
  std::string triple, cpu, features, abi;
};

struct Processor {
  /// What follows `cpu:` in its variant's name, before the extensions.
  std::string name;
  /// What code is generated for, besides the extensions.
  Specification llvm;
  /// The core that it is scheduled for.
  std::string tuning;
  /// What the runtime checks for.
  std::vector<std::string> features;
  /// Those of the features that a module needs only if its arithmetic does.
  std::vector<std::string> extensions;
  Machine machine;
};

/// What a module computes with, of that for which there are extensions.
struct Arithmetic {
  bool integerDots = false, bf16Dots = false, f16 = false;

  Arithmetic operator|(const Arithmetic &other) const {
    return {integerDots || other.integerDots, bf16Dots || other.bf16Dots, f16 || other.f16};
  }
};

/// Best first. An empty `name` is this machine, and an architecture is each of its levels. Throws
/// CompileError.
std::vector<Processor> findProcessors(std::string_view name);

/// The processors that differ once each has only the extensions for `used`.
std::vector<Processor> withExtensions(const std::vector<Processor> &processors,
                                      const Arithmetic &used);

} // namespace tensmith::cpu
