#include "compiler/target/cpu/UseWinograd.h"

#include "compiler/graph/Inline.h"
#include "compiler/graph/Ranges.h"
#include "compiler/graph/Scalars.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

constexpr int64_t kTaps = 3;
using FilterRow = std::array<double, kTaps>;

/// The matrix G, for the points that codegen/cpu/Winograd.cpp uses.
std::vector<FilterRow> filterTransform(int64_t side) {
  if (side == 2)
    return {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
  return {{1. / 4, 0, 0},
          {-1. / 6, -1. / 6, -1. / 6},
          {-1. / 6, 1. / 6, -1. / 6},
          {1. / 24, 1. / 12, 1. / 6},
          {1. / 24, -1. / 12, 1. / 6},
          {0, 0, 1}};
}

/// Integer filters are doubled along each axis, to stay whole, so each result comes out this many
/// times too large.
constexpr int64_t kIntegerGain = 4;

bool isExactInShorts(ContractOp op) {
  Value input = yieldedBy(op.getLhs()).front(), weight = yieldedBy(op.getRhs()).front();
  if (!input.getType().isInteger(16) || !weight.getType().isInteger(32) || op.getOver().empty() ||
      mod(op.getOver().back(), 2) != 0)
    return false;
  double inputs = rangeOf(input).magnitude(), weights = rangeOf(weight).magnitude();
  return 4 * inputs <= INT16_MAX && kTaps * kTaps * weights <= INT16_MAX &&
         kIntegerGain * inputs * weights * estimate(product(op.getOver())) <= INT32_MAX;
}

/// The dilation, if the op's last loops are y, x, column, then two taps and a contiguous channel.
std::optional<int64_t> matchConvolution(ContractOp op) {
  ReadOp input = soleRead(op.getLhs());
  unsigned rank = op.getShape().size();
  const Exprs &over = op.getOver();
  if (!input || !(input.getType().isF32() || isExactInShorts(op)) || rank < 3 || over.size() != 3 ||
      over[0] != kTaps || over[1] != kTaps || !over[2].isConstant() ||
      !op.getShape().back().isConstant() || typicalStride(input, rank + 2) != 1 ||
      !llvm::all_of(op.getRhs().getOps<ReadOp>(), isConstant) ||
      llvm::any_of(
          orderRange(0, rank - 1), [&](unsigned axis) { return usesIndex(op.getRhs(), axis); }))
    return std::nullopt;
  auto dilation =
      int64_t(typicalStride(input, rank + 1) / std::max(typicalStride(input, rank - 2), 1.0));
  Exprs folded = indexRange(rank + 3);
  for (unsigned axis : {0, 1})
    folded[rank - 3 + axis] += dilation * std::exchange(folded[rank + axis], 0);
  auto slides = [&](const Expr &expr) { return expr.substituteIndices(folded) == expr; };
  bool matches = dilation > 0 && llvm::all_of(input.getIndices(), slides) &&
                 llvm::all_of(input.getGuards(), slides);
  return matches ? std::optional(dilation) : std::nullopt;
}

/// The share of taps along an axis that a tile of `height` results finds outside the padding.
double usefulTaps(const Expr &extent, int64_t dilation, double height) {
  double inside = estimate(extent) - double(dilation);
  return (1 + 2 * std::min(inside > 0 ? (inside + height - 1) / estimate(extent) : 0, 1.0)) / kTaps;
}

/// The side of the results' tile that takes the fewest cycles, or 0 for the direct convolution.
int64_t chooseSide(const Machine &machine, const Exprs &shape, double channels, int64_t dilation,
                   int64_t group) {
  // Transformed filters are up to four times as large, and come from memory.
  constexpr double kFilterBytesPerCycle = 5, kTransformCyclesPerVector = 4.5, kLeastGain = 0.85;
  auto lanes = double(machine.lanes() * group);
  double columns = estimate(shape[3]), perPoint = channels * columns / (2 * lanes);
  auto total = [&](double points, double work, int64_t weightsInWord) {
    double streaming =
        points * channels * columns * 4 / double(weightsInWord) / kFilterBytesPerCycle;
    return std::max(points * work, streaming) + 0.25 * std::min(points * work, streaming);
  };
  // Few images gain least from the larger filters, so a batch of unknown size counts as one.
  auto images = double(shape[0].constant().value_or(1));
  constexpr double kTileRows = 6;
  double taps =
      kTaps * kTaps * usefulTaps(shape[1], dilation, 1) * usefulTaps(shape[2], dilation, kTileRows);
  double least =
      kLeastGain * total(taps, images * estimate(shape[1] * shape[2]) * perPoint, group * group);
  int64_t best = 0;
  for (int64_t side = 2; side <= 4 / group; side += 2) {
    double patches = images * estimate(dilation * dilation * ceilDiv(shape[1], side * dilation) *
                                       ceilDiv(shape[2], side * dilation));
    double cycles = total(double((side + 2) * (side + 2)),
                          patches * (perPoint + kTransformCyclesPerVector *
                                                    (channels + columns * double(group)) / lanes),
                          group);
    if (cycles < least)
      std::tie(least, best) = std::pair(cycles, side);
  }
  return best;
}

/// What each of the nine taps gives each point: [point, tap].
Value createCoefficients(OpBuilder &builder, Location location, int64_t side) {
  auto table = std::make_shared<std::vector<float>>();
  for (const FilterRow &vertical : filterTransform(side))
    for (const FilterRow &horizontal : filterTransform(side))
      for (double a : vertical)
        for (double b : horizontal)
          table->push_back(float(a * b));
  auto type =
      graph::TensorType::get({(side + 2) * (side + 2), kTaps * kTaps}, builder.getF32Type());
  return createConstant(
      builder, location, type,
      {reinterpret_cast<const char *>(table->data()), table->size() * sizeof(float)}, table);
}

} // namespace

