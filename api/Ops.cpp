// The public ops. Each checks what an importer would, and calls the compiler's op of the same name.
#include "api/BuilderState.h"
#include "compiler/builder/Convolution.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/MatMul.h"
#include "compiler/builder/Normalization.h"
#include "compiler/builder/Pooling.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

namespace tensmith::inline v1 {
namespace {

using detail::BuilderState;

template <typename Op>
Value applyToAll(std::string_view name, const std::vector<Value> &operands, Op op) {
  if (operands.empty())
    throw Error(fmt::format("{}: it needs a value", name));
  BuilderState &state = BuilderState::of(operands.front());
  return state.build(name, [&] { return state.wrap(op(state.tensorsOf(operands))); });
}

template <typename Op>
Value apply(std::string_view name, const Value &x, Op op) {
  return applyToAll(name, {x}, [&](const Tensors &operands) { return op(operands[0]); });
}

Value unary(std::string_view name, const Value &x, Scalar (*function)(Scalar)) {
  return apply(name, x, [&](Tensor tensor) { return elementwise(tensor, function); });
}

/// A number must keep its value in an integer type.
Scalar scalarOf(Builder &builder, ElementType type, const ValueOrNumber &number) {
  const int64_t *integer = std::get_if<int64_t>(&number.content);
  double value = integer ? double(*integer) : std::get<double>(number.content);
  double limit = type == ElementType::Bool ? 2 : std::exp2(8 * storageBytes(type) - isSigned(type));
  bool fits =
      (integer && type == ElementType::I64) ||
      (value == std::trunc(value) && value < limit && value >= (isSigned(type) ? -limit : 0));
  if (!isFloat(type) && !fits)
    builder.fail(fmt::format("{} does not fit {}", value, nameOf(type)));
  return integer ? constantScalar(builder, type, *integer) : constantScalar(builder, type, value);
}

/// Numbers take the type of the last value.
Value mixed(std::string_view name, const std::vector<ValueOrNumber> &operands,
            const std::function<Scalar(const Scalars &)> &function) {
  std::vector<Value> values;
  for (const ValueOrNumber &operand : operands)
    if (const auto *value = std::get_if<Value>(&operand.content))
      values.push_back(*value);
  return applyToAll(name, values, [&](const Tensors &tensors) {
    return elementwise(tensors, [&](const Scalars &elements) {
      Scalars all;
      auto next = elements.begin();
      for (const ValueOrNumber &operand : operands)
        all.push_back(std::holds_alternative<Value>(operand.content)
                          ? *next++
                          : scalarOf(elements.back().builder(), elements.back().type(), operand));
      return function(all);
    });
  });
}

Value binary(std::string_view name, const ValueOrNumber &a, const ValueOrNumber &b,
             Scalar (*function)(ScalarOrNumber, ScalarOrNumber)) {
  return mixed(name, {a, b}, [&](const Scalars &x) { return function(x[0], x[1]); });
}

Axes axesOf(Tensor x, const Integers &given) {
  auto rank = static_cast<int64_t>(x.rank());
  Axes axes;
  for (int64_t axis : given) {
    if (axis < -rank || axis >= rank)
      x.builder().fail(fmt::format("axis {} is out of range for rank {}", axis, rank));
    if (llvm::is_contained(axes, size_t((axis + rank) % rank)))
      x.builder().fail(fmt::format("axis {} is given twice", axis));
    axes.push_back((axis + rank) % rank);
  }
  return axes;
}

Axes sortedAxesOf(Tensor x, const Integers &given) {
  Axes axes = axesOf(x, given);
  llvm::sort(axes);
  return axes;
}

size_t axisOf(Tensor x, int64_t axis) { return axesOf(x, {axis}).front(); }

Window windowOf(Tensor x, const Shape &taps, const WindowOptions &options) {
  Builder &builder = x.builder();
  requireRank(x, taps.size() + 2, "the input");
  auto pick = [&](std::string_view role, const Integers &given, size_t axis, int64_t least) {
    if (!given.empty() &&
        (given.size() != taps.size() || given[axis] < least || given[axis] > INT32_MAX))
      builder.fail(fmt::format("{} must have {} numbers of at least {}, got [{}]", role,
                               taps.size(), least, fmt::join(given, ", ")));
    return given.empty() ? least : given[axis];
  };
  Window window;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    builder.require(min(taps[axis] - 1, INT32_MAX - taps[axis]), "a window cannot have {} taps",
                    {taps[axis]});
    int64_t padding = pick("the padding", options.padding, axis, 0);
    window.push_back({taps[axis], pick("the strides", options.strides, axis, 1),
                      pick("the dilations", options.dilations, axis, 1), padding, padding});
    window.back().fit(builder, x.dim(2 + axis));
  }
  return window;
}

} // namespace

