#pragma once

#include <stdexcept>

namespace tensmith {

/// A fault in the user's model or options. The text is ready to print: it names the place and the
/// cause. MLIR is built without exceptions, so this must never unwind through a pass or a walk.
class CompileError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace tensmith
