// 3x3 convolutions by F(2x2, 3x3) and F(4x4, 3x3), after Lavin and Gray.
//
// A task transforms a block of input patches, multiplies each of their points by that point of the
// filters for a group of columns, and transforms the sums back, all within a worker's scratch.
// Integers take F(2x2, 3x3), which only adds and subtracts, and so is exact.
#include "compiler/codegen/cpu/Templates.h"
#include "compiler/codegen/cpu/Tile.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// The one-dimensional transforms, for the points 0, 1, -1, then 2, -2, and infinity.
class Transforms {
public:
  explicit Transforms(KernelWriter &writer) : writer(writer) {}

  Values input(ValueRange d) {
    if (d.size() == 4)
      return {subtract(d[0], d[2]), add(d[1], d[2]), subtract(d[2], d[1]), subtract(d[1], d[3])};
    Value evenFar = addScaled(d[4], -4, d[2]), oddFar = addScaled(d[3], -4, d[1]);
    Value even = subtract(d[4], d[2]), odd = subtract(d[3], d[1]);
    return {addScaled(even, 4, subtract(d[0], d[2])),
            add(evenFar, oddFar),
            subtract(evenFar, oddFar),
            addScaled(even, 2, odd),
            addScaled(even, -2, odd),
            addScaled(subtract(d[5], d[3]), -4, odd)};
  }

  Values output(ValueRange m) {
    Value sum = add(m[1], m[2]), difference = subtract(m[1], m[2]);
    if (m.size() == 4)
      return {add(m[0], sum), subtract(difference, m[3])};
    Value farSum = add(m[3], m[4]), farDifference = subtract(m[3], m[4]);
    return {add(add(m[0], sum), farSum), addScaled(difference, 2, farDifference),
            addScaled(sum, 4, farSum), add(addScaled(difference, 8, farDifference), m[5])};
  }

private:
  static bool isInteger(Value x) { return getElementTypeOrSelf(x).isInteger(); }
  Value add(Value a, Value b) {
    return isInteger(a) ? writer.binary<arith::AddIOp>(a, b) : writer.binary<arith::AddFOp>(a, b);
  }
  Value subtract(Value a, Value b) {
    return isInteger(a) ? writer.binary<arith::SubIOp>(a, b) : writer.binary<arith::SubFOp>(a, b);
  }
  Value addScaled(Value a, double factor, Value b) {
    return writer.multiplyAdd(writer.constant(writer.ir.getF32Type(), factor), b, a);
  }

  KernelWriter &writer;
};

class Winograd {
public:
  Winograd(KernelWriter &writer, WinogradOp op)
      : writer(writer), op(op),
        dot(Dot::ofElement(yieldedBy(op.getInput()).front().getType(), writer.machine)),
        sumType(op.getEpilogue().getArgument(0).getType()), side(int64_t(op.getTile())),
        span(side + 2), channels(op.getOver()[0]), columns(op.getShape()[3]),
        dilation(int64_t(op.getDilation())),
        grid{op.getShape()[0], dilation, dilation, ceilDiv(op.getShape()[1], side * dilation),
             ceilDiv(op.getShape()[2], side * dilation)},
        patches(product(grid)) {
    // Each block streams all the filters, which costs more than its patches' leaving L2 does.
    constexpr int64_t kMostPatches = 64;
    blockSize = evenPart(patches, kMostPatches);
    mostPatches = blockSize.constant().value_or(kMostPatches);
    tile = chooseTile(writer.machine, dot, patches.isConstant() ? blockSize : patches, columns);
    // The sums of a group take about half of L2.
    constexpr int64_t kL2BytesPerColumn = 16 << 10;
    groupSize = std::clamp<int64_t>(writer.machine.l2Bytes / kL2BytesPerColumn / tile.columns(), 1,
                                    typical(ceilDiv(columns, tile.columns())));
    groupWidth = groupSize * tile.columns();
    // An odd number of cache lines apart, the points of a patch fall in different cache sets.
    auto padded = [](const Expr &size) { return roundUp(size, 2 * kPanelWidth) + kPanelWidth; };
    inputStride = padded(ceilDiv((mostPatches + tile.rows) * channels, dot.group)) * dot.group;
    sumStride = padded((mostPatches + tile.rows) * groupWidth);
  }

  void emit() {
    inputs = writer.allocate(dot.element, span * span * inputStride);
    sums = writer.allocate(sumType, span * span * sumStride);
    pixels = writer.allocate(sumType, side * side * groupWidth);
    Expr blocks = ceilDiv(patches, blockSize);
    blockSize = writer.let(blockSize, mostPatches + 1);
    writer.forEachTask({blocks, ceilDiv(columns, groupWidth)}, [&](const Exprs &task) {
      Expr firstPatch = task[0] * blockSize, firstColumn = task[1] * groupWidth;
      Expr count = writer.domain.simplify(min(blockSize, patches - firstPatch));
      Expr width = writer.domain.simplify(min(groupWidth, columns - firstColumn));
      writer.stageOnce(task[0], [&] {
        writer.loop(count, [&](const Expr &n) { transformInput(originOf(firstPatch + n), n); });
      });
      writer.loops({span * span, ceilDiv(width, tile.columns())}, {},
                   [&](const Exprs &at, ValueRange) {
                     multiply(at[0], firstColumn, at[1], count);
                     return Values();
                   });
      writer.loop(count, [&](const Expr &n) {
        transformOutput(originOf(firstPatch + n), n, firstColumn, width);
      });
    });
  }

private:
  /// The image, y and x of a patch's first result. A dilated convolution is an ordinary one on
  /// each of the interleaved grids that its taps connect.
  Exprs originOf(const Expr &patch) {
    Exprs cell = delinearize(writer.let(patch, patches), grid);
    for (auto [index, count] : llvm::zip(cell, grid))
      index = writer.let(index, count);
    return {cell[0], cell[1] + cell[3] * side * dilation, cell[2] + cell[4] * side * dilation};
  }

