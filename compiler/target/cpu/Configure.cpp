#include "compiler/target/cpu/Configure.h"

#include "compiler/codegen/Mask.h"
#include "compiler/codegen/Products.h"
#include "compiler/codegen/Staging.h"
#include "compiler/graph/Inline.h"
#include "compiler/graph/Scalars.h"
#include "compiler/target/cpu/FoldByRanges.h"
#include "compiler/target/cpu/PackOperand.h"
#include "compiler/target/cpu/TightenRounding.h"
#include "compiler/target/cpu/UseWinograd.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

bool isRow(ContractOp op, unsigned axis) { return !usesIndex(op.getRhs(), axis); }

/// A product with no columns, or that would use each packed element only once, is a reduction.
bool suitsRegisterTile(ContractOp op) {
  Type type = yieldedBy(op.getLhs()).front().getType();
  const Exprs &shape = op.getShape();
  if (!(type.isF32() || type.isF64() || type.isInteger(32)) || shape.empty() ||
      estimate(product(op.getOver())) < 2 || isRow(op, shape.size() - 1) ||
      usesIndex(op.getLhs(), shape.size() - 1))
    return false;
  double rows = 1;
  for (auto [axis, extent] : llvm::enumerate(shape))
    rows *= isRow(op, axis) ? estimate(extent) : 1;
  constexpr double kRowsWorthPacking = 4;
  return rows >= kRowsWorthPacking || llvm::all_of(op.getRhs().getOps<ReadOp>(), isConstant);
}

/// The typical length of the contiguous, unguarded runs of the left operand. Zero if it has none.
double runLengthOf(ContractOp op) {
  ReadOp read = soleRead(op.getLhs());
  if (!read)
    return 0;
  Loops loops(op);
  loops.mergeContiguous(addressAndGuardsOf(read), op.getShape().size());
  unsigned last = loops.domain().size() - 1;
  bool isGuarded = llvm::any_of(
      read.getGuards(), [&](const Expr &guard) { return loops.translate(guard).usesIndex(last); });
  return !isGuarded && loops.translate(addressOf(read)).strideOf(last) == Expr(1)
             ? estimate(loops.over.back())
             : 0;
}

/// Groups and blocks are counted from the start of a run, so the summed loops are joined now and
/// must then stay as they are.
void settleRun(ContractOp op) {
  unsigned rank = op.getShape().size();
  Loops loops(op);
  loops.dropUnitLoops(rank);
  loops.applyTo(op);
  op->setDiscardableAttr(kKeepsLoops, UnitAttr::get(op.getContext()));
  ReadOp read = soleRead(op.getLhs());
  // A piece of a concatenation may come to have gaps between its rows.
  if (llvm::any_of(read.getTensor().getUsers(), llvm::IsaPred<ConcatOp>))
    return;
  Exprs taps = op.getOver(), joined;
  auto continuesRun = [&](unsigned index) {
    return addressOf(read).strideOf(index) == product(joined) &&
           llvm::none_of(read.getGuards(),
                         [&](const Expr &guard) { return guard.usesIndex(index); });
  };
  for (; !taps.empty() && continuesRun(rank + taps.size() - 1); taps.pop_back())
    joined.insert(joined.begin(), taps.back());
  Exprs indices = indexRange(rank + taps.size()), flat = indices;
  Expr position = Expr::index(indices.size());
  llvm::append_range(indices, delinearize(position, joined));
  flat.resize(indices.size());
  flat.back() = position;
  // The template needs only the address, and an even one.
  Exprs source = read.getIndices();
  for (Expr &index : source)
    index = index.substituteIndices(flat);
  // An index with a division need not stay even once it leaves its axis.
  Expr error =
      addressOf(read).substituteIndices(flat) - linearize(source, shapeOf(read.getTensor()));
  taps.push_back(product(joined));
  reindex(op, op.getShape(), taps, indices);
  source.back() += ComputeOp(op).getDomain().simplify(error);
  soleRead(op.getLhs()).setIndices(source);
}

class Configurer {
public:
  explicit Configurer(const Machine &machine) : machine(machine) {}

  void visit(Operation *op) {
    if (auto compute = dyn_cast<ComputeOp>(op)) {
      foldByRanges(compute);
      tightenRounding(compute);
    }
    if (auto attention = dyn_cast<AttentionOp>(op)) {
      Mask::expose(attention);
      stager.putLast(attention.getScore(), queryIndexOf(attention).value(),
                     [](ReadOp) { return true; });
    } else if (auto contract = dyn_cast<ContractOp>(op)) {
      suitsRegisterTile(contract) ? configureTile(contract) : configureReduction(contract);
    }
  }

