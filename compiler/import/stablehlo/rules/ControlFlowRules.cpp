// Composites, branches and loops.
#include "compiler/builder/Elementwise.h"
#include "compiler/import/program/ControlFlow.h"

namespace tensmith::program {
namespace {

/// A portable artifact wraps a CHLO op in a composite, whose decomposition is slower than its rule.
Values composite(Node &node) {
  std::string name = node.attributes.text("name");
  const ElementwiseRule *rule = findElementwiseRule(name);
  if (name != "chlo.top_k" && !(name.starts_with("chlo.") && rule))
    return node.importer.call(*node.importer.program.calleeOf(node.op), node.operands);
  Attributes attributes = node.attributes.dictionary("composite_attributes");
  Node inner{node.importer, node.builder, node.op, attributes, node.frame, node.operands};
  return lower(name, inner);
}

Values ifOp(Node &node) {
  return branch(node, onHost(node, node.tensor(0), ElementType::Bool), 0,
                [&] { return runNested(node, 1, {}); });
}

/// An index out of range takes the last branch.
Values caseOp(Node &node) {
  node.region(0);
  size_t last = node.op.regions.size() - 1;
  Value selector = node.tensor(0);
  if (!selector.known || node.importer.test)
    selector = Value::of(elementwise(selector.parts[0],
                                     [&](Scalar index) { return select(index < 0, last, index); }));
  Expr index = onHost(node, selector, ElementType::I32);
  std::function<Values(size_t)> from = [&](size_t n) {
    return n == last ? runNested(node, n, {})
                     : branch(node, equals(index, n) + 1, n, [&] { return from(n + 1); });
  };
  return from(0);
}

/// Whether a region, with the functions that it calls, has no inner region and at most `budget`
/// ops. Takes them off the budget.
bool isStraightAndSmall(const Program &program, const Region &region, int64_t &budget) {
  return std::ranges::all_of(region.ops, [&](const Op &op) {
    --budget;
    return budget >= 0 && op.regions.empty() &&
           (op.name != "func.call" ||
            isStraightAndSmall(program, program.function(op.attributes.text("callee")).body,
                               budget));
  });
}

/// A loop carries only the values that its body changes.
class Loop {
public:
  explicit Loop(const Node &node) : node(node), body(node.region(1)), initial(node.operands) {
    if (body.results().size() != initial.size() || body.arguments.size() != initial.size() ||
        node.region(0).arguments.size() != initial.size())
      fail("the condition and the body must take, and the body give, {} values", initial.size());
    for (size_t n = 0; n < initial.size(); ++n) {
      initial[n] = conform(initial[n], body.arguments[n].type, "a carried value");
      if (body.results()[n] != body.arguments[n].id)
        changing.push_back(n);
    }
  }

  Values build() {
    if (std::optional<Counter> counter = findCounter())
      return counted(*counter);
    auto only = [](const auto &results) {
      if (results.size() != 1)
        fail("the condition must be one i1");
      return results[0];
    };
    Values carried = pack(initial);
    if (std::optional<Values> results = scalarWhileLoop(
            node, carried, [&](const Locals &locals) { return only(evaluate(0, unpack(locals))); },
            [&](const Locals &locals) { return pack(evaluate(1, unpack(locals))); }))
      return unpack(*results);
    return unpack(whileLoop(
        node, carried,
        [&](const Values &values) { return only(runNested(node, 0, unpack(values))); },
        [&](const Values &values) { return pack(runNested(node, 1, unpack(values))); }));
  }

private:
  /// Carried value `slot` goes up by one for as long as it is less than `limit`.
  struct Counter {
    size_t slot;
    Expr start, limit;
  };

  /// A value in `region`, if it is the same on every turn.
  std::optional<Value> invariant(const Region &region, ValueId id) const {
    auto argument = std::ranges::find(region.arguments, id, &Definition::id);
    size_t slot = argument - region.arguments.begin();
    if (argument != region.arguments.end())
      return std::ranges::count(changing, slot) == 0 ? std::optional(initial[slot]) : std::nullopt;
    if (const Op *op = region.definitionOf(id))
      return op->name == "stablehlo.constant"
                 ? std::optional(node.importer.constant(op->attributes.elements("value")))
                 : std::nullopt;
    return node.frame.contains(id) ? std::optional(node.frame[id]) : std::nullopt;
  }

  bool countsUpByOne(size_t slot) const {
    const Op *next = body.definitionOf(body.results()[slot]);
    ValueId counter = body.arguments[slot].id;
    if (!next || next->name != "stablehlo.add" || next->operands.size() != 2 ||
        std::ranges::count(next->operands, counter) != 1)
      return false;
    std::optional<Value> stride = invariant(body, next->operands[next->operands[0] == counter]);
    return stride && stride->known == Exprs{1};
  }

  /// Waits for a start or a limit that depends on data.
  std::optional<Counter> findCounter() const {
    const Region &condition = node.region(0);
    const Op *test =
        condition.results().size() == 1 ? condition.definitionOf(condition.results()[0]) : nullptr;
    if (!test || test->name != "stablehlo.compare" || test->operands.size() != 2 ||
        test->attributes.text("comparison_direction") != "LT")
      return std::nullopt;
    size_t slot = std::ranges::find(condition.arguments, test->operands[0], &Definition::id) -
                  condition.arguments.begin();
    if (slot == initial.size() || !hasOneElement(initial[slot]) || initial[slot].rank() != 0 ||
        !initial[slot].element.isPlain() || !isSigned(initial[slot].element.storage()) ||
        !countsUpByOne(slot))
      return std::nullopt;
    std::optional<Value> limit = invariant(condition, test->operands[1]);
    if (!limit)
      return std::nullopt;
    Node bounds{node.importer,   node.builder, node.op,
                node.attributes, node.frame,   {initial[slot], *limit}};
    return Counter{slot, bounds.integersIn(0, 1, Node::AnySign)[0],
                   bounds.integersIn(1, 1, Node::AnySign)[0]};
  }