  /// Applies `transform` to the columns of a square of `span`, and then to the rows of the result.
  void transformSquare(Values (Transforms::*transform)(ValueRange),
                       function_ref<Value(int64_t y, int64_t x)> load,
                       function_ref<void(int64_t y, int64_t x, Value)> store) {
    Transforms transforms(writer);
    std::vector<Values> rows;
    for (int64_t x = 0; x < span; ++x) {
      Values column = (transforms.*transform)(
          llvm::map_to_vector(llvm::seq(span), [&](int64_t y) { return load(y, x); }));
      rows.resize(column.size());
      for (auto [row, value] : llvm::zip(rows, column))
        row.push_back(value);
    }
    for (auto [y, row] : llvm::enumerate(rows))
      for (auto [x, value] : llvm::enumerate((transforms.*transform)(row)))
        store(int64_t(y), int64_t(x), value);
  }

  void transformInput(const Exprs &origin, const Expr &n) {
    writer.vectorLoop(channels, writer.machine.lanes() * dot.group, [&](const Expr &channel) {
      auto load = [&](int64_t y, int64_t x) {
        Expr row = origin[1] + y * dilation, column = origin[2] + x * dilation;
        return evaluate(writer, op.getInput(), {origin[0], 0, 0, 0, channel, 0, row, column}, {},
                        {op.getOver()[2] - 1 - row, op.getOver()[3] - 1 - column})
            .front();
      };
      transformSquare(&Transforms::input, load, [&](int64_t y, int64_t x, Value value) {
        writer.store(value, inputs, (y * span + x) * inputStride + n * channels + channel);
      });
    });
  }

  Pointer filterAt(const Expr &column, const Expr &point) {
    ReadOp read = soleRead(op.getFilter());
    return writer.advance(
        writer.bufferOf(read.getTensor()),
        read.getIndices().front().substituteIndices(Exprs{0, 0, 0, column, 0, point}));
  }

  void multiply(const Expr &point, const Expr &groupColumn, const Expr &inGroup,
                const Expr &count) {
    Expr step = point * groupSize + inGroup + 1, nextPoint = floorDiv(step, groupSize);
    Expr nextColumn = groupColumn + floorDiv(nextPoint, span * span) * groupWidth +
                      mod(step, groupSize) * tile.columns();
    RowTiles rowTiles(count, tile.rows);
    rowTiles.forEach(writer, [&](const Expr &pass, const Expr &first, int64_t height) {
      Tile shape{height, tile.vectors, tile.lanes};
      TileOperands operands;
      for (int64_t row = 0; row < height; ++row)
        operands.rows.push_back(
            writer.advance(inputs, point * inputStride + (first + row) * channels));
      operands.dot = dot;
      operands.rowStep = dot.group;
      operands.depth = floorDiv(channels, dot.group);
      setColumns(writer, operands, shape, groupColumn + inGroup * tile.columns(), columns,
                 [&](const Expr &column) { return filterAt(column, point); });
      setPrefetch(
          writer, operands, tile,
          [&](const Expr &column) {
            return filterAt(floorDiv(nextColumn + column, kPanelWidth) * kPanelWidth,
                            mod(nextPoint, span * span));
          },
          {pass, rowTiles.count(), (mostPatches + tile.rows - 1) / tile.rows}, operands.depth, 0,
          kPanelWidth * dot.group);
      storeTile(
          writer, shape,
          multiplyTile(writer, operands, tile.lanes, zeroTile(writer, shape, sumType)),
          writer.advance(sums, point * sumStride + first * groupWidth + inGroup * tile.columns()),
          groupWidth);
    });
  }

  void transformOutput(const Exprs &origin, const Expr &n, const Expr &firstColumn,
                       const Expr &width) {
    writer.loop(ceilDiv(width, tile.lanes), [&](const Expr &vector) {
      Expr column = vector * tile.lanes;
      transformSquare(
          &Transforms::output,
          [&](int64_t y, int64_t x) {
            return writer.loadVector(sums, (y * span + x) * sumStride + n * groupWidth + column,
                                     tile.lanes);
          },
          [&](int64_t y, int64_t x, Value value) {
            writer.storeVector(value, pixels, (y * side + x) * groupWidth + column);
          });
    });
    const Exprs &shape = op.getShape();
    auto inside = [&](unsigned axis) {
      return min(side, ceilDiv(shape[axis] - origin[axis], dilation));
    };
    writer.loops({inside(1), inside(2)}, {}, [&](const Exprs &pixel, ValueRange) {
      writer.vectorLoop(width, 2 * tile.lanes, [&](const Expr &column) {
        evaluate(writer, op.getEpilogue(),
                 {origin[0], origin[1] + pixel[0] * dilation, origin[2] + pixel[1] * dilation,
                  firstColumn + column},
                 writer.load(pixels, (pixel[0] * side + pixel[1]) * groupWidth + column));
      });
      return Values();
    });
  }

  KernelWriter &writer;
  WinogradOp op;
  Dot dot;
  Type sumType;
  int64_t side, span;
  Expr channels, columns;
  int64_t dilation;
  Exprs grid;
  Expr patches, blockSize, inputStride, sumStride;
  Tile tile{};
  int64_t mostPatches = 0, groupSize = 0, groupWidth = 0;
  Pointer inputs, sums, pixels;
};

} // namespace

void emitWinograd(KernelWriter &writer, WinogradOp op) { Winograd(writer, op).emit(); }

} // namespace tensmith::cpu
