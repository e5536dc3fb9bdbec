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
    {128, 256, 2, 1},       {256, 128, 2, 1},      {128, 192, 2, 1},       {128, 128, 2, 1},
    {128, 96, 2, 1},        {256, 64, 2, 1},       {128, 128, 2, 1, true}, {64, 256, 2, 1, true},
    {128, 192, 2, 1, true}, {128, 64, 2, 1, true}, {128, 128, 1, 2},       {128, 64, 2, 2},
    {64, 128, 1, 2},        {64, 64, 1, 2},        {64, 32, 1, 2},         {64, 16, 1, 2},
};

double count(double total, double part) { return std::ceil(total / part); }

int64_t sumsPerThread(const Tile &tile) {
  return tile.rows * tile.columns / kWarpgroup / (tile.takesTurns ? 1 : tile.consumers);
}

/// Of things that overlap, but not perfectly.
template <typename... Times>
double together(Times... times) {
  return std::pow((std::pow(times, 4) + ...), 0.25);
}

/// In cycles of 1.7 GHz, with constants fitted to an H100's times for the layers of convolutional
/// networks and transformers. `gathered` is how many lines of a step's operands threads must copy.
double timeOf(const Tile &tile, int64_t parts, int64_t gathered, const Problem &problem,
              const Machine &machine) {
  constexpr double kProductsPerCycle = 1780, kEpilogueOpsPerCycle = 320;
  constexpr double kUnitBytesPerCycle = 97, kCacheBytesPerCycle = 6230, kMemoryBytesPerCycle = 1730;
  constexpr double kSummedBytesPerCycle = 1210, kGatherCycles = 4;
  constexpr double kCopyLatency = 1400, kReadLatency = 660, kEndLatency = 160;
  constexpr double kLaunchLatency = 2550, kClusterLatency = 2560, kSumLatency = 1090;
  double area = double(tile.rows * tile.columns);
  double tiles = double(problem.batch * parts * tile.cluster) *
                 count(problem.rows, tile.rows * tile.cluster) *
                 count(problem.columns, tile.columns);
  double perUnit = count(tiles, machine.units), busyUnits = std::min<double>(tiles, machine.units);
  double rate = std::min(kUnitBytesPerCycle, kCacheBytesPerCycle / busyUnits);

  // An instruction takes as long to read a narrow tile's left operand as a wider one's.
  double products = double(tile.rows * std::max<int64_t>(tile.columns + 8, 41) * tile.depth);
  double bytes = (double(tile.rows) + count(tile.columns, tile.cluster)) * kPanelRowBytes;
  double inFlight = double(tile.stages - 1) * std::min<double>(tile.occupancy, perUnit);
  double loop = count(problem.depth, parts * tile.depth) *
                together(products / kProductsPerCycle, bytes / rate,
                         double(gathered) * kGatherCycles, kCopyLatency / inFlight);

  double work = parts > 1 ? 1 : double(problem.epilogueWork + 2);
  double moved = double(parts > 1 ? problem.sumBytes : problem.resultBytes + problem.epilogueBytes);
  double epilogue = kEndLatency + area * together(work / kEpilogueOpsPerCycle, 0.8 * moved / rate);
  if (parts == 1 && problem.epilogueBytes > 0)
    epilogue += count(sumsPerThread(tile), epilogueBatchOf(tile, gathered > 0)) * kReadLatency;
  bool overlaps = tile.takesTurns || tile.occupancy > 1;
  double time =
      loop + epilogue + (perUnit - 1) * (overlaps ? together(loop, epilogue) : loop + epilogue);

  // Gathered windows overlap, so there is less of them in memory.
  int64_t leftDepth = gathered > 0 ? std::min(problem.depth, problem.columns) : problem.depth;
  double results = double(problem.batch * problem.rows) * double(problem.columns * parts);
  double traffic =
      results * moved + double(problem.batch * problem.operandBytes) *
                            double(problem.rows * leftDepth + problem.columns * problem.depth);
  return kLaunchLatency + together(time, traffic / kMemoryBytesPerCycle) +
         (tile.cluster > 1 ? kClusterLatency : 0) +
         (parts > 1 ? kSumLatency + results * moved / kSummedBytesPerCycle : 0);
}

} // namespace

int64_t epilogueBatchOf(const Tile &tile, bool gathers) {
  bool isTight = sumsPerThread(tile) > 128 || (tile.occupancy > 1 && tile.consumers > 1);
  return isTight ? 16 : !gathers && tile.occupancy == 1 ? 64 : 32;
}

Stores storesOf(ContractOp op, int64_t tileColumns) {
  unsigned last = ProductAxes(op).columns.back();
  auto isAlongRows = [&](WriteOp write) {
    return write.getIndices().front().strideOf(last) == Expr(1);
  };
  if (tileColumns % kWarp != 0 || llvm::none_of(op.getEpilogue().getOps<WriteOp>(), isAlongRows))
    return Stores::Pairs;
  if (!isMultipleOf(op.getShape()[last], 2))
    return Stores::InRows;
  return resultBytesOf(op.getEpilogue()) < kWordBytes &&
                 isMultipleOf(op.getShape()[last], kQuadHalves)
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
      Tile tile{rows,      columns, kPanelWidth, (consumers + 1) * kWarpgroup,
                true,      stages,  consumers,   takesTurns,
                occupancy, cluster};
      // A producer that gathers needs the registers.
      if (gathered == 0 || sumsPerThread(tile) <= 128)
        tilings.push_back({tile, parts, timeOf(tile, parts, gathered, problem, machine)});
    }
  }
  return tilings;
}

} // namespace tensmith::gpu::hopper
