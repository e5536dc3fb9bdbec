// Scans and sorts. Rows are tasks, and each is walked in order.
#include "compiler/codegen/cpu/Nest.h"
#include "compiler/codegen/cpu/Templates.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// Gives `body` a function from a position in the row to the op's indices.
void forEachRow(KernelWriter &writer, ComputeOp op,
                function_ref<void(function_ref<Exprs(const Expr &)>)> body) {
  constexpr double kScalarPenalty = 16;
  Exprs rows(op.getShape().begin(), op.getShape().end() - 1);
  double work = kScalarPenalty * workOf(op) * double(typical(op.getShape().back()));
  forEachBox(writer, rows, work, std::nullopt, [&](const Box &box) {
    forEachPoint(writer, box, std::nullopt, [&](const Exprs &row) {
      body([&](const Expr &position) {
        Exprs indices = row;
        indices.push_back(position);
        return indices;
      });
    });
  });
}

/// A bottom-up merge sort of tuples, between the two halves of each array.
class MergeSort {
public:
  MergeSort(KernelWriter &writer, SortOp op)
      : writer(writer), op(op), length(op.getShape().back()) {
    for (Type type : yieldedBy(op.getElements()).getTypes())
      arrays.push_back(writer.allocate(type, 2 * length));
  }

  void store(ValueRange tuple, const Expr &position) {
    for (auto [element, array] : llvm::zip(tuple, arrays))
      writer.store(element, array, position);
  }

  Values load(const Expr &position) {
    return llvm::map_to_vector(arrays, [&](Pointer array) { return writer.load(array, position); });
  }

  /// Sorts the first halves, and gives the start of the halves that hold the result.
  Expr sort() {
    int64_t bits = writer.machine.indexBits;
    Value leadingZeros =
        math::CountLeadingZerosOp::create(writer.ir, writer.valueOf(max(length - 1, 0)));
    Expr passes =
        writer.let(writer.binary<arith::SubIOp>(writer.valueOf(bits), leadingZeros), bits);
    writer.loop(passes, [&](const Expr &pass) {
      Expr run = writer.let(writer.binary<arith::ShLIOp>(writer.valueOf(1), writer.valueOf(pass)),
                            2 * length);
      Expr from = mod(pass, 2) * length;
      writer.loop(ceilDiv(length, 2 * run),
                  [&](const Expr &pair) { merge(from, 2 * run * pair, run); });
    });
    return mod(passes, 2) * length;
  }

private:
  void merge(const Expr &from, const Expr &first, const Expr &run) {
    Expr middle = min(first + run, length), end = min(first + 2 * run, length);
    writer.loop(end - first, writer.valueOf(first), [&](const Expr &step, ValueRange carried) {
      Expr left = writer.let(carried.front(), length + 1), right = middle + step - (left - first);
      Values a = load(from + min(left, length - 1)), b = load(from + min(right, length - 1));
      Value overtakes = writer.binary<arith::AndIOp>(
          writer.holds({end - 1 - right}),
          evaluate(writer, op.getLessThan(), {}, joined(b, a)).front());
      Value takesRight = writer.binary<arith::OrIOp>(writer.holds({left - middle}), overtakes);
      auto choose = [&](Value ifLeft, Value ifRight) -> Value {
        return arith::SelectOp::create(writer.ir, takesRight, ifRight, ifLeft);
      };
      for (auto [element, other] : llvm::zip(a, b))
        element = choose(element, other);
      store(a, length - from + first + step);
      return Values{choose(writer.valueOf(left + 1), carried.front())};
    });
  }

  KernelWriter &writer;
  SortOp op;
  Expr length;
  SmallVector<Pointer> arrays;
};

} // namespace

void emitScan(KernelWriter &writer, ScanOp op) {
  Expr length = op.getShape().back();
  forEachRow(writer, op, [&](function_ref<Exprs(const Expr &)> at) {
    writer.when({length - 1}, [&] {
      Values first = evaluate(writer, op.getElements(), at(0));
      evaluate(writer, op.getEpilogue(), at(0), first);
      writer.loop(length - 1, first, [&](const Expr &step, ValueRange earlier) {
        Values element = evaluate(writer, op.getElements(), at(step + 1));
        Values total = evaluate(writer, op.getCombiner(), {}, joined(earlier, element));
        evaluate(writer, op.getEpilogue(), at(step + 1), total);
        return total;
      });
    });
  });
}

void emitSort(KernelWriter &writer, SortOp op) {
  Expr length = op.getShape().back();
  MergeSort tuples(writer, op);
  forEachRow(writer, op, [&](function_ref<Exprs(const Expr &)> at) {
    writer.loop(length,
                [&](const Expr &n) { tuples.store(evaluate(writer, op.getElements(), at(n)), n); });
    Expr sorted = tuples.sort();
    writer.loop(length, [&](const Expr &n) {
      evaluate(writer, op.getEpilogue(), at(n), tuples.load(sorted + n));
    });
  });
}

} // namespace tensmith::cpu
