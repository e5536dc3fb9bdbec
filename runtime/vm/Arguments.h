// The caller's side of a call: its tensors are checked here, and become buffers and symbols.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/module/Module.h"
#include "runtime/vm/Registers.h"

#include <optional>

namespace tensmith::runtime {

/// Nothing if a size is negative, or the product is too large.
std::optional<size_t> tensorBytes(tensmith_type type, std::span<const int64_t> dims);

/// As in "2, 3".
Message shapeText(std::span<const int64_t> dims);

/// Of a `tensmith_output`.
void releaseResult(void *allocation);

/// Serves one call after another, and stops allocating once it has seen each function.
class Arguments {
public:
  /// Checks the tensors against `signature`, and sets `values` to the entry function's arguments.
  /// If it succeeds, `finish` must follow.
  Status bind(const Signature &signature, std::span<const tensmith_tensor> inputs,
              std::span<tensmith_output> outputs, Registers &values);

  /// Gives output `index` its shape and its storage.
  Status placeResult(size_t index, std::span<const int64_t> dims, Queue &queue, Budget &budget,
                     Buffer &buffer);

  /// Passes on how the program ended. Unless it succeeded and placed every result, releases them.
  Status finish(Status status);

private:
  Status bindInput(size_t index, const tensmith_tensor &tensor, Registers &values) const;
  Status bindSymbol(int32_t symbol, size_t axis, int64_t size, Registers &values) const;
  Status checkOutput(size_t index, const Registers &values) const;
  Status placeChecked(size_t index, std::span<const int64_t> dims, Queue &queue, Budget &budget,
                      Buffer &buffer);

  const Signature *signature = nullptr;
  std::span<tensmith_output> outputs;
  Array<bool> placed;
  /// Parallel to Signature::dims. Holds the shapes of results in the caller's storage.
  Array<int64_t> shapes;
};

} // namespace tensmith::runtime
