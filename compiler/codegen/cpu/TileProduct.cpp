// The innermost loop of every product: a tile of sums, and rounds of a few steps along the depth.
#include "compiler/codegen/cpu/Instructions.h"
#include "compiler/codegen/cpu/Tile.h"

using namespace mlir;

namespace tensmith::cpu {
namespace {

class TileProduct {
public:
  TileProduct(KernelWriter &writer, const TileOperands &operands, int64_t lanes, int64_t sumCount)
      : writer(writer), ir(writer.ir), operands(operands), dot(operands.dot), lanes(lanes),
        height(std::ssize(operands.rows)), vectors(sumCount / height),
        depth(writer.domain.simplify(operands.depth)) {}

  Values run(ValueRange initial) {
    Expr rounds = floorDiv(depth, operands.unroll);
    bool inSquares = suitsSquares();
    Values sums = inSquares ? exchangeHalves(initial) : Values(initial);
    sums = writer.loop(rounds, sums, [&](const Expr &round, ValueRange before) {
      for (Pointer next : operands.prefetched)
        writer.prefetchToL2(next, round * operands.prefetchStep);
      if (operands.prefetchRound)
        operands.prefetchRound(round * operands.unroll);
      if (operands.addRound)
        return operands.addRound(round * operands.unroll, before);
      if (operands.scaleOperand && height == 1)
        return addScaledRound(round * operands.unroll, before);
      Values after(before);
      for (int64_t k = 0; k < operands.unroll;) {
        Expr first = round * operands.unroll + k;
        k += inSquares        ? addSquares(first, after)
             : suitsRowRuns() ? addRowRuns(first, after)
                              : addStep(first, after);
      }
      return after;
    });
    if (inSquares)
      sums = exchangeHalves(sums);
    sums = writer.loop(mod(depth, operands.unroll), sums, [&](const Expr &k, ValueRange before) {
      Values after(before);
      addStep(rounds * operands.unroll + k, after);
      return after;
    });
    return writer.branch(
        {operands.leftOver - 1},
        [&] {
          Values after = sums;
          addStep(depth, after, /*isPartial=*/true);
          return after;
        },
        [&] { return sums; });
  }

private:
  Pointer rowAt(int64_t row, const Expr &k) {
    return writer.advance(operands.rows[row], k * operands.rowStep);
  }

  Value loadColumns(int64_t vector, const Expr &k) {
    Pointer at = writer.advance(operands.columns[vector], k * operands.columnStep);
    // Panels are aligned, and the other processors' loads of words gain by knowing it.
    if (dot.group == 1 || writer.machine.isa == Isa::X86 || writer.machine.isa == Isa::Neon)
      return writer.loadVector(at, 0, lanes * dot.group);
    int64_t words = lanes * dot.group * bytesOf(dot.element) / 4;
    return writer.loadVector({at.address, ir.getI32Type()}, 0, words);
  }

  Values columnsAt(const Expr &k) {
    if (operands.computeColumns)
      return operands.computeColumns(k);
    return llvm::map_to_vector(llvm::seq(vectors), [&](int64_t n) { return loadColumns(n, k); });
  }

  /// What lies past a row's end may not be read. Zeros take its place.
  Value loadElement(Pointer row, int64_t n, bool isPartial) {
    Type bits = ir.getIntegerType(8 * bytesOf(dot.element));
    return isPartial && n + 1 == dot.group
               ? writer.constant(bits, 0)
               : writer.load({row.address, bits}, n, {isPartial ? operands.leftOver - 1 - n : 0});
  }

  /// The row's group, in each lane.
  Value loadGroup(Pointer row, bool isPartial) {
    if (dot.group == 1)
      return writer.splat(writer.loadVector(row, 0, 1), lanes);
    if (dot.group * bytesOf(dot.element) > 4)
      return writer
          .withLanes(dot.group,
                     [&](const Expr &n) {
                       return Values{
                           writer.load(row, n, {isPartial ? operands.leftOver - 1 - n : 0})};
                     })
          .front();
    Value word = isPartial ? writer.constant(ir.getI32Type(), 0)
                           : writer.loadUnaligned(row, ir.getI32Type());
    for (int64_t n = 0; isPartial && n + 1 < dot.group; ++n) {
      Value element = ir.createOrFold<arith::ExtUIOp>(word.getType(), loadElement(row, n, true));
      Value shift = writer.constant(word.getType(), double(n * 8 * bytesOf(dot.element)));
      word = writer.binary<arith::OrIOp>(word, writer.binary<arith::ShLIOp>(element, shift));
    }
    return inEachLane(word);
  }

