#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

/// Lets an importer try a construction and take it back, as when it must learn what a branch gives
/// before deciding how to build it. Made outside the callbacks that define a tensor.
class Checkpoint {
public:
  explicit Checkpoint(Builder &builder);
  ~Checkpoint();

  /// Erases what has been built since, also after a CompileError. Its tensors and symbols are
  /// then invalid.
  void rollBack();

private:
  struct Position;
  Builder &builder;
  std::unique_ptr<Position> position;
};

} // namespace tensmith
