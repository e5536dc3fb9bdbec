// Each consumer has 64 queries, whose scores, weights and results never leave its registers. While
// one is at its softmax, the other has the tensor cores. Blocks of keys that a mask hides are
// skipped.
#include "compiler/codegen/Mask.h"
#include "compiler/codegen/gpu/AttentionAxes.h"
#include "compiler/codegen/gpu/Ptx.h"
#include "compiler/codegen/gpu/hopper/Pipeline.h"
#include "compiler/codegen/gpu/hopper/Templates.h"

#include <numbers>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu::hopper {
namespace {

constexpr int64_t kLargestHead = 256;

int64_t inPanels(const Expr &size) { return roundUp(size, kPanelWidth).constantTerm(); }

struct Sizes {
  Sizes(const AttentionAxes &axes, const Machine &machine)
      : depth(inPanels(axes.depth)), features(inPanels(axes.features)),
        keys(std::max(depth, features) > 128 || typical(axes.keys) <= 64 ? 64 : 128) {
    Expr batch = product(pick(AttentionOp(axes.op).getShape(), axes.batchAxes));
    bool isPlenty = typical(batch * ceilDiv(axes.queries, 2 * kRows)) >= machine.units / 2;
    consumers = isPlenty && typical(axes.queries) > kRows ? 2 : 1;
    queries = consumers * kRows;
    querySlots = 2 * 2 * (queries * depth + keys * (depth + features)) <= roomForTiles(1) ? 2 : 1;
  }

  int64_t depth, features, keys, consumers, queries, querySlots;
};

class Attention : AttentionAxes {
public:
  Attention(KernelWriter &writer, const AttentionAxes &axes, ArrayRef<DirectRead> reads)
      : AttentionAxes(axes), writer(writer), ir(writer.ir), mask(op), sizes(*this, writer.machine),
        wgmma(writer, halfOperandOf(op.getQuery()).getType()),
        queryLoader(writer, reads[0], sizes.queries, sizes.depth),
        keyLoader(writer, reads[1], sizes.keys, sizes.depth),
        valueLoader(writer, reads[2], sizes.features, sizes.keys),
        pipeline(writer, {sizes.consumers, 1, 1}),
        queryRing(pipeline, &queryLoader, sizes.querySlots, sizes.consumers),
        keyRing(pipeline, &keyLoader, 2, sizes.consumers),
        valueRing(pipeline, &valueLoader, 2, sizes.consumers) {}

  void emit() {
    counts = pick(op.getShape(), batchAxes);
    counts.push_back(ceilDiv(queries, sizes.queries));
    // Tasks of unequal lengths are better dealt out by the hardware.
    writer.resources.isPersistent = mask.hidesNothing();
    pipeline.run(
        product(counts), {&queryRing, &keyRing, &valueRing}, [] {},
        [&] { forEachTask(&Attention::produce); }, [&] { forEachTask(&Attention::consume); });
  }

private:
  struct Task {
    Expr number;
    Exprs batch;
    Expr firstQuery, firstBlock, blocks, firstTurn;
  };

  void forEachTask(void (Attention::*take)(const Task &)) {
    writer.loop(pipeline.taskCount, [&](const Expr &n) {
      Task task{n, delinearize(pipeline.task(n), counts)};
      // With a causal mask, the longest come first.
      task.batch.back() = counts.back() - 1 - task.batch.back();
      for (auto [coordinate, count] : llvm::zip(task.batch, counts))
        coordinate = writer.let(coordinate, count);
      task.firstQuery = task.batch.back() * sizes.queries;
      auto [first, end] =
          mask.visibleKeys({indicesOf(task.batch, task.firstQuery, 0, 0, 0), sizes.queries});
      task.firstBlock = floorDiv(first, sizes.keys);
      task.blocks = max(ceilDiv(end, sizes.keys) - task.firstBlock, 0);
      task.firstTurn = n * task.blocks;
      (this->*take)(task);
    });
  }

  void produce(const Task &task) {
    Exprs indices = indicesOf(task.batch, 0, 0, 0, 0);
    queryRing.fill(task.number, {{indices, task.firstQuery, 0}});
    writer.loop(task.blocks, [&](const Expr &block) {
      Expr firstKey = (task.firstBlock + block) * sizes.keys;
      keyRing.fill(task.firstTurn + block, {{indices, firstKey, 0}});
      valueRing.fill(task.firstTurn + block, {{indices, 0, firstKey}});
    });
  }

  Value number(double value) { return writer.constant(ir.getF32Type(), value); }

  /// The state is the peak and the thread's part of the total for each of its rows, and its
  /// results.
  void consume(const Task &task) {
    constexpr size_t kStatistics = 4;
    SharedTile queryTile = queryRing.await(task.number).front();
    Expr ownRow = pipeline.consumer * kRows;
    Values state(kStatistics + sizes.features * kRows / kWarpgroup, number(0));
    state[0] = state[1] = number(-HUGE_VAL);
    state = writer.loop(task.blocks, state, [&](const Expr &block, ValueRange before) {
      Expr turn = task.firstTurn + block;
      Values scores = wgmma.finish(
          wgmma.multiply(queryTile, ownRow, keyRing.await(turn).front(), depth.constantTerm(), {}));
      keyRing.release(turn);
      scores =
          adjust(task, task.firstQuery + ownRow, (task.firstBlock + block) * sizes.keys, scores);
      Values statistics = before.take_front(kStatistics), results = before.drop_front(kStatistics);
      for (int64_t row : {0, 1})
        weigh(row, scores, statistics[row], statistics[2 + row], results);
      results = wgmma.finish(wgmma.multiply(scores, valueRing.await(turn).front(), results));
      valueRing.release(turn);
      return joined(statistics, results);
    });
    queryRing.release(task.number);

    Values totals;
    for (Value part : ValueRange(state).slice(2, 2))
      totals.push_back(
          acrossRow(part, [&](Value a, Value b) { return arith::AddFOp::create(ir, a, b); }));
    bool storesWide = resultBytesOf(op.getEpilogue()) < kWordBytes;
    std::vector<ResultRun> runs = wgmma.runsOf(
        pipeline.member, ValueRange(state).drop_front(kStatistics), storesWide ? kQuadHalves : 2);
    while (totals.size() < runs.size())
      totals.push_back(Value(totals[totals.size() - 2]));
    finish(writer, task.batch, task.firstQuery + ownRow, 0, runs, totals);
  }

