// Scans and sorts. A team of threads works on each row, and each member on a stretch of it.
#include "compiler/codegen/gpu/Templates.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

using Arrays = SmallVector<Array>;

Values loadTuple(KernelWriter &writer, const Arrays &arrays, const Expr &position) {
  return llvm::map_to_vector(arrays,
                             [&](const Array &array) { return writer.load(array, position); });
}

void storeTuple(KernelWriter &writer, ValueRange tuple, const Arrays &arrays,
                const Expr &position) {
  for (auto [element, array] : llvm::zip(tuple, arrays))
    writer.store(element, array, position);
}

/// A team is one thread or a whole workgroup.
struct Rows {
  Rows(KernelWriter &writer, ComputeOp op, int64_t leastStretch)
      : writer(writer), shape(op.getShape().begin(), op.getShape().end() - 1),
        count(product(shape)), length(op.getShape().back()) {
    constexpr int64_t kLargestTeam = 256, kSmallestTeam = 16;
    team = std::min({ceilPowerOfTwo(typical(length) / leastStretch), kLargestTeam,
                     int64_t(std::bit_floor(uint64_t(writer.machine.mostThreads)))});
    team = team < kSmallestTeam ? 1 : team;
    stretch = ceilDiv(length, team);
  }

  void forEach(function_ref<void()> body) {
    constexpr int64_t kThreads = 64;
    int64_t teams = team == 1 ? kThreads : 1;
    writer.forEachGroup(team * teams, {ceilDiv(count, teams) * min(length, 1)},
                        [&](const Exprs &group) {
                          Expr position = team == 1 ? group[0] * teams + writer.thread : group[0];
                          member = team == 1 ? Expr(0) : writer.thread;
                          writer.when({count - 1 - position}, [&] {
                            row = writer.let(position, count);
                            first = member * stretch;
                            own = min(stretch, length - first);
                            body();
                          });
                        });
  }

  Point at(const Expr &position, ValueRange arguments = {}) const {
    Exprs indices = delinearize(row, shape);
    indices.push_back(position);
    return {indices, {}, arguments};
  }

  void synchronize() const {
    if (team > 1)
      writer.primitives.barrier();
  }

  KernelWriter &writer;
  Exprs shape;
  Expr count, length, stretch;
  int64_t team;
  /// This thread's stretch has `own` elements from `first`. That is negative if it has none.
  Expr row, member, first, own;
};

/// A bottom-up merge sort of tuples, between the two halves of each array. In each pass a thread
/// writes its own stretch, and finds by bisection where that starts in the two runs that it merges.
class MergeSort {
public:
  MergeSort(KernelWriter &writer, SortOp op) : writer(writer), op(op), rows(writer, op, 4) {
    for (Type type : yieldedBy(op.getElements()).getTypes())
      arrays.push_back(writer.allocateScratch(type, 2 * rows.count * rows.length));
  }

  void emit() {
    rows.forEach([&] {
      Expr length = rows.length;
      writer.loop(rows.own, [&](const Expr &n) {
        storeTuple(writer, evaluateAt(writer, op.getElements(), rows.at(rows.first + n)), arrays,
                   half(0) + rows.first + n);
      });
      Expr passes = bitsOf(length - 1);
      writer.loop(passes, [&](const Expr &pass) {
        rows.synchronize();
        Value run = writer.binary<arith::ShLIOp>(writer.valueOf(1), writer.valueOf(pass));
        merge(pass, writer.let(run, 2 * length), passes);
      });
      writer.loop(rows.own, [&](const Expr &n) {
        Expr position = rows.first + n;
        evaluateAt(writer, op.getEpilogue(),
                   rows.at(position, loadTuple(writer, arrays, half(passes) + position)));
      });
    });
  }

private:
  Expr half(const Expr &pass) const { return (2 * rows.row + mod(pass, 2)) * rows.length; }

  Expr bitsOf(const Expr &number) {
    Expr bits;
    for (int64_t power = 1; power < kMostElements; power *= 2)
      bits += min(floorDiv(max(number, 0), power), 1);
    return writer.let(bits, 32);
  }

  Values tupleAt(const Expr &pass, const Expr &position) {
    return loadTuple(writer, arrays, half(pass) + max(min(position, rows.length - 1), 0));
  }

  Value precedes(ValueRange a, ValueRange b) {
    return evaluateAt(writer, op.getLessThan(), {.arguments = joined(a, b)}).front();
  }

