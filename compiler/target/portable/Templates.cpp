// A plain loop nest for each op, with one index in the lanes of strips.
#include "compiler/target/portable/Templates.h"

#include "compiler/codegen/LoopWriter.h"
#include "compiler/target/portable/Points.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::portable {
namespace {

/// In a kernel of several stages, the row at hand.
using Row = std::optional<Expr>;

template <typename List>
List joined(List front, const List &back) {
  llvm::append_range(front, back);
  return front;
}

Registers spread(StripWriter &writer, Registers values, uint32_t width) {
  for (Register &value : values)
    value = writer.code.splat(value, width);
  return values;
}

void emitMap(StripWriter &writer, MapOp op, const Row &row = {}) {
  Strips strips = chooseStrips(op.getBody(), orderRange(row.has_value(), op.getShape().size()));
  auto body = [&](const Exprs &point) { writer.evaluate(op.getBody(), point); };
  sharePoints(writer, op.getShape(), strips, workOf(op), body, row);
}

/// Each lane has a result of its own, or else a share of one result's terms.
class Reduction {
public:
  Reduction(StripWriter &writer, ReduceOp op) : writer(writer), op(op), counts(op.getOver()) {}

  void emit(const Row &row = {}) {
    unsigned rank = op.getShape().size();
    Order candidates = orderRange(row.has_value(), rank);
    if (!counts.empty() && typical(counts.back()) > kUnrolledTaps)
      candidates.push_back(rank + counts.size() - 1);
    Strips strips = chooseStrips(op.getElements(), candidates);
    width = strips.width;
    if (width > 1 && strips.axis >= rank) {
      // The lanes are folded by halves in the end.
      width = shares = llvm::bit_ceil(width);
      counts.back() = ceilDiv(counts.back(), shares);
      strips = {};
    }
    auto body = [&](const Exprs &point) {
      writer.evaluate(op.getEpilogue(), point, foldShares(reduce(point, 0)));
    };
    sharePoints(writer, op.getShape(), strips, workOf(op) / shares, body, row);
  }

private:
  /// The terms that are added in a row. Many more would be rounded away against their own sum.
  static constexpr int64_t kBlock = 2048;
  /// Written out, the taps of a window share their guards and most of their addresses.
  static constexpr int64_t kUnrolledTaps = 9;

  Registers identity() { return spread(writer, writer.evaluate(op.getIdentity(), {}), width); }

  Registers combine(const Registers &a, const Registers &b) {
    return spread(writer, writer.evaluate(op.getCombiner(), {}, joined(a, b)), a.front().lanes);
  }

  Registers total(const Expr &count, function_ref<Registers(const Expr &)> term) {
    return writer.loop(count, identity(),
                       [&](const Expr &n, const Registers &sum) { return combine(sum, term(n)); });
  }

  /// Over the loops from `depth` on.
  Registers reduce(const Exprs &indices, size_t depth) {
    if (depth == counts.size())
      return element(indices);
    Exprs rest(counts.begin() + depth, counts.end());
    if (int64_t taps = product(rest).constant().value_or(INT64_MAX);
        taps <= kUnrolledTaps && shares == 1) {
      Registers sum = identity();
      for (int64_t tap = 0; tap < taps; ++tap)
        sum = combine(sum, element(joined(indices, delinearize(tap, rest))));
      return sum;
    }
    auto inner = [&](const Expr &n) { return reduce(joined(indices, {n}), depth + 1); };
    const Expr &count = counts[depth];
    if (count.constant().value_or(INT64_MAX) <= kBlock)
      return total(count, inner);
    return total(ceilDiv(count, kBlock), [&](const Expr &block) {
      return total(min(kBlock, count - block * kBlock),
                   [&](const Expr &n) { return inner(block * kBlock + n); });
    });
  }

  Registers element(Exprs indices) {
    if (shares == 1)
      return writer.evaluate(op.getElements(), indices);
    Registers values, nothing = identity();
    writer.withStrip(indices.back(), op.getOver().back(), shares, [&](const Expr &position) {
      indices.back() = position;
      for (auto [value, other] : llvm::zip(writer.evaluate(op.getElements(), indices), nothing))
        values.push_back(writer.whereActive(value, other));
    });
    return values;
  }

