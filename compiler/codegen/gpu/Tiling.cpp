#include "compiler/codegen/gpu/Tiling.h"

#include "compiler/codegen/gpu/KernelWriter.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

struct Problem {
  int64_t batch, rows, columns, depth;
  int64_t operandBytes, sumBytes;
  bool usesMatrices;
};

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
  return 2 * total;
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
  constexpr double kLoadLatency = 320, kEndLatency = 1500, kLaunchLatency = 6000;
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
  // A unit is either kept busy by several workgroups, or waits on one, with the cache to itself.
  double step = std::max(perUnit * std::max(multiplying, loading),
                         waves * (kLoadLatency + std::max(multiplying, loading / 2)));
  double time = count(problem.depth, tiling.parts * tile.depth) * step +
                waves * (kEndLatency + 20 * perThread);
  if (tiling.parts > 1)
    time += kLaunchLatency + 2 * perUnit * area * double(problem.sumBytes) / kCacheBytesPerCycle;
  return time;
}

} // namespace

ProductAxes::ProductAxes(ContractOp op) {
  for (unsigned axis = 0; axis < op.getShape().size(); ++axis)
    (!usesIndex(op.getRhs(), axis)  ? rows
     : usesIndex(op.getLhs(), axis) ? batch
                                    : columns)
        .push_back(axis);
}

Value halfOperandOf(Region &region) {
  auto widening = yieldedBy(region).front().getDefiningOp<arith::ExtFOp>();
  return widening && widening.getIn().getType().isF16() && widening.getType().isF32()
             ? widening.getIn()
             : Value();
}

Tiling chooseTiling(ContractOp op, const Machine &machine, function_ref<bool(int64_t)> canSplit) {
  constexpr int64_t kMostParts = 64;
  ProductAxes axes(op);
  bool isHalf = halfOperandOf(op.getLhs()) && halfOperandOf(op.getRhs());
  int64_t sumBytes = bytesOf(yieldedBy(op.getLhs()).front().getType());
  auto sizeOf = [&](const Order &order) { return likely(pick(op.getShape(), order)); };
  Problem problem{sizeOf(axes.batch),      sizeOf(axes.rows),     sizeOf(axes.columns),
                  likely(op.getOver()),    isHalf ? 2 : sumBytes, sumBytes,
                  isHalf && machine.matrix};
  std::vector<Tiling> choices;
  for (int64_t parts = 1; parts <= kMostParts; ++parts) {
    if (parts > 1 && !(canSplit && canSplit(parts)))
      continue;
    Problem part = problem;
    part.depth /= parts;
    for (const Tile &tile : candidatesFor(part, machine))
      choices.push_back({tile, parts});
  }
  return std::ranges::min(choices, {},
                          [&](const Tiling &tiling) { return timeOf(tiling, problem, machine); });
}

} // namespace tensmith::gpu
