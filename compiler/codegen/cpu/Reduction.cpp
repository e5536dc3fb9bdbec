// Reductions: along the lanes (softmax, norms, dot products), or across them (pooling, depthwise
// convolution, column sums).
#include "compiler/codegen/cpu/Nest.h"
#include "compiler/codegen/cpu/Templates.h"
#include "compiler/graph/Loops.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// Independent accumulators that keep the adders busy.
constexpr int64_t kChains = 4;
/// Fewer are no faster than scalars.
constexpr int64_t kLeastLanes = 4;
constexpr int64_t kMaxUnrolledTaps = 16;
/// In a row of taps and windows. LLVM's time grows with the square of a block's size.
constexpr double kMaxUnrolledInstructions = 2048;
/// The terms that are added in a row. Many more would be rounded away against their own sum.
constexpr int64_t kBlock = 2048;

Exprs concatenated(Exprs front, const Exprs &back) {
  llvm::append_range(front, back);
  return front;
}

/// Roughly, instructions for one vector, where some ops take several for each lane.
double codeSizeOf(Region &region, const Machine &machine) {
  constexpr int64_t kForEachLane = 4;
  auto isTakenApart = [&](Operation &op) {
    return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp, arith::RemFOp>(op) ||
           (!isa<arith::ConstantOp>(op) && machine.indexBits < 64 &&
            llvm::any_of(op.getResultTypes(), [](Type type) { return type.isInteger(64); }));
  };
  return workOf(region) +
         double(kForEachLane * machine.lanes() * llvm::count_if(region.front(), isTakenApart));
}

class Reduction {
public:
  Reduction(KernelWriter &writer, ReduceOp op, const std::optional<Expr> &row)
      : writer(writer), op(op), row(row), rank(op.getShape().size()), over(op.getOver()),
        arity(yieldedBy(op.getIdentity()).size()) {}

  void emit() {
    Order candidates = orderRange(row.has_value(), rank);
    if (!over.empty())
      candidates.push_back(rank + over.size() - 1);
    std::optional<Lanes> lanes = chooseLanes(writer.machine, op.getElements(), candidates);
    if (lanes && lanes->axis >= rank)
      return forEachResult(op.getShape(), 1, std::nullopt,
                           [&](const Exprs &point) { reduceAlongLanes(point); });
    // Without vectors, neighbouring windows still share their loads.
    if (Lanes one{rank - 1, 1};
        lanes ? isWindow(*lanes) : writer.machine.lanes() == 1 && isWindow(one))
      return reduceWindows(lanes.value_or(one));
    if (lanes && arity == 1)
      lanes->width *= kChains;
    forEachResult(op.getShape(), 1, lanes, [&](const Exprs &point) { reduceAcrossLanes({point}); });
  }

private:
  void forEachResult(const Exprs &shape, int64_t resultsPerPoint, std::optional<Lanes> lanes,
                     function_ref<void(const Exprs &)> body) {
    forEachBox(
        writer, shape, workOf(op) * double(resultsPerPoint), lanes,
        [&](const Box &box) { forEachPoint(writer, box, lanes, body); }, row);
  }

  Values widened(Values values, int64_t width) {
    for (Value &value : values)
      value = writer.splat(value, width);
    return values;
  }

  Values identity(int64_t width) { return widened(evaluate(writer, op.getIdentity(), {}), width); }

  Values combine(ValueRange a, ValueRange b, int64_t width) {
    return widened(evaluate(writer, op.getCombiner(), {}, joined(a, b)), width);
  }

  Values foldLanes(Values values, int64_t width, int64_t target) {
    for (; width > target; width /= 2) {
      Values low, high;
      for (Value value : values) {
        low.push_back(writer.lanesOf(value, 0, width / 2));
        high.push_back(writer.lanesOf(value, width / 2, width / 2));
      }
      values = combine(low, high, width / 2);
    }
    return values;
  }