bool useWinograd(ContractOp op, const Machine &machine, Stager &stager) {
  std::optional<int64_t> dilation = matchConvolution(op);
  // Its patches and its larger filters need memory.
  if (!dilation || machine.isMicrocontroller)
    return false;
  unsigned rank = op.getShape().size();
  Exprs images = pick(op.getShape(), orderRange(0, rank - 3)), shape = {product(images)};
  llvm::append_range(shape, llvm::drop_begin(op.getShape(), rank - 3));
  Expr channels = op.getOver().back();
  Type sumType = yieldedBy(op.getRhs()).front().getType();
  int64_t group = sumType.isF32() ? 1 : 2;
  int64_t side = chooseSide(machine, shape, estimate(channels), *dilation, group);
  if (side == 0)
    return false;

  OpBuilder builder(op);
  // Packing the taps first lets the larger transform read whole vectors.
  if (group > 1)
    rewriteYield(op.getRhs(), [](auto &ir, Value weight) {
      return arith::SIToFPOp::create(ir, ir.getF32Type(), weight).getResult();
    });
  stager.pack(op.getRhs(), {}, rank - 1, orderRange(rank, rank + 3), kPanelWidth);
  Value taps = soleRead(op.getRhs()).getTensor(),
        coefficients = createCoefficients(builder, op.getLoc(), side);
  auto winograd = createShell<WinogradOp>(
      builder, op.getLoc(), shape,
      {channels, (side + 2) * (side + 2), shape[1] + 2 * *dilation, shape[2] + 2 * *dilation});
  winograd.setTile(side);
  winograd.setDilation(*dilation);
  Domain domain = cast<ComputeOp>(*winograd).getDomain();
  enum Index : uint8_t { kImage, kY, kX, kColumn, kChannel, kPoint, kInputY, kInputX };
  auto original = [&](unsigned y, unsigned x) {
    Exprs indices = delinearize(Expr::index(kImage), images);
    llvm::append_values(indices, Expr::index(y), Expr::index(x), Expr::index(kColumn), 0, 0,
                        Expr::index(kChannel));
    return indices;
  };
  fillRegion(winograd.getInput(), {}, domain, [&](RegionWriter &writer, ValueRange) {
    return writer.copy(op.getLhs().front(), original(kInputY, kInputX));
  });
  fillRegion(winograd.getEpilogue(), sumType, domain, [&](RegionWriter &writer, ValueRange sums) {
    Value sum = sums.front();
    if (group > 1)
      sum = arith::ShRSIOp::create(
          writer.ir, sum, arith::ConstantIntOp::create(writer.ir, llvm::Log2_64(kIntegerGain), 32));
    return writer.copy(op.getEpilogue().front(), original(kY, kX), {}, sum);
  });
  fillRegion(winograd.getFilter(), {}, domain, [&](RegionWriter &writer, ValueRange) {
    Expr column = Expr::index(kColumn);
    Value sum = writer.zero(builder.getF32Type());
    for (int64_t tap = 0; tap < kTaps * kTaps; ++tap) {
      Value weight = writer.read(taps, {floorDiv(column, kPanelWidth), tap / kTaps, tap % kTaps,
                                        Expr::index(kChannel), mod(column, kPanelWidth)});
      sum = math::FmaOp::create(writer.ir, weight,
                                writer.read(coefficients, {Expr::index(kPoint), tap}), sum);
    }
    if (group == 1)
      return Values{sum};
    sum = arith::MulFOp::create(
        writer.ir, sum,
        arith::ConstantOp::create(writer.ir, builder.getF32FloatAttr(kIntegerGain)));
    return Values{arith::FPToSIOp::create(writer.ir, builder.getI16Type(), sum)};
  });
  stager.pack(winograd.getFilter(), {}, kColumn, {kPoint, kChannel}, kPanelWidth, group);

  Exprs indices = {linearize(indexRange(rank - 3), images)};
  llvm::append_range(indices, indexRange(3, rank - 3));
  ComputeOp complete = withResults(winograd);
  for (auto [result, source] : llvm::zip(op->getResults(), complete->getResults()))
    replaceByView(builder, result, source, indices);
  op.erase();
  return true;
}

} // namespace tensmith::cpu
