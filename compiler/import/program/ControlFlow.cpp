#include "compiler/import/program/ControlFlow.h"

#include "compiler/builder/Checkpoint.h"
#include "compiler/builder/Elements.h"
#include "compiler/import/program/ExternalCall.h"
#include "compiler/import/program/Rules.h"

namespace tensmith::program {
namespace {

/// Puts the globals that an op stores to after the values that it passes between regions.
class Passage {
public:
  explicit Passage(const Node &node)
      : globals(node.importer.globals), names(globals.storedBy(node.op)) {}

  Values withGlobals(Values own) const {
    for (const std::string &name : names)
      own.push_back(globals.load(name));
    return own;
  }

  /// Makes the globals at the end of `all` the current ones, and gives the rest.
  Values takeGlobals(Values all) const {
    for (const std::string &name : llvm::reverse(names)) {
      globals.store(name, all.back());
      all.pop_back();
    }
    return all;
  }

private:
  Globals &globals;
  Globals::Names names;
};

Tensors carriedLike(const Values &initial, const Values &next) {
  if (next.size() != initial.size())
    fail("the body must give {} values, got {}", initial.size(), next.size());
  return flatten(next);
}

Scalar truthOf(const Local &condition) {
  Scalar truth = condition.stored().number.re;
  if (truth.type() != ElementType::Bool)
    fail("the condition must be one i1");
  return truth;
}

using ScalarStep = std::function<Locals(const Index &, const Locals &)>;

Values repeatInKernel(const Dim &turns, const Values &initial, const ScalarStep &body) {
  auto step = [&](Indices i, const Tensors &tensors) {
    Values current = unflatten(initial, tensors);
    Locals next = body(i[0], localsOf(current));
    if (next.size() != current.size())
      fail("the body must give {} values, got {}", current.size(), next.size());
    ElementWrites writes;
    size_t firstPart = 0;
    for (auto [before, after] : llvm::zip(current, next)) {
      auto write = [&](const Local::Update &update) {
        for (auto [part, scalar] : llvm::enumerate(update.number.parts()))
          writes.push_back({firstPart + part, update.position, update.guards, scalar});
      };
      if (hasOneElement(before) && after.stored().element.storedLike(before.element))
        write({Exprs(before.rank()), {}, after.stored().number});
      else if (after.tensor() == &before)
        std::ranges::for_each(llvm::make_pointee_range(after.updates()), write);
      else
        fail("a step must update the tensors that it is given");
      firstPart += before.parts.size();
    }
    return writes;
  };
  return unflatten(initial, updateInOrder(flatten(initial), {turns}, step));
}

/// What cannot be built this way is left to the host's loop, which also reports any real fault.
std::optional<Values> tryInKernel(const Node &node, const Values &carried,
                                  const std::function<Values()> &build) {
  constexpr int kMostOps = 400;
  int budget = kMostOps;
  if (carried.empty() ||
      std::ranges::count(carried, Type::Tensor, &Value::kind) != std::ssize(carried) ||
      !std::ranges::all_of(node.op.regions, [&](const Region &region) {
        return worksOnSingleElements(node.importer.program, region, budget);
      }))
    return std::nullopt;
  Checkpoint checkpoint(node.builder);
  try {
    return build();
  } catch (const Invalid &) {
    checkpoint.rollBack();
    node.importer.enter(&node.op);
    return std::nullopt;
  }
}

Values call(Node &node) {
  if (node.importer.program.callsDeclaration(node.op))
    return lowerExternalCall(node);
  return node.importer.call(*node.importer.program.calleeOf(node.op), node.operands);
}

constexpr Rule kRules[] = {{"func.call", call}, {"util.call", call}};

} // namespace

Rules callRules() { return kRules; }

Values runNested(const Node &node, size_t index, const Values &arguments) {
  Nesting nesting(node.importer.controlDepth);
  return node.importer.run(node.region(index), arguments, node.frame);
}

Expr onHost(const Node &node, const Value &value, ElementType type) {
  if (value.kind != Type::Tensor || value.element.format != &formatOf(type) ||
      product(value.shape()) != Expr(1))
    fail("the condition must be one {}", nameOf(type));
  return value.known && !node.importer.test ? value.known->front()
                                            : node.builder.readBack(value.parts[0]);
}

Value knownInteger(Builder &builder, ElementType type, const Expr &value) {
  Value result =
      Value::of(builder.map({}, [&](Indices) { return convert(builder.valueOf(value), type); }));
  result.known = Exprs{value};
  return result;
}

Values branch(const Node &node, const Expr &condition, size_t thenRegion,
              const std::function<Values()> &otherwise) {
  // A switch recurses through `otherwise` for each of its regions.
  constexpr size_t kMostBranches = 1024;
  if (node.op.regions.size() > kMostBranches)
    fail("the op can have at most {} branches", kMostBranches);
  if (condition.isConstant())
    return condition.constantTerm() > 0 ? runNested(node, thenRegion, {}) : otherwise();
  Passage passage(node);
  Values before = passage.withGlobals({}), kinds;
  auto finish = [&](Values values) {
    if (values.size() != node.op.results.size())
      fail("a branch must give {} results, got {}", node.op.results.size(), values.size());
    for (size_t n = 0; n < values.size(); ++n)
      values[n] = conform(values[n], node.op.results[n].type, "a branch's result");
    kinds = passage.withGlobals(values);
    passage.takeGlobals(before);
    return flatten(kinds);
  };
  Tensors results = node.builder.ifElse(
      condition, [&] { return finish(runNested(node, thenRegion, {})); },
      [&] { return finish(otherwise()); });
  return passage.takeGlobals(unflatten(kinds, results));
}

Values forLoop(const Node &node, const Dim &turns, const Values &initial, const LoopBody &body) {
  constexpr int64_t kMostDynamicSteps = int64_t{1} << 30;
  Passage passage(node);
  Values all = passage.withGlobals(initial);
  auto turn = [&](const Dim &step, const Tensors &tensors) {
    node.importer.mostSteps[step.asVariable(AtomKind::Symbol).value()] =
        turns.constant().value_or(kMostDynamicSteps);
    Values next = body(step, passage.takeGlobals(unflatten(all, tensors)));
    return carriedLike(all, passage.withGlobals(next));
  };
  return passage.takeGlobals(unflatten(all, node.builder.forLoop(turns, flatten(all), turn)));
}

Values whileLoop(const Node &node, const Values &initial,
                 const std::function<Value(const Values &)> &condition,
                 const std::function<Values(const Values &)> &body) {
  Passage passage(node);
  Values all = passage.withGlobals(initial);
  auto enter = [&](const Tensors &tensors) { return passage.takeGlobals(unflatten(all, tensors)); };
  auto goesOn = [&](const Tensors &tensors) {
    Value truth = condition(enter(tensors));
    if (!std::ranges::equal(llvm::reverse(flatten(passage.withGlobals({}))),
                            llvm::reverse(std::span(tensors).subspan(flatten(initial).size())), {},
                            &Tensor::opaque, &Tensor::opaque))
      fail("a loop's condition cannot store to a global");
    return onHost(node, truth, ElementType::Bool);
  };
  return enter(node.builder.whileLoop(flatten(all), goesOn, [&](const Tensors &tensors) {
    return carriedLike(all, passage.withGlobals(body(enter(tensors))));
  }));
}

std::optional<Values> scalarForLoop(const Node &node, const Dim &turns, const Values &initial,
                                    const ScalarStep &body) {
  return tryInKernel(node, initial, [&] { return repeatInKernel(turns, initial, body); });
}

// Once the condition fails, the remaining steps of a launch change nothing.
std::optional<Values> scalarWhileLoop(const Node &node, const Values &initial,
                                      const std::function<Local(const Locals &)> &condition,
                                      const std::function<Locals(const Locals &)> &body) {
  constexpr int64_t kStepsPerLaunch = 256;
  auto goesOn = [&](const Values &carried) {
    return Value::of(
        node.builder.map({}, [&](Indices) { return truthOf(condition(localsOf(carried))); }));
  };
  auto step = [&](const Index &, const Locals &old) {
    Scalar isLive = truthOf(condition(old));
    Locals after = body(old);
    for (auto [next, current] : llvm::zip(after, old))
      next = select(isLive, next, current);
    return after;
  };
  return tryInKernel(node, initial, [&] {
    return whileLoop(node, initial, goesOn, [&](const Values &carried) {
      return repeatInKernel(kStepsPerLaunch, carried, step);
    });
  });
}

} // namespace tensmith::program
