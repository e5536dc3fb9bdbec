// Structured control flow. The reader has turned branches between blocks into this.
#include "compiler/import/program/ControlFlow.h"

namespace tensmith::program {
namespace {

Values ifOp(Node &node) {
  return branch(node, onHost(node, node.tensor(0), ElementType::Bool), 0,
                [&] { return node.region(1).ops.empty() ? Values() : runNested(node, 1, {}); });
}

/// The default is region 0.
Values indexSwitch(Node &node) {
  Expr index = node.integersIn(0, 1, Node::AnySign)[0];
  std::vector<int64_t> cases = node.attributes.integers("cases");
  node.region(cases.size());
  std::function<Values(size_t)> from = [&](size_t n) {
    return n == cases.size()
               ? runNested(node, 0, {})
               : branch(node, equals(index, cases[n]) + 1, n + 1, [&] { return from(n + 1); });
  };
  return from(0);
}

/// `values` as a region's arguments have them, so that a loop starts with the shapes that it keeps.
Values conformTo(const Region &region, Values values) {
  if (values.size() > region.arguments.size())
    fail("expected {} arguments, got {}", region.arguments.size(), values.size());
  for (auto [value, argument] : llvm::zip(llvm::reverse(values), llvm::reverse(region.arguments)))
    value = conform(value, argument.type, "a carried value");
  return values;
}

Values forOp(Node &node) {
  Builder &builder = node.builder;
  Expr start = node.integersIn(0, 1, Node::AnySign)[0],
       end = node.integersIn(1, 1, Node::AnySign)[0];
  Expr stride = node.integersIn(2, 1)[0];
  builder.require(stride - 1, "a loop's step must be positive");
  if (node.attributes.flag("unsignedCmp"))
    builder.require(min(start, end), "an unsigned loop's bounds must fit in the signed type");
  Dim turns = ceilDiv(max(end - start, 0), stride);
  const Element &counter = node.tensor(0).element;
  Values initial = conformTo(node.region(0), node.tensors(3));
  auto scalarStep = [&](const Index &step, Locals arguments) {
    arguments.emplace(arguments.begin(), counter,
                      store(counter, {builder.valueOf(start + step * stride)}));
    return ScalarEvaluator(node).run(node.region(0), arguments);
  };
  if (std::optional<Values> results = scalarForLoop(node, turns, initial, scalarStep))
    return *results;
  return forLoop(node, turns, initial, [&](const Dim &step, const Values &carried) {
    return runNested(
        node, 0,
        joinValues({knownInteger(builder, counter.storage(), start + step * stride)}, carried));
  });
}

// The first region gives the condition, then the values for the second. The loop carries all of
// those, and each step runs the second region and then the first.
Values whileOp(Node &node) {
  Values first = runNested(node, 0, node.operands);
  if (first.empty())
    fail("the first region must give a condition");
  auto condition = [](const auto &carried) { return carried.front(); };
  auto scalarStep = [&](const Locals &carried) {
    ScalarEvaluator evaluator(node);
    return evaluator.run(node.region(0),
                         evaluator.run(node.region(1), {carried.begin() + 1, carried.end()}));
  };
  auto step = [&](const Values &carried) {
    return runNested(node, 0, runNested(node, 1, {carried.begin() + 1, carried.end()}));
  };
  std::optional<Values> last = scalarWhileLoop(node, first, condition, scalarStep);
  if (!last)
    last = whileLoop(node, first, condition, step);
  return {last->begin() + 1, last->end()};
}

Values assertOp(Node &node) {
  std::string message = node.attributes.text("msg");
  std::erase_if(message, [](char c) { return c == '{' || c == '}'; });
  const Value &holds = node.tensor(0);
  Expr truth = onHost(node, holds, ElementType::Bool);
  // In a branch that is never taken, a condition that is plainly false is no fault.
  if (truth == Expr(0) && node.importer.controlDepth > 0)
    truth = node.builder.readBack(holds.parts[0]);
  node.builder.require(truth - 1, message);
  return {};
}

Values poison(Node &node) {
  Shape shape;
  for (int64_t size : node.resultType().shape)
    shape.emplace_back(std::max<int64_t>(size, 0));
  return {zeros(node.builder, node.resultElement(), shape)};
}

constexpr Rule kRules[] = {
    {"scf.if", ifOp},
    {"scf.index_switch", indexSwitch},
    {"scf.for", forOp},
    {"scf.while", whileOp},
    {"scf.execute_region",
     [](Node &node) { return node.importer.run(node.region(0), {}, node.frame); }},
    {"cf.assert", assertOp},
    {"ub.poison", poison},
};

} // namespace

Rules scfRules() { return kRules; }

} // namespace tensmith::program
