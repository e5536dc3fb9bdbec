// What a GPU target emits for the templates. All else in a kernel is `arith`, `math` and `scf`.
//
// Memory has no types. It is addressed in units of one, two or four i32 words, as the access is
// wide.
#pragma once

#include "mlir/IR/Value.h"

namespace tensmith::gpu {

/// In place of a buffer's number: the workgroup's own memory.
inline constexpr int kShared = -1;

enum class MatrixRole : uint8_t { Left, Right, Sum };

/// Emits at the insertion point of the kernel's builder. Indices and ids are i32.
class Primitives {
public:
  virtual ~Primitives() = default;

  virtual mlir::Value threadId() = 0;
  /// The target may launch more workgroups than were asked for, if they are many.
  virtual mlir::Value groupId() = 0;
  virtual bool launchesExactly(int64_t groups) const = 0;
  /// The value of the kernel's `n`th symbol.
  virtual mlir::Value constant(unsigned n) = 0;

  /// `unit` is i32, or a vector of it.
  virtual mlir::Value load(int memory, mlir::Value index, mlir::Type unit) = 0;
  virtual void store(int memory, mlir::Value index, mlir::Value unit) = 0;
  /// Stores the low 1 or 2 bytes of a word, in a buffer that is addressed in units of that size.
  virtual void storeNarrow(int buffer, mlir::Value index, mlir::Value word, int64_t bytes) = 0;
  /// Tells that a thread may read what it, or its workgroup, has written to this buffer.
  virtual void makeCoherent(int buffer) = 0;
  /// Between a vector and a scalar of the same size.
  virtual mlir::Value bitcast(mlir::Value value, mlir::Type type) = 0;

  /// Waits for the workgroup, and for its writes to shared memory and to coherent buffers.
  virtual void barrier() = 0;
  /// The word of the thread whose id differs from this one's by `mask`, within a subgroup.
  virtual mlir::Value shuffle(mlir::Value word, int64_t mask) = 0;

  // Matrices of Machine::matrix, in shared memory. `start` and `pitch` count units of four words.

  virtual mlir::Value zeroMatrix() = 0;
  virtual mlir::Value loadMatrix(MatrixRole role, mlir::Type element, mlir::Value start,
                                 int64_t pitch, bool isRowMajor) = 0;
  virtual mlir::Value multiplyMatrices(mlir::Type element, mlir::Value left, mlir::Value right,
                                       mlir::Value sum) = 0;
  virtual void storeMatrix(mlir::Value sum, mlir::Value start, int64_t pitch) = 0;

  /// Comes before any use of a buffer. Until then, the launch ahead of this one may be running.
  virtual void awaitEarlierLaunches() {}

  // With Machine::hasAsyncCopies.

  /// Starts to copy a unit of four words to shared memory, or zeros unless `isValid`.
  virtual void startCopy(mlir::Value /*target*/, int /*buffer*/, mlir::Value /*source*/,
                         mlir::Value /*isValid*/) {}
  virtual void endBatchOfCopies() {}
  /// Waits until no more than so many of this thread's batches are unfinished.
  virtual void awaitCopies(int64_t /*batches*/) {}

  // With Machine::isHopper.

  /// An i32, of a byte.
  virtual mlir::Value sharedAddress(mlir::Value /*offset*/) { return {}; }
  /// An i64, of the `n`th of Resources::tensorMaps.
  virtual mlir::Value tensorMapAddress(unsigned /*n*/) { return {}; }
};

} // namespace tensmith::gpu