  /// Nested loops that carry sums. If they may be long, each block of them is summed on its own.
  Values sumOver(const Exprs &extents, ValueRange initial,
                 function_ref<Values(const Exprs &, ValueRange)> add) {
    auto isShort = [&](const Expr &count) {
      return writer.domain.provesNonNegative(kBlock - count);
    };
    if (isShort(product(extents)))
      return writer.loops(extents, initial, add);

    Exprs inner(extents.begin() + 1, extents.end());
    int64_t terms = std::max<int64_t>(product(inner).constant().value_or(kBlock), 1);
    int64_t block = std::max<int64_t>(kBlock / terms, 1);
    return writer.loop(
        ceilDiv(extents.front(), block), initial, [&](const Expr &n, ValueRange sums) {
          Values part;
          for (size_t first = 0; first < sums.size(); first += arity)
            llvm::append_range(part, identity(widthOf(sums[first])));
          if (block == 1) {
            part = sumOver(inner, part, [&](const Exprs &at, ValueRange carried) {
              return add(concatenated({n}, at), carried);
            });
          } else {
            Exprs counts = concatenated({min(block, extents.front() - n * block)}, inner);
            part = writer.loops(counts, part, [&](Exprs at, ValueRange carried) {
              at.front() = writer.let(n * block + at.front(), extents.front());
              return add(at, carried);
            });
          }
          Values next;
          for (size_t first = 0; first < sums.size(); first += arity)
            llvm::append_range(next,
                               combine(sums.slice(first, arity),
                                       ValueRange(part).slice(first, arity), widthOf(sums[first])));
          return next;
        });
  }

  /// Takes each run in ever narrower vectors, and then scalars, with a sum for each width.
  void reduceAlongLanes(const Exprs &point) {
    struct Pass {
      int64_t width;
      Expr start, steps;
    };
    std::vector<Pass> passes;
    Values initial;
    Expr start = 0, left = over.back();
    int64_t lanes = writer.machine.lanes();
    std::vector<int64_t> widths = {lanes * (arity == 1 ? kChains : 1), lanes};
    while (left.isConstant() && widths.back() > kLeastLanes)
      widths.push_back(widths.back() / 2);
    widths.push_back(1);
    for (int64_t width : widths) {
      Expr steps = floorDiv(left, width);
      if (steps == 0 && (width > 1 || !passes.empty()))
        continue;
      passes.push_back({width, start, steps});
      llvm::append_range(initial, identity(width));
      start += steps * width;
      left = mod(left, width);
    }
    Values sums = sumOver(
        {over.begin(), over.end() - 1}, initial, [&](const Exprs &outer, ValueRange carried) {
          Values next;
          for (const Pass &pass : passes) {
            auto add = [&](const Exprs &step, ValueRange sum) {
              return writer.withLanes(pass.width, [&](const Expr &lane) {
                Exprs indices = concatenated(concatenated(point, outer),
                                             {pass.start + step.front() * pass.width + lane});
                return combine(sum, evaluate(writer, op.getElements(), indices), pass.width);
              });
            };
            llvm::append_range(next, sumOver({pass.steps}, carried.slice(next.size(), arity), add));
          }
          return next;
        });
    Values total(ValueRange(sums).take_front(arity));
    for (size_t n = 1; n < passes.size(); ++n)
      total = combine(foldLanes(total, passes[n - 1].width, passes[n].width),
                      ValueRange(sums).slice(n * arity, arity), passes[n].width);
    evaluate(writer, op.getEpilogue(), point, foldLanes(total, passes.back().width, 1));
  }

  bool hasFewTaps() const {
    return !over.empty() && over.back().constant().value_or(INT64_MAX) <= kMaxUnrolledTaps;
  }

  int64_t mostWindows() {
    double row = double(over.back().constantTerm()) * codeSizeOf(op.getElements(), writer.machine);
    return std::min(writer.machine.vectorRegisters / 2,
                    int64_t(kMaxUnrolledInstructions / std::max(row, 1.0)));
  }

  bool isWindow(const Lanes &lanes) {
    return arity == 1 && hasFewTaps() && lanes.axis + 1 == rank && rank > 1u + row.has_value() &&
           typical(op.getShape()[rank - 2]) > 1 && mostWindows() > 1;
  }

