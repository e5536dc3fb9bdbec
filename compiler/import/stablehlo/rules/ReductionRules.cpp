// Ops that apply a region to elements.
#include "compiler/builder/Reductions.h"
#include "compiler/import/program/ScalarRegion.h"
#include "compiler/import/stablehlo/rules/SlidingWindow.h"

#include <cmath>

namespace tensmith::program {
namespace {

/// The op library's reduction that a region is, if it is one.
std::optional<Reduction> plainReduction(const Region &region) {
  if (region.ops.size() != 2 || region.arguments.size() != 2)
    return std::nullopt;
  const Op &op = region.ops[0];
  const Element &element = region.arguments[0].type.element;
  std::vector<ValueId> arguments = {region.arguments[0].id, region.arguments[1].id};
  if (!element.isPlain() || region.results().size() != 1 ||
      region.definitionOf(region.results()[0]) != &op ||
      !std::ranges::is_permutation(op.operands, arguments))
    return std::nullopt;
  bool isBoolean = element.storage() == ElementType::Bool;
  if (op.name == "stablehlo.add" || (isBoolean && op.name == "stablehlo.or"))
    return Reduction::Sum;
  if (op.name == "stablehlo.multiply" || (isBoolean && op.name == "stablehlo.and"))
    return Reduction::Product;
  if (op.name == "stablehlo.maximum" || op.name == "stablehlo.minimum")
    return op.name == "stablehlo.maximum" ? Reduction::Max : Reduction::Min;
  return std::nullopt;
}

bool isIdentity(const Value &initial, Reduction reduction) {
  if (!initial.splat)
    return false;
  const Format &format = *initial.element.format;
  if (reduction == Reduction::Sum || reduction == Reduction::Product) {
    int identity = reduction == Reduction::Product;
    return format.semantics ? initial.splat->floatAt(0) == identity
                            : initial.splat->bitsAt(0) == identity;
  }
  bool isLowest = reduction == Reduction::Max;
  if (format.semantics)
    return initial.splat->floatAt(0) == (isLowest ? -HUGE_VAL : HUGE_VAL);
  int64_t lowest = isSigned(format.storage) ? llvm::minIntN(format.bits) : 0;
  return static_cast<uint64_t>(initial.splat->bitsAt(0)) ==
         lowest + (isLowest ? 0 : llvm::maxUIntN(format.bits));
}

/// The inputs of a reduction, their initial values, and the region that combines them.
class Fold {
public:
  /// Takes the first `2 * count` operands.
  Fold(const Node &node, const Region &region, size_t count)
      : builder(node.builder), inputs(promoteFor(region, node.tensors(0, count))),
        initial(promoteFor(region, node.tensors(count, 2 * count))),
        combiner(node, region, joinValues(initial, inputs)), plain(plainReduction(region)) {
    for (size_t n = 0; n < count; ++n) {
      requireShape(inputs[n].parts[0], shape(), "each input");
      requireRank(initial[n].parts[0], 0, "an initial value");
      requireSameElement(inputs[n], initial[n]);
    }
  }

  Shape shape() const { return inputs[0].shape(); }
  bool startsAtIdentity() const { return plain && isIdentity(initial[0], *plain); }

  /// Padding counts as the initial value.
  Values over(const Shape &result, const Shape &reduced,
              const Builder::Summand<WindowTap> &locate) const {
    auto elements = [&](Indices i, Indices k) { return read(locate(i, k)); };
    if (!plain)
      return unflatten(
          initial,
          builder.reduce(result, reduced, elements, [&] { return initialParts(); }, combiner));
    ElementType type = inputs[0].element.storage();
    Tensor folded = reduce(builder, result, reduced, widened(type), *plain,
                           [&](Indices i, Indices k) { return elements(i, k)[0]; });
    if (!startsAtIdentity())
      folded = elementwise(folded,
                           [&](Scalar x) { return combine(*plain, widen(initialParts()[0]), x); });
    return {Value::of(convert(folded, type))};
  }

