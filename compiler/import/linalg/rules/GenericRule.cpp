// `linalg.generic`, and every named op, which is one too. Its form decides what it becomes:
//
//   only parallel loops                     a map
//   acc + a * b                             a contraction
//   acc combined with a term, associatively a reduction
//   anything else                           a scatter, which runs the loops as written
#include "compiler/import/program/ScalarRegion.h"

#include <cmath>

namespace tensmith::program {
namespace {

struct Combiner {
  std::string_view op;
  Scalar (*identity)(Builder &, ElementType);
};

template <int Number>
Scalar constant(Builder &builder, ElementType type) {
  return constantScalar(builder, type, Number);
}
Scalar notANumber(Builder &builder, ElementType type) { return constantScalar(builder, type, NAN); }

constexpr Combiner kCombiners[] = {
    {"arith.addf", constant<0>},      {"arith.addi", constant<0>},
    {"arith.mulf", constant<1>},      {"arith.muli", constant<1>},
    {"arith.maximumf", lowestScalar}, {"arith.minimumf", highestScalar},
    {"arith.maxnumf", notANumber},    {"arith.minnumf", notANumber},
    {"arith.maxsi", lowestScalar},    {"arith.minsi", highestScalar},
    {"arith.maxui", constant<0>},     {"arith.minui", constant<-1>},
    {"arith.ori", constant<0>},       {"arith.andi", constant<-1>},
    {"arith.xori", constant<0>},
};

size_t countUses(const Region &region, ValueId id) {
  size_t count = 0;
  for (const Op &op : region.ops) {
    count += std::ranges::count(op.operands, id);
    for (const Region &inner : op.regions)
      count += countUses(inner, id);
  }
  return count;
}

class Generic {
public:
  explicit Generic(const Node &node)
      : node(node), builder(node.builder), body(node.region(0)), operands(node.tensors(0)),
        isReduction(node.attributes.integers("is_reduction")),
        inputCount(operands.size() - node.op.results.size()) {
    for (const Attribute &map : node.attributes.list("indexing_maps"))
      if (const auto *results = map.as<AffineResults>())
        maps.push_back(*results);
    if (node.op.results.empty() || operands.empty() || maps.size() != operands.size())
      fail("the op must work on tensors, in a program that has no StableHLO");
    findLoops();
    for (size_t n = 0; n < operands.size(); ++n)
      keepInRange(operands[n], maps[n]);
  }

  Values build() {
    if (!splitLoops())
      return inOrder();
    if (reduced.empty())
      return map();
    std::vector<Accumulation> accumulations;
    for (size_t n = 0; n < node.op.results.size(); ++n) {
      std::optional<Accumulation> accumulation = findAccumulation(n);
      if (!accumulation)
        return inOrder();
      accumulations.push_back(*accumulation);
    }
    Values results;
    for (const Accumulation &accumulation : accumulations)
      results.push_back(accumulate(results.size(), accumulation));
    return results;
  }

private:
  struct Accumulation {
    const Combiner *combiner;
    ValueId term;
  };

  /// A loop is as long as the dimensions that it indexes by itself.
  void findLoops() {
    std::vector<std::optional<Dim>> extents(isReduction.size());
    for (auto [operand, map] : llvm::zip(operands, maps))
      for (auto [index, size] : llvm::zip(map, operand.shape())) {
        std::optional<unsigned> loop = index.asVariable(AtomKind::Index);
        if (!loop)
          continue;
        Dim known = extents[*loop].value_or(size);
        builder.requireEqual(known, size, "dimensions must match, got {} and {}", {known, size});
        extents[*loop] = size.isConstant() ? size : known;
      }
    for (const std::optional<Dim> &extent : extents) {
      if (!extent)
        fail("no operand gives the length of loop {}", loops.size());
      loops.push_back(*extent);
    }
  }

