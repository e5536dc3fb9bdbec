#include "compiler/graph/Signature.h"

#include "compiler/graph/Graph.h"

using namespace mlir;

namespace tensmith::graph {
namespace {

constexpr StringLiteral kName = "graph.name", kType = "graph.type", kSymbols = "graph.symbols",
                        kGlobal = "graph.global", kTied = "graph.tied",
                        kModelType = "graph.model_type", kScalar = "graph.scalar",
                        kScales = "graph.scales", kZeroPoints = "graph.zero_points",
                        kAxis = "graph.quantized_axis";

DictionaryAttr attributesOf(const Port &port, Builder &builder) {
  NamedAttrList attributes;
  attributes.set(kName, builder.getStringAttr(port.name));
  attributes.set(kType, builder.getStringAttr(nameOf(port.type)));
  if (port.isGlobal)
    attributes.set(kGlobal, builder.getUnitAttr());
  if (port.tiedInput)
    attributes.set(kTied, builder.getI64IntegerAttr(*port.tiedInput));
  if (!port.modelType.empty())
    attributes.set(kModelType, builder.getStringAttr(port.modelType));
  if (port.isScalar)
    attributes.set(kScalar, builder.getUnitAttr());
  if (!port.quantization.scales.empty()) {
    attributes.set(kScales, builder.getDenseF32ArrayAttr(port.quantization.scales));
    attributes.set(kZeroPoints, builder.getDenseI32ArrayAttr(port.quantization.zeroPoints));
    attributes.set(kAxis, builder.getI64IntegerAttr(port.quantization.axis));
  }
  return attributes.getDictionary(builder.getContext());
}

PortQuantization quantizationFrom(DictionaryAttr attributes) {
  auto scales = attributes.getAs<DenseF32ArrayAttr>(kScales);
  auto zeroPoints = attributes.getAs<DenseI32ArrayAttr>(kZeroPoints);
  auto axis = attributes.getAs<IntegerAttr>(kAxis);
  if (!scales || !zeroPoints || !axis)
    return {};
  return {scales.asArrayRef(), zeroPoints.asArrayRef(), static_cast<uint32_t>(axis.getInt())};
}

Port portFrom(DictionaryAttr attributes, Type tensor, const std::string &defaultName) {
  auto name = attributes ? attributes.getAs<StringAttr>(kName) : nullptr;
  auto spelling = attributes ? attributes.getAs<StringAttr>(kType) : nullptr;
  auto matches = [&](ElementType type) {
    return spelling
               ? spelling.getValue() == StringRef(nameOf(type))
               : irTypeOf(type, tensor.getContext()) == cast<TensorType>(tensor).getElementType();
  };
  size_t type = 0;
  while (type + 1 < kElementTypeCount && !matches(ElementType(type)))
    ++type;
  auto tied = attributes ? attributes.getAs<IntegerAttr>(kTied) : nullptr;
  auto modelType = attributes ? attributes.getAs<StringAttr>(kModelType) : nullptr;
  return {name ? name.str() : defaultName,
          ElementType(type),
          attributes && attributes.contains(kGlobal),
          tied ? std::optional<unsigned>(tied.getInt()) : std::nullopt,
          modelType ? modelType.str() : "",
          attributes && attributes.contains(kScalar),
          attributes ? quantizationFrom(attributes) : PortQuantization()};
}

} // namespace

void setSignature(func::FuncOp function, const Signature &signature) {
  Builder builder(function);
  // All at once: setting one makes a new list of them all, which the context keeps.
  auto dictionariesOf = [&](const std::vector<Port> &ports) {
    SmallVector<DictionaryAttr> dictionaries;
    for (const Port &port : ports)
      dictionaries.push_back(attributesOf(port, builder));
    return dictionaries;
  };
  function.setAllArgAttrs(dictionariesOf(signature.inputs));
  function.setAllResultAttrs(dictionariesOf(signature.outputs));
  function->setAttr(kSymbols,
                    builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(signature.symbolNames)));
}

Signature signatureOf(func::FuncOp function) {
  Signature signature;
  if (auto names = function->getAttrOfType<ArrayAttr>(kSymbols))
    for (StringRef name : names.getAsValueRange<StringAttr>())
      signature.symbolNames.push_back(name.str());
  for (auto [n, type] : llvm::enumerate(function.getArgumentTypes())) {
    signature.inputs.push_back(
        portFrom(function.getArgAttrDict(n), type, "input" + std::to_string(n)));
    for (const Expr &dim : cast<TensorType>(type).getShape())
      while (dim.asVariable(AtomKind::Symbol) >= signature.symbolNames.size())
        signature.symbolNames.push_back(Expr::symbol(signature.symbolNames.size()).str());
  }
  for (auto [n, type] : llvm::enumerate(function.getResultTypes()))
    signature.outputs.push_back(
        portFrom(function.getResultAttrDict(n), type, "output" + std::to_string(n)));
  return signature;
}

unsigned publicNumberOf(const std::vector<Port> &ports, unsigned n) {
  return n - std::ranges::count_if(std::span(ports).first(n), &Port::isGlobal);
}

Type irTypeOf(ElementType type, MLIRContext *context) {
  switch (type) {
  case ElementType::F16:
    return Float16Type::get(context);
  case ElementType::BF16:
    return BFloat16Type::get(context);
  case ElementType::F32:
    return Float32Type::get(context);
  case ElementType::F64:
    return Float64Type::get(context);
  default:
    return IntegerType::get(context, type == ElementType::Bool ? 1 : 8 * storageBytes(type));
  }
}

} // namespace tensmith::graph
