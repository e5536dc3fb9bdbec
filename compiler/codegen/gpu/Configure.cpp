#include "compiler/codegen/Mask.h"
#include "compiler/codegen/Products.h"
#include "compiler/codegen/Staging.h"
#include "compiler/codegen/gpu/AttentionAxes.h"
#include "compiler/codegen/gpu/Rewrites.h"
#include "compiler/codegen/gpu/Templates.h"
#include "compiler/codegen/gpu/Tiling.h"
#include "compiler/graph/Inline.h"
#include "compiler/plan/Launches.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

bool suitsTile(ContractOp op) {
  constexpr int64_t kFewestLines = 8;
  Type type = yieldedBy(op.getLhs()).front().getType();
  ProductAxes axes(op);
  auto isEnough = [](const Exprs &extents) { return typical(product(extents)) >= kFewestLines; };
  return (type.isF32() || type.isF64() || type.isInteger(32)) && isEnough(op.getOver()) &&
         isEnough(pick(op.getShape(), axes.rows)) && isEnough(pick(op.getShape(), axes.columns));
}

/// A team keeps only a row's statistics between stages. What a map would keep for the whole row,
/// as a softmax does its exponentials, is computed again from elements that are still in registers.
void recomputeRows(func::FuncOp function) {
  Launches launches = groupLaunches(function, RowStages::Any);
  for (Operation *first : graphOpsOf(function)) {
    if (!launches.contains(first))
      continue;
    const Launch &launch = launches.at(first);
    DenseSet<Operation *> internal;
    std::vector<ComputeOp> users;
    for (ComputeOp stage : launch.stages) {
      bool isKept = isa<MapOp>(stage) && llvm::all_of(stage->getResults(), [&](Value result) {
                      return launch.isInternal(result);
                    });
      isKept ? void(internal.insert(stage)) : users.push_back(stage);
    }
    for (ComputeOp user : internal.empty() ? std::vector<ComputeOp>() : users)
      inlineMaps(user, [&](MapOp map) { return internal.contains(map); });
  }
}

class Configurer {
public:
  Configurer(const Machine &machine, const Tuner &tuner) : machine(machine), tuner(tuner) {}

  void visit(Operation *op) {
    if (auto contract = dyn_cast<ContractOp>(op))
      configure(contract);
    else if (auto reduce = dyn_cast<ReduceOp>(op))
      configure(reduce);
    else if (auto attention = dyn_cast<AttentionOp>(op))
      configure(attention);
    else if (auto scatter = dyn_cast<ScatterOp>(op))
      putIndependentFirst(scatter);
  }

private:
  /// Gives the weights among an operand's reads the order of `indices`.
  void orderWeights(Region &region, const Order &indices) {
    for (ReadOp read : region.getOps<ReadOp>()) {
      Order used = indices;
      std::erase_if(used, [&](unsigned index) { return !usesIndex(read, index); });
      // Packed codes and the scales of blocks would grow to an element for each weight.
      Exprs extents = pick(cast<ComputeOp>(region.getParentOp()).getDomain().extents(), used);
      bool isShared =
          !soleRead(region) &&
          estimate(product(extents)) >= 2 * estimate(typeOf(read.getTensor()).getNumElements());
      if (isWeight(read) && !isShared && read.getDynamic().empty() &&
          orderByStride(read, used) != used)
        stager.stage(read, used);
    }
  }

  /// Also one that is yet to be narrowed.
  static bool isWeight(ReadOp read) {
    auto map = read.getTensor().getDefiningOp<MapOp>();
    return isConstant(read) ||
           (map && !readsOf(map).empty() && llvm::all_of(readsOf(map), isConstant));
  }

  void configure(ContractOp op) {
    if (auto reads = op.getLhs().getOps<ReadOp>(); llvm::hasSingleElement(reads))
      orderSum(*reads.begin());
    ProductAxes axes(op);
    unsigned rank = op.getShape().size();
    Order sum = axes.depth, order = axes.batch;
    if (!suitsTile(op)) {
      // With few rows, a team reads each column's weights as one stream.
      constexpr int64_t kLongSum = 64;
      bool isLong = !axes.columns.empty() && typical(product(op.getOver())) >= kLongSum;
      order = orderRange(0, rank);
      order.insert(isLong ? order.end() : order.begin(), sum.begin(), sum.end());
      orderWeights(op.getRhs(), order);
      return configure(rewriteAsReduction(op));
    }
    bool canCopy = machine.hasAsyncCopies && halfOperandOf(op.getLhs()) &&
                   matrixTypeOf({&op.getLhs(), &op.getRhs()}, machine);
    bool isRagged = !isMultipleOf(op.getShape()[axes.columns.back()], kQuadHalves);
    // Another function may multiply the same weights by few rows, and they must be stored once.
    bool isShared = !llvm::hasSingleElement(op->getParentOfType<ModuleOp>().getOps<func::FuncOp>());
    bool isDepthLast =
        (isRagged || canCopy || isShared) && isMultipleOf(op.getOver().back(), kQuadHalves);
    llvm::append_range(order, isDepthLast ? axes.columns : sum);
    llvm::append_range(order, isDepthLast ? sum : axes.columns);
    orderWeights(op.getRhs(), order);
    if (canCopy && isDepthLast) {
      makeDirect(op.getLhs(), axes.batch, axes.rows, axes.depth, axes.columns);
      makeDirect(op.getRhs(), axes.batch, axes.columns, axes.depth, axes.rows);
    }

    int64_t shortestPart = machine.isHopper && canCopy ? 64 : 32;
    Expr extent = op.getOver()[longestSummedAxis(op)];
    Tiling tiling = choose(op, rankTilings(op, machine, [&](int64_t parts) {
                             return isMultipleOf(extent, parts * shortestPart);
                           }));
    recordTile(op, tiling.tile);
    if (tiling.parts > 1)
      splitSum(op, tiling.parts, floorDiv(extent, tiling.parts));
  }

