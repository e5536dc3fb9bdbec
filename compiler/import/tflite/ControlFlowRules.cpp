// Ops that run subgraphs, and those on resource variables.
#include "compiler/builder/Checkpoint.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/RunTimeShapes.h"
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

Values call(const Node &node, size_t subgraph, const Values &arguments) {
  Values outputs = node.importer.call(subgraph, arguments, node.scope);
  node.importer.setPlace(node.scope, node.op);
  return outputs;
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
  Tensors run(size_t subgraph, const Values &arguments) const {
    return append(tensorsOf(node.builder, call(node, subgraph, arguments)));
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
      return state.run(node.op.callees[n], arguments);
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

class WhileLoop {
public:
  explicit WhileLoop(const Node &node)
      : node(node), body(node.importer.model.subgraphs[node.op.callees[1]]), initial(node.values()),
        state(node) {
    if (body.inputs.size() != initial.size() || body.outputs.size() != initial.size())
      node.fail("the body must take and give {} tensors", initial.size());
    // What the body passes on unchanged is not carried, so that a known value stays known.
    for (size_t n = 0; n < initial.size(); ++n)
      if (body.outputs[n] != body.inputs[n] && !handleAt(node, n))
        carriedInputs.push_back(n);
  }

  /// Sizes are taken to stay, until the body shows that one does not.
  Values build() {
    Tensors start = carry(initial);
    if (start.empty())
      node.fail("the loop changes nothing, so it never ends or never starts");
    changingAxes.resize(start.size());
    for (;;) {
      Checkpoint checkpoint(node.builder);
      try {
        return enter(resizingLoop(
            start, changingAxes, [&](const Tensors &carried) { return goesOn(carried); },
            [&](const Tensors &carried) { return step(carried); }));
      } catch (const SizeChanges &) {
        checkpoint.rollBack();
      }
    }
  }

private:
  struct SizeChanges {};

  Values enter(const Tensors &carried) const {
    Values all = initial, own = state.restore(carried);
    for (size_t n = 0; n < own.size(); ++n)
      all[carriedInputs[n]] = own[n];
    return all;
  }

  Tensors carry(const Values &all) const {
    Tensors own;
    for (size_t n : carriedInputs)
      own.push_back(all[n].tensor(node.builder));
    return state.append(own);
  }

  Dim goesOn(const Tensors &carried) const {
    Values outputs = call(node, node.op.callees[0], enter(carried));
    if (outputs.size() != 1)
      node.fail("the condition must give one tensor, got {}", outputs.size());
    Tensors after = state.append({});
    if (!std::ranges::equal(after, std::span(carried).last(after.size()), {}, &Tensor::opaque,
                            &Tensor::opaque))
      node.fail("a condition that writes a variable is not supported");
    return truthOf(node.builder, outputs[0]);
  }

  Tensors step(const Tensors &carried) {
    Tensors next = carry(call(node, node.op.callees[1], enter(carried)));
    bool hasFoundMore = false;
    for (size_t n = 0; n < carriedInputs.size(); ++n) {
      const std::vector<int64_t> &declared = body.tensors[body.inputs[carriedInputs[n]]].signature;
      for (size_t axis = 0; axis < std::min(carried[n].rank(), next[n].rank()); ++axis) {
        Dim growth = next[n].dim(axis) - carried[n].dim(axis);
        bool mayChange = growth.isConstant() || (axis < declared.size() && declared[axis] < 0);
        if (growth != Expr(0) && mayChange && std::ranges::count(changingAxes[n], axis) == 0) {
          changingAxes[n].push_back(axis);
          hasFoundMore = true;
        }
      }
    }
    if (hasFoundMore)
      throw SizeChanges();
    return next;
  }

  const Node &node;
  const Subgraph &body;
  Values initial;
  CarriedState state;
  std::vector<size_t> carriedInputs;
  std::vector<Axes> changingAxes;
};

// A loop of one step or none: unlike a branch, it copies nothing when it does not run.
Values lowerCallOnce(const Node &node) {
  Variables &variables = node.importer.variables;
  Variables::Id hasRun = variables.ofInitializer(node.op.callees[0]);
  CarriedState state(node);
  Dim steps = 1 - node.builder.readBack(variables.read(hasRun));
  if (Tensors before = state.append({}); !before.empty())
    state.restore(node.builder.forLoop(steps, before, [&](const Dim &, const Tensors &carried) {
      state.restore(carried);
      return state.run(node.op.callees[0], {});
    }));
  variables.write(hasRun, full(node.builder, Bool, {}, true));
  return {};
}

Values lowerComposite(const Node &node) { return call(node, node.op.callees[0], node.values()); }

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
    {"WHILE", [](const Node &node) { return WhileLoop(node).build(); }},
};

} // namespace

Rules controlFlowRules() { return kRules; }

} // namespace tensmith::tflite
