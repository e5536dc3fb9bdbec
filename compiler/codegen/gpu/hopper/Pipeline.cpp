#include "compiler/codegen/gpu/hopper/Pipeline.h"

#include "compiler/codegen/gpu/Ptx.h"

#include "llvm/Support/SaveAndRestore.h"

#include <fmt/format.h>

using namespace mlir;

namespace tensmith::gpu::hopper {
namespace {

constexpr int64_t kBarrierBytes = 8;

Value special(KernelWriter &writer, StringRef name) {
  return emitPtx(writer.ir,
                 {("mov.u32 $0, %" + name + ";").str(), {}, {writer.ir.getI32Type()}})[0];
}

} // namespace

void Pipeline::synchronizeCluster() {
  emitPtx(writer.ir, {"barrier.cluster.arrive;\n\tbarrier.cluster.wait;"});
}

// The assembler knows that `elect` leaves one thread, and so keeps its numbers in uniform
// registers.
void Pipeline::onOneThread(function_ref<void()> body) {
  if (isOneThread)
    return body();
  llvm::SaveAndRestore inside(isOneThread, true);
  writer.when({-warp}, [&] {
    Value isElected = emitPtx(writer.ir, {"elect.sync _|$0, -1;", {}, {writer.ir.getI1Type()}})[0];
    writer.branch(isElected, [&] { return body(), Values(); }, [] { return Values(); });
  });
}

/// All warpgroups start with equal shares. The producer gives up what it does not need.
void Pipeline::setRegisters(bool isProducer, bool gathers) {
  constexpr int64_t kRegisterFile = 65536, kMost = 240, kStep = 8;
  int64_t share = kRegisterFile / shape.occupancy / writer.resources.threads / kStep * kStep;
  if (share > kMost)
    return;
  int64_t producer =
      gathers ? std::min<int64_t>(share * 9 / 16 / kStep * kStep, 88) : (share > 128 ? 40 : 32);
  int64_t each = (share * (shape.consumers + 1) - producer) / shape.consumers / kStep * kStep;
  emitPtx(writer.ir, {fmt::format("setmaxnreg.{}.sync.aligned.u32 {};", isProducer ? "dec" : "inc",
                                  isProducer ? producer : std::min(each, kMost))});
}

void Pipeline::run(const Expr &tasks, ArrayRef<Ring *> rings, function_ref<void()> prefetch,
                   function_ref<void()> produce, function_ref<void()> consume) {
  Resources &resources = writer.resources;
  resources.schedule.tasks = tasks * shape.cluster;
  resources.threads = (shape.consumers + 1) * kWarpgroup;
  resources.cluster = shape.cluster;
  resources.occupancy = shape.occupancy;
  if (tasks == 0)
    return;
  Value thread = writer.primitives.threadId();
  writer.thread = writer.let(thread, resources.threads);
  member = writer.let(mod(writer.thread, kWarpgroup), kWarpgroup);
  // The shuffle tells the assembler that a warp agrees on it.
  Value number = writer.valueOf(floorDiv(writer.thread, kWarp));
  warp = writer.let(
      emitPtx(writer.ir, {"shfl.sync.idx.b32 $0, $1, 0, 31, -1;", {number}, {number.getType()}})[0],
      resources.threads / kWarp);
  Expr warpgroup = floorDiv(warp, kWarpgroup / kWarp);
  Expr group = writer.let(writer.primitives.groupId(), resources.schedule.tasks);
  rank = writer.let(mod(group, shape.cluster), shape.cluster);
  allTasks = tasks;
  firstTask = writer.let(floorDiv(group, shape.cluster), tasks);
  clusters =
      writer.let(floorDiv(writer.let(special(writer, "nctaid.x"), kMostElements), shape.cluster),
                 kMostElements);
  taskCount = !resources.isPersistent
                  ? 1
                  : writer.let(floorDiv(tasks - 1 - firstTask, clusters), kMostElements) + 1;

  for (Ring *ring : rings)
    ring->barriers =
        kBarrierBytes * writer.allocateShared(writer.ir.getI64Type(), 2 * ring->slots).start;
  onOneThread([&] {
    llvm::for_each(rings, std::mem_fn(&Ring::initialize));
    emitPtx(writer.ir, {"fence.mbarrier_init.release.cluster;"});
    prefetch();
  });
  shape.cluster > 1 ? synchronizeCluster() : writer.primitives.barrier();
  writer.primitives.awaitEarlierLaunches();

  bool gathers = llvm::any_of(rings, std::mem_fn(&Ring::gathers));
  writer.when(
      {-warpgroup},
      [&] {
        setRegisters(true, gathers);
        gathers ? produce() : onOneThread(produce);
        if (gathers)
          emitPtx(writer.ir, {"cp.async.wait_all;"});
      },
      [&] {
        setRegisters(false, gathers);
        consumer = writer.let(warpgroup - 1, shape.consumers);
        consume();
      });
  // No workgroup may go while another can still signal its barriers.
  if (shape.cluster > 1)
    synchronizeCluster();
}

Ring::Ring(Pipeline &pipeline, ArrayRef<TileLoader *> loaders, int64_t slots, int64_t readers)
    : pipeline(pipeline), writer(pipeline.writer), loaders(loaders), slots(slots),
      readers(readers) {
  for (TileLoader *loader : loaders)
    slotBytes += loader->tileAt(0).bytes();
  start = writer.allocateShared(writer.ir.getI8Type(), slots * slotBytes, true).start;
}

bool Ring::gathers() const { return !llvm::all_of(loaders, std::mem_fn(&TileLoader::usesEngine)); }
bool Ring::usesEngine() const {
  return llvm::any_of(loaders, std::mem_fn(&TileLoader::usesEngine));
}

Value Ring::addressOf(Barrier barrier, const Expr &turn) {
  Expr byte = barriers + (barrier * slots + mod(turn, slots)) * kBarrierBytes;
  return writer.primitives.sharedAddress(writer.valueOf(writer.domain.simplify(byte)));
}

std::vector<SharedTile> Ring::tilesOf(const Expr &turn) const {
  std::vector<SharedTile> tiles;
  for (Expr next = start + mod(turn, slots) * slotBytes; TileLoader *loader : loaders)
    next += tiles.emplace_back(loader->tileAt(next)).bytes();
  return tiles;
}

void Ring::initialize() {
  for (TileLoader *loader : loaders)
    if (loader->usesEngine())
      loader->prefetchMap();
  // Each warp that reads a slot releases it in every workgroup of the cluster.
  for (auto [barrier, arrivals] : {std::pair(Full, usesEngine() + gathers() * kWarpgroup),
                                   {Empty, readers * kWarpgroup / kWarp * pipeline.shape.cluster}})
    for (int64_t slot = 0; slot < slots; ++slot)
      emitPtx(writer.ir, {fmt::format("mbarrier.init.shared::cta.b64 [$0], {};", arrivals),
                          {addressOf(barrier, slot)}});
}

/// A new barrier counts as having finished an odd phase, so every slot starts empty.
void Ring::wait(Barrier barrier, const Expr &turn) {
  Expr parity = mod(floorDiv(turn, slots) + (barrier == Empty), 2);
  emitPtx(writer.ir, {"{ .reg .pred done;\nAGAIN:\n"
                      "\tmbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;\n"
                      "\t@!done bra AGAIN; }",
                      {addressOf(barrier, turn), writer.valueOf(writer.domain.simplify(parity))}});
}

void Ring::fill(const Expr &turn, ArrayRef<TileLoader::Place> places) {
  wait(Empty, turn);
  Value full = addressOf(Full, turn);
  std::vector<SharedTile> tiles = tilesOf(turn);
  auto copyBoxes = [&] {
    int64_t bytes = 0;
    for (auto [loader, tile] : llvm::zip(loaders, tiles))
      bytes += loader->usesEngine() ? tile.bytes() : 0;
    emitPtx(writer.ir,
            {fmt::format("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {};", bytes), {full}});
    for (auto [loader, tile, place] : llvm::zip(loaders, tiles, places))
      if (loader->usesEngine())
        loader->copyBox(place, tile.start, full, pipeline.rank);
  };
  if (usesEngine())
    pipeline.onOneThread(copyBoxes);
  for (auto [loader, tile, place] : llvm::zip(loaders, tiles, places))
    if (!loader->usesEngine())
      loader->gather(place, tile.start, pipeline.member);
  if (gathers())
    emitPtx(writer.ir, {"cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", {full}});
}

std::vector<SharedTile> Ring::await(const Expr &turn) {
  wait(Full, turn);
  // Threads' writes reach `wgmma` by another path than the copy engine's.
  if (gathers())
    emitPtx(writer.ir, {"fence.proxy.async.shared::cta;"});
  return tilesOf(turn);
}

void Ring::release(const Expr &turn) {
  int64_t cluster = pipeline.shape.cluster;
  Expr lane = mod(pipeline.member, kWarp);
  emitPtx(writer.ir,
          {cluster == 1 ? "@$1 mbarrier.arrive.shared::cta.b64 _, [$0];"
                        : "{ .reg .b32 theirs;\n\t@$1 mapa.shared::cluster.u32 theirs, $0, $2;\n"
                          "\t@$1 mbarrier.arrive.shared::cluster.b64 _, [theirs]; }",
           {addressOf(Empty, turn), writer.holds({cluster - 1 - lane}), writer.valueOf(lane)}});
}

} // namespace tensmith::gpu::hopper
