#include "compiler/codegen/gpu/TileProduct.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

/// Without matrices, a thread's lines come in groups of this many, which one load gives it.
constexpr int64_t kGroup = 4;

/// Whether the region gives zero where it reads nothing.
bool onlyReads(Region &region) {
  return llvm::all_of(region.front().without_terminator(), [](Operation &op) {
    return isa<ReadOp, arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp, arith::ExtUIOp>(op);
  });
}

} // namespace

bool isDenserAlong(Region &region, unsigned index, std::optional<unsigned> other) {
  auto reads = region.getOps<ReadOp>();
  if (reads.empty() || !other)
    return true;
  ReadOp largest = std::ranges::max(llvm::to_vector(reads), {}, [](ReadOp read) {
    return estimate(typeOf(read.getTensor()).getBytes());
  });
  auto stride = [&](unsigned along) {
    double distance = typicalStride(largest, along);
    return distance > 0 ? distance : HUGE_VAL;
  };
  return stride(index) < stride(*other);
}

TileProduct::TileProduct(KernelWriter &writer, const Tile &tile, Region &anOperand,
                         std::array<bool, 2> runsAlongDepth)
    : writer(writer), tile(tile), sumType(yieldedBy(anOperand).front().getType()),
      stagedType(tile.usesMatrices ? matrixTypeOf(&anOperand, writer.machine) : sumType),
      runLength(kQuadBytes / bytesOf(stagedType)) {
  constexpr int64_t kMostWays = 16;
  int64_t workers = tile.threads / (tile.usesMatrices ? writer.machine.subgroupSize : 1);
  int64_t across = tile.usesMatrices ? (tile.columns > tile.rows && workers > 4 ? 4 : 2)
                                     : std::min(tile.columns / kGroup, kMostWays);
  if (!tile.usesMatrices && tile.threads <= 128 && tile.rows > tile.columns)
    across = std::min(across, kMostWays / 2);
  for (Side side : {Left, Right}) {
    Operand &operand = operands[side];
    operand.lines = side == Left ? tile.rows : tile.columns;
    operand.runsAlongDepth = runsAlongDepth[side];
    // Matrix loads can transpose. Multiply-adds want neighbouring lines in one load.
    operand.isDepthLast = tile.usesMatrices && operand.runsAlongDepth;
    // One run of padding puts the starts of neighbouring lines in different banks.
    operand.pitch = (operand.isDepthLast ? tile.depth : operand.lines) + runLength;
    operand.slotSize = operand.pitch * (operand.isDepthLast ? operand.lines : tile.depth);
    operand.ways = side == Left ? workers / across : across;
  }
}

void TileProduct::allocate(Side side, int64_t slots) {
  operands[side].array = writer.allocateShared(stagedType, slots * operands[side].slotSize, true);
}

int64_t TileProduct::resultPitch() const { return tile.columns / operands[Right].ways + kGroup; }

void TileProduct::allocateResults() {
  if (tile.usesMatrices)
    results = writer.allocateShared(sumType, tile.threads / writer.machine.subgroupSize *
                                                 writer.machine.matrix->rows * resultPitch());
}

std::vector<TileProduct::Start> TileProduct::runsOf(const Operand &operand) const {
  int64_t perLine = (operand.runsAlongDepth ? tile.depth : operand.lines) / runLength;
  int64_t total = operand.lines * tile.depth / runLength;
  std::vector<Start> starts;
  for (int64_t first = 0; first < total; first += tile.threads) {
    Expr run = first + writer.thread;
    Expr major = writer.domain.simplify(floorDiv(run, perLine));
    Expr minor = writer.domain.simplify(mod(run, perLine)) * runLength;
    starts.push_back({operand.runsAlongDepth ? major : minor,
                      operand.runsAlongDepth ? minor : major,
                      {total - 1 - run}});
  }
  return starts;
}

Expr TileProduct::addressOf(const Operand &operand, const Expr &line, const Expr &depth,
                            const Expr &slot) const {
  return slot * operand.slotSize +
         (operand.isDepthLast ? line * operand.pitch + depth : depth * operand.pitch + line);
}