// clang-format off
Value operator+(const ValueOrNumber &a, const ValueOrNumber &b) { return binary("+", a, b, tensmith::operator+); }
Value operator-(const ValueOrNumber &a, const ValueOrNumber &b) { return binary("-", a, b, tensmith::operator-); }
Value operator*(const ValueOrNumber &a, const ValueOrNumber &b) { return binary("*", a, b, tensmith::operator*); }
Value operator/(const ValueOrNumber &a, const ValueOrNumber &b) { return binary("/", a, b, tensmith::operator/); }
Value maximum(const ValueOrNumber &a, const ValueOrNumber &b) { return binary(__func__, a, b, tensmith::maximum); }
Value minimum(const ValueOrNumber &a, const ValueOrNumber &b) { return binary(__func__, a, b, tensmith::minimum); }
Value less(const ValueOrNumber &a, const ValueOrNumber &b) { return binary(__func__, a, b, tensmith::operator<); }
Value equal(const ValueOrNumber &a, const ValueOrNumber &b) { return binary(__func__, a, b, tensmith::operator==); }
Value pow(const Value &base, const ValueOrNumber &exponent) { return binary(__func__, base, exponent, tensmith::pow); }
// clang-format on

Value where(const Value &condition, const ValueOrNumber &ifTrue, const ValueOrNumber &ifFalse) {
  if (!std::holds_alternative<Value>(ifTrue.content) &&
      !std::holds_alternative<Value>(ifFalse.content))
    throw Error("where: one of the choices must be a value, to give the result its type");
  return mixed(__func__, {condition, ifTrue, ifFalse},
               [](const Scalars &x) { return select(x[0], x[1], x[2]); });
}

Value convert(const Value &x, tensmith_type type) {
  return apply(__func__, x,
               [&](Tensor t) { return tensmith::convert(t, BuilderState::of(x).typeOf(type)); });
}

Value operator-(const Value &x) { return unary("-", x, tensmith::operator-); }
Value abs(const Value &x) { return unary(__func__, x, tensmith::abs); }
Value exp(const Value &x) { return unary(__func__, x, tensmith::exp); }
Value log(const Value &x) { return unary(__func__, x, tensmith::log); }
Value sqrt(const Value &x) { return unary(__func__, x, tensmith::sqrt); }
Value sin(const Value &x) { return unary(__func__, x, tensmith::sin); }
Value cos(const Value &x) { return unary(__func__, x, tensmith::cos); }
Value tanh(const Value &x) { return unary(__func__, x, tensmith::tanh); }
Value erf(const Value &x) { return unary(__func__, x, tensmith::erf); }
Value relu(const Value &x) { return unary(__func__, x, tensmith::relu); }
Value sigmoid(const Value &x) { return unary(__func__, x, tensmith::sigmoid); }
Value gelu(const Value &x) { return unary(__func__, x, tensmith::gelu); }

Value matmul(const Value &a, const Value &b) {
  return applyToAll(__func__, {a, b}, [](const Tensors &t) { return matmul(t[0], t[1]); });
}

Value einsum(const std::string &equation, const std::vector<Value> &operands) {
  return applyToAll(__func__, operands,
                    [&](const Tensors &t) { return tensmith::einsum(equation, t); });
}