  /// The host counts, so it never waits for the condition.
  Values counted(const Counter &counter) {
    std::erase(changing, counter.slot);
    Element element = initial[counter.slot].element;
    auto after = [&](const Dim &steps, const Values &carried) {
      Values values = unpack(carried);
      values[counter.slot] = knownInteger(node.builder, element.storage(), counter.start + steps);
      return values;
    };
    auto turn = [&](const Dim &step, const Values &carried) {
      return pack(runNested(node, 1, after(step, carried)));
    };
    auto scalarTurn = [&](const Index &step, const Locals &carried) {
      Locals arguments = unpack(carried);
      arguments[counter.slot] = {element,
                                 store(element, {node.builder.valueOf(counter.start + step)})};
      return pack(evaluate(1, arguments));
    };
    Dim turns = max(counter.limit - counter.start, 0);
    Values carried = pack(initial);
    if (isWorthUnrolling(turns))
      for (int64_t step = 0; step < turns.constantTerm(); ++step)
        carried = turn(step, carried);
    else if (std::optional<Values> results = scalarForLoop(node, turns, carried, scalarTurn))
      carried = *results;
    else
      carried = forLoop(node, turns, carried, turn);
    return after(turns, carried);
  }

  /// JAX spells the rounds of its random generator as such a loop. Unrolled, they are one kernel.
  bool isWorthUnrolling(const Dim &turns) const {
    constexpr int64_t kMostTurns = 5;
    int64_t budget = 200;
    return turns.isConstant() && turns.constantTerm() <= kMostTurns &&
           isStraightAndSmall(node.importer.program, body, budget);
  }

  Locals evaluate(size_t region, const Locals &arguments) const {
    return ScalarEvaluator(node).run(node.region(region), arguments);
  }

  // Between all of the loop's values and those that change.

  Values pack(const Values &values) const {
    Values picked;
    for (size_t n : changing)
      picked.push_back(conform(values[n], body.arguments[n].type, "a carried value"));
    return picked;
  }

  Locals pack(const Locals &locals) const {
    Locals picked;
    for (size_t n : changing)
      picked.push_back(locals[n]);
    return picked;
  }

  template <typename List>
  List unpack(const List &changed) const {
    List values(initial.begin(), initial.end());
    for (size_t n = 0; n < changing.size(); ++n)
      values[changing[n]] = changed[n];
    return values;
  }

  const Node &node;
  const Region &body;
  Values initial;
  std::vector<size_t> changing;
};

/// The body takes a slice of each input and the carries; it gives a slice of each output and the
/// next carries.
Values scan(Node &node) {
  Builder &builder = node.builder;
  size_t inputCount = node.sizes("operandSegmentSizes", 2)[0].constantTerm();
  Values inputs = node.tensors(0, std::max<size_t>(inputCount, 1)), state;
  Values carries = node.tensors(inputs.size());
  if (node.op.results.size() < carries.size())
    fail("expected at least {} results, got {}", carries.size(), node.op.results.size());
  size_t axis = node.axis("dimension", node.tensor(0).rank());
  size_t outputCount = node.op.results.size() - carries.size();
  Dim length = inputs[0].dim(axis);
  auto requireLength = [&](const Value &x) {
    requireMinRank(x.parts[0], axis + 1, "each input and output");
    requireShape(x.parts[0], replaceAt(x.shape(), axis, length), "each input and output");
  };
  for (size_t n = 0; n < outputCount; ++n)
    state.push_back(zeros(builder, node.resultElement(n), node.resultShape(n)));
  std::ranges::for_each(joinValues(inputs, state), requireLength);
  state = joinValues(state, carries);
  auto turn = [&](const Dim &step, const Values &before) {
    Index position = node.attributes.flag("is_reverse") ? length - 1 - step : step;
    Values arguments;
    for (const Value &input : inputs)
      arguments.push_back(rearrange(input, selectView(input.shape(), axis, position)));
    arguments.insert(arguments.end(), before.begin() + outputCount, before.end());
    Values after = runNested(node, 0, arguments);
    if (after.size() != before.size() ||
        std::ranges::count(after, Type::Tensor, &Value::kind) != std::ssize(after))
      fail("the body must give {} tensors", before.size());
    for (size_t n = 0; n < after.size(); ++n) {
      requireSameElement(before[n], after[n]);
      Shape shape = n < outputCount ? dropAxes(before[n].shape(), {axis}) : before[n].shape();
      after[n] = withShape(after[n], shape, "a result of the body");
      if (n < outputCount)
        after[n].parts = builder.scatter(before[n].parts, shape, [&](Indices i) {
          return Builder::Update{insertAt(i, axis, position), after[n].at(i).parts()};
        });
    }
    return after;
  };
  return forLoop(node, length, state, turn);
}

constexpr Rule kRules[] = {
    {"stablehlo.composite", composite},
    {"stablehlo.if", ifOp},
    {"stablehlo.case", caseOp},
    {"stablehlo.while", [](Node &node) { return Loop(node).build(); }},
    {"chlo.scan", scan},
};

} // namespace

Rules controlFlowRules() { return kRules; }

} // namespace tensmith::program
