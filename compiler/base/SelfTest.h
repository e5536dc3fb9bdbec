// What `tensmith check` asks of the compiler, and learns from it.
//
// A self-checking program's constants become inputs, so that nothing can be computed before it
// runs. The values that it checks become results, for the caller to compare.
#pragma once

#include "format/ElementType.h"

#include <memory>
#include <string>
#include <vector>

namespace tensmith {

struct SelfTest {
  struct Input {
    ElementType type;
    std::vector<int64_t> shape;
    /// Every element, or one for all.
    std::string_view bytes;
    std::shared_ptr<const void> owner;
  };

  struct Operand {
    bool isInput;
    /// Among the function's inputs or results.
    size_t index;
  };

  struct Check {
    /// Integers must always be equal.
    enum Kind : uint8_t { Equal, AlmostEqual, Close };
    Kind kind;
    /// The file, the line and the op.
    std::string place;
    Operand actual, expected;
    /// For AlmostEqual.
    double absoluteTolerance = 0, relativeTolerance = 0;
    /// For Close.
    uint64_t fewestUlps = 0, mostUlps = 0;
  };

  struct Function {
    std::string name;
    std::vector<Input> inputs;
    std::vector<Check> checks;
  };

  /// Which of the programs between the file's `// -----` lines to compile.
  size_t piece = 0;

  /// Set by the compiler, if it can read the file at all, even when it then fails.
  size_t pieceCount = 1;
  /// Set by the compiler. Without any, there is no module to run.
  std::vector<Function> functions;
};

} // namespace tensmith
