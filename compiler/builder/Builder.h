// Builds a program in the graph dialect. Every importer goes through here.
//
// A tensor is defined by a shape and a callback that computes one element from its indices:
//
//   Tensor transposed = builder.map({x.dim(1), x.dim(0)}, [&](Indices i) { return x.at({i[1],
//   i[0]}); });
//
// Builder has only these primitives; the op library beside it is written in terms of them. Errors
// are thrown as CompileError, and name the place last given to `setPlace`.
#pragma once

#include "compiler/base/CompileError.h"
#include "compiler/builder/Scalar.h"
#include "compiler/graph/Expr.h"

#include <memory>
#include <string>

namespace tensmith {

using Dim = Expr;
using Shape = std::vector<Dim>;
using Index = Expr;
using Indices = const std::vector<Index> &;
using Scalars = std::vector<Scalar>;

/// A handle to an immutable tensor, valid while its function is being built.
class Tensor {
public:
  Tensor() = default;
  Tensor(Builder &builder, const void *value, ElementType type)
      : owner(&builder), handle(value), elementType(type) {}

  explicit operator bool() const { return handle != nullptr; }
  ElementType type() const { return elementType; }
  Shape shape() const;
  size_t rank() const;
  Dim dim(size_t axis) const;
  Builder &builder() const { return *owner; }
  const void *opaque() const { return handle; }

  /// The element at `indices`, which the caller guarantees to be in range.
  Scalar at(Indices indices) const;
  /// The element at `indices` if no guard is negative; otherwise zero, and nothing is read.
  Scalar atIf(Indices indices, Indices guards) const;

private:
  Builder *owner = nullptr;
  const void *handle = nullptr;
  ElementType elementType = ElementType::F32;
};
using Tensors = std::vector<Tensor>;

class Builder {
public:
  /// The IR side, in BuilderState.h.
  struct State;
  explicit Builder(State &state) : irState(state) {}
  State &state() const { return irState; }

  // Places and errors.

  /// Where the ops that follow come from. `node` and `opType` may be empty.
  void setPlace(std::string_view file, std::string_view node, std::string_view opType);
  /// Throws `file: node "name" (Op): message`.
  [[noreturn]] void fail(std::string_view message) const;
  /// Demands `condition >= 0`: fails now if that cannot hold, and checks at run time if it may not.
  /// Each `{}` in `message` stands for the next of `values`. `min` and `max` act as and and or.
  void require(const Expr &condition, std::string_view message,
               const std::vector<Expr> &values = {});
  void requireEqual(const Expr &a, const Expr &b, std::string_view message,
                    const std::vector<Expr> &values = {});
  /// As users know them: `batch`, `batchx128`, and `scalar` for rank 0.
  std::string describe(const Dim &dim) const;
  std::string describe(const Shape &shape) const;

  // Functions.

  void beginFunction(std::string_view name);
  /// A size that the caller chooses, to be used as a whole dimension of an input. One name is one
  /// symbol; an empty name gives a new one.
  Dim symbol(std::string_view name);
  /// Each dimension is a constant or a symbol.
  Tensor input(std::string_view name, ElementType type, const Shape &shape);
  void output(std::string_view name, Tensor value);
  /// Like an input, but kept by the context from call to call, and zero at first. Every function
  /// gives one name the same type and static shape.
  Tensor global(std::string_view name, ElementType type, const Shape &shape);
  /// An output that takes the memory of `target`, a global or a donated input of the same type and
  /// shape. Each target gets at most one. That of a global needs no name.
  void outputInto(Tensor target, Tensor value, std::string_view name = {});
  void endFunction();

  // Constants. Elements are row-major and little-endian, a byte for each Bool, with any alignment.

  /// Copies `bytes`.
  Tensor constant(ElementType type, const std::vector<int64_t> &shape,
                  std::span<const std::byte> bytes);
  /// Refers to `bytes`, which stay valid for as long as `owner` lives.
  Tensor constant(ElementType type, const std::vector<int64_t> &shape,
                  std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

  // Tensors defined by index. `i` ranges over `shape` and `k` over `over`. Tensors cannot be made
  // inside these callbacks.

  template <typename Result>
  using Element = std::function<Result(Indices i)>;
  template <typename Result>
  using Summand = std::function<Result(Indices i, Indices k)>;
  using Combiner = std::function<Scalars(const Scalars &a, const Scalars &b)>;

  Tensor map(const Shape &shape, const Element<Scalar> &element);
  Tensors mapMany(const Shape &shape, const Element<Scalars> &elements);

  /// Folds `elements` over `over`. `combine` must be associative and commutative, since the order
  /// is the compiler's choice, and `identity` must give its identity.
  Tensors reduce(const Shape &shape, const Shape &over, const Summand<Scalars> &elements,
                 const std::function<Scalars()> &identity, const Combiner &combine);

  /// The sum over `k` of `lhs * rhs`, both converted to `accumulator` first. It is fastest when
  /// each callback is one read; zero points and scales are arithmetic on that read.
  Tensor contract(const Shape &shape, const Shape &over, ElementType accumulator,
                  const Summand<Scalar> &lhs, const Summand<Scalar> &rhs);

  /// The caller has checked that the pieces agree in type and in every other dimension.
  Tensor concatenate(const Tensors &pieces, size_t axis);

  /// Running results of `combine(earlier, element)` along `axis`, each including its own element.
  Tensors scan(const Shape &shape, size_t axis, const Element<Scalars> &elements,
               const Combiner &combine);

  /// Sorts `operands`, all of one shape, together along `axis`. Equal elements keep their order.
  Tensors sort(const Tensors &operands, size_t axis,
               const std::function<Scalar(const Scalars &a, const Scalars &b)> &lessThan);

  struct Update {
    std::vector<Index> position; ///< One that is out of range is skipped.
    Scalars values;
  };
  /// `bases`, all of one shape, after each update in `over`, in row-major order, has replaced the
  /// elements at its position by `combine(old, values)`. An empty `combine` takes the new values.
  Tensors scatter(const Tensors &bases, const Shape &over, const Element<Update> &update,
                  const Combiner &combine = {});

  // Inside a callback.

  /// The value of an index or dimension, as an I64.
  Scalar valueOf(const Index &index);
  /// An integer as an index. The caller clamps or guards it before reading there.
  Index indexFrom(Scalar integer);
  /// A Bool: whether no guard is negative.
  Scalar holds(Indices guards);

  // Control flow. Tensors made inside a branch or a body leave it only as its results.

  /// Waits for the value of a tensor with one integer or Bool element, and makes it a new symbol.
  /// A negative value counts as zero.
  Dim readBack(Tensor value);
  /// Takes the first branch if `condition > 0`. Both give tensors of the same types and ranks.
  Tensors ifElse(const Dim &condition, const std::function<Tensors()> &thenBranch,
                 const std::function<Tensors()> &elseBranch);
  /// Carried tensors keep their types and shapes.
  Tensors forLoop(const Dim &count, const Tensors &initial,
                  const std::function<Tensors(const Dim &step, const Tensors &carried)> &body);
  /// Repeats `body` while `condition` gives a positive value.
  Tensors whileLoop(const Tensors &initial,
                    const std::function<Dim(const Tensors &carried)> &condition,
                    const std::function<Tensors(const Tensors &carried)> &body);

private:
  State &irState;
};

} // namespace tensmith
