// The functions that a module declares and its embedder supplies.
#pragma once

#include "format/Module_generated.h"
#include "runtime/vm/Registers.h"

#include <span>

namespace tensmith::runtime {

class Imports {
public:
  Status resolve(const schema::Variant &variant, std::span<const tensmith_import> given);

  /// `passed` holds tensors, as docs/module-format.md describes. No work may be queued on them.
  Status call(uint32_t ordinal, const Registers &passed);

private:
  Status decode(const Registers &passed);
  Status callContext(const tensmith_import &import);

  Array<tensmith_import> table;
  // Of the call at hand.
  Array<tensmith_tensor> inputs;
  Array<tensmith_output> outputs, produced;
};

} // namespace tensmith::runtime
