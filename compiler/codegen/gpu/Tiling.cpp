#include "compiler/codegen/gpu/Tiling.h"

#include "compiler/codegen/gpu/hopper/TileLoader.h"
#include "compiler/codegen/gpu/hopper/Tiling.h"

#include <fmt/format.h>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

constexpr StringLiteral kTileAttribute = "gpu.tile";

/// A size that is not known may well be small, and a small tile is never far from the best.
int64_t likely(const Exprs &extents) {
  constexpr int64_t kLargestGuess = 1024;
  Expr size = product(extents);
  int64_t atOne = typical(size.substitute([](const Atom &atom) {
    return atom.kind == AtomKind::Symbol ? std::optional(Expr(1)) : std::nullopt;
  }));
  return std::min(typical(size), std::max(atOne, kLargestGuess));
}

int64_t sharedBytesOf(const Tile &tile, const Problem &problem) {
  int64_t bytes = tile.usesMatrices ? problem.operandBytes : problem.sumBytes, total = 0;
  for (int64_t lines : {tile.rows, tile.columns})
    total += lines * tile.depth * bytes +
             (tile.usesMatrices ? std::max(lines, tile.depth) : tile.depth) * kQuadBytes;
  return tile.stages * total;
}

/// Each is as deep as registers and shared memory allow, and the sum can use.
std::vector<Tile> candidatesFor(const Problem &problem, const Machine &machine) {
  std::vector<Tile> tiles;
  int64_t shallowest = 8;
  if (problem.usesMatrices) {
    auto [rows, columns, depth] = *machine.matrix;
    shallowest = std::max(depth, shallowest);
    for (auto [m, n, k] :
         {std::tuple(8, 8, 1), {4, 8, 2}, {8, 4, 2}, {4, 4, 4}, {2, 4, 4}, {4, 2, 4}, {2, 2, 4}})
      tiles.push_back({m * rows, n * columns, k * depth, 4 * machine.subgroupSize, true});
    // No registers hold the next step's operands, so a step can be deeper.
    if (machine.hasAsyncCopies && problem.isDirect)
      for (Tile &tile : tiles)
        std::tie(tile.depth, tile.stages) = std::pair(std::max(tile.depth, 2 * depth), 3);
  } else {
    tiles = {{64, 64, 16, 256}, {64, 32, 32, 128}, {32, 32, 32, 128}, {16, 32, 32, 128}};
    if (problem.sumBytes <= kWordBytes)
      llvm::append_values(tiles, Tile{128, 128, 16, 256}, Tile{128, 64, 16, 128});
  }
  for (Tile &tile : tiles)
    while (tile.depth > shallowest && (sharedBytesOf(tile, problem) > machine.sharedBytes ||
                                       roundUp(problem.depth, tile.depth).constantTerm() * 4 >
                                           roundUp(problem.depth, shallowest).constantTerm() * 5))
      tile.depth /= 2;
  std::erase_if(tiles, [&](const Tile &tile) {
    return tile.threads > machine.mostThreads || sharedBytesOf(tile, problem) > machine.sharedBytes;
  });
  return tiles;
}

/// In cycles. The constants are roughly an H100's, and their ratios suit other GPUs too.
double timeOf(const Tiling &tiling, const Problem &problem, const Machine &machine) {
  constexpr double kMatrixRate = 1300, kScalarRate = 110, kCacheBytesPerCycle = 20;
  constexpr double kLoadLatency = 320, kElementCycles = 60, kEndLatency = 1500,
                   kLaunchLatency = 6000;
  const Tile &tile = tiling.tile;
  auto count = [](double total, double part) { return std::ceil(total / part); };
  double area = double(tile.rows * tile.columns), perThread = area / double(tile.threads);
  double groups = double(problem.batch * tiling.parts) * count(problem.rows, tile.rows) *
                  count(problem.columns, tile.columns);
  double perUnit = count(groups, machine.units), waves = count(perUnit, perThread >= 64 ? 2 : 4);

  // A small tile for each thread spends more of its time reading shared memory.
  double rate = (tile.usesMatrices ? kMatrixRate : kScalarRate) * perThread /
                (perThread + (tile.usesMatrices ? 24 : 10));
  double bytes = double((tile.rows + tile.columns) * tile.depth * problem.operandBytes);
  double multiplying = area * double(tile.depth) / rate, loading = bytes / kCacheBytesPerCycle;
  // An operand that is not direct may come an element at a time.
  double latency =
      kLoadLatency + (tile.usesMatrices && !problem.isDirect
                          ? kElementCycles * count(tile.rows * tile.depth, tile.threads)
                          : 0);
  // A unit is either kept busy by several workgroups, or waits on one, with the cache to itself.
  double step = std::max(perUnit * std::max(multiplying, loading),
                         waves * (latency + std::max(multiplying, loading / 2)));
  double time = count(problem.depth, tiling.parts * tile.depth) * step +
                waves * (kEndLatency + 20 * perThread);
  if (tiling.parts > 1)
    time += kLaunchLatency + 2 * perUnit * area * double(problem.sumBytes) / kCacheBytesPerCycle;
  return time;
}

} // namespace

