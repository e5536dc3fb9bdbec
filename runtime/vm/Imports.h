// The functions that a module declares and its embedder supplies.
#pragma once

#include "runtime/ranks/Collectives.h"
#include "runtime/vm/Registers.h"

#include <span>

namespace tensmith::runtime {

class Imports {
public:
  Status resolve(const Module &module, const schema::Variant &variant,
                 std::span<const tensmith_import> given, Queue &queue);

  /// Null unless the variant has any.
  Collectives *collectives() const { return kHasMpi ? ranks.get() : nullptr; }

  /// `passed` holds tensors, as docs/module-format.md describes.
  Status call(uint32_t ordinal, const Registers &passed, Queue &queue);

private:
  Status decode(const Registers &passed);
  Status moveToHost(Queue &queue);
  Status callContext(const tensmith_import &import);

  /// A collective's entry has no name.
  Array<tensmith_import> table;
  std::unique_ptr<Collectives> ranks;
  // Of the call at hand.
  Array<tensmith_tensor> inputs;
  Array<tensmith_output> outputs, produced;
  /// For a device with memory of its own: the host's copies, and where the results belong.
  Array<Array<std::byte>> copies;
  Array<void *> destinations;
};

} // namespace tensmith::runtime
