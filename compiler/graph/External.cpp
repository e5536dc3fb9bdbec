#include "compiler/graph/External.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tensmith::graph {
namespace {

constexpr StringLiteral kMark = "graph.weight";

} // namespace

ElementsAttr newExternal(TensorType type, StringRef kind) {
  MLIRContext *context = type.getContext();
  Type element = type.getElementType();
  auto stored = RankedTensorType::get(
      llvm::map_to_vector(type.getShape(), [](const Expr &dim) { return dim.constantTerm(); }),
      element.isInteger(1) ? IntegerType::get(context, 8) : element);
  std::string name =
      kind.str() + std::to_string(context->getLoadedDialect<GraphDialect>()->resourceCount++);
  return DenseResourceElementsAttr::get(
      stored, DenseResourceElementsHandle::getManagerInterface(context).insert(name));
}

bool isExternal(ElementsAttr value) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  return resource && !resource.getRawHandle().getBlob();
}

void setMark(ConstantOp constant, const WeightMark &mark) {
  Builder builder(constant);
  constant->setAttr(
      kMark, builder.getArrayAttr(
                 {builder.getStringAttr(mark.scope), builder.getStringAttr(mark.name),
                  builder.getDenseI64ArrayAttr({int64_t(mark.type), mark.source, mark.isFixed})}));
}

std::optional<WeightMark> takeMark(ConstantOp constant) {
  auto fields = cast_if_present<ArrayAttr>(constant->removeAttr(kMark));
  if (!fields)
    return std::nullopt;
  auto numbers = cast<DenseI64ArrayAttr>(fields[2]);
  return WeightMark{cast<StringAttr>(fields[0]).str(), cast<StringAttr>(fields[1]).str(),
                    ElementType(numbers[0]), numbers[1], numbers[2] != 0};
}

} // namespace tensmith::graph