  /// The fold of each prefix along `axis`, or of each suffix, padded to the length of the axis.
  Values running(size_t axis, bool isSuffix) const {
    auto oriented = [&](Tensors tensors) {
      if (isSuffix)
        for (Tensor &tensor : tensors)
          tensor = reverse(tensor, axis);
      return tensors;
    };
    auto step = [&](const Scalars &a, const Scalars &b) {
      return plain ? Scalars{combine(*plain, a[0], b[0])} : combiner(a, b);
    };
    auto scan = [&](const Shape &shape, size_t axis, const Builder::Element<Scalars> &elements) {
      auto wide = [&](Indices i) { return plain ? Scalars{widen(elements(i)[0])} : elements(i); };
      return builder.scan(shape, axis, wide, step);
    };
    Tensors parts = oriented(flatten(inputs));
    Tensors totals = scan(shape(), axis, [&](Indices i) { return partsAt(parts, i); });
    if (!startsAtIdentity()) {
      // The initial value counts once, and again for each padded place.
      Dim length = shape()[axis];
      Tensors paddings = scan({length}, 0, [&](Indices) { return initialParts(); });
      totals = builder.mapMany(shape(), [&](Indices i) {
        return step(partsAt(paddings, {length - 1 - i[axis]}), partsAt(totals, i));
      });
    }
    if (plain)
      totals[0] = convert(totals[0], parts[0].type());
    return unflatten(initial, oriented(totals));
  }

  Builder &builder;
  Values inputs, initial;
  ScalarRegion combiner;
  std::optional<Reduction> plain;

private:
  Scalars initialParts() const {
    Scalars parts;
    for (const Value &value : initial)
      for (Scalar part : value.scalar().parts())
        parts.push_back(part);
    return parts;
  }

