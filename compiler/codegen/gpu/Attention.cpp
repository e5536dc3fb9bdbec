// Attention with an online softmax. A workgroup takes a block of queries and of features, and goes
// through the keys: one tile product gives scores, teams of threads turn each row of those into
// weights, and a second product adds the weighted values.
#include "compiler/codegen/gpu/AttentionAxes.h"
#include "compiler/codegen/gpu/Templates.h"
#include "compiler/codegen/gpu/TileProduct.h"
#include "compiler/codegen/gpu/hopper/Templates.h"
#include "compiler/codegen/math/Functions.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

constexpr int64_t kRun = 4;

/// The tiles of the two products.
std::array<Tile, 2> chooseTiles(AttentionOp op, const Machine &machine) {
  Type type = matrixTypeOf({&op.getQuery(), &op.getKey(), &op.getValue()}, machine);
  bool usesMatrices = type && !type.isF32();
  bool isRoomy = machine.sharedBytes >= (usesMatrices ? 44 : 32) << 10;
  auto fit = [&](const Expr &size, int64_t most) {
    return std::clamp<int64_t>(ceilPowerOfTwo(typical(size)), 32, isRoomy ? most : 32);
  };
  int64_t queries = usesMatrices ? 2 * machine.matrix->rows : 16;
  int64_t threads = usesMatrices ? 4 * machine.subgroupSize : 128;
  // A thread's weights fill whole runs of the second product's tile.
  int64_t keys = std::max(fit(op.getOver()[0], 64), usesMatrices ? 8 * threads / queries : 0);
  return {Tile{queries, keys, fit(op.getOver()[1], 64), threads, usesMatrices},
          Tile{queries, fit(op.getShape().back(), 64), keys, threads, usesMatrices}};
}

class Attention : AttentionAxes {
public:
  Attention(KernelWriter &writer, AttentionOp op)
      : AttentionAxes(op), writer(writer), ir(writer.ir), f32(ir.getF32Type()),
        tiles(chooseTiles(op, writer.machine)), rows(tiles[0].rows), width(tiles[0].columns),
        team(tiles[0].threads / rows), scoring(writer, tiles[0], op.getQuery(),
                                               {isDenserAlong(op.getQuery(), depthAxis, queryAxis),
                                                isDenserAlong(op.getKey(), depthAxis, keyAxis)}),
        weighing(writer, tiles[1], op.getValue(),
                 {true, isDenserAlong(op.getValue(), keyAxis, featureAxis)}) {
    scoring.allocate(Left);
    weighing.allocate(Left);
    scores = writer.allocateShared(f32, rows * (width + kRun));
    factors = writer.allocateShared(f32, rows);
    // Keys and values take turns in one place, as do the two products' results.
    overlay([&] { scoring.allocate(Right); }, [&] { weighing.allocate(Right); });
    overlay([&] { scoring.allocateResults(); }, [&] { weighing.allocateResults(); });
  }

  void emit() {
    Exprs counts = pick(op.getShape(), batchAxes);
    llvm::append_values(counts, ceilDiv(queries, rows), ceilDiv(features, tiles[1].columns));
    writer.forEachGroup(tiles[0].threads, counts, [&](const Exprs &group) {
      batch = group;
      firstQuery = group[batchAxes.size()] * rows;
      firstFeature = group.back() * tiles[1].columns;
      row = writer.let(floorDiv(writer.thread, team), rows);
      member = writer.let(mod(writer.thread, team), team);
      if (depthSteps() == 1)
        stageQueries(0);
      Values state(2 + rows * tiles[1].columns / tiles[1].threads, number(0));
      state[0] = number(-HUGE_VAL);
      finish(writer.loop(ceilDiv(keys, width), state, [&](const Expr &block, ValueRange before) {
        return addBlock(block * width, before[0], before[1], before.drop_front(2));
      }));
    });
  }

private:
  void overlay(function_ref<void()> first, function_ref<void()> second) {
    int64_t start = writer.sharedTop;
    first();
    int64_t end = std::exchange(writer.sharedTop, start);
    second();
    writer.sharedTop = std::max(writer.sharedTop, end);
  }

  Value number(double value) { return writer.constant(f32, value); }
  Value test(arith::CmpFPredicate order, Value a, Value b) {
    return arith::CmpFOp::create(ir, order, a, b);
  }
  Expr depthSteps() const { return ceilDiv(depth, tiles[0].depth); }

  void stageQueries(const Expr &firstDepth) {
    auto at = [&](const Exprs &query, const Exprs &d) {
      return indicesOf(batch, query[0], 0, 0, d[0]);
    };
    scoring.stage(
        Left,
        scoring.fetch(Left, {op.getQuery(), {{queries}, firstQuery}, {{depth}, firstDepth}, at}));
  }