  Registers foldShares(Registers values) {
    auto slice = [&](uint32_t first, uint32_t lanes) {
      return llvm::map_to_vector<4>(
          values, [&](Register value) { return writer.code.slice(value, first, lanes); });
    };
    if (shares == 1)
      return values;
    for (uint32_t half = shares / 2; half >= kLaneGroup; half /= 2) {
      Registers low = slice(0, half);
      values = combine(low, slice(half, half));
    }
    Registers result = slice(0, 1);
    for (uint32_t lane = 1; lane < kLaneGroup; ++lane)
      result = combine(result, slice(lane, 1));
    return result;
  }

  StripWriter &writer;
  ReduceOp op;
  Exprs counts;
  uint32_t width = 1, shares = 1;
};

void emitRows(StripWriter &writer, ArrayRef<ComputeOp> stages) {
  Expr rows = ComputeOp(stages.front()).getShape().front();
  double work = 0;
  for (ComputeOp stage : stages)
    work += workOf(stage) * double(typical(product(stage.getShape()))) / double(typical(rows));
  sharePoints(writer, {rows}, {}, work, [&](const Exprs &row) {
    for (Operation *stage : stages)
      if (auto map = dyn_cast<MapOp>(stage))
        emitMap(writer, map, row.front());
      else
        Reduction(writer, cast<ReduceOp>(stage)).emit(row.front());
  });
}

/// A task computes a panel of the right operand into scratch memory, and then a few rows of the
/// left at a time. So one instruction multiplies any operands: windows, or weights to be decoded.
void emitContraction(StripWriter &writer, ContractOp op) {
  constexpr uint32_t kMostColumns = 64, kMostRows = 256;
  const Exprs &shape = op.getShape(), &over = op.getOver();
  unsigned rank = shape.size();
  Order batchAxes, rowAxes;
  for (unsigned axis = 0; axis + 1 < rank; ++axis)
    (usesIndex(op.getRhs(), axis) ? batchAxes : rowAxes).push_back(axis);
  Expr rows = product(pick(shape, rowAxes)), depth = product(over);
  uint32_t width = widthFor(shape.back(), kMostColumns, kTileColumns);
  int64_t rowsPerTask = rows.isConstant() ? widthFor(rows, kMostRows, kTileRows) : kMostRows;
  Type type = yieldedBy(op.getLhs()).front().getType();
  Array panel = writer.allocate(type, depth * width),
        lhs = writer.allocate(type, kTileRows * depth),
        sums = writer.allocate(type, kTileRows * width);

  Exprs counts = pick(shape, batchAxes);
  llvm::append_values(counts, ceilDiv(shape.back(), width), ceilDiv(rows, rowsPerTask));
  writer.forEachTask(counts, [&](const Exprs &task) {
    Exprs point(rank);
    auto moveTo = [&](const Order &axes, const Exprs &indices) {
      for (auto [axis, index] : llvm::zip(axes, indices))
        point[axis] = index;
    };
    auto inColumns = [&](function_ref<void(const Expr &lane)> body) {
      const Expr &strip = task.end()[-2];
      writer.withStrip(strip, shape.back(), width, [&](const Expr &column) {
        point.back() = column;
        body(column - strip * width);
      });
      point.back() = 0;
    };
    auto copy = [&](Region &operand, const Exprs &step, const Array &target) {
      writer.store(writer.evaluate(operand, joined(point, step)).front(), target);
    };
    moveTo(batchAxes, task);
    writer.loops(over, [&](const Exprs &step) {
      inColumns([&](const Expr &lane) {
        copy(op.getRhs(), step, panel + (linearize(step, over) * width + lane));
      });
    });
    Expr firstRow = task.back() * rowsPerTask;
    writer.loop(ceilDiv(min(rowsPerTask, rows - firstRow), kTileRows), [&](const Expr &tile) {
      Expr first = firstRow + tile * kTileRows;
      auto forEachRow = [&](function_ref<void(const Expr &)> body) {
        writer.loop(min(kTileRows, rows - first), [&](const Expr &n) {
          moveTo(rowAxes, writer.split(first + n, pick(shape, rowAxes)));
          body(n);
        });
      };
      forEachRow([&](const Expr &n) {
        Strips runs{unsigned(over.size() - 1), widthFor(over.back(), 256)};
        forEachPoint(writer, over, runs, [&](const Exprs &step) {
          copy(op.getLhs(), step, lhs + (n * depth + linearize(step, over)));
        });
      });
      writer.multiply(sums, lhs, panel, depth, width);
      forEachRow([&](const Expr &n) {
        inColumns([&](const Expr &lane) {
          writer.evaluate(op.getEpilogue(), point, {writer.load(sums + (n * width + lane))});
        });
      });
    });
  });
}

/// Rows lie side by side in the lanes, and each is walked in order.
void emitScan(StripWriter &writer, ScanOp op) {
  Exprs rows(op.getShape().begin(), op.getShape().end() - 1);
  Expr length = op.getShape().back();
  Strips strips = chooseStrips(op.getElements(), orderRange(0, rows.size()));
  sharePoints(writer, rows, strips, workOf(op) * double(typical(length)), [&](const Exprs &row) {
    auto emitResult = [&](const Expr &position, const Registers &earlier) {
      Exprs point = joined(row, {position});
      Registers total = writer.evaluate(op.getElements(), point);
      if (!earlier.empty())
        total = writer.evaluate(op.getCombiner(), {}, joined(earlier, total));
      writer.evaluate(op.getEpilogue(), point, total);
      return spread(writer, total, strips.width);
    };
    writer.loop(min(length, 1), [&](const Expr &) {
      writer.loop(length - 1, emitResult(0, {}),
                  [&](const Expr &n, const Registers &total) { return emitResult(n + 1, total); });
    });
  });
}

/// A bottom-up merge sort of tuples, from one half of each array to the other and back.
class Sort {
public:
  Sort(StripWriter &writer, SortOp op)
      : writer(writer), code(writer.code), op(op), length(op.getShape().back()) {
    for (Type type : yieldedBy(op.getElements()).getTypes())
      arrays.push_back(writer.allocate(type, 2 * length));
  }