  Arithmetic used;

private:
  void configureReduction(ContractOp op) {
    // A depthwise convolution has few weights, and uses each of them many times.
    constexpr double kManyUses = 16;
    Region &rhs = op.getRhs();
    Domain domain = cast<ComputeOp>(*op).getDomain();
    Order used = indicesUsedBy(rhs);
    if (!soleRead(rhs) && !used.empty() && llvm::all_of(rhs.getOps<ReadOp>(), isConstant) &&
        estimate(product(domain.extents())) >=
            kManyUses * estimate(product(pick(domain.extents(), used)))) {
      std::ranges::stable_partition(used,
                                    [&](unsigned index) { return index >= op.getShape().size(); });
      Dot dot = Dot::of(op, machine);
      rewriteYield(rhs, std::bind_front(&Dot::narrowed, dot));
      stager.stage(rhs, used);
      rewriteYield(rhs, [&](auto &ir, Value narrow) { return dot.widened(ir, narrow, false); });
    }
    stager.alignWeights(rewriteAsReduction(op));
  }

  void configureTile(ContractOp op) {
    Dot dot = Dot::of(op, machine);
    if (!dot.suits(machine))
      dot = {yieldedBy(op.getLhs()).front().getType()};
    // Until it is widened again, the operand is the plain read that staging looks for.
    std::optional<int64_t> padding;
    rewriteYield(op.getLhs(), [&](ImplicitLocOpBuilder &ir, Value wide) {
      Value narrow = dot.narrowed(ir, wide);
      padding = dot.isOfBytes() ? paddingOf(narrow) : std::nullopt;
      return padding ? narrow.getDefiningOp<arith::SelectOp>().getTrueValue() : narrow;
    });
    used.integerDots |= dot.group > 1 && dot.element.isInteger();
    used.bf16Dots |= dot.element.isBF16();
    if (ReadOp read = soleRead(op.getLhs()))
      orderSum(read);
    if (useWinograd(op, machine, stager))
      return;
    makeRunsContiguous(op, padding.value_or(0));
    // The input may have come to be read in channel order only now.
    if (useWinograd(op, machine, stager))
      return;

    if (dot.group == 1 && !isNarrowWeight(op)) {
      unsigned rank = op.getShape().size();
      Order batch = orderRange(0, rank - 1);
      std::erase_if(batch, [&](unsigned axis) { return isRow(op, axis); });
      return stager.pack(op.getRhs(), batch, rank - 1, orderRange(rank, rank + op.getOver().size()),
                         kPanelWidth);
    }
    settleRun(op);
    packOperand(op, dot, machine, stager);
    restorePadding(op, padding.value_or(0));
    rewriteYield(op.getLhs(),
                 [&](auto &ir, Value narrow) { return dot.widened(ir, narrow, true); });
  }

  static void restorePadding(ContractOp op, int64_t padding) {
    rewriteYield(op.getLhs(), [&](ImplicitLocOpBuilder &ir, Value element) {
      RegionWriter writer(ir, cast<ComputeOp>(*op).getDomain());
      return padding
                 ? paddedWith(writer, element, element.getDefiningOp<ReadOp>().getGuards(), padding)
                 : element;
    });
  }

  void makeRunsContiguous(ContractOp op, int64_t padding) {
    constexpr double kShortRun = 16;
    unsigned rank = op.getShape().size();
    auto usesAny = [&](const Expr &index, bool rows) {
      return llvm::any_of(orderRange(0, rank), [&](unsigned axis) {
        return isRow(op, axis) == rows && index.usesIndex(axis);
      });
    };
    double run = runLengthOf(op);
    if (ReadOp read = soleRead(op.getLhs())) {
      // With few channels, a padded copy joins the taps of a row of the window into one run.
      bool gainsByPadding =
          run < kShortRun && !read.getGuards().empty() &&
          llvm::none_of(
              read.getIndices(), [&](const Expr &index) { return usesAny(index, false); });
      bool isPlanar = run < 2 * kShortRun && op.getOver().size() > 1 &&
                      !read.getIndices().empty() && usesAny(read.getIndices().back(), true);
      auto isChannel = [&](const Expr &index) {
        return index.uses(AtomKind::Index) && !usesAny(index, true);
      };
      if ((run == 0 || gainsByPadding || isPlanar) && stager.pad(read, isChannel, padding))
        if (ReadOp padded = soleRead(op.getLhs()))
          orderSum(padded);
    }
    if (runLengthOf(op) > 0)
      return;
    restorePadding(op, padding);
    Order order = indicesUsedBy(op.getLhs());
    std::erase_if(order, [&](unsigned index) { return index >= rank; });
    Loops loops(op);
    loops.dropUnitLoops(rank);
    loops.applyTo(op);
    llvm::append_range(order, orderRange(rank, rank + op.getOver().size()));
    stager.stage(op.getLhs(), order);
  }

  const Machine &machine;
  Stager stager;
};

} // namespace

Arithmetic configure(func::FuncOp function, const Machine &machine) {
  Configurer configurer(machine);
  for (Operation *op : graphOpsOf(function))
    configurer.visit(op);
  eraseDeadOps(function);
  function.walk([&](Operation *op) {
    configurer.used.f16 |=
        llvm::any_of(op->getResultTypes(), [](Type type) { return type.isF16(); });
  });
  return configurer.used;
}

} // namespace tensmith::cpu
