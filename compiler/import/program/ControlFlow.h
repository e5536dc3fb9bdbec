// Branches and loops over Values. They also carry the globals that the op stores to.
#pragma once

#include "compiler/import/program/ScalarRegion.h"

namespace tensmith::program {

/// Runs a region of `node` that may run other than once.
Values runNested(const Node &node, size_t index, const Values &arguments);
/// The value of a tensor with one `type`, for the host. A negative one may count as zero.
Expr onHost(const Node &node, const Value &value, ElementType type);
/// A tensor of rank 0 that is known to hold `value`.
Value knownInteger(Builder &builder, ElementType type, const Expr &value);

/// Runs region `thenRegion` if `condition` is positive.
Values branch(const Node &node, const Expr &condition, size_t thenRegion,
              const std::function<Values()> &otherwise);

// In loops, carried values keep their types and shapes.

using LoopBody = std::function<Values(const Dim &step, const Values &carried)>;
Values forLoop(const Node &node, const Dim &turns, const Values &initial, const LoopBody &body);
/// `condition` gives one i1.
Values whileLoop(const Node &node, const Values &initial,
                 const std::function<Value(const Values &)> &condition,
                 const std::function<Values(const Values &)> &body);

// These build a loop only if it computes single elements, and changes any larger tensor that it
// carries one element at a time.

/// One kernel.
std::optional<Values>
scalarForLoop(const Node &node, const Dim &turns, const Values &initial,
              const std::function<Locals(const Index &step, const Locals &)> &body);
/// One kernel, which the host launches again for each few hundred steps.
std::optional<Values> scalarWhileLoop(const Node &node, const Values &initial,
                                      const std::function<Local(const Locals &)> &condition,
                                      const std::function<Locals(const Locals &)> &body);

} // namespace tensmith::program