  /// Applies the op's scale, bias and mask. Most blocks lie wholly inside a mask, and test nothing.
  Values adjust(const Task &task, const Expr &firstQuery, const Expr &firstKey, ValueRange scores) {
    auto apply = [&](bool isInside) {
      std::vector<Point> points;
      for (int64_t n = 0; n < std::ssize(scores); ++n) {
        Expr query = min(firstQuery + Wgmma::rowOf(pipeline.member, n), queries - 1);
        Expr key = firstKey + Wgmma::columnOf(pipeline.member, n);
        Expr left = keys - 1 - key + (isMultipleOf(keys, 2) ? n % 2 : 0);
        points.push_back(
            {indicesOf(task.batch, query, 0, key, 0), {isInside ? 0 : left}, {scores[n]}});
      }
      Values adjusted;
      Evaluation how{.assumed = isInside ? ValueRange(mask.conditions) : ValueRange()};
      for (auto [point, score] : llvm::zip(points, evaluate(writer, op.getScore(), points, how)))
        adjusted.push_back(writer.selectEach(point.guards, score, number(-HUGE_VAL))[0]);
      return adjusted;
    };
    Exprs guards =
        mask.guardsOf({indicesOf(task.batch, firstQuery, 0, firstKey, 0), kRows, sizes.keys});
    guards.push_back(isMultipleOf(keys, sizes.keys) ? 0 : keys - firstKey - sizes.keys);
    return writer.branch(guards, [&] { return apply(true); }, [&] { return apply(false); });
  }

  Value acrossRow(Value value, function_ref<Value(Value, Value)> combine) {
    for (int64_t other : {1, 2})
      value = combine(value, writer.shuffle(value, other));
    return value;
  }

  /// Turns one row's scores into weights, relative to a new peak, and brings the rest in line.
  void weigh(int64_t row, MutableArrayRef<Value> scores, Value &peak, Value &total,
             MutableArrayRef<Value> results) {
    auto forEachOwn = [&](MutableArrayRef<Value> values, function_ref<void(Value &)> visit) {
      for (auto [n, value] : llvm::enumerate(values))
        if (std::cmp_equal(n / 2 % 2, row))
          visit(value);
    };
    // A NaN is passed over here, and spoils the total.
    auto greater = [&](Value a, Value b) -> Value { return arith::MaxNumFOp::create(ir, a, b); };
    Value oldPeak = peak;
    forEachOwn(scores, [&](Value &score) { peak = greater(peak, score); });
    peak = acrossRow(peak, greater);
    // While every score is masked, the weights must be zeros and not NaNs.
    Value isMasked = arith::CmpFOp::create(ir, arith::CmpFPredicate::OEQ, peak, number(-HUGE_VAL));
    Value shift = writer.select(isMasked, number(0), peak);
    // The difference comes first: a mask of -1e9 would lose it in the rounding of a product.
    auto weightOf = [&](Value score) {
      Value power = arith::MulFOp::create(ir, arith::SubFOp::create(ir, score, shift),
                                          number(std::numbers::log2e));
      return emitPtx(ir, {"ex2.approx.ftz.f32 $0, $1;", {power}, {power.getType()}, {}, true})[0];
    };
    Value decay = weightOf(oldPeak);
    total = arith::MulFOp::create(ir, total, decay);
    forEachOwn(scores, [&](Value &score) {
      total = arith::AddFOp::create(ir, total, score = weightOf(score));
    });
    forEachOwn(results, [&](Value &result) { result = arith::MulFOp::create(ir, result, decay); });
  }

  KernelWriter &writer;
  ImplicitLocOpBuilder &ir;
  Mask mask;
  Sizes sizes;
  Wgmma wgmma;
  TileLoader queryLoader, keyLoader, valueLoader;
  Pipeline pipeline;
  Ring queryRing, keyRing, valueRing;
  /// Of tasks, along each axis of theirs.
  Exprs counts;
};

} // namespace

bool tryToEmitAttention(KernelWriter &writer, AttentionOp op) {
  AttentionAxes axes(op);
  auto query = directReadOf(op.getQuery(), {axes.queryAxis}, {axes.depthAxis});
  auto key = directReadOf(op.getKey(), {axes.keyAxis}, {axes.depthAxis});
  auto value = directReadOf(op.getValue(), {axes.featureAxis}, {axes.keyAxis});
  auto fits = [](const Expr &size) {
    return size.isConstant() && size.constantTerm() > 0 && size.constantTerm() <= kLargestHead;
  };
  if (!query || !key || !value || !fits(axes.depth) || !fits(axes.features) ||
      !matrixTypeOf({&op.getQuery(), &op.getKey(), &op.getValue()}, writer.machine))
    return false;
  Attention(writer, axes, {*query, *key, *value}).emit();
  return true;
}

} // namespace tensmith::gpu::hopper
