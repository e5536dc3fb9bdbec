// Where each tensor of a function lies in memory.
#pragma once

#include "compiler/plan/Launches.h"

#include "llvm/ADT/MapVector.h"

namespace tensmith {

inline bool isTensor(mlir::Value value) { return mlir::isa<graph::TensorType>(value.getType()); }
/// Whether its shape needs a symbol past those of the signature, which is known only in mid-run.
bool hasLateSize(mlir::Value tensor, unsigned symbolCount);

/// Memory that one or more tensors share.
struct Buffer {
  enum class Kind : uint8_t { Argument, Global, Constant, Result, Arena, Late };
  Kind kind = Kind::Arena;
  mlir::Value source;  ///< The argument, the constant or the returned tensor.
  unsigned number = 0; ///< Of the argument, the result or the workspace.
  Expr offset;         ///< In the arena.
};

struct Place {
  const Buffer *buffer;
  mlir::Value whole; ///< The tensor itself, or the outermost concatenation around it.
  Expr offsetBytes;  ///< Within `whole`.
  Exprs strides;
};

class Storage {
public:
  Storage(mlir::func::FuncOp function, const Launches &launches, int64_t alignment);

  Place placeOf(mlir::Value tensor) const;
  const Expr &arenaBytes() const { return arena; }

private:
  struct Usage {
    Buffer buffer;
    std::optional<Expr> bytes;
    size_t begin = SIZE_MAX, end = 0;
  };

  void findSharing(mlir::Operation *op);
  Usage &usageOf(mlir::Value tensor);
  void findLifetimes(const std::vector<mlir::Operation *> &ops, const Launches &launches);
  void layOutArena(int64_t alignment);
  mlir::Value wholeOf(mlir::Value tensor) const;
  mlir::Value leaderOf(mlir::Value tensor) const;

  unsigned symbolCount;
  /// Tensors that are the same bytes, at one time or in turn.
  llvm::DenseMap<mlir::Value, mlir::Value> sameAs;
  /// A piece's concatenation, and where the piece starts along its axis.
  llvm::DenseMap<mlir::Value, std::pair<graph::ConcatOp, Expr>> containers;
  llvm::MapVector<mlir::Value, Usage> usages;
  Expr arena;
};

} // namespace tensmith
