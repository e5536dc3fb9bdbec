// Reductions. Along rows, a team of threads shares each result, and can go on to further stages of
// the same row with what it has loaded. Across rows, each thread has a run of results to itself.
#include "compiler/codegen/gpu/Templates.h"
#include "compiler/graph/Loops.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

constexpr int64_t kThreads = 128;

Values combine(KernelWriter &writer, ReduceOp op, ValueRange a, ValueRange b) {
  return evaluateAt(writer, op.getCombiner(), {.arguments = joined(a, b)});
}

Exprs joinedIndices(Exprs front, const Exprs &back) {
  llvm::append_range(front, back);
  return front;
}

/// Gives `body` the numbers of the steps from 0 to `steps`, several at a time, and at the end some
/// beyond. Few steps are unrolled, which lets a later stage use an earlier one's loads.
Values inBatches(KernelWriter &writer, const Expr &steps, int64_t mostUnrolled, ValueRange initial,
                 function_ref<Values(const Exprs &, ValueRange)> body) {
  constexpr int64_t kBatch = 4;
  int64_t known = steps.constant().value_or(INT64_MAX);
  int64_t batch = known <= mostUnrolled ? std::max<int64_t>(known, 1)
                                        : std::min({kBatch, mostUnrolled, typical(steps)});
  return writer.loop(ceilDiv(steps, batch), initial, [&](const Expr &turn, ValueRange carried) {
    Exprs numbers;
    for (int64_t n = 0; n < batch; ++n)
      numbers.push_back(turn * batch + n);
    return body(numbers, carried);
  });
}

class Teams {
public:
  Teams(KernelWriter &writer, ArrayRef<ComputeOp> stages)
      : writer(writer), stages(stages), shape(ComputeOp(stages.front()).getShape()),
        rows(product(shape)) {
    ComputeOp first = stages.front();
    const Machine &machine = writer.machine;
    int64_t runs = typical(product(first.getOver())) / runLengthOf(first);
    // A thread does best with a few runs, unless that leaves the machine short of threads.
    constexpr int64_t kRunsPerThread = 4, kBusyThreads = 512, kLargestTeam = 512;
    int64_t toFill = machine.units * kBusyThreads / typical(rows);
    team = ceilPowerOfTwo(std::min(runs, std::max({runs / kRunsPerThread, toFill, int64_t{8}})));
    team = std::min({team, kLargestTeam, int64_t(std::bit_floor(uint64_t(machine.mostThreads)))});
  }

  void emit() {
    int64_t threads = std::max(team, kThreads), teams = threads / team;
    writer.forEachGroup(threads, {ceilDiv(rows, teams)}, [&](const Exprs &group) {
      Expr position = group[0] * teams + floorDiv(writer.thread, team);
      member = writer.let(mod(writer.thread, team), team);
      // Spare teams do the last row again, as every thread must reach the barriers.
      row = delinearize(writer.let(min(position, rows - 1), rows), shape);
      isReal = rows - 1 - position;
      for (Operation *stage : stages)
        if (auto reduce = dyn_cast<ReduceOp>(stage))
          emit(reduce);
        else
          emit(cast<MapOp>(stage));
    });
  }

private:
  int64_t runLengthOf(ComputeOp op) const {
    unsigned count = op.getDomain().size();
    return count > shape.size() ? runLengthFor(op, count - 1, writer.machine) : 1;
  }

  /// Walks the op's indices after those of the row.
  Values forEachPart(ComputeOp op, ValueRange initial,
                     function_ref<Values(std::vector<Point>, ValueRange)> body) {
    constexpr int64_t kMostUnrolled = 64;
    Domain domain = op.getDomain();
    Exprs within = pick(domain.extents(), orderRange(shape.size(), domain.size()));
    int64_t length = runLengthOf(op);
    Expr runs = floorDiv(product(within), length);
    return inBatches(writer, ceilDiv(runs, team), std::min<int64_t>(kMostUnrolled / length, 16),
                     initial, [&](const Exprs &steps, ValueRange carried) {
                       std::vector<Point> points;
                       for (const Expr &step : steps) {
                         Expr run = step * team + member;
                         for (const Exprs &indices : indicesOfRun(run, length, within))
                           points.push_back({joinedIndices(row, indices), {runs - 1 - run}});
                       }
                       return body(std::move(points), carried);
                     });
  }