  void emit() {
    Exprs rows(op.getShape().begin(), op.getShape().end() - 1);
    Strips along{0, widthFor(length)};
    sharePoints(writer, rows, {}, workOf(op) * double(typical(length)), [&](const Exprs &row) {
      forEachPoint(writer, {length}, along, [&](const Exprs &at) {
        store(writer.evaluate(op.getElements(), joined(row, at)), at.front());
      });
      Expr sorted = mergeAll();
      forEachPoint(writer, {length}, along, [&](const Exprs &at) {
        writer.evaluate(op.getEpilogue(), joined(row, at), load(sorted + at.front()));
      });
    });
  }

private:
  void store(const Registers &tuple, const Expr &position) {
    for (auto [element, array] : llvm::zip(tuple, arrays))
      writer.store(element, array + position);
  }

  Registers load(const Expr &position) {
    return llvm::map_to_vector<4>(arrays,
                                  [&](auto &array) { return writer.load(array + position); });
  }

  /// Gives the start of the halves that hold the result.
  Expr mergeAll() {
    auto isUnfinished = [&](const Registers &state) {
      return code.compute(Op::Lt, {state[0], writer.valueOf(length)});
    };
    auto doubleRuns = [&](const Registers &state) -> Registers {
      Expr run = writer.let(state[0], length), from = writer.let(state[1], length + 1);
      writer.loop(ceilDiv(length, 2 * run), [&](const Expr &n) { merge(from, 2 * run * n, run); });
      return {writer.valueOf(2 * run), writer.valueOf(length - from)};
    };
    Registers initial = {code.constant(1), code.constant(0)};
    return writer.let(code.repeatWhile(initial, isUnfinished, doubleRuns)[1], length + 1);
  }

