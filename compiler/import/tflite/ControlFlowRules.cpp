// Ops that run subgraphs, and those on resource variables.
#include "compiler/builder/Elementwise.h"
#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

std::optional<Variables::Id> handleAt(const Node &node, size_t input) {
  Value handle = node.value(input);
  if (node.info(input).type->kind != TensorType::Resource || !handle.elements() ||
      handle.elements()->empty())
    return std::nullopt;
  return handle.elements()->front().value.constant();
}

Variables::Id variableOf(const Node &node) {
  std::optional<Variables::Id> id = handleAt(node, 0);
  if (!id)
    node.fail("a variable's handle must come from VAR_HANDLE");
  return *id;
}

/// The variables that a node's subgraphs write, which pass through its branches and loops as
/// tensors after the node's own.
class CarriedState {
public:
  explicit CarriedState(const Node &node) : node(node), variables(node.importer.variables) {
    Variables::Handles handles;
    for (size_t n = node.op.selectors; n < node.inputCount(); ++n)
      handles.push_back(handleAt(node, n));
    for (size_t callee : node.op.callees)
      ids.merge(variables.writtenBy(callee, handles));
  }

  Tensors append(Tensors own) const {
    for (Variables::Id id : ids)
      own.push_back(variables.read(id));
    return own;
  }
  /// Gives the variables their values from the end of `all`, and returns the rest.
  Values restore(const Tensors &all) const {
    auto state = all.end() - std::ssize(ids);
    Values own(all.begin(), state);
    for (Variables::Id id : ids)
      variables.write(id, *state++);
    return own;
  }
  /// The subgraph's outputs, and then the state.
  Tensors call(size_t subgraph, const Values &arguments) const {
    Values outputs = node.importer.call(subgraph, arguments, node.scope);
    node.importer.setPlace(node.scope, node.op);
    return append(tensorsOf(node.builder, outputs));
  }

private:
  const Node &node;
  Variables &variables;
  Variables::Ids ids;
};

/// Positive if the one element is true.
Dim truthOf(Builder &builder, const Value &condition) {
  if (condition.type() == Bool && condition.elements() && condition.elements()->size() == 1)
    return condition.elements()->front().value;
  return builder.readBack(convert(reshape(condition.tensor(builder), {}), Bool));
}

/// Runs the first callee whose condition is positive, or else the last.
Values branch(const Node &node, const std::function<Dim(size_t)> &conditionOf) {
  if (node.op.callees.empty())
    node.fail("there is no branch");
  CarriedState state(node);
  Values arguments = node.values(1);
  Tensors before = state.append({});
  std::function<Tensors(size_t)> from = [&](size_t n) {
    auto run = [&] {
      state.restore(before);
      return state.call(node.op.callees[n], arguments);
    };
    if (n + 1 == node.op.callees.size())
      return run();
    return node.builder.ifElse(conditionOf(n), run, [&] { return from(n + 1); });
  };
  return state.restore(from(0));
}

Values lowerIf(const Node &node) {
  return branch(node, [&](size_t) { return truthOf(node.builder, node.value(0)); });
}

Values lowerCase(const Node &node) {
  constexpr size_t kMaxBranches = 256;
  if (node.op.callees.size() > kMaxBranches)
    node.fail("more than {} branches are not supported", kMaxBranches);
  Expr index = node.integer(0).value;
  return branch(node, [&](size_t n) { return equals(index, static_cast<int64_t>(n)) + 1; });
}

// What the body passes on unchanged is not carried, so that a known value stays known.
Values lowerWhile(const Node &node) {
  size_t condition = node.op.callees[0], body = node.op.callees[1];
  const Subgraph &step = node.importer.model.subgraphs[body];
  Values initial = node.values();
  if (step.inputs.size() != initial.size() || step.outputs.size() != initial.size())
    node.fail("the body must take and give {} tensors", initial.size());
  CarriedState state(node);
  Axes changing;
  for (size_t n = 0; n < initial.size(); ++n)
    if (step.outputs[n] != step.inputs[n] && !handleAt(node, n))
      changing.push_back(n);
  auto enter = [&](const Tensors &carried) {
    Values all = initial, own = state.restore(carried);
    for (size_t n = 0; n < changing.size(); ++n)
      all[changing[n]] = own[n];
    return all;
  };
  auto carry = [&](const Values &all) {
    Tensors own;
    for (size_t n : changing)
      own.push_back(all[n].tensor(node.builder));
    return state.append(own);
  };
  auto run = [&](size_t subgraph, const Tensors &carried) {
    Values outputs = node.importer.call(subgraph, enter(carried), node.scope);
    node.importer.setPlace(node.scope, node.op);
    return outputs;
  };
  auto goesOn = [&](const Tensors &carried) {
    Values outputs = run(condition, carried);
    if (outputs.size() != 1)
      node.fail("the condition must give one tensor, got {}", outputs.size());
    Tensors after = state.append({});
    if (!std::ranges::equal(after, std::span(carried).last(after.size()), {}, &Tensor::opaque,
                            &Tensor::opaque))
      node.fail("a condition that writes a variable is not supported");
    return truthOf(node.builder, outputs[0]);
  };
  return enter(node.builder.whileLoop(
      carry(initial), goesOn, [&](const Tensors &carried) { return carry(run(body, carried)); }));
}

// A loop of one step or none: unlike a branch, it copies nothing when it does not run.
Values lowerCallOnce(const Node &node) {
  Variables &variables = node.importer.variables;
  Variables::Id hasRun = variables.ofInitializer(node.op.callees[0]);
  CarriedState state(node);
  Dim steps = 1 - node.builder.readBack(variables.read(hasRun));
  if (Tensors before = state.append({}); !before.empty())
    state.restore(node.builder.forLoop(steps, before, [&](const Dim &, const Tensors &carried) {
      state.restore(carried);
      return state.call(node.op.callees[0], {});
    }));
  variables.write(hasRun, full(node.builder, Bool, {}, true));
  return {};
}

Values lowerComposite(const Node &node) {
  Values outputs = node.importer.call(node.op.callees[0], node.values(), node.scope);
  node.importer.setPlace(node.scope, node.op);
  return outputs;
}

Values lowerVarHandle(const Node &node) {
  return {Value(I64, {}, {Number{node.importer.variables.ofHandle(node.op)}})};
}

Values lowerReadVariable(const Node &node) {
  return {node.importer.variables.read(variableOf(node))};
}

Values lowerAssignVariable(const Node &node) {
  node.importer.variables.write(variableOf(node), node.stored(1));
  return {};
}

constexpr Rule kRules[] = {
    {"ASSIGN_VARIABLE", lowerAssignVariable},
    {"CALL_ONCE", lowerCallOnce},
    {"IF", lowerIf},
    {"READ_VARIABLE", lowerReadVariable},
    {"STABLEHLO_CASE", lowerCase},
    {"STABLEHLO_COMPOSITE", lowerComposite},
    {"VAR_HANDLE", lowerVarHandle},
    {"WHILE", lowerWhile},
};

} // namespace

Rules controlFlowRules() { return kRules; }

} // namespace tensmith::tflite
