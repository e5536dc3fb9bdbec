#include "compiler/import/program/ControlFlow.h"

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

// A scatter runs its updates in order, so one that keeps updating the same element is a loop.
Values repeatInKernel(Builder &builder, const Dim &turns, const Values &initial,
                      const std::function<Scalars(const Index &, const Locals &)> &body) {
  Values state;
  for (const Value &value : initial)
    state.push_back(reshape(value, {}));
  Index step;
  auto update = [&](Indices i) {
    step = i[0];
    return Builder::Update{};
  };
  auto advance = [&](const Scalars &old, const Scalars &) {
    return body(step, localsLike(state, old));
  };
  state = unflatten(state, builder.scatter(flatten(state), {turns}, update, advance));
  for (size_t n = 0; n < state.size(); ++n)
    state[n] = reshape(state[n], initial[n].shape());
  return state;
}

Values call(Node &node) {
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
  Passage passage(node);
  Values all = passage.withGlobals(initial);
  auto turn = [&](const Dim &step, const Tensors &tensors) {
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

bool isScalarLoop(const Node &node, const Values &carried) {
  constexpr int kMostOps = 400;
  int budget = kMostOps;
  auto isScalar = [](const Value &value) {
    return value.kind == Type::Tensor && product(value.shape()) == Expr(1);
  };
  return !carried.empty() && std::ranges::all_of(carried, isScalar) &&
         std::ranges::all_of(node.op.regions, [&](const Region &region) {
           return worksOnSingleElements(node.importer.program, region, budget);
         });
}

Values scalarForLoop(const Node &node, const Dim &turns, const Values &initial,
                     const std::function<Locals(const Index &, const Locals &)> &body) {
  return repeatInKernel(node.builder, turns, initial, [&](const Index &step, const Locals &old) {
    return partsOf(body(step, old));
  });
}

// Once the condition fails, the remaining steps of a launch change nothing.
Values scalarWhileLoop(const Node &node, const Values &initial,
                       const std::function<Local(const Locals &)> &condition,
                       const std::function<Locals(const Locals &)> &body) {
  constexpr int64_t kStepsPerLaunch = 256;
  auto goesOn = [&](const Values &carried) {
    return Value::of(
        node.builder.map({}, [&](Indices) { return truthOf(condition(localsOf(carried))); }));
  };
  auto step = [&](const Index &, const Locals &old) {
    Scalar isLive = truthOf(condition(old));
    Scalars before = partsOf(old), after = partsOf(body(old));
    for (auto [next, current] : llvm::zip(after, before))
      next = select(isLive, next, current);
    return after;
  };
  return whileLoop(node, initial, goesOn, [&](const Values &carried) {
    return repeatInKernel(node.builder, kStepsPerLaunch, carried, step);
  });
}

} // namespace tensmith::program