  /// Neighbouring windows are reduced together, and share their loads.
  void reduceWindows(const Lanes &lanes) {
    unsigned axis = rank - 2;
    Expr extent = op.getShape()[axis];
    int64_t most = mostWindows();
    int64_t count = extent.isConstant()
                        ? llvm::divideCeil(typical(extent), llvm::divideCeil(typical(extent), most))
                        : most;
    Exprs shape = op.getShape();
    shape[axis] = ceilDiv(extent, count);
    forEachBox(
        writer, shape, workOf(op) * double(count), lanes,
        [&](const Box &box) {
          Box outer = box;
          outer.starts.pop_back();
          outer.extents.pop_back();
          forEachPoint(writer, outer, std::nullopt, [&](const Exprs &tile) {
            auto reduceFrom = [&](const Expr &first, int64_t windows) {
              writer.vectorLoop(box.extents.back(), lanes.width, [&](const Expr &channel) {
                std::vector<Exprs> points(windows,
                                          concatenated(tile, {box.starts.back() + channel}));
                for (auto [n, point] : llvm::enumerate(points))
                  point[axis] = first + int64_t(n);
                reduceAcrossLanes(points);
              });
            };
            Expr first = tile[axis] * count;
            auto reduceWhole = [&] { reduceFrom(writer.let(first, extent - count + 1), count); };
            auto reduceRest = [&] {
              if (Expr rest = mod(extent, count); rest.isConstant())
                return reduceFrom(extent - rest, rest.constantTerm());
              writer.loop(extent - first,
                          [&](const Expr &n) { reduceFrom(writer.let(first + n, extent), 1); });
            };
            writer.when({extent - count - first}, reduceWhole, reduceRest);
          });
        },
        row);
  }

  /// The guards that all guarded ops have, and that are one for a whole row of taps and windows.
  Exprs guardsOfRows() {
    std::optional<Exprs> common;
    for (IndexedOp access : op.getElements().getOps<IndexedOp>()) {
      if (access.getGuards().empty())
        continue;
      Exprs own = access.getGuards();
      std::erase_if(own, [&](const Expr &guard) {
        return guard.uses(AtomKind::Operand) || guard.usesIndex(rank + over.size() - 1) ||
               guard.usesIndex(rank - 1) || guard.usesIndex(rank - 2);
      });
      if (common && own != common)
        return {};
      common = own;
    }
    return common.value_or(Exprs());
  }

  /// (window, tap) pairs in the order of their addresses, so that each load dies young.
  std::vector<std::pair<size_t, int64_t>> orderTaps(size_t windows) {
    std::vector<std::pair<size_t, int64_t>> pairs;
    for (size_t window = 0; window < windows; ++window)
      for (int64_t tap = 0; tap < over.back().constantTerm(); ++tap)
        pairs.emplace_back(window, tap);
    if (auto reads = op.getElements().getOps<ReadOp>(); !reads.empty()) {
      double perWindow = typicalStride(*reads.begin(), rank - 2),
             perTap = typicalStride(*reads.begin(), rank + over.size() - 1);
      std::ranges::stable_sort(pairs, {}, [&](auto pair) {
        return double(pair.first) * perWindow + double(pair.second) * perTap;
      });
    }
    return pairs;
  }

  void reduceAcrossLanes(const std::vector<Exprs> &points) {
    int64_t width = writer.lanesInUse();
    Values initial;
    for (size_t n = 0; n < points.size(); ++n)
      llvm::append_range(initial, identity(width));
    auto addOne = [&](const Exprs &taps, ValueRange sum) {
      return combine(sum, evaluate(writer, op.getElements(), concatenated(points[0], taps)), width);
    };
    auto addRow = [&](const Exprs &outer, ValueRange sums) {
      Exprs common = guardsOfRows(), tested;
      auto addTaps = [&](bool hold) {
        Values next(sums);
        for (auto [window, tap] : orderTaps(points.size())) {
          Exprs indices = concatenated(concatenated(points[window], outer), {tap});
          next[window] =
              combine(next[window],
                      evaluate(writer, op.getElements(), indices, {}, {}, {common, hold}), width)
                  .front();
        }
        return next;
      };
      for (const Expr &guard : common)
        tested.push_back(guard.substituteIndices(concatenated(points[0], outer)));
      return writer.branch(tested, [&] { return addTaps(true); }, [&] { return addTaps(false); });
    };
    Values sums = points.size() == 1 ? sumOver(over, initial, addOne)
                                     : sumOver({over.begin(), over.end() - 1}, initial, addRow);
    for (auto [n, point] : llvm::enumerate(points))
      evaluate(writer, op.getEpilogue(), point, ValueRange(sums).slice(n * arity, arity));
  }

  KernelWriter &writer;
  ReduceOp op;
  const std::optional<Expr> &row;
  unsigned rank;
  const Exprs &over;
  size_t arity;
};

} // namespace

void emitReduction(KernelWriter &writer, ReduceOp op, const std::optional<Expr> &row) {
  Reduction(writer, op, row).emit();
}

} // namespace tensmith::cpu