  Value inEachLane(Value word) {
    Value words = writer.splat(word, lanes);
    return lanes == 1 ? words : writer.reinterpreted(words, dot.element);
  }

  void addRow(int64_t row, Value groups, ValueRange columns, Values &sums) {
    for (auto [column, sum] : llvm::zip(columns, MutableArrayRef(sums).drop_front(row * vectors)))
      sum = addGroups(writer, dot, groups, column, sum);
  }

  void endStep() {
    // The steps of one row have registers to spare, and scales to share.
    if (height > 1 || !operands.computeColumns)
      writer.fence();
  }

  /// sum(x * (code * scale)) -> scale * sum(x * code)
  Values addScaledRound(const Expr &first, ValueRange before) {
    Values sums(vectors, writer.constant(dot.element, 0, lanes)), scales;
    for (int64_t k = 0; k < operands.unroll; ++k) {
      Values codes;
      scales.clear();
      for (Value weight : columnsAt(first + k)) {
        auto product = cast<arith::MulFOp>(weight.getDefiningOp());
        scales.push_back(product.getOperand(*operands.scaleOperand));
        codes.push_back(product.getOperand(1 - *operands.scaleOperand));
      }
      addRow(0, loadGroup(rowAt(0, first + k), false), codes, sums);
    }
    for (auto [sum, scale, total] : llvm::zip(sums, scales, before))
      sum = writer.multiplyAdd(sum, scale, total);
    return sums;
  }

  // Each of the `add` methods gives the number of steps that it has taken.

  int64_t addStep(const Expr &k, Values &sums, bool isPartial = false) {
    Values columns = columnsAt(k);
    if (splitsGroups(writer.machine, dot))
      for (int64_t n = 0; n < dot.group - isPartial; ++n)
        addElements(k, n, columns, sums, isPartial);
    else
      for (int64_t row = 0; row < height; ++row)
        addRow(row, loadGroup(rowAt(row, k), isPartial), columns, sums);
    endStep();
    return 1;
  }

  void addElements(const Expr &k, int64_t n, ValueRange groups, Values &sums, bool isPartial) {
    Values columns = llvm::map_to_vector(
        groups, [&](Value column) { return elementOfGroups(writer, dot, column, n); });
    for (int64_t row = 0; row < height; ++row) {
      Value element = ir.createOrFold<arith::ExtSIOp>(ir.getI32Type(),
                                                      loadElement(rowAt(row, k), n, isPartial));
      for (auto [column, sum] : llvm::zip(columns, MutableArrayRef(sums).drop_front(row * vectors)))
        sum = writer.pinned(writer.multiplyAdd(element, column, sum));
    }
  }

  /// NEON multiplies by one lane of a register, so one load gives a row several steps.
  bool suitsRowRuns() const {
    const Machine &machine = writer.machine;
    return machine.isa == Isa::Neon && operands.rowStep == dot.group &&
           operands.unroll % lanes == 0 &&
           (height + 1) * (vectors + 1) - 1 <=
               machine.vectorRegisters - spareRegisters(machine, dot);
  }

  /// In each lane, in the form that LLVM folds into the multiplication.
  Value groupOfRun(Value run, int64_t k) {
    if (dot.group == 2) {
      Value elements = writer.reinterpreted(run, dot.element);
      auto order =
          llvm::map_to_vector(llvm::seq(2 * lanes), [&](int64_t n) { return 2 * k + n % 2; });
      return vector::ShuffleOp::create(ir, elements, elements, order);
    }
    Value words = vector::ShuffleOp::create(ir, run, run, SmallVector<int64_t>(lanes, k));
    return dot.group == 1 ? words : writer.reinterpreted(words, dot.element);
  }

