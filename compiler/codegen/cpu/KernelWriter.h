// The vocabulary of the CPU templates: tasks, vectors, scratch memory, loads and stores.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/codegen/LoopWriter.h"
#include "compiler/codegen/cpu/Machine.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tensmith::cpu {

/// An array in memory.
struct Pointer {
  mlir::Value address;
  mlir::Type element;
};

class KernelWriter : public LoopWriter {
public:
  /// Starts the kernel's function, with the ABI of format/KernelAbi.h, where `ir` is in a module.
  KernelWriter(mlir::ImplicitLocOpBuilder &ir, const Kernel &kernel, const Machine &machine);
  Schedule finish();

  // Tasks.

  /// Declares the kernel's tasks, and loops over those of this call. The last count runs fastest.
  void forEachTask(const Exprs &counts, llvm::function_ref<void(const Exprs &)> body);
  /// Runs `fill` unless this worker's last task had the same `key`, and so has done it already.
  void stageOnce(const Expr &key, llvm::function_ref<void()> fill);

  // Vectors. There is at most one lane index at a time.

  /// Gives `body` an index that counts the lanes of a vector.
  Values withLanes(int64_t width, llvm::function_ref<Values(const Expr &lane)> body);
  /// Covers `[0, count)` with vectors of `width`, and then narrower ones.
  void vectorLoop(const Expr &count, int64_t width, llvm::function_ref<void(const Expr &)> body);
  int64_t lanesInUse() const { return laneCount; }
  Expr atFirstLane(const Expr &expr) const {
    return lane ? expr.substitute(AtomKind::Index, *lane, 0) : expr;
  }
  /// `value` in every lane.
  mlir::Value splat(mlir::Value value, int64_t width);
  mlir::Value lanesOf(mlir::Value vector, int64_t first, int64_t count);
  /// `vector`, with `part` in place of its lanes from `first` on.
  mlir::Value withPart(mlir::Value vector, int64_t first, mlir::Value part);
  mlir::Value constant(mlir::Type element, double value, int64_t width = 1);
  /// The same bits as other elements.
  mlir::Value reinterpreted(mlir::Value value, mlir::Type element);
  mlir::Value multiplyAdd(mlir::Value a, mlir::Value b, mlir::Value c);

  // Memory. An offset that uses the lane index makes an access a vector's.

  /// From the worker's scratch memory. `count` uses no index.
  Pointer allocate(mlir::Type element, const Expr &count);
  Pointer bufferOf(mlir::Value argument) const { return buffers.at(argument); }
  Pointer advance(Pointer pointer, const Expr &offset);
  /// `pointer`, or `count` zeros if a guard is negative. `padding` is another address for that
  /// case.
  Pointer orZeros(Pointer pointer, int64_t count, const Exprs &guards, mlir::Value padding = {});
  mlir::Value load(Pointer pointer, const Expr &offset, const Exprs &guards = {});
  void store(mlir::Value value, Pointer pointer, const Expr &offset, const Exprs &guards = {});
  /// Consecutive elements, whatever the lane index.
  mlir::Value loadVector(Pointer pointer, const Expr &offset, int64_t width);
  mlir::Value loadUnaligned(Pointer pointer, mlir::Type type);
  void storeVector(mlir::Value value, Pointer pointer, const Expr &offset);
  void prefetchToL2(Pointer pointer, const Expr &offset);
  /// The lines that a vector at `offset` would touch, if its lanes lie side by side.
  void prefetchLanes(Pointer pointer, const Expr &offset);

  /// Inline assembly, with at most one result.
  mlir::Value assembly(llvm::StringRef text, llvm::StringRef constraints, mlir::TypeRange result,
                       mlir::ValueRange operands);
  /// `name` follows "llvm.".
  mlir::Value intrinsic(llvm::StringRef name, mlir::Type result, mlir::ValueRange operands);
  /// The same address, integer or vector, in a register at this point. LLVM would otherwise work an
  /// address out again inside a hot loop, or put sums off until the registers run out.
  mlir::Value pinned(mlir::Value value);
  /// Stops LLVM from moving later loads up, where they would crowd out a tile's registers.
  void fence();

  bool isUniform(const Expr &expr);

  const Machine &machine;
  /// In a kernel of rows, the row's index. Each access then prefetches its part of the next row,
  /// so that memory stays busy while a stage only computes.
  std::optional<unsigned> row;

private:
  mlir::Value addressesOf(Pointer pointer, mlir::Value index);
  bool isContiguous(const Expr &offset);
  mlir::Value fromStored(mlir::Value value, mlir::Type element);
  mlir::Value toStored(mlir::Value value);
  mlir::Value asIndex(mlir::Value argument);
  unsigned alignmentOf(mlir::Type element) const;

  mlir::LLVM::LLVMFuncOp function;
  int64_t zeroBytes = 0;
  llvm::DenseMap<mlir::Value, Pointer> buffers;
  Schedule schedule;
  std::optional<unsigned> lane;
  int64_t laneCount = 1;
};

/// Guards of a region's ops, as written there, that the surrounding code has already tested.
struct Assumption {
  Exprs guards;
  bool hold = true;
};

/// Takes the value of a write, in place of the store.
using WriteHook = llvm::function_ref<void(graph::WriteOp, mlir::Value)>;

/// Emits the scalar ops of `region` at `indices`, on vectors where a value differs between lanes.
/// It reads and writes nothing where one of `guards` is negative.
Values evaluate(KernelWriter &writer, mlir::Region &region, const Exprs &indices,
                mlir::ValueRange arguments = {}, const Exprs &guards = {},
                const Assumption &assumed = {}, WriteHook hook = nullptr);

/// The number of lanes; 1 for a scalar.
inline int64_t widthOf(mlir::Value value) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

} // namespace tensmith::cpu
