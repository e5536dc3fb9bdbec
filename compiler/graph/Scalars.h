// Small steps that rewrites of a region's arithmetic share.
#pragma once

#include "compiler/graph/RegionWriter.h"

namespace tensmith::graph {

/// As RegionWriter::copy, for one value of a block that has no arguments.
mlir::Value copyValue(RegionWriter &writer, mlir::Value value, const Exprs &indices,
                      const Exprs &guards = {});

/// Extends a signed integer, or truncates it.
mlir::Value resized(mlir::ImplicitLocOpBuilder &ir, mlir::Value integer, unsigned bits);
mlir::Value plus(mlir::ImplicitLocOpBuilder &ir, mlir::Value integer, int64_t constant);
/// `integer`, or `padding` where a guard is negative.
mlir::Value paddedWith(RegionWriter &writer, mlir::Value integer, const Exprs &guards,
                       int64_t padding);
std::optional<int64_t> integerConstantOf(mlir::Value value);
std::optional<double> floatConstantOf(mlir::Value value);

/// Makes an operand's region yield what `rewrite` makes of its value.
void rewriteYield(
    mlir::Region &region,
    llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &, mlir::Value)> rewrite);

} // namespace tensmith::graph
