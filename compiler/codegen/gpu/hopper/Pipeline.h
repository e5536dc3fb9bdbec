// A workgroup as a producer and its consumers, joined by rings of tiles.
#pragma once

#include "compiler/codegen/gpu/hopper/TileLoader.h"

namespace tensmith::gpu::hopper {

/// Shared memory, of which each workgroup on a unit leaves 1 KiB to the system.
inline constexpr int64_t kUnitSharedBytes = 228 << 10;
/// For the slots of a workgroup's rings.
inline int64_t roomForTiles(int64_t occupancy) { return kUnitSharedBytes / occupancy - 1024 - 256; }

class Ring;

class Pipeline {
public:
  struct Shape {
    int64_t consumers, occupancy, cluster;
  };
  Pipeline(KernelWriter &writer, const Shape &shape) : writer(writer), shape(shape) {}

  /// Emits the whole kernel, for a cluster to take some of `tasks`. `prefetch` is for one thread,
  /// while an earlier launch may still be running.
  void run(const Expr &tasks, llvm::ArrayRef<Ring *> rings, llvm::function_ref<void()> prefetch,
           llvm::function_ref<void()> produce, llvm::function_ref<void()> consume);

  /// One of the producer's.
  void onOneThread(llvm::function_ref<void()> body);
  /// The cluster's `n`th task, of `taskCount`.
  Expr task(const Expr &n) { return writer.let(firstTask + n * clusters, allTasks); }

  KernelWriter &writer;
  const Shape shape;
  /// The workgroup's place in its cluster, a consumer's number, and a thread's place in that or in
  /// the producer.
  Expr rank, consumer, member;
  Expr taskCount;

private:
  void synchronizeCluster();
  void setRegisters(bool isProducer, bool gathers);

  Expr warp, allTasks, firstTask, clusters;
  bool isOneThread = false;
};

/// Slots that each hold a tile of every loader. A turn counts the times that one has been filled.
class Ring {
public:
  /// `readers` is how many consumers of a workgroup read each slot.
  Ring(Pipeline &pipeline, llvm::ArrayRef<TileLoader *> loaders, int64_t slots, int64_t readers);

  /// For the producer: waits for room, and starts to load a tile of each loader.
  void fill(const Expr &turn, llvm::ArrayRef<TileLoader::Place> places);
  /// For a consumer.
  std::vector<SharedTile> await(const Expr &turn);
  void release(const Expr &turn);

private:
  friend class Pipeline;
  enum Barrier : uint8_t { Full, Empty };

  bool gathers() const;
  bool usesEngine() const;
  void initialize();
  mlir::Value addressOf(Barrier barrier, const Expr &turn);
  void wait(Barrier barrier, const Expr &turn);
  std::vector<SharedTile> tilesOf(const Expr &turn) const;

  Pipeline &pipeline;
  KernelWriter &writer;
  llvm::SmallVector<TileLoader *> loaders;
  int64_t slots, readers, slotBytes = 0;
  /// In bytes of shared memory.
  Expr start, barriers;
};

} // namespace tensmith::gpu::hopper
