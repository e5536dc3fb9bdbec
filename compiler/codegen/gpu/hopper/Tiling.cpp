#include "compiler/codegen/gpu/hopper/Tiling.h"

#include "compiler/codegen/gpu/hopper/Pipeline.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu::hopper {
namespace {

struct Form {
  int64_t rows, columns, consumers, occupancy;
  bool takesTurns = false;
};

constexpr Form kForms[] = {
    {128, 256, 2, 1},       {256, 128, 2, 1},      {128, 192, 2, 1},      {128, 128, 2, 1},
    {128, 96, 2, 1},        {256, 64, 2, 1},       {128, 128, 2, 1, true}, {64, 256, 2, 1, true},
    {128, 192, 2, 1, true}, {128, 64, 2, 1, true},  {128, 128, 1, 2},      {128, 64, 2, 2},       {64, 128, 1, 2},
    {64, 64, 1, 2},         {64, 32, 1, 2},        {64, 16, 1, 2},
};

double count(double total, double part) { return std::ceil(total / part); }

/// In cycles. `gathered` is how many lines of a step's operands threads must copy.
double timeOf(const Tile &tile, int64_t parts, int64_t gathered, const Problem &problem,
              const Machine &machine) {
  constexpr double kProductsPerCycle = 2048, kUnitBytesPerCycle = 56, kCacheBytesPerCycle = 5200;
  constexpr double kGatherCycles = 3, kFillLatency = 1400, kEndLatency = 600, kLaunchLatency = 3500;
  double area = double(tile.rows * tile.columns);
  double tiles = double(problem.batch * parts * tile.cluster) *
                 count(problem.rows, tile.rows * tile.cluster) * count(problem.columns, tile.columns);
  double perUnit = count(tiles, machine.units), busyUnits = std::min<double>(tiles, machine.units);

  // An instruction takes as long to read a narrow tile's left operand as a wider one's.
  double multiplying = double(tile.rows * std::max<int64_t>(tile.columns + 8, 56) * tile.depth) /
                       kProductsPerCycle;
  double bytes = double((tile.rows + tile.columns / tile.cluster) * kPanelRowBytes);
  double rate = std::min(kUnitBytesPerCycle, kCacheBytesPerCycle / busyUnits);
  double step = std::max({multiplying, bytes / rate, double(gathered) * kGatherCycles});
  double loop = count(problem.depth, parts * tile.depth) * step;

  double work = parts > 1 ? 1 : double(problem.epilogueWork + 2);
  double moved = double(parts > 1 ? problem.sumBytes : problem.resultBytes + problem.epilogueBytes);
  double epilogue = kEndLatency + area * std::max(work / kWarpgroup, 2 * moved / rate);
  bool overlaps = tile.takesTurns || tile.occupancy > 1;
  double time = kFillLatency + loop + epilogue +
                (perUnit - 1) * (overlaps ? std::max(loop, epilogue) : loop + epilogue);
  if (parts > 1)
    time += kLaunchLatency + perUnit * area * double(problem.sumBytes) / rate;
  return time;
}

} // namespace

Stores storesOf(ContractOp op, int64_t tileColumns) {
  unsigned last = ProductAxes(op).columns.back();
  auto isAlongRows = [&](WriteOp write) { return write.getIndices().front().strideOf(last) == Expr(1); };
  if (tileColumns % kWarp != 0 || llvm::none_of(op.getEpilogue().getOps<WriteOp>(), isAlongRows))
    return Stores::Pairs;
  if (!isMultipleOf(op.getShape()[last], 2))
    return Stores::InRows;
  return resultBytesOf(op.getEpilogue()) < kWordBytes && isMultipleOf(op.getShape()[last], kQuadHalves)
             ? Stores::Wide
             : Stores::Pairs;
}

std::vector<Tiling> tilingsOf(ContractOp op, const Problem &problem, int64_t parts,
                              const Machine &machine) {
  constexpr int64_t kMostStages = 8;
  ProductAxes axes(op);
  DirectRead left = directReadOf(op.getLhs(), axes.rows, axes.depth).value();
  DirectRead right = directReadOf(op.getRhs(), axes.columns, axes.depth).value();
  std::vector<Tiling> tilings;
  for (auto [rows, columns, consumers, occupancy, takesTurns] : kForms) {
    if (!right.runsAlongDepth && columns % kPanelWidth != 0)
      continue;
    bool isRightBoxed = isBoxed(right, columns, kPanelWidth);
    int64_t gathered = (isBoxed(left, rows, kPanelWidth) ? 0 : rows) + (isRightBoxed ? 0 : columns);
    int64_t room = roomForTiles(occupancy);
    if (!isMultipleOf(op.getShape()[axes.columns.back()], 2))
      room -= consumers * Wgmma::kExchangeWords * kWordBytes;
    int64_t stages = std::min(room / ((rows + columns) * kPanelRowBytes), kMostStages);
    for (int64_t cluster : {1, 2}) {
      if (cluster > 1 && !(isRightBoxed && columns >= 128 && occupancy == 1))
        continue;
      Tile tile{rows,   columns,   kPanelWidth, (consumers + 1) * kWarpgroup, true,
                stages, consumers, takesTurns,  occupancy,                    cluster};
      tilings.push_back({tile, parts, timeOf(tile, parts, gathered, problem, machine)});
    }
  }
  return tilings;
}

} // namespace tensmith::gpu::hopper