  int64_t addRowRuns(const Expr &first, Values &sums) {
    Type word = dot.group > 1 ? ir.getI32Type() : operands.rows.front().element;
    Values runs;
    for (int64_t row = 0; row < height; ++row)
      runs.push_back(writer.loadUnaligned(rowAt(row, first), VectorType::get(lanes, word)));
    for (int64_t k = 0; k < lanes; ++k) {
      Values columns = columnsAt(first + k);
      for (auto [row, run] : llvm::enumerate(runs)) {
        addRow(int64_t(row), groupOfRun(run, k), columns, sums);
      }
      endStep();
    }
    return lanes;
  }

  /// A short sum would not make up for rearranging the tile before and after it.
  bool suitsSquares() const {
    constexpr int64_t kLeastSteps = 12;
    return writer.machine.hasMatrixDot && dot.isOfBytes() && height > 1 &&
           operands.rowStep == dot.group && operands.unroll % 2 == 0 && !operands.computeColumns &&
           typical(depth) >= kLeastSteps;
  }

  /// Turns two rows of four columns into two squares, and back.
  Values exchangeHalves(Values sums) {
    for (int64_t row = 0; row + 1 < height; row += 2)
      for (int64_t n = row * vectors; n < (row + 1) * vectors; ++n) {
        Value upper = sums[n], lower = sums[n + vectors];
        sums[n] = vector::ShuffleOp::create(ir, upper, lower, ArrayRef<int64_t>{0, 1, 4, 5});
        sums[n + vectors] =
            vector::ShuffleOp::create(ir, upper, lower, ArrayRef<int64_t>{2, 3, 6, 7});
      }
    return sums;
  }

  int64_t addSquares(const Expr &k, Values &sums) {
    Type i32 = ir.getI32Type(), twoSteps = VectorType::get(2, i32);
    auto join = [&](Value a, Value b, ArrayRef<int64_t> order) -> Value {
      return vector::ShuffleOp::create(ir, a, b, order);
    };
    Values rows, pairs;
    for (int64_t row = 0; row < height; ++row)
      rows.push_back(writer.loadUnaligned(rowAt(row, k), twoSteps));
    for (int64_t row = 0; row + 1 < height; row += 2)
      pairs.push_back(join(rows[row], rows[row + 1], {0, 1, 2, 3}));
    for (int64_t vector = 0; vector < vectors; ++vector) {
      std::array steps = {loadColumns(vector, k), loadColumns(vector, k + 1)};
      Value a = writer.reinterpreted(steps[0], i32), b = writer.reinterpreted(steps[1], i32);
      for (int64_t half = 0; half < 2; ++half) {
        Value columns = join(a, b, {2 * half, 2 * half + 4, 2 * half + 1, 2 * half + 5});
        for (auto [n, pair] : llvm::enumerate(pairs)) {
          Value &sum = sums[(2 * n + half) * vectors + vector];
          sum = writer.pinned(addSquare(writer, pair, columns, sum));
        }
      }
      for (int64_t step = 0; height % 2 == 1 && step < 2; ++step) {
        Value groups = join(rows.back(), rows.back(), {step, step, step, step});
        Value &sum = sums[(height - 1) * vectors + vector];
        sum = writer.pinned(
            addGroups(writer, dot, writer.reinterpreted(groups, dot.element), steps[step], sum));
      }
      writer.fence();
    }
    return 2;
  }

  KernelWriter &writer;
  ImplicitLocOpBuilder &ir;
  const TileOperands &operands;
  const Dot &dot;
  int64_t lanes, height, vectors;
  Expr depth;
};

} // namespace

Values multiplyTile(KernelWriter &writer, TileOperands operands, int64_t lanes, ValueRange sums) {
  // Rows that are a constant apart can share a register.
  for (Pointer &row : operands.rows)
    if (!operands.rowsAreEven)
      row.address = writer.pinned(row.address);
  return TileProduct(writer, operands, lanes, std::ssize(sums)).run(sums);
}

} // namespace tensmith::cpu