std::vector<Point> TileProduct::pointsOf(const Operand &operand, const OperandTile &source) {
  int64_t lineRun = operand.runsAlongDepth ? 1 : runLength, depthRun = runLength / lineRun;
  // Gives each element's indices, and how far it is from the end.
  auto elementsOf = [&](const Span &span, const Expr &offset, int64_t length, bool isClamped) {
    Expr size = product(span.shape), position = span.start + offset;
    bool isWhole = !span.shape.empty() && isMultipleOf(span.shape.back(), length);
    std::vector<std::pair<Exprs, Expr>> elements;
    for (int64_t n = 0, step = isWhole ? length : 1; n < length; n += step) {
      Expr run = floorDiv(position + n, step), runs = floorDiv(size, step);
      Expr place = isClamped ? writer.let(min(run, runs - 1), runs) : run;
      for (const Exprs &indices : indicesOfRun(place, step, span.shape))
        elements.emplace_back(writer.domain.simplify(indices), runs - 1 - run);
    }
    return elements;
  };
  std::vector<Point> points;
  for (const Start &start : runsOf(operand)) {
    // Lines past the end are never stored, so they may as well repeat the last.
    auto lines = elementsOf(source.lines, start.line, lineRun, true);
    auto depths = elementsOf(source.depth, start.depth, depthRun, false);
    for (const auto &[line, ignored] : lines) {
      for (const auto &[depth, left] : depths) {
        points.push_back({source.indicesOf(line, depth), start.guards});
        points.back().guards.push_back(left);
      }
    }
  }
  return points;
}

void TileProduct::startCopy(Side side, const OperandTile &source, const Expr &slot) {
  const Operand &operand = operands[side];
  std::vector<Point> points = pointsOf(operand, source);
  for (auto [n, start] : llvm::enumerate(runsOf(operand))) {
    const Point &first = points[n * runLength];
    Expr target = operand.array.start + addressOf(operand, start.line, start.depth, slot);
    writer.when(start.guards, [&] {
      writer.startCopy(target * operand.array.bytes,
                       halfOperandOf(source.region).getDefiningOp<ReadOp>(), first.indices,
                       first.guards);
    });
  }
}

Values TileProduct::fetch(Side side, const OperandTile &source) {
  std::vector<Point> points = pointsOf(operands[side], source);
  Values wanted = {stagedType != sumType ? halfOperandOf(source.region)
                                         : yieldedBy(source.region)[0]};
  Values fetched;
  for (auto [point, values] :
       llvm::zip(points, evaluate(writer, source.region, points, {.wanted = wanted})))
    fetched.push_back(
        onlyReads(source.region)
            ? values[0]
            : writer.selectEach(point.guards, values, writer.constant(stagedType, 0))[0]);
  return fetched;
}

void TileProduct::stage(Side side, ValueRange fetched, const Expr &slot) {
  const Operand &operand = operands[side];
  std::vector<Access> accesses;
  for (const Start &start : runsOf(operand))
    for (int64_t n = 0; n < runLength; ++n)
      accesses.push_back({addressOf(operand, start.line + (operand.runsAlongDepth ? 0 : n),
                                    start.depth + (operand.runsAlongDepth ? n : 0), slot),
                          start.guards});
  writer.store(operand.array, accesses, fetched);
}

void TileProduct::stageLine(Side side, const Expr &line, const Expr &firstDepth,
                            ValueRange values) {
  std::vector<Access> accesses;
  Values staged;
  for (auto [n, value] : llvm::enumerate(values)) {
    accesses.push_back({addressOf(operands[side], line, firstDepth + int64_t(n), 0)});
    staged.push_back(tile.usesMatrices ? arith::TruncFOp::create(writer.ir, stagedType, value)
                                       : value);
  }
  writer.store(operands[side].array, accesses, staged);
}

int64_t TileProduct::ownCount(Side side) const {
  int64_t lines = operands[side].lines / operands[side].ways;
  if (!tile.usesMatrices)
    return lines;
  return lines / (side == Left ? writer.machine.matrix->rows : writer.machine.matrix->columns);
}

Expr TileProduct::ownLine(Side side, int64_t n) const {
  const Operand &operand = operands[side];
  Expr worker = floorDiv(writer.thread, tile.usesMatrices ? writer.machine.subgroupSize : 1);
  Expr way = (side == Left ? floorDiv : mod)(worker, operands[Right].ways);
  int64_t lines = operand.lines / operand.ways, group = std::min(lines, kGroup);
  if (tile.usesMatrices)
    return way * lines + n * (lines / ownCount(side));
  // Neighbouring threads read neighbouring groups, and so different banks.
  return (n / group * operand.ways + way) * group + n % group;
}

