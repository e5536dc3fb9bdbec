#include "compiler/import/onnx/Form.h"

#include "compiler/builder/Elementwise.h"
#include "compiler/builder/RunTimeShapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tensmith::onnx {
namespace {

std::string describe(const Form &form) {
  return fmt::format("a {} of {} of rank {}", form.isSequence ? "sequence" : "tensor",
                     form.type->name, form.shape.size());
}

/// The tensors of a form that has a type. Anything will do for a value that is absent.
Tensors partsOf(Builder &builder, const Form &form, const Value &value) {
  if (form.isSequence && value.list())
    return value.list()->parts();
  if (form.isSequence) {
    Tensors items = value.items() ? tensorsOf(builder, *value.items()) : Tensors();
    return TensorList(builder, *form.type->storage, form.shape, items).parts();
  }
  if (value.isTensor())
    return {value.stored().tensor(builder)};
  Shape shape;
  for (const std::optional<Dim> &size : form.shape)
    shape.push_back(size.value_or(0));
  return {full(builder, *form.type->storage, shape, 0)};
}

} // namespace

Form Form::of(Builder &builder, const Value &value) {
  Form form{value.isSequence(), value.presence() != Expr(1)};
  if (value.isTensor()) {
    form.type = &value.dataType();
    form.shape.assign(value.shape().begin(), value.shape().end());
  } else if (value.list()) {
    form.type = &dataTypeOf(value.list()->type());
    form.shape = value.list()->itemShape();
  } else if (value.items()) {
    for (const Value &item : *value.items())
      form.include(builder, {true, false, &item.dataType(), of(builder, item).shape});
  }
  return form;
}

void Form::include(Builder &builder, const Form &other) {
  mayBeAbsent |= other.mayBeAbsent;
  if (type && other.type &&
      (type != other.type || shape.size() != other.shape.size() || isSequence != other.isSequence))
    builder.fail(fmt::format("one value cannot be both {} and {}: types and ranks are fixed at "
                             "compile time, so try giving input shapes with --shape",
                             describe(*this), describe(other)));
  if (isSequence != other.isSequence && (isSequence ? other.type : type))
    builder.fail("one value cannot be both a sequence and a tensor");
  isSequence |= other.isSequence;
  if (other.type) {
    shape = type ? commonShape(shape, other.shape) : other.shape;
    type = other.type;
  }
}

void Form::forgetSizesFrom(const Dim &symbol) {
  unsigned first = symbol.asVariable(AtomKind::Symbol).value();
  for (std::optional<Dim> &size : shape) {
    bool isLater = false;
    size.value_or(0).walk(
        [&](const Atom &atom) { isLater |= atom.kind == AtomKind::Symbol && atom.id >= first; });
    if (isLater)
      size.reset();
  }
}

bool Form::hasFixedShape() const {
  return std::ranges::all_of(shape, &std::optional<Dim>::has_value);
}

Forms formsOf(Builder &builder, const Values &values) {
  Forms forms;
  for (const Value &value : values)
    forms.push_back(Form::of(builder, value));
  return forms;
}

void includeAll(Builder &builder, Forms &forms, const Forms &others) {
  if (forms.size() != others.size())
    builder.fail(fmt::format("expected {} values, got {}", forms.size(), others.size()));
  for (size_t n = 0; n < forms.size(); ++n)
    forms[n].include(builder, others[n]);
}

Tensors flatten(Builder &builder, const Forms &forms, const Values &values) {
  Tensors tensors;
  for (size_t n = 0; n < forms.size(); ++n) {
    if (forms[n].mayBeAbsent)
      tensors.push_back(tensorOf(builder, values[n].presence()));
    if (forms[n].type)
      std::ranges::copy(partsOf(builder, forms[n], values[n]), std::back_inserter(tensors));
  }
  return tensors;
}

Values unflatten(Builder &builder, const Forms &forms, const Tensors &tensors) {
  std::span<const Tensor> rest = tensors;
  auto take = [&](size_t count) { return std::exchange(rest, rest.subspan(count)).first(count); };
  Values values;
  for (const Form &form : forms) {
    Dim presence = form.mayBeAbsent ? builder.readBack(take(1)[0]) : 1;
    Value value = form.isSequence ? Value::sequence(Values()) : Value::absent();
    if (form.type)
      value = form.isSequence
                  ? Value::sequence(TensorList{take(TensorList::kPartCount), form.shape})
                  : Value(take(1)[0]).storing(*form.type);
    values.push_back(value.presentIf(presence));
  }
  return values;
}

std::vector<Axes> openAxes(const Forms &forms) {
  std::vector<Axes> open;
  for (const Form &form : forms) {
    if (form.mayBeAbsent)
      open.emplace_back();
    if (!form.type)
      continue;
    if (form.isSequence) {
      std::ranges::copy(TensorList::changingAxes(), std::back_inserter(open));
      continue;
    }
    open.push_back(axisRange(0, form.shape.size()));
    std::erase_if(open.back(), [&](size_t axis) { return form.shape[axis].has_value(); });
  }
  return open;
}

} // namespace tensmith::onnx
