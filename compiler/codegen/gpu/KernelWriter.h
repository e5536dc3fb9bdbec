// The vocabulary of the GPU templates: workgroups, memory, and evaluating regions.
//
// A thread's code is scalar. A template hands over all the points that a thread works on at once,
// and the accesses among them that are provably side by side and aligned become one wide access.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/codegen/LoopWriter.h"
#include "compiler/codegen/gpu/Machine.h"
#include "compiler/codegen/gpu/Primitives.h"

namespace tensmith::gpu {

inline constexpr int64_t kWordBytes = 4, kQuadBytes = 16;

struct Array {
  int memory = kShared;
  mlir::Type element;
  /// What an element takes, which may be more than it needs.
  int64_t bytes = 0;
  /// In elements.
  Expr start;
  /// Then a thread loads each element only once.
  bool isReadOnly = false;
};

/// Where a guard is negative, a load gives zero and a store does nothing.
struct Access {
  Expr address;
  Exprs guards;
};

/// A view of a buffer for Hopper's copy engine. Its sizes and strides are Schedule::constants.
struct TensorMap {
  int buffer;
  std::vector<uint32_t> box;
};

/// What a launch must provide.
struct Resources {
  Schedule schedule;
  int64_t threads = 1, sharedBytes = 0;
  bool hasScratch = false;
  // The rest is Hopper's.
  std::vector<TensorMap> tensorMaps;
  /// Workgroups to a cluster, and how many must fit a unit at once, if that matters.
  int64_t cluster = 1, occupancy = 0;
  /// Whether fewer workgroups than there are tasks will do them all.
  bool isPersistent = false;
};

class KernelWriter : public LoopWriter {
public:
  /// `ir` is inside the kernel's function.
  KernelWriter(mlir::ImplicitLocOpBuilder &ir, const Kernel &kernel, const Machine &machine,
               Primitives &primitives);

  /// Declares the kernel's workgroups, and emits the code of one. The last count runs fastest.
  void forEachGroup(int64_t threads, const Exprs &counts,
                    llvm::function_ref<void(const Exprs &)> body);

  /// Elements narrower than a word are packed only if `isPacked`, and then stored in whole words.
  Array allocateShared(mlir::Type element, int64_t count, bool isPacked = false);
  /// Memory for the whole launch, in a buffer after the kernel's own. `count` uses no index.
  Array allocateScratch(mlir::Type element, const Expr &count);
  /// False of an argument that only passes a row from stage to stage.
  bool isBuffer(mlir::Value argument) const { return buffers.contains(argument); }
  const Array &bufferOf(mlir::Value argument) const { return buffers.at(argument); }

  // Memory.cpp.
  Values load(const Array &array, llvm::ArrayRef<Access> accesses);
  void store(const Array &array, llvm::ArrayRef<Access> accesses, mlir::ValueRange values);
  mlir::Value load(const Array &array, const Expr &address) {
    return load(array, {Access{address}}).front();
  }
  void store(mlir::Value value, const Array &array, const Expr &address, const Exprs &guards = {}) {
    store(array, {Access{address, guards}}, value);
  }
  mlir::Value shuffle(mlir::Value value, int64_t mask);
  Values toWords(mlir::ValueRange values, int64_t bytes);
  /// Starts to copy to shared memory the four words from where `read` is at `indices`.
  void startCopy(const Expr &targetByte, graph::ReadOp read, const Exprs &indices, Exprs guards);

  using Combiner = llvm::function_ref<Values(mlir::ValueRange, mlir::ValueRange)>;
  /// Combines the values of each `team` neighbouring threads, a power of two, and gives every
  /// member the result. The whole workgroup must get here, and pass a barrier before it does again.
  Values combineInTeams(Values values, int64_t team, Combiner combine);

  mlir::Value constant(mlir::Type type, double value);
  mlir::Value select(mlir::Value condition, mlir::Value ifTrue, mlir::Value ifFalse) {
    return ir.createOrFold<mlir::arith::SelectOp>(condition, ifTrue, ifFalse);
  }
  /// `values` if no guard is negative, and else `otherwise`.
  Values selectEach(const Exprs &guards, mlir::ValueRange values, mlir::ValueRange otherwise);
  /// A variable for an i32 that is computed from data.
  Expr operandFor(mlir::Value value);

  const Machine &machine;
  Primitives &primitives;
  Resources resources;
  Expr thread;
  /// The end of the shared memory in use. A template lowers it to use memory again.
  int64_t sharedTop = 0;
  /// Results of earlier stages that have one element to a row, by the argument that they go to.
  llvm::DenseMap<mlir::Value, mlir::Value> forwarded;

private:
  struct Run;
  std::vector<Run> findRuns(const Array &array, llvm::ArrayRef<Access> accesses);
  mlir::Value loadUnit(const Array &array, const Expr &index, int64_t words, const Exprs &guards);
  Values fromWords(mlir::ValueRange words, mlir::Type element, int64_t bytes);
  mlir::Value toBits(mlir::Value value);
  mlir::Value fromBits(mlir::Value word, mlir::Type element, int64_t bytes);

  llvm::DenseMap<mlir::Value, Array> buffers;
  int scratchBuffer;
  unsigned operandCount = 0;
  /// By the buffer, the width, and the values and constants of the index and the guards.
  /// Each is kept as a variable, and so is forgotten with its scope.
  std::map<std::vector<intptr_t>, Expr> loaded;
  /// The word that a narrow value came from, and its place there. Packing it again costs nothing.
  llvm::DenseMap<mlir::Value, std::pair<mlir::Value, int64_t>> unpacked;
};

/// One place at which a region is evaluated. Nothing is read or written if a guard is negative.
struct Point {
  Exprs indices, guards;
  Values arguments;
};

struct Evaluation {
  /// The region's values to give, if not those that it yields.
  mlir::ValueRange wanted;
  /// If set, takes each write in place of the store.
  llvm::function_ref<void(graph::WriteOp, const Access &, mlir::Value)> onWrite;
  /// Values of the region that are known to be true at every point.
  mlir::ValueRange assumed;
};

/// Emits `region` op by op for all the points, and gives each one's values.
std::vector<Values> evaluate(KernelWriter &writer, mlir::Region &region,
                             llvm::ArrayRef<Point> points, const Evaluation &how = {});
inline Values evaluateAt(KernelWriter &writer, mlir::Region &region, const Point &point) {
  return evaluate(writer, region, point).front();
}

bool isMultipleOf(const Expr &expr, int64_t factor);

/// The indices into `shape` of the `count` positions from `count * run`. They are one index apart
/// wherever the last axis divides into such runs.
std::vector<Exprs> indicesOfRun(const Expr &run, int64_t count, const Exprs &shape);

/// How many neighbours along `axis` a thread should take, so that its accesses are wide.
int64_t runLengthFor(graph::ComputeOp op, unsigned axis, const Machine &machine);

inline int64_t ceilPowerOfTwo(int64_t number) {
  return int64_t(std::bit_ceil(uint64_t(std::max<int64_t>(number, 1))));
}

} // namespace tensmith::gpu