  Scalars read(const WindowTap &tap) const {
    if (tap.guards.empty())
      return partsAt(inputs, tap.position);
    Scalars parts = initialParts();
    Tensors tensors = flatten(inputs);
    for (size_t n = 0; n < parts.size(); ++n)
      parts[n] =
          select(builder.holds(tap.guards), tensors[n].atIf(tap.position, tap.guards), parts[n]);
    return parts;
  }
};

size_t inputCount(const Node &node) { return std::max<size_t>(node.op.results.size(), 1); }

Values reduceOp(Node &node) {
  Fold fold(node, node.region(0), inputCount(node));
  Axes axes = node.axes("dimensions", fold.shape().size());
  std::ranges::sort(axes);
  return fold.over(dropAxes(fold.shape(), axes), pickAxes(fold.shape(), axes),
                   [&](Indices i, Indices k) { return WindowTap{mergeAxes(i, k, axes)}; });
}

/// JAX spells a running total as a window over a whole axis, padded on one side.
std::optional<Values> asRunningTotal(const Fold &fold, const SlidingWindow &window, size_t axis) {
  Exprs ones(window.input.size(), 1), none(window.padding.size());
  if (window.taps[axis] != window.input[axis] || window.strides != ones ||
      window.inputDilations != ones || window.tapDilations != ones)
    return std::nullopt;
  for (bool isSuffix : {false, true})
    if (window.padding == replaceAt(none, 2 * axis + isSuffix, window.input[axis] - 1))
      return fold.running(axis, isSuffix);
  return std::nullopt;
}

Axes axesWithSeveralTaps(const SlidingWindow &window) {
  Axes axes = axisRange(0, window.taps.size());
  std::erase_if(axes, [&](size_t axis) { return window.taps[axis] == Expr(1); });
  return axes;
}

/// `k` ranges over the taps along `axes`.
WindowTap locateAlong(const SlidingWindow &window, const Axes &axes, Indices i, Indices k) {
  return window.locate(i, mergeAxes(Exprs(i.size() - axes.size()), k, axes));
}

Values reduceWindows(const Fold &fold, WindowSpec spec) {
  SlidingWindow window(fold.builder, fold.shape(), std::move(spec));
  Axes axes = axesWithSeveralTaps(window);
  if (axes.size() == 1)
    if (std::optional<Values> totals = asRunningTotal(fold, window, axes[0]))
      return *totals;
  return fold.over(window.output, pickAxes(window.taps, axes),
                   [&](Indices i, Indices k) { return locateAlong(window, axes, i, k); });
}

WindowSpec windowAttributes(const Node &node) {
  size_t rank = node.tensor(0).rank();
  return {node.sizes("window_dimensions", rank, 1), node.sizes("window_strides", rank, 1),
          node.sizes("base_dilations", rank, 1), node.sizes("window_dilations", rank, 1),
          node.sizes("padding", 2 * rank, 0)};
}

Values reduceWindow(Node &node) {
  return reduceWindows(Fold(node, node.region(0), inputCount(node)), windowAttributes(node));
}

Values dynamicReduceWindow(Node &node) {
  size_t count = inputCount(node), rank = node.tensor(0).rank(), first = 2 * count;
  return reduceWindows(Fold(node, node.calledComputation(), count),
                       {node.integersIn(first, rank), node.integersIn(first + 1, rank),
                        node.integersIn(first + 2, rank), node.integersIn(first + 3, rank),
                        node.integersIn(first + 4, 2 * rank, Node::AnySign)});
}

Values selectAndScatter(Node &node) {
  Builder &builder = node.builder;
  const Value &x = node.tensor(0);
  Value source = promoteFor(node.region(1), {node.tensor(1)})[0];
  Value initial = promoteFor(node.region(1), {node.tensor(2)})[0];
  ScalarRegion keepsFirst(node, node.region(0), {x, x});
  ScalarRegion add(node, node.region(1), {initial, source});
  SlidingWindow window(builder, x.shape(), windowAttributes(node));
  requireShape(source.parts[0], window.output, "the source");
  Axes axes = axesWithSeveralTaps(window);
  Shape taps = pickAxes(window.taps, axes);

  // A candidate is an element, then the number of its tap, which is -1 in the padding.
  auto number = [&](const Index &index) {
    return convert(builder.valueOf(index), ElementType::I32);
  };
  auto candidate = [&](Indices i, Indices k) {
    WindowTap tap = locateAlong(window, axes, i, k);
    Scalars parts = x.atIf(tap.position, tap.guards).parts();
    parts.push_back(select(builder.holds(tap.guards), number(linearize(k, taps)), -1));
    return parts;
  };
  auto none = [&] {
    Scalars parts(x.parts.size(), constantScalar(builder, x.element.storage(), 0));
    parts.push_back(constantScalar(builder, ElementType::I32, -1));
    return parts;
  };
  auto choose = [&](const Scalars &a, const Scalars &b) {
    Scalar inOrder = a.back() < b.back();
    Scalars pair, chosen;
    for (Scalar first : {inOrder, ~inOrder})
      for (size_t n = 0; n < x.parts.size(); ++n)
        pair.push_back(select(first, a[n], b[n]));
    Scalar takesA = (b.back() < 0) | ((a.back() >= 0) & (keepsFirst.test(pair) == inOrder));
    for (size_t n = 0; n < a.size(); ++n)
      chosen.push_back(select(takesA, a[n], b[n]));
    return chosen;
  };
  Tensor chosen = builder.reduce(window.output, taps, candidate, none, choose).back();

  Value base =
      generate(builder, initial.element, x.shape(), [&](Indices) { return initial.scalar(); });
  auto update = [&](Indices i) {
    // A window that is all padding falls outside wherever its tap is.
    Exprs k = delinearize(max(builder.indexFrom(chosen.at(i)), 0), taps);
    return Builder::Update{locateAlong(window, axes, i, k).position, source.at(i).parts()};
  };
  return {Value::of(base.element, builder.scatter(base.parts, window.output, update, add))};
}

Values mapOp(Node &node) {
  Values inputs = node.tensors(0);
  Shape shape = node.tensor(0).shape();
  for (const Value &input : inputs)
    requireShape(input.parts[0], shape, "each input");
  ScalarRegion body(node, node.region(0), inputs);
  const Element &element = node.resultElement();
  return {generate(node.builder, element, shape, [&](Indices i) {
    Scalars parts = body(partsAt(inputs, i));
    if (parts.size() != element.partCount() || parts[0].type() != element.storage())
      fail("the region must give one {}", element.str());
    return Number::of(parts);
  })};
}

constexpr Rule kRules[] = {
    {"stablehlo.reduce", reduceOp},
    {"stablehlo.reduce_window", reduceWindow},
    {"@stablehlo.dynamic_reduce_window", dynamicReduceWindow},
    {"stablehlo.select_and_scatter", selectAndScatter},
    {"stablehlo.map", mapOp},
};

} // namespace

Rules reductionRules() { return kRules; }

} // namespace tensmith::program