  /// Checks the indices that are sums of loops, and clamps the others.
  void keepInRange(const Value &operand, Exprs &map) const {
    for (auto [index, size] : llvm::zip(map, operand.shape())) {
      if (index.asVariable(AtomKind::Index))
        continue;
      Expr least = index.substituteIndices(Exprs(loops.size())), greatest = least;
      bool isLinear = true;
      for (unsigned loop = 0; loop < loops.size() && isLinear; ++loop) {
        std::optional<Expr> stride = index.strideOf(loop);
        isLinear = stride && stride->isConstant();
        if (isLinear)
          (stride->constantTerm() < 0 ? least : greatest) += *stride * (loops[loop] - 1);
      }
      if (!isLinear) {
        index = min(max(index, 0), size - 1);
        least = greatest = 0;
      }
      builder.require(max(min(least, size - 1 - greatest), -product(loops)),
                      "indices from {} to {} do not fit in a dimension of {}",
                      {least, greatest, size});
    }
  }

  /// Whether each element of each result belongs to one point of the parallel loops.
  bool splitLoops() {
    for (size_t loop = 0; loop < loops.size(); ++loop)
      if (isReduction[loop])
        reduced.push_back(loop);
    for (size_t n = operands.size(); n-- > inputCount;) {
      parallel.clear();
      for (auto [index, size] : llvm::zip(maps[n], operands[n].shape())) {
        std::optional<unsigned> loop = index.asVariable(AtomKind::Index);
        if (loop && !isReduction[*loop] && std::ranges::count(parallel, *loop) == 0)
          parallel.push_back(*loop);
        else if (index != Expr(0) || size != Expr(1))
          return false;
      }
      if (parallel.size() + reduced.size() != loops.size())
        return false;
    }
    return true;
  }

  Exprs pointAt(Indices i, Indices k = {}) const {
    Axes order = parallel;
    llvm::append_range(order, reduced);
    return mergeAxes({}, join(i, k), order);
  }

  Exprs positionIn(size_t operand, Indices point) const {
    Exprs position = maps[operand];
    for (Index &index : position)
      index = index.substituteIndices(point);
    return position;
  }

  /// What is read and never used costs nothing.
  Locals argumentsAt(Indices point) const {
    Locals arguments;
    for (size_t n = 0; n < body.arguments.size(); ++n) {
      const Value &operand = operands[n];
      arguments.emplace_back(operand.element, operand.rank() == 0
                                                  ? operand.scalar()
                                                  : operand.at(positionIn(n, point)));
    }
    return arguments;
  }

  /// `computed`, whose axes are the parallel loops, as result `n`.
  Value asResult(size_t n, const Value &computed) const {
    const Exprs &map = maps[inputCount + n];
    if (map == pickAxes(indexRange(loops.size()), parallel))
      return computed;
    Shape shape;
    for (const Expr &index : map)
      shape.push_back(index.isConstant() ? Dim(1) : index.substituteIndices(loops));
    return rearrange(computed, {shape, [&](Indices i) {
                                  Exprs source;
                                  for (size_t loop : parallel)
                                    source.push_back(
                                        i[std::ranges::find(map, Expr::index(loop)) - map.begin()]);
                                  return source;
                                }});
  }

  Values map() const {
    Values results = unflatten(
        node.tensors(inputCount), builder.mapMany(pickAxes(loops, parallel), [&](Indices i) {
          Exprs point = pointAt(i);
          return partsOf(ScalarEvaluator(node, point).run(body, argumentsAt(point)));
        }));
    for (size_t n = 0; n < results.size(); ++n) {
      results[n] = asResult(n, results[n]);
      // A fill stays known as one.
      for (auto [argument, operand] : llvm::zip(body.arguments, operands))
        if (argument.id == body.results()[n])
          results[n].splat = operand.splat;
    }
    return results;
  }

  std::optional<Accumulation> findAccumulation(size_t n) const {
    ValueId total = body.arguments[inputCount + n].id, next = body.results()[n];
    const Op *op = body.definitionOf(next);
    if (!op || countUses(body, total) != 1 || countUses(body, next) != 1 ||
        std::ranges::count(op->operands, total) != 1)
      return std::nullopt;
    const Combiner *combiner = std::ranges::find(kCombiners, op->name, &Combiner::op);
    // As a signed number, true is less than false.
    if (combiner == std::end(kCombiners) ||
        (op->name.ends_with("si") && op->results[0].type.element.storage() == ElementType::Bool))
      return std::nullopt;
    return Accumulation{combiner, op->operands[op->operands[0] == total]};
  }