  /// Hopper's template takes only operands that it can copy as they are stored.
  void configure(AttentionOp op) {
    if (!machine.isHopper || !halfOperandOf(op.getQuery()) ||
        !matrixTypeOf({&op.getQuery(), &op.getKey(), &op.getValue()}, machine))
      return;
    AttentionAxes axes(op);
    if (!isMultipleOf(axes.depth, kQuadHalves) || !isMultipleOf(axes.features, kQuadHalves))
      return;
    Mask::expose(op);
    inlineMasks(op);
    moveScalesToScores(op);
    makeDirect(op.getQuery(), axes.batchAxes, {axes.queryAxis}, {axes.depthAxis}, {axes.keyAxis});
    makeDirect(op.getKey(), axes.batchAxes, {axes.keyAxis}, {axes.depthAxis}, {axes.queryAxis});
    makeDirect(op.getValue(), axes.batchAxes, {axes.keyAxis}, {axes.featureAxis}, {axes.queryAxis});
  }

  /// Computes an operand ahead, if many tiles would each compute it, and it is not much larger than
  /// what it is computed from.
  void makeDirect(Region &region, Order order, const Order &lines, const Order &depth,
                  const Order &otherLines) {
    constexpr int64_t kManyLines = 128;
    Domain domain = cast<ComputeOp>(region.getParentOp()).getDomain();
    std::erase_if(order, [&](unsigned axis) { return !usesIndex(region, axis); });
    llvm::append_range(order, llvm::concat<const unsigned>(lines, depth));
    double elementsRead = 0;
    for (ReadOp read : region.getOps<ReadOp>())
      elementsRead += estimate(typeOf(read.getTensor()).getNumElements());
    if (directReadOf(region, lines, depth) ||
        typical(product(pick(domain.extents(), otherLines))) < kManyLines ||
        estimate(product(pick(domain.extents(), order))) > 2 * elementsRead)
      return;
    Type wide = yieldedBy(region).front().getType();
    region.front().getTerminator()->setOperand(0, halfOperandOf(region));
    stager.stage(region, order);
    Operation *yield = region.front().getTerminator();
    OpBuilder builder(yield);
    yield->setOperand(0,
                      arith::ExtFOp::create(builder, yield->getLoc(), wide, yield->getOperand(0)));
  }

  Tiling choose(ContractOp op, const std::vector<Tiling> &ranked) const {
    if (!tuner.choose)
      return ranked.front();
    std::string name = Problem(op, machine).name();
    if (tuner.labelsLaunches)
      op->setLoc(NameLoc::get(StringAttr::get(op.getContext(), name)));
    return ranked[tuner.choose(name, llvm::map_to_vector(ranked, std::mem_fn(&Tiling::name)))];
  }

  /// A long reduction with few results would leave most of the machine idle, and lose accuracy.
  void configure(ReduceOp op) {
    constexpr int64_t kBusyThreads = 8192, kTeamElements = 4096, kFewestSteps = 32;
    constexpr int64_t kMostSteps = 2048, kFewestParts = 4, kMostParts = 1024, kFewRows = 8;
    if (op.getOver().empty())
      return;
    Expr extent = op.getOver()[longestSummedAxis(op)], results = product(op.getShape());
    bool inTeams = reducesInTeams(op);
    // Parts along the last axis must start where a wide load can.
    int64_t alignment = inTeams && longestSummedAxis(op) + 1 == op.getOver().size() ? 32 : 1;
    if (!extent.isConstant()) {
      // Its length may be anything. Rows are taken to be many unless they are known to be few.
      Expr part = max(roundUp(ceilDiv(extent, kMostParts), alignment),
                      inTeams ? kTeamElements : kFewestSteps);
      if (!inTeams || results.constant().value_or(INT64_MAX) <= kFewRows)
        splitSum(op, ceilDiv(extent, part), part);
      return;
    }
    int64_t length = typical(product(op.getOver()));
    int64_t parts = inTeams ? std::min(8 * machine.units / typical(results), length / kTeamElements)
                            : std::max(std::min(machine.units * kBusyThreads / typical(results),
                                                length / kFewestSteps),
                                       length / kMostSteps);
    parts = std::min({parts, kMostParts, extent.constantTerm() / 2});
    Expr part = roundUp(ceilDiv(extent, std::max<int64_t>(parts, 1)), alignment);
    if (ceilDiv(extent, part).constantTerm() >= kFewestParts)
      configure(splitSum(op, ceilDiv(extent, part), part));
  }

  const Machine &machine;
  const Tuner &tuner;
  Stager stager;
};

} // namespace

void configure(func::FuncOp function, const Machine &machine, const Tuner &tuner) {
  Configurer configurer(machine, tuner);
  for (Operation *op : graphOpsOf(function))
    configurer.visit(op);
  recomputeRows(function);
  eraseDeadOps(function);
}

} // namespace tensmith::gpu
