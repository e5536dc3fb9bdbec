// Each processor's way to multiply the groups of a Dot, and fixed-point numbers.
#pragma once

#include "compiler/codegen/cpu/Dot.h"

namespace tensmith::cpu {

/// Whether the processor has no way, so that a tile takes the elements of a group one at a time.
bool splitsGroups(const Machine &machine, const Dot &dot);
/// Element `n` of each lane's group, widened to a sum's type.
mlir::Value elementOfGroups(KernelWriter &writer, const Dot &dot, mlir::Value groups, int64_t n);

/// The registers that a step takes, besides the tile's and one for each operand.
int64_t spareRegisters(const Machine &machine, const Dot &dot);

/// `a` and `b` have a group of elements for each lane of `sums`.
mlir::Value addGroups(KernelWriter &writer, const Dot &dot, mlir::Value a, mlir::Value b,
                      mlir::Value sums);

/// With `hasMatrixDot`: adds the product of two rows and two columns, of eight bytes each.
mlir::Value addSquare(KernelWriter &writer, mlir::Value rows, mlir::Value columns,
                      mlir::Value sums);

/// `(a * b + 2^30) >> 31` of i32, saturated, with no lane of 64 bits.
mlir::Value fixedProduct(KernelWriter &writer, mlir::Value a, mlir::Value b);

} // namespace tensmith::cpu
