// Evaluates a region on single elements, inside a callback of the Builder: the body of a reduction,
// a sort, a scatter, a `linalg.generic` or a scalar loop.
#pragma once

#include "compiler/import/program/Rules.h"

namespace tensmith::program {

inline bool hasOneElement(const Value &x) {
  return x.kind == Type::Tensor && product(x.shape()) == Expr(1);
}

/// A value inside such a region: one element, or a tensor from outside with some elements replaced.
class Local {
public:
  /// It has no effect if a guard is negative.
  struct Update {
    Exprs position, guards;
    Number number;
  };
  using Updates = std::vector<std::shared_ptr<const Update>>;

  Local() = default;
  Local(const Element &element, Number number) : own{element, number} {}
  /// `tensor` must outlive this.
  explicit Local(const Value &tensor) : outer(&tensor) {}

  bool isSingle() const { return !outer || hasOneElement(*outer); }
  /// Fails on a tensor of several elements.
  StoredNumber stored() const {
    return outer ? StoredNumber{outer->element, outer->scalar()} : own;
  }
  /// Null if it is computed inside.
  const Value *tensor() const { return outer; }

  // For a tensor of several elements. Out of range, one reads zero and replaces nothing.

  Number at(Indices position) const;
  Local with(Indices position, Number number) const;
  const Updates &updates() const { return replaced; }

  /// Two tensors must be versions of the same one.
  friend Local select(Scalar condition, const Local &a, const Local &b);

private:
  StoredNumber own;
  const Value *outer = nullptr;
  Updates replaced;
};
using Locals = std::vector<Local>;

Locals localsOf(const Values &values);
/// Elements of the types of `like`, from their parts in turn. `partsOf` is the inverse.
Locals localsLike(const Values &like, const Scalars &parts);
Scalars partsOf(const Locals &locals);
/// An I64 with the value of `index`.
Local localOf(Builder &builder, const Index &index);

class ScalarEvaluator {
public:
  /// `position` is what `linalg.index` gives.
  explicit ScalarEvaluator(const Node &node, Exprs position = {})
      : importer(node.importer), frame(node.frame), position(std::move(position)) {}

  /// Gives the operands of the region's last op.
  Locals run(const Region &region, const Locals &arguments);
  /// A value of a region that has run, or from outside.
  Local valueOf(ValueId id) const;

private:
  ScalarEvaluator(Importer &importer, const Frame &frame) : importer(importer), frame(frame) {}

  Locals evaluate(const Op &op, const Locals &operands);
  Local evaluateOne(const Op &op, const Locals &operands);
  Locals choose(const Op &op, const Locals &operands);
  Local update(const Op &op, const Locals &operands);

  Importer &importer;
  const Frame &frame;
  Exprs position;
  std::unordered_map<ValueId, Local> locals;
};

/// Whether ScalarEvaluator may be able to run `region` in `budget` ops or fewer. Takes them off the
/// budget.
bool worksOnSingleElements(const Program &program, const Region &region, int &budget);

/// Takes and gives the stored parts of each value in turn, as the Builder's callbacks do.
class ScalarRegion {
public:
  /// Fails unless the region takes values of the types of `arguments`.
  ScalarRegion(const Node &node, const Region &region, const Values &arguments);

  Scalars operator()(const Scalars &arguments) const;
  /// For a region that combines two lists of values into a third.
  Scalars operator()(Scalars a, const Scalars &b) const;
  /// For a region that gives one boolean.
  Scalar test(const Scalars &arguments) const;

private:
  const Node &node;
  const Region &region;
};

/// The stored parts of each value's element at `indices`.
Scalars partsAt(const Values &values, Indices indices);
Scalars partsAt(const Tensors &parts, Indices indices);
/// `values` as the types of the first arguments of `region`, which may be wider.
Values promoteFor(const Region &region, Values values);
Values joinValues(Values front, const Values &back);

} // namespace tensmith::program
