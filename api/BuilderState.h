// What the public builder's values stand for.
#pragma once

#include "compiler/Source.h"
#include "compiler/builder/Checkpoint.h"
#include "tensmith/builder.h"

#include <fmt/format.h>

#include <map>
#include <set>

namespace tensmith::inline v1::detail {

/// Gives the compiler's failures the public type.
template <typename Action>
auto publicly(Action action) {
  try {
    return action();
  } catch (const CompileError &error) {
    throw Error(error.what());
  }
}

struct [[gnu::visibility("hidden")]] BuilderState : std::enable_shared_from_this<BuilderState> {
  static BuilderState &of(const Value &value) {
    if (!value.state)
      throw Error("a value is used after it was moved from");
    return *value.state;
  }

  /// Runs `action` at a place named `op`, and undoes it if it fails.
  template <typename Action>
  auto build(std::string_view op, Action action) {
    if (functions.empty())
      begin("main");
    if (!isOpen)
      throw Error(fmt::format("{}: function {:?} has ended; begin another", op, current));
    builder.setPlace(fmt::format("function {:?}", current), "", op);
    Checkpoint before(builder);
    try {
      return action();
    } catch (const CompileError &error) {
      before.rollBack();
      throw Error(error.what());
    }
  }

  void begin(const std::string &name);
  void end();

  Value wrap(Tensor tensor);
  // These fail through `builder`.
  Tensor tensorOf(const Value &value);
  Tensors tensorsOf(const std::vector<Value> &values);
  ElementType typeOf(tensmith_type type);
  Dim dimOf(const Size &size);

  Source source;
  Builder &builder = source.builder;
  std::set<std::string> functions;
  bool isOpen = false;

  // Of the function being built.
  std::string current;
  /// Values of earlier functions have lower numbers.
  size_t firstValue = 0;
  Tensors tensors;
  /// The dimensions that users know by name.
  std::map<std::string, Dim> named;
};

} // namespace tensmith::inline v1::detail
