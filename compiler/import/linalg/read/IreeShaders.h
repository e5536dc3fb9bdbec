// The ops and attributes with which a program for IREE declares and launches shaders of its own.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"

namespace tensmith::program {

mlir::ParseResult parseExecutableSource(mlir::OpAsmParser &parser, mlir::OperationState &state);
mlir::ParseResult parseExport(mlir::OpAsmParser &parser, mlir::OperationState &state);
mlir::ParseResult parseHalReturn(mlir::OpAsmParser &parser, mlir::OperationState &state);
/// Of `flow.dispatch` and `hal.dispatch.extern`.
mlir::ParseResult parseDispatch(mlir::OpAsmParser &parser, mlir::OperationState &state);
/// What a dispatch needs of an attribute of `hal`, in builtin attributes.
mlir::Attribute parseHalAttribute(mlir::DialectAsmParser &parser);

/// Gives each dispatch its export's attributes and its region of workgroup counts, and erases the
/// executables. A dispatch's operands are its `workload`, its `arguments`, and its results' dynamic
/// sizes.
mlir::LogicalResult resolveDispatches(mlir::ModuleOp module);

} // namespace tensmith::program