Values TileProduct::zeros() {
  return Values(ownCount(Left) * ownCount(Right),
                tile.usesMatrices ? writer.primitives.zeroMatrix() : writer.constant(sumType, 0));
}

Values TileProduct::accumulate(ValueRange before, const Expr &slot) {
  auto loadAt = [&](Side side, int64_t depth) {
    const Operand &operand = operands[side];
    std::vector<Access> accesses;
    for (int64_t n = 0; n < ownCount(side); ++n)
      accesses.push_back({addressOf(operand, ownLine(side, n), depth, slot)});
    if (!tile.usesMatrices)
      return writer.load(operand.array, accesses);
    return Values(llvm::map_range(accesses, [&](const Access &access) {
      Expr quad = floorDiv(operand.array.start + access.address, runLength);
      return writer.primitives.loadMatrix(side == Left ? MatrixRole::Left : MatrixRole::Right,
                                          stagedType, writer.valueOf(writer.domain.simplify(quad)),
                                          operand.pitch / runLength,
                                          operand.isDepthLast == (side == Left));
    }));
  };
  auto multiplyAdd = [&](Value a, Value b, Value sum) -> Value {
    if (tile.usesMatrices)
      return writer.primitives.multiplyMatrices(stagedType, a, b, sum);
    if (isa<FloatType>(sumType))
      return math::FmaOp::create(writer.ir, a, b, sum, arith::FastMathFlags::contract);
    return writer.binary<arith::AddIOp>(writer.binary<arith::MulIOp>(a, b), sum);
  };
  Values sums = before;
  int64_t step = tile.usesMatrices ? writer.machine.matrix->depth : 1;
  for (int64_t depth = 0; depth < tile.depth; depth += step) {
    Values left = loadAt(Left, depth), right = loadAt(Right, depth);
    for (auto [n, sum] : llvm::enumerate(sums))
      sum = multiplyAdd(left[n / right.size()], right[n % right.size()], sum);
  }
  return sums;
}

void TileProduct::forEachResult(ValueRange sums, int64_t length,
                                function_ref<void(ArrayRef<ResultRun>)> body) {
  int64_t columns = ownCount(Right);
  if (!tile.usesMatrices) {
    constexpr int64_t kValuesAtOnce = 16;
    std::vector<ResultRun> runs;
    for (int64_t n = 0; n < std::ssize(sums); n += kGroup) {
      runs.push_back(
          {ownLine(Left, n / columns), ownLine(Right, n % columns), sums.slice(n, kGroup)});
      if (std::ssize(runs) * kGroup == kValuesAtOnce || n + kGroup == std::ssize(sums))
        body(std::exchange(runs, {}));
    }
    return;
  }

  // Which thread holds which element of a matrix is unknown, so each row of matrices goes through
  // the subgroup's part of shared memory.
  MatrixShape matrix = *writer.machine.matrix;
  int64_t lanes = writer.machine.subgroupSize, pitch = resultPitch();
  int64_t width = columns * matrix.columns;
  length = std::min(std::max(length, kGroup), matrix.rows * width / lanes);
  Expr base = floorDiv(writer.thread, lanes) * matrix.rows * pitch;
  for (int64_t row = 0; row < ownCount(Left); ++row) {
    writer.primitives.barrier();
    for (int64_t n = 0; n < columns; ++n) {
      Expr quad = floorDiv(results.start + base + n * matrix.columns, kGroup);
      writer.primitives.storeMatrix(sums[row * columns + n], writer.valueOf(quad), pitch / kGroup);
    }
    writer.primitives.barrier();
    std::vector<ResultRun> runs;
    for (int64_t first = 0; first < matrix.rows * width / length; first += lanes) {
      Expr run = first + mod(writer.thread, lanes);
      Expr line = floorDiv(run, width / length), column = mod(run, width / length) * length;
      std::vector<Access> accesses;
      for (int64_t n = 0; n < length; ++n)
        accesses.push_back({base + line * pitch + column + n});
      runs.push_back(
          {ownLine(Left, row) + line, ownLine(Right, 0) + column, writer.load(results, accesses)});
    }
    body(runs);
  }
}

} // namespace tensmith::gpu