  void merge(const Expr &from, const Expr &first, const Expr &run) {
    Expr middle = min(first + run, length), end = min(first + 2 * run, length);
    writer.loop(end - first, {writer.valueOf(first)}, [&](const Expr &n, const Registers &state) {
      Expr left = writer.let(state[0], length + 1), right = middle + first + n - left;
      Registers a = load(from + min(left, length - 1)), b = load(from + min(right, length - 1));
      Register isLess = writer.evaluate(op.getLessThan(), {}, joined(b, a)).front();
      Register overtakes = code.compute(Op::And, {isLess, writer.holds({end - 1 - right})});
      Register takesRight = code.compute(Op::Or, {overtakes, writer.holds({left - middle})});
      for (auto [chosen, other] : llvm::zip(a, b))
        chosen = code.compute(Op::Select, {takesRight, other, chosen});
      store(a, length - from + first + n);
      return Registers{code.compute(Op::Select, {takesRight, state[0], writer.valueOf(left + 1)})};
    });
  }

  StripWriter &writer;
  Assembler &code;
  SortOp op;
  Expr length;
  std::vector<Array> arrays;
};

/// Whether each step along the last loop keeps to an element of its own in what it writes.
bool hasIndependentLastLoop(ScatterOp op) {
  unsigned last = op.getOver().size() - 1;
  DenseSet<Value> varying = valuesVaryingWith(op.getBody(), last);
  return llvm::all_of(op.getBody().getOps<WriteOp>(), [&](WriteOp write) {
    auto isAtSamePlace = [&](Operation *user) {
      auto access = cast<IndexedOp>(user);
      return access.getIndices() == write.getIndices() &&
             llvm::equal(access.getDynamic(), write.getDynamic());
    };
    return write.getIndices().front().strideOf(last) == Expr(1) &&
           llvm::none_of(write.getDynamic(), [&](Value v) { return varying.contains(v); }) &&
           llvm::all_of(write.getTensor().getUsers(), isAtSamePlace);
  });
}

/// Updates may fall on one element, so they run in order, in one task.
void emitScatter(StripWriter &writer, ScatterOp op) {
  const Exprs &over = op.getOver();
  Strips strips;
  if (!over.empty() && hasIndependentLastLoop(op))
    strips = {unsigned(over.size() - 1), widthFor(over.back())};
  writer.forEachTask({1}, [&](const Exprs &) {
    forEachPoint(writer, over, strips, [&](const Exprs &at) { writer.evaluate(op.getBody(), at); });
  });
}

} // namespace

bool isMatrixProduct(ContractOp op) {
  const Exprs &shape = op.getShape();
  Type type = yieldedBy(op.getLhs()).front().getType();
  if (!(type.isF32() || type.isF64() || type.isInteger(32)) || shape.empty() ||
      usesIndex(op.getLhs(), shape.size() - 1) || !usesIndex(op.getRhs(), shape.size() - 1))
    return false;
  double rows = 1;
  for (auto [axis, extent] : llvm::enumerate(shape))
    rows *= usesIndex(op.getRhs(), axis) ? 1 : estimate(extent);
  return rows >= kTileRows && estimate(product(op.getOver())) >= 2;
}

void emitKernel(StripWriter &writer, func::FuncOp function) {
  auto stages = llvm::to_vector(function.getOps<ComputeOp>());
  if (stages.size() > 1)
    return emitRows(writer, stages);
  llvm::TypeSwitch<Operation *>(stages.front())
      .Case([&](MapOp op) { emitMap(writer, op); })
      .Case([&](ReduceOp op) { Reduction(writer, op).emit(); })
      .Case([&](ContractOp op) { emitContraction(writer, op); })
      .Case([&](ScanOp op) { emitScan(writer, op); })
      .Case([&](SortOp op) { Sort(writer, op).emit(); })
      .Case([&](ScatterOp op) { emitScatter(writer, op); });
}

} // namespace tensmith::portable
