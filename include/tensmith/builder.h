// Builds a model op by op, and compiles it in this process. Link libtensmith. See docs/cpp.md.
//
// Every function here throws Error, and then leaves the builder as it was. Shapes broadcast and
// axes count from the end as in NumPy. Types are never converted unless `convert` is called.
#pragma once

#include "tensmith/runtime.h"

#include <variant>

namespace tensmith::inline v1 {
namespace detail {
struct BuilderState;
} // namespace detail

/// A dimension: a number, or the name of one that is known only at the call.
struct Size {
  Size(std::integral auto size) : number(size) {}
  Size(const char *text) : name(text) {}
  Size(std::string text) : name(std::move(text)) {}
  bool operator==(const Size &) const = default;

  int64_t number = -1;
  std::string name;
};
using Sizes = std::vector<Size>;
using Integers = std::vector<int64_t>;

/// A tensor that a function will compute. It can be used until that function ends.
class Value {
public:
  tensmith_type type() const;
  Sizes shape() const;

private:
  friend struct detail::BuilderState;
  Value(std::shared_ptr<detail::BuilderState> state, size_t number)
      : state(std::move(state)), number(number) {}

  std::shared_ptr<detail::BuilderState> state;
  size_t number;
};

struct CompileSettings {
  /// As on the command line.
  std::vector<std::string> targets = {"cpu"};
  /// Object files with kernels that the model calls.
  std::vector<std::string> link;
  /// F16 or BF16 stores an f32 model's weights and activations so.
  tensmith_type precision = TENSMITH_F32;
};

/// Compiles a model's file, in any format that `tensmith compile` reads.
Module compile(const std::filesystem::path &model, const CompileSettings &settings = {});

/// One thread may use it, and its values, at a time.
class ModelBuilder {
public:
  ModelBuilder();

  /// Ends the function so far, and begins another. The first is "main" unless this is called.
  void function(const std::string &name);

  /// Dimensions with one name must agree at the call.
  Value input(const std::string &name, tensmith_type type, const Sizes &shape);
  /// Copies the elements.
  Value constant(const TensorView &tensor);
  void output(const std::string &name, const Value &value);

  struct Result {
    tensmith_type type;
    Sizes shape;
  };
  /// Calls a linked kernel, or else an import. See docs/extending.md.
  std::vector<Value> call(const std::string &name, const std::vector<Value> &inputs,
                          const std::vector<Result> &results);

  /// Ends the function so far, and compiles all of them.
  Module compile(const CompileSettings &settings = {});

private:
  std::shared_ptr<detail::BuilderState> state;
};

/// A number takes the type of the other operand.
struct ValueOrNumber {
  ValueOrNumber(Value value) : content(std::move(value)) {}
  ValueOrNumber(double number) : content(number) {}
  ValueOrNumber(std::integral auto number) : content(static_cast<int64_t>(number)) {}

  std::variant<Value, double, int64_t> content;
};

// Elementwise.

Value operator+(const ValueOrNumber &a, const ValueOrNumber &b);
Value operator-(const ValueOrNumber &a, const ValueOrNumber &b);
Value operator*(const ValueOrNumber &a, const ValueOrNumber &b);
Value operator/(const ValueOrNumber &a, const ValueOrNumber &b);
Value maximum(const ValueOrNumber &a, const ValueOrNumber &b);
Value minimum(const ValueOrNumber &a, const ValueOrNumber &b);
Value less(const ValueOrNumber &a, const ValueOrNumber &b);
Value equal(const ValueOrNumber &a, const ValueOrNumber &b);
Value where(const Value &condition, const ValueOrNumber &ifTrue, const ValueOrNumber &ifFalse);
Value pow(const Value &base, const ValueOrNumber &exponent);
Value convert(const Value &x, tensmith_type type);
Value operator-(const Value &x);
Value abs(const Value &x);
Value exp(const Value &x);
Value log(const Value &x);
Value sqrt(const Value &x);
Value sin(const Value &x);
Value cos(const Value &x);
Value tanh(const Value &x);
Value erf(const Value &x);
Value relu(const Value &x);
Value sigmoid(const Value &x);
Value gelu(const Value &x);

// Products, and windows over a (batch, channel, spatial...) tensor.

Value matmul(const Value &a, const Value &b);
Value einsum(const std::string &equation, const std::vector<Value> &operands);

/// Each is empty, or has a number for every spatial axis. Padding goes on both sides.
struct WindowOptions {
  Integers strides, padding, dilations;
};
/// `weights` is (result channel, input channel within a group, taps...).
Value convolution(const Value &x, const Value &weights, const WindowOptions &window = {},
                  int64_t groups = 1);
/// Strides are 1 unless given. The average leaves the padding out.
Value maxPool(const Value &x, const Integers &taps, const WindowOptions &window = {});
Value averagePool(const Value &x, const Integers &taps, const WindowOptions &window = {});

// Along axes. The first four drop them.

Value sum(const Value &x, const Integers &axes);
Value mean(const Value &x, const Integers &axes);
Value max(const Value &x, const Integers &axes);
Value argMax(const Value &x, int64_t axis);
Value softmax(const Value &x, int64_t axis = -1);
/// Over the last axis, with no scale or bias.
Value layerNorm(const Value &x, double epsilon = 1e-5);

// Moving elements.

/// One size may be -1. A name must come from an input, or from `Value::shape`.
Value reshape(const Value &x, const Sizes &shape);
/// Axis `n` of the result is axis `permutation[n]` of `x`.
Value transpose(const Value &x, const Integers &permutation);
/// As `x[begin:end]` in Python, along `axis`.
Value slice(const Value &x, int64_t axis, int64_t begin, int64_t end);
Value concatenate(const std::vector<Value> &pieces, int64_t axis);
/// Replaces `axis` of `x` by the axes of `positions`. One that is out of range is clamped.
Value gather(const Value &x, const Value &positions, int64_t axis = 0);

} // namespace tensmith::inline v1