  void computeScores(const Expr &firstKey) {
    Values sums =
        writer.loop(depthSteps(), scoring.zeros(), [&](const Expr &step, ValueRange before) {
          Expr firstDepth = step * tiles[0].depth;
          auto at = [&](const Exprs &key, const Exprs &d) {
            return indicesOf(batch, 0, 0, key[0], d[0]);
          };
          Values fetched =
              scoring.fetch(Right, {op.getKey(), {{keys}, firstKey}, {{depth}, firstDepth}, at});
          writer.primitives.barrier();
          scoring.stage(Right, fetched);
          if (depthSteps() != 1)
            stageQueries(firstDepth);
          writer.primitives.barrier();
          return scoring.accumulate(before);
        });
    scoring.forEachResult(sums, kRun, [&](ArrayRef<ResultRun> runs) {
      std::vector<Point> points;
      std::vector<Access> targets;
      for (const ResultRun &run : runs) {
        Expr query = writer.let(min(firstQuery + run.row, queries - 1), queries);
        for (auto [n, value] : llvm::enumerate(run.values)) {
          Expr key = firstKey + run.column + int64_t(n);
          Expr left = keys - 1 - key + (isMultipleOf(keys, kRun) ? int64_t(n) : 0);
          points.push_back({indicesOf(batch, query, 0, key, 0), {left}, {value}});
          targets.push_back({run.row * (width + kRun) + run.column + int64_t(n)});
        }
      }
      Values masked;
      for (auto [point, score] : llvm::zip(points, evaluate(writer, op.getScore(), points)))
        masked.push_back(writer.selectEach(point.guards, score, number(-HUGE_VAL))[0]);
      writer.store(scores, targets, masked);
    });
  }

  /// `sum` is this thread's part of its row's. The results are relative to the new peak.
  Values addBlock(const Expr &firstKey, Value oldPeak, Value sum, ValueRange output) {
    using enum arith::CmpFPredicate;
    auto at = [&](const Exprs &feature, const Exprs &key) {
      return indicesOf(batch, 0, feature[0], key[0], 0);
    };
    Values values =
        weighing.fetch(Right, {op.getValue(), {{features}, firstFeature}, {{keys}, firstKey}, at});
    computeScores(firstKey);
    writer.primitives.barrier();
    weighing.stage(Right, values);

    int64_t share = width / team;
    std::vector<Access> own;
    for (int64_t n = 0; n < share; ++n)
      own.push_back({row * (width + kRun) + member * share + n});
    Values weights = writer.load(scores, own);
    // A NaN is passed over here, and spoils the sum.
    auto greater = [&](ValueRange a, ValueRange b) {
      return Values{writer.select(test(OGT, b[0], a[0]), b[0], a[0])};
    };
    Values peak = {oldPeak};
    for (Value score : weights)
      peak = greater(peak, score);
    peak = writer.combineInTeams(peak, team, greater);
    // While every score is masked, the weights must be zeros and not NaNs.
    Value shift = writer.select(test(OEQ, peak[0], number(-HUGE_VAL)), number(0), peak[0]);
    auto weightOf = [&](Value score) -> Value {
      return ieee::flushedExp({{&ir, arith::SubFOp::create(ir, score, shift)}}).value;
    };
    Value decay = weightOf(oldPeak);
    sum = arith::MulFOp::create(ir, sum, decay);
    for (Value &weight : weights)
      sum = arith::AddFOp::create(ir, sum, weight = weightOf(weight));
    weighing.stageLine(Left, row, member * share, weights);
    writer.store(decay, factors, row, {-member});
    writer.primitives.barrier();

    Values state = {peak[0], sum};
    places.clear();
    weighing.forEachResult(
        weighing.accumulate(weighing.zeros()), kRun, [&](ArrayRef<ResultRun> runs) {
          for (const ResultRun &run : runs) {
            Value factor = writer.load(factors, run.row);
            for (Value value : run.values)
              state.push_back(math::FmaOp::create(ir, output[state.size() - 2], factor, value));
            places.push_back({run.row, run.column});
          }
        });
    return state;
  }

  void finish(ValueRange state) {
    Value sum = writer.combineInTeams({state[1]}, team, [&](ValueRange a, ValueRange b) {
      return Values{arith::AddFOp::create(ir, a[0], b[0])};
    })[0];
    writer.primitives.barrier();
    writer.store(sum, factors, row, {-member});
    writer.primitives.barrier();
    Values totals;
    for (auto [n, run] : llvm::enumerate(places)) {
      totals.push_back(writer.load(factors, run.row));
      run.values = state.slice(2 + n * kRun, kRun);
    }
    AttentionAxes::finish(writer, batch, firstQuery, firstFeature, places, totals);
  }

  KernelWriter &writer;
  ImplicitLocOpBuilder &ir;
  Type f32;
  std::array<Tile, 2> tiles;
  int64_t rows, width, team;
  TileProduct scoring, weighing;
  /// `factors` has a number for each row, which its team passes to those who hold its results.
  Array scores, factors;

  Exprs batch;
  Expr firstQuery, firstFeature, row, member;
  /// Of this thread's results.
  std::vector<ResultRun> places;
};

} // namespace

void emitAttention(KernelWriter &writer, AttentionOp op) {
  if (!writer.machine.isHopper || !hopper::tryToEmitAttention(writer, op))
    Attention(writer, op).emit();
}

} // namespace tensmith::gpu