std::string Tiling::name() const {
  std::string text = fmt::format("{}x{}x{}", tile.rows, tile.columns, tile.depth);
  if (tile.consumers > 0)
    text += fmt::format(" by {}{}, {} to a unit", tile.consumers, tile.takesTurns ? " in turn" : "",
                        tile.occupancy);
  return text + (tile.cluster > 1 ? ", paired" : "") +
         (parts > 1 ? fmt::format(", {} parts", parts) : "");
}

Problem::Problem(ContractOp op, const Machine &machine)
    : sumBytes(bytesOf(yieldedBy(op.getLhs()).front().getType())),
      resultBytes(resultBytesOf(op.getEpilogue())),
      usesMatrices(matrixTypeOf({&op.getLhs(), &op.getRhs()}, machine)) {
  ProductAxes axes(op);
  auto sizeOf = [&](const Order &order) { return likely(pick(op.getShape(), order)); };
  std::tie(batch, rows, columns, depth) =
      std::tuple(sizeOf(axes.batch), sizeOf(axes.rows), sizeOf(axes.columns), likely(op.getOver()));
  operandBytes = halfOperandOf(op.getLhs()) && halfOperandOf(op.getRhs()) ? 2 : sumBytes;
  auto left = directReadOf(op.getLhs(), axes.rows, axes.depth);
  auto right = directReadOf(op.getRhs(), axes.columns, axes.depth);
  isDirect = usesMatrices && left && right;
  if (isDirect)
    for (const DirectRead &read : {*left, *right})
      layouts += !hopper::isBoxed(read, hopper::kPanelWidth, hopper::kPanelWidth) ? ", gathered"
                 : read.runsAlongDepth                                            ? ", by depth"
                                                                                  : ", by lines";
  for (Operation &inner : op.getEpilogue().front().without_terminator()) {
    constexpr int64_t kFunctionWork = 16;
    auto read = dyn_cast<ReadOp>(inner);
    if (read && llvm::any_of(axes.rows, [&](unsigned axis) { return usesIndex(read, axis); }))
      epilogueBytes += bytesOf(read.getType());
    if (!read && !isa<arith::ConstantOp, WriteOp>(inner))
      epilogueWork += isa<math::MathDialect>(inner.getDialect()) ? kFunctionWork : 1;
  }
}

std::string Problem::name() const {
  return fmt::format("{}x{}x{}x{} of {} bytes{}; epilogue {} ops, {} in, {} out", batch, rows,
                     columns, depth, operandBytes, layouts, epilogueWork, epilogueBytes,
                     resultBytes);
}

std::vector<Tiling> rankTilings(ContractOp op, const Machine &machine,
                                function_ref<bool(int64_t)> canSplit) {
  constexpr int64_t kMostParts = 64;
  Problem problem(op, machine);
  std::vector<Tiling> choices;
  for (int64_t parts = 1; parts <= kMostParts; ++parts) {
    if (parts > 1 && !(canSplit && canSplit(parts)))
      continue;
    if (machine.isHopper && problem.isDirect) {
      llvm::append_range(choices, hopper::tilingsOf(op, problem, parts, machine));
      continue;
    }
    Problem part = problem;
    part.depth /= parts;
    for (const Tile &tile : candidatesFor(part, machine))
      choices.push_back({tile, parts, timeOf({tile, parts}, problem, machine)});
  }
  std::ranges::stable_sort(choices, {}, &Tiling::cycles);
  return choices;
}

void recordTile(ContractOp op, const Tile &tile) {
  auto [rows, columns, depth, threads, usesMatrices, stages, consumers, takesTurns, occupancy,
        cluster] = tile;
  op->setAttr(
      kTileAttribute,
      DenseI64ArrayAttr::get(op.getContext(), {rows, columns, depth, threads, usesMatrices, stages,
                                               consumers, takesTurns, occupancy, cluster}));
}

Tile recordedTile(ContractOp op) {
  auto n = op->getAttrOfType<DenseI64ArrayAttr>(kTileAttribute);
  return {n[0], n[1], n[2], n[3], n[4] != 0, n[5], n[6], n[7] != 0, n[8], n[9]};
}

} // namespace tensmith::gpu
