#include "compiler/import/onnx/Loop.h"

#include "compiler/builder/Checkpoint.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/RunTimeShapes.h"

#include "llvm/Support/SaveAndRestore.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

using enum ElementType;

bool isKnownTrue(const Value &condition) {
  const Numbers *known = condition.elements();
  return known && known->size() == 1 && known->front().value == Expr(1);
}

Dim newSymbol(Builder &builder) { return builder.readBack(full(builder, I64, {}, 0)); }

/// Where the steps leave a stacked output: in its final place if its size is known, else in a list.
Value emptyStack(Builder &builder, const Form &item, const std::optional<Dim> &count) {
  if (!count || !item.hasFixedShape())
    return Value::sequence(TensorList(builder, *item.type->storage, item.shape, {}));
  Shape shape = {*count};
  for (const std::optional<Dim> &size : item.shape)
    shape.push_back(*size);
  return full(builder, *item.type->storage, shape, 0);
}

Value pushed(Builder &builder, const Value &stack, const Dim &step, Tensor item) {
  if (const TensorList *list = stack.list())
    return Value::sequence(list->inserted(list->length(), item));
  return updateAt(stack.tensor(builder), step, item);
}

} // namespace

Loop::Loop(Node &node, Values initial, Body body)
    : node(node), builder(node.builder), initial(std::move(initial)), body(std::move(body)),
      carriedForms(formsOf(builder, this->initial)) {
  // This ends, since forms only grow more general.
  while (!probe()) {
  }
}

Loop::Step Loop::takeStep(const Dim &step, const Values &carried) {
  Exprs &steps = node.importer.loopSteps;
  llvm::SaveAndRestore outerSteps(steps, join(steps, {step}));
  Step result = body(step, carried);
  if (result.outputs.size() < carried.size())
    node.fail("its body gives too few outputs");
  return result;
}

bool Loop::probe() {
  Checkpoint checkpoint(builder);
  Dim step = newSymbol(builder);
  Tensors tensors = flatten(builder, carriedForms, initial);
  std::vector<Axes> open = openAxes(carriedForms);
  for (size_t n = 0; n < tensors.size(); ++n) {
    Shape shape = tensors[n].shape();
    for (size_t axis : open[n])
      shape[axis] = newSymbol(builder);
    tensors[n] = full(builder, tensors[n].type(), shape, 0);
  }
  Step result = takeStep(step, unflatten(builder, carriedForms, tensors));
  stops = result.goesOn && !isKnownTrue(result.goesOn);
  Forms forms = formsOf(builder, result.outputs), before = carriedForms;
  checkpoint.rollBack();

  for (Form &form : forms)
    form.forgetSizesFrom(step);
  stackedForms.assign(forms.begin() + std::ssize(initial), forms.end());
  if (std::ranges::any_of(stackedForms,
                          [](const Form &f) { return !f.type || f.isSequence || f.mayBeAbsent; }))
    node.fail("only tensors can be stacked");
  forms.resize(initial.size());
  includeAll(builder, carriedForms, forms);
  return carriedForms == before;
}

Values Loop::run(const Dim &limit) {
  Values values = initial;
  Forms forms = carriedForms;
  for (const Form &item : stackedForms) {
    values.push_back(emptyStack(builder, item, stops ? std::nullopt : std::optional(limit)));
    forms.push_back(Form::of(builder, values.back()));
  }
  auto advance = [&](const Dim &step, const Tensors &tensors) {
    Values now = unflatten(builder, forms, tensors);
    Step next = takeStep(step, {now.begin(), now.begin() + std::ssize(initial)});
    for (size_t n = initial.size(); n < now.size(); ++n)
      next.outputs[n] = pushed(builder, now[n], step, next.outputs[n].stored().tensor(builder));
    return std::pair(flatten(builder, forms, next.outputs), next.goesOn);
  };

  Tensors tensors = flatten(builder, forms, values);
  std::vector<Axes> open = openAxes(forms);
  if (!stops && std::ranges::all_of(open, &Axes::empty)) {
    tensors = builder.forLoop(limit, tensors, [&](const Dim &step, const Tensors &now) {
      return advance(step, now).first;
    });
  } else {
    // The last tensor is the number of the next step. To stop, the body sets it to the limit.
    tensors.push_back(full(builder, I64, {}, 0));
    open.emplace_back();
    auto stepsLeft = [&](const Tensors &now) { return limit - builder.readBack(now.back()); };
    tensors = resizingLoop(tensors, open, stepsLeft, [&](const Tensors &now) {
      Dim step = builder.readBack(now.back());
      auto [next, condition] = advance(step, now);
      Tensor goesOn = stops ? reshape(condition.tensor(builder), {}) : full(builder, Bool, {}, 1);
      requireType(goesOn, Bool, "the condition");
      next.push_back(elementwise(goesOn, [&](Scalar holds) {
        return select(holds, builder.valueOf(step + 1), builder.valueOf(limit));
      }));
      return next;
    });
  }

  values = unflatten(builder, forms, tensors);
  for (size_t n = 0; n < stackedForms.size(); ++n) {
    Value &stack = values[initial.size() + n];
    stack = (stack.list() ? stack.list()->stacked() : stack).storing(*stackedForms[n].type);
  }
  return values;
}

} // namespace tensmith::onnx
