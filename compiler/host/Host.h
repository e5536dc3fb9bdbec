// The host dialect. Host.td describes it.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "compiler/host/HostDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/host/HostTypes.h.inc"

#define GET_OP_CLASSES
#include "compiler/host/HostOps.h.inc"