  /// The position in the left run that is next, once `taken` elements of both have been merged.
  Value bisect(const Expr &pass, const Expr &start, const Expr &middle, const Expr &end,
               const Expr &taken, const Expr &steps) {
    Values bounds = {writer.valueOf(start + max(taken - (end - middle), 0)),
                     writer.valueOf(min(start + taken, middle))};
    return writer.loop(steps, bounds, [&](const Expr &, ValueRange range) {
      Expr low = writer.operandFor(range[0]), high = writer.operandFor(range[1]);
      Expr probe = low + floorDiv(high - low, 2);
      Value isBefore = writer.binary<arith::OrIOp>(
          writer.holds({low - high}),
          precedes(tupleAt(pass, middle + taken - (probe - start) - 1), tupleAt(pass, probe)));
      return Values{writer.select(isBefore, range[0], writer.valueOf(probe + 1)),
                    writer.select(isBefore, writer.valueOf(probe), range[1])};
    })[0];
  }

  void merge(const Expr &pass, const Expr &run, const Expr &passes) {
    Expr length = rows.length;
    writer.loop(rows.own, writer.valueOf(0), [&](const Expr &n, ValueRange carried) {
      Expr position = rows.first + n, taken = writer.let(mod(position, 2 * run), length);
      Expr start = position - taken, middle = min(start + run, length),
           end = min(start + 2 * run, length);
      Value next = writer.selectEach({-taken}, writer.valueOf(start), carried)[0];
      if (rows.team > 1)
        next = writer.branch(
            Exprs{-n}, [&] { return Values{bisect(pass, start, middle, end, taken, passes)}; },
            [&] { return Values{next}; })[0];
      Expr left = writer.operandFor(next), right = middle + taken - (left - start);
      Values a = tupleAt(pass, left), b = tupleAt(pass, right);
      Value takesRight = writer.binary<arith::OrIOp>(
          writer.holds({left - middle}),
          writer.binary<arith::AndIOp>(writer.holds({end - 1 - right}), precedes(b, a)));
      for (auto [element, other] : llvm::zip(a, b))
        element = writer.select(takesRight, other, element);
      storeTuple(writer, a, arrays, half(pass + 1) + position);
      return Values{writer.select(takesRight, next, writer.valueOf(left + 1))};
    });
  }

  KernelWriter &writer;
  SortOp op;
  Rows rows;
  Arrays arrays;
};

} // namespace

// Each thread totals its stretch, the team scans the totals, and each goes through its stretch
// again.
void emitScan(KernelWriter &writer, ScanOp op) {
  Rows rows(writer, op, 8);
  auto combine = [&](ValueRange earlier, ValueRange later) {
    return evaluateAt(writer, op.getCombiner(), {.arguments = joined(earlier, later)});
  };
  auto elementAt = [&](const Expr &position) {
    return evaluateAt(writer, op.getElements(), rows.at(min(position, rows.length - 1)));
  };
  auto walk = [&](ValueRange start, bool writes) {
    return writer.loop(rows.own - 1, start, [&](const Expr &n, ValueRange earlier) {
      Values total = combine(earlier, elementAt(rows.first + n + 1));
      if (writes)
        evaluateAt(writer, op.getEpilogue(), rows.at(rows.first + n + 1, total));
      return total;
    });
  };
  rows.forEach([&] {
    Values start = elementAt(rows.first);
    if (rows.team > 1) {
      Arrays arrays;
      for (Value value : start)
        arrays.push_back(writer.allocateShared(value.getType(), rows.team));
      auto withEarlier = [&](ValueRange shown, ValueRange own, int64_t distance) {
        rows.synchronize();
        storeTuple(writer, shown, arrays, rows.member);
        rows.synchronize();
        Values earlier = loadTuple(writer, arrays, max(rows.member - distance, 0));
        return writer.selectEach({rows.member - distance}, combine(earlier, own), own);
      };
      Values total = walk(start, false);
      for (int64_t distance = 1; distance < rows.team; distance *= 2)
        total = withEarlier(total, total, distance);
      start = withEarlier(total, start, 1);
    }
    writer.when({rows.own - 1},
                [&] { evaluateAt(writer, op.getEpilogue(), rows.at(rows.first, start)); });
    walk(start, true);
  });
}

void emitSort(KernelWriter &writer, SortOp op) { MergeSort(writer, op).emit(); }

} // namespace tensmith::gpu