Value convolution(const Value &x, const Value &weights, const WindowOptions &window,
                  int64_t groups) {
  return applyToAll(__func__, {x, weights}, [&](const Tensors &t) {
    requireMinRank(t[1], 3, "the weights");
    t[0].builder().require(Dim(groups) - 1, "there cannot be {} groups", {groups});
    return convolution(t[0], t[1], {}, windowOf(t[0], dropFront(t[1].shape(), 2), window), groups);
  });
}

Value maxPool(const Value &x, const Integers &taps, const WindowOptions &window) {
  return apply(__func__, x, [&](Tensor t) {
    return maxPool(t, windowOf(t, {taps.begin(), taps.end()}, window));
  });
}

Value averagePool(const Value &x, const Integers &taps, const WindowOptions &window) {
  return apply(__func__, x, [&](Tensor t) {
    return averagePool(t, windowOf(t, {taps.begin(), taps.end()}, window), false);
  });
}

Value sum(const Value &x, const Integers &axes) {
  return apply(__func__, x,
               [&](Tensor t) { return reduce(t, sortedAxesOf(t, axes), Reduction::Sum); });
}

Value mean(const Value &x, const Integers &axes) {
  return apply(__func__, x, [&](Tensor t) { return mean(t, sortedAxesOf(t, axes)); });
}

Value max(const Value &x, const Integers &axes) {
  return apply(__func__, x,
               [&](Tensor t) { return reduce(t, sortedAxesOf(t, axes), Reduction::Max); });
}

Value argMax(const Value &x, int64_t axis) {
  return apply(__func__, x,
               [&](Tensor t) { return argFirst(t, axisOf(t, axis), Order::Descending); });
}

Value softmax(const Value &x, int64_t axis) {
  return apply(__func__, x, [&](Tensor t) { return softmax(t, axesOf(t, {axis})); });
}

Value layerNorm(const Value &x, double epsilon) {
  return apply(__func__, x,
               [&](Tensor t) { return layerNorm(t, axesOf(t, {-1}), epsilon, {}).result; });
}

Value reshape(const Value &x, const Sizes &shape) {
  return apply(__func__, x, [&](Tensor t) {
    Shape dims;
    for (const Size &size : shape)
      dims.push_back(BuilderState::of(x).dimOf(size));
    auto open = std::ranges::find(dims, Dim(-1));
    if (open != dims.end())
      *open = 1;
    checkLimits(t.builder(), dims);
    if (open != dims.end()) {
      t.builder().require(product(dims) - 1, "a size of -1 is ambiguous beside one of 0");
      *open = floorDiv(product(t.shape()), product(dims));
    }
    return reshape(t, dims);
  });
}

Value transpose(const Value &x, const Integers &permutation) {
  return apply(__func__, x, [&](Tensor t) {
    requireRank(t, permutation.size(), "the input");
    return transpose(t, axesOf(t, permutation));
  });
}

Value slice(const Value &x, int64_t axis, int64_t begin, int64_t end) {
  return apply(__func__, x, [&](Tensor t) {
    Dim size = t.dim(axisOf(t, axis));
    auto place = [&](int64_t bound) {
      constexpr int64_t kBeyond = int64_t{1} << 48;
      if (bound >= kBeyond || bound <= -kBeyond)
        return bound > 0 ? size : Dim(0);
      return bound < 0 ? tensmith::max(size + bound, 0) : min(size, bound);
    };
    return slice(t, axisOf(t, axis), {place(begin), tensmith::max(place(end) - place(begin), 0)});
  });
}

Value concatenate(const std::vector<Value> &pieces, int64_t axis) {
  return applyToAll(__func__, pieces,
                    [&](const Tensors &t) { return tensmith::concatenate(t, axisOf(t[0], axis)); });
}

Value gather(const Value &x, const Value &positions, int64_t axis) {
  return applyToAll(__func__, {x, positions},
                    [&](const Tensors &t) { return gather(t[0], t[1], axisOf(t[0], axis)); });
}

} // namespace tensmith::inline v1