  /// The loops that index the inputs from which `id` is computed.
  std::set<unsigned> loopsBehind(ValueId id) const {
    std::set<ValueId> needed = {id};
    for (const Op &op : llvm::reverse(body.ops))
      if (llvm::any_of(op.results,
                       [&](const Definition &result) { return needed.contains(result.id); }))
        needed.insert(op.operands.begin(), op.operands.end());
    std::set<unsigned> used;
    for (size_t n = 0; n < inputCount; ++n)
      for (unsigned loop = 0; loop < loops.size() && needed.contains(body.arguments[n].id); ++loop)
        if (llvm::any_of(maps[n], [&](const Expr &index) { return index.usesIndex(loop); }))
          used.insert(loop);
    return used;
  }

  /// The multiplication, if the term is one of two factors that are each used many times.
  const Op *findProduct(const Accumulation &accumulation) const {
    const Op *op = body.definitionOf(accumulation.term);
    if (!accumulation.combiner->op.starts_with("arith.add") || !op ||
        !(op->name == "arith.mulf" || op->name == "arith.muli") ||
        op->results[0].type.element.storage() == ElementType::Bool)
      return nullptr;
    std::set<unsigned> a = loopsBehind(op->operands[0]), b = loopsBehind(op->operands[1]);
    return !a.empty() && !b.empty() && a != b ? op : nullptr;
  }

  Value accumulate(size_t n, const Accumulation &accumulation) const {
    const Value &initial = operands[inputCount + n];
    ElementType type = widened(computeTypeOf(initial.element));
    Element wide = Element::of(type);
    auto termAt = [&](ValueId id) {
      return [&, id](Indices i, Indices k) {
        Exprs point = pointAt(i, k);
        ScalarEvaluator evaluator(node, point);
        evaluator.run(body, argumentsAt(point));
        auto [element, number] = evaluator.valueOf(id).stored();
        return convert(load(element, number).re, type);
      };
    };
    auto combine = [&](Scalar a, Scalar b) {
      return apply(*findElementwiseRule(accumulation.combiner->op), {}, {{wide, {a}}, {wide, {b}}},
                   wide)
          .re;
    };
    Shape shape = pickAxes(loops, parallel), over = pickAxes(loops, reduced);
    const Op *product = findProduct(accumulation);
    Tensor total =
        product
            ? builder.contract(shape, over, type, termAt(product->operands[0]),
                               termAt(product->operands[1]))
            : builder.reduce(
                  shape, over,
                  [&](Indices i, Indices k) { return Scalars{termAt(accumulation.term)(i, k)}; },
                  [&] { return Scalars{accumulation.combiner->identity(builder, type)}; },
                  [&](const Scalars &a, const Scalars &b) {
                    return Scalars{combine(a[0], b[0])};
                  })[0];
    if (accumulation.combiner->identity == constant<0> && initial.isZeros())
      return asResult(n, convert(Value::of(total), initial.element));
    return asResult(
        n, generate(builder, initial.element, shape, [&](Indices i) {
          Number start = initial.loadAt(positionIn(inputCount + n, pointAt(i, Exprs(over.size()))));
          return store(initial.element, {combine(total.at(i), convert(start.re, type))});
        }));
  }

  Values inOrder() const {
    Values results = node.tensors(inputCount);
    for (size_t n = 0; n < results.size(); ++n) {
      if (maps[inputCount + n] != maps.back())
        fail("results with different indexing maps must each be a plain reduction");
      results[n] = withShape(results[n], results[0].shape(), "each result");
    }
    Exprs point;
    auto update = [&](Indices i) {
      point = i;
      return Builder::Update{positionIn(inputCount, i)};
    };
    auto step = [&](const Scalars &old, const Scalars &) {
      Locals arguments = argumentsAt(point);
      arguments.resize(inputCount);
      llvm::append_range(arguments, localsLike(results, old));
      return partsOf(ScalarEvaluator(node, point).run(body, arguments));
    };
    return unflatten(results, builder.scatter(flatten(results), loops, update, step));
  }

  const Node &node;
  Builder &builder;
  const Region &body;
  Values operands;
  std::vector<int64_t> isReduction;
  size_t inputCount;
  std::vector<Exprs> maps;
  Shape loops;
  /// The parallel loops are in the order of the first result's axes.
  Axes parallel, reduced;
};

} // namespace

Values lowerGeneric(Node &node) { return Generic(node).build(); }

} // namespace tensmith::program
