#include "compiler/host/Host.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "compiler/host/HostDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/host/HostTypes.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/host/HostOps.cpp.inc"

using namespace mlir;

namespace tensmith::host {

void HostDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "compiler/host/HostOps.cpp.inc"
      >();
}

LogicalResult ConstantOp::verify() {
  if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(getValue()))
    return emitOpError("needs dense elements or a dense resource");
  Type element = getValue().getElementType();
  if (!element.isIntOrFloat() || element.getIntOrFloatBitWidth() % 8 != 0)
    return emitOpError("needs elements of whole bytes, got ") << element;
  return success();
}

LogicalResult LaunchOp::verify() {
  if (getBuffers().size() != getOffsets().size())
    return emitOpError("needs one offset for each buffer");
  return success();
}

LogicalResult LoadOp::verify() {
  if (!llvm::is_contained({1u, 8u, 16u, 32u, 64u}, getElementType().getIntOrFloatBitWidth()))
    return emitOpError("cannot read an element of type ") << getElementType();
  return success();
}

} // namespace tensmith::host
