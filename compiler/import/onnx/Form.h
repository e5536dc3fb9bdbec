#pragma once

#include "compiler/import/onnx/Value.h"

namespace tensmith::onnx {

/// What holds of a value whichever branch or step made it. The Builder's branches and loops pass
/// only tensors, and the form says which tensors stand for a sequence or an optional.
struct Form {
  /// Fails for a sequence whose items differ in type or rank.
  static Form of(Builder &builder, const Value &value);

  /// Generalizes the form to cover `other` too. Fails if types or ranks differ.
  void include(Builder &builder, const Form &other);
  /// Forgets the sizes that depend on `symbol` or on one bound after it.
  void forgetSizesFrom(const Dim &symbol);
  bool hasFixedShape() const;

  friend bool operator==(const Form &, const Form &) = default;

  bool isSequence = false, mayBeAbsent = false;
  /// Of the tensor, or of the items. Null while there has been none, as in an empty sequence.
  const DataType *type = nullptr;
  PartialShape shape;
};
using Forms = std::vector<Form>;

Forms formsOf(Builder &builder, const Values &values);
/// Form::include for each pair.
void includeAll(Builder &builder, Forms &forms, const Forms &others);

/// The tensors that stand for `values`, which `forms` cover.
Tensors flatten(Builder &builder, const Forms &forms, const Values &values);
Values unflatten(Builder &builder, const Forms &forms, const Tensors &tensors);
/// For each of those tensors, the axes whose sizes the forms leave open.
std::vector<Axes> openAxes(const Forms &forms);

} // namespace tensmith::onnx
