#pragma once

#include "compiler/target/portable/Assembler.h"

namespace tensmith::portable {

struct Frame {
  /// By the registers' ids.
  std::vector<uint32_t> offsets;
  uint32_t bytes = 0;
};

/// Lets registers share bytes where their lives do not overlap, so that a kernel stays in the
/// cache. The first `argumentCount` of them start the frame.
Frame layOutFrame(const Assembler::Code &code, llvm::ArrayRef<Register> registers,
                  unsigned argumentCount);

} // namespace tensmith::portable
