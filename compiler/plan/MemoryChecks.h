// The host code of `--check-memory`.
//
// A kernel works on copies of its buffers, each between two guards. The guards, and whatever the
// kernel is to write, are filled with poison, which is NaN in every type of float. So a read out of
// bounds and an element left unwritten show in the results, and a write out of bounds fails the
// call.
#pragma once

#include "compiler/graph/IndexEmitter.h"

namespace tensmith {

class MemoryChecks {
public:
  /// Enough for any alignment that a kernel may count on.
  static constexpr int64_t kGuardBytes = 256;

  struct Region {
    mlir::Value buffer, offset;
    Expr bytes;
    bool isWritten = false;
    /// Whether the kernel may read it, or leaves some of it as it was.
    bool hasContents = false;
  };

  explicit MemoryChecks(graph::IndexEmitter &indices) : ir(indices.ir), indices(indices) {}

  void poison(mlir::Value buffer, const Expr &bytes, bool isWritten = true);
  /// Gives a buffer for each region, which starts at kGuardBytes in it.
  Values copyIn(std::span<const Region> regions);
  /// Checks the guards of what the kernel called `label` has written, and copies that back.
  void copyOut(std::span<const Region> regions, mlir::ValueRange copies, std::string label);

private:
  void checkGuard(mlir::Value buffer, const Expr &start, const std::string &message);

  mlir::ImplicitLocOpBuilder &ir;
  graph::IndexEmitter &indices;
};

} // namespace tensmith