  void emit(ReduceOp op) {
    auto combiner = [&](ValueRange a, ValueRange b) { return combine(writer, op, a, b); };
    Values identity = evaluateAt(writer, op.getIdentity(), {});
    Values own = forEachPart(op, identity, [&](const std::vector<Point> &points, ValueRange total) {
      std::vector<Values> terms = evaluate(writer, op.getElements(), points);
      for (auto [term, point] : llvm::zip(terms, points))
        term = writer.selectEach(point.guards, term, identity);
      for (size_t count = terms.size(); count > 1; count = (count + 1) / 2)
        for (size_t n = 0; n < count / 2; ++n)
          terms[n] = combiner(terms[n], terms[n + (count + 1) / 2]);
      return combiner(total, terms.front());
    });
    Point point{joinedIndices(row, Exprs(op.getOver().size())),
                {},
                writer.combineInTeams(own, team, combiner)};
    auto keep = [&](WriteOp write, Access access, Value value) {
      writer.forwarded[write.getTensor()] = value;
      llvm::append_values(access.guards, isReal, -member);
      if (writer.isBuffer(write.getTensor()))
        writer.store(writer.bufferOf(write.getTensor()), access, value);
    };
    evaluate(writer, op.getEpilogue(), point, {.onWrite = keep});
  }

  void emit(MapOp op) {
    writer.when({isReal}, [&] {
      forEachPart(op, {}, [&](const std::vector<Point> &points, ValueRange) {
        evaluate(writer, op.getBody(), points);
        return Values();
      });
    });
  }

  KernelWriter &writer;
  ArrayRef<ComputeOp> stages;
  Exprs shape, row;
  Expr rows, member, isReal;
  int64_t team = 1;
};

void emitAcrossRows(KernelWriter &writer, ReduceOp op) {
  const Exprs &shape = op.getShape();
  int64_t length = shape.empty() ? 1 : runLengthFor(op, shape.size() - 1, writer.machine);
  Expr runs = floorDiv(product(shape), length), steps = product(op.getOver());
  writer.forEachGroup(kThreads, {ceilDiv(runs, kThreads)}, [&](const Exprs &group) {
    Expr position = group[0] * kThreads + writer.thread;
    writer.when({runs - 1 - position}, [&] {
      std::vector<Exprs> results = indicesOfRun(writer.let(position, runs), length, shape);
      Values identity = evaluateAt(writer, op.getIdentity(), {}), initial;
      for (int64_t n = 0; n < length; ++n)
        llvm::append_range(initial, identity);
      auto totalOf = [&](ValueRange totals, size_t n) {
        return totals.slice(n % length * identity.size(), identity.size());
      };
      auto addSteps = [&](const Exprs &numbers, ValueRange carried) {
        std::vector<Point> points;
        for (const Expr &number : numbers)
          for (const Exprs &result : results)
            points.push_back(
                {joinedIndices(result, delinearize(number, op.getOver())), {steps - 1 - number}});
        Values totals = carried;
        for (auto [n, term] : llvm::enumerate(evaluate(writer, op.getElements(), points))) {
          Values next = combine(writer, op, totalOf(totals, n),
                                writer.selectEach(points[n].guards, term, identity));
          llvm::copy(next, totals.begin() + n % length * identity.size());
        }
        return totals;
      };
      // Enough for a 3x3 window.
      constexpr int64_t kMostUnrolled = 9;
      Values totals = inBatches(writer, steps, kMostUnrolled, initial, addSteps);
      std::vector<Point> points;
      for (auto [n, result] : llvm::enumerate(results))
        points.push_back(
            {joinedIndices(result, Exprs(op.getOver().size())), {}, totalOf(totals, n)});
      evaluate(writer, op.getEpilogue(), points);
    });
  });
}

} // namespace

bool reducesInTeams(ReduceOp op) {
  constexpr int64_t kShortest = 16;
  unsigned rank = op.getShape().size(), last = rank + op.getOver().size() - 1;
  if (typical(product(op.getOver())) < kShortest)
    return false;
  if (typical(product(op.getShape())) < kShortest)
    return true;
  double balance = 0;
  for (ReadOp read : op.getElements().getOps<ReadOp>())
    balance += estimate(typeOf(read.getTensor()).getBytes()) *
               ((typicalStride(read, last) == 1) - (typicalStride(read, rank - 1) == 1));
  return balance > 0;
}

void emitReductions(KernelWriter &writer, ArrayRef<ComputeOp> stages) {
  auto first = cast<ReduceOp>(*ComputeOp(stages.front()));
  if (stages.size() > 1 || reducesInTeams(first))
    Teams(writer, stages).emit();
  else
    emitAcrossRows(writer, first);
}

} // namespace tensmith::gpu
