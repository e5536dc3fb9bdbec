#include "compiler/import/torch/Types.h"

namespace tensmith::torch {

using program::Element;
using program::fail;
using program::kDynamic;
using program::Type;

namespace {

// <[?,4],f32>    ONNX's operators do without a rank or an element type.
Type readTensorType(program::AttributeParser &parser) {
  if (!parser.accept("<"))
    return {Type::Unsupported};
  Type type{parser.accept("*") ? Type::Unsupported : Type::Tensor};
  if (type.kind == Type::Tensor) {
    parser.expect("[");
    parser.list("]", [&] {
      bool isDynamic = parser.accept("?");
      type.shape.push_back(isDynamic ? kDynamic : parser.integer());
      if (!isDynamic && type.shape.back() < 0)
        fail("a dimension cannot be {}", type.shape.back());
    });
  }
  parser.expect(",");
  if (parser.acceptWord("unk"))
    type.kind = Type::Unsupported;
  else
    type.element = parser.type().element;
  parser.expect(">");
  return type;
}

} // namespace

Type readType(program::AttributeParser &parser) {
  std::string_view name = parser.word();
  if (name == "vtensor" || name == "tensor")
    return readTensorType(parser);
  if (name == "int")
    return numberType(ElementType::I64);
  if (name == "float")
    return numberType(ElementType::F64);
  if (name == "bool")
    return numberType(ElementType::Bool);
  if (name == "str" || name == "Device")
    return textType();
  if (name == "none")
    return {Type::Token};
  if (name == "list" || name == "tuple" || name == "optional")
    parser.skipBrackets();
  else if (name != "number")
    fail("type `!torch.{}` is not supported", name);
  return openType();
}

Type numberType(ElementType type) { return {.element = Element::of(type), .isScalar = true}; }
Type textType() { return {Type::Tensor, Element::of(ElementType::U8), {kDynamic}}; }

Type openType() { return {.kind = Type::Tuple, .shape = {kDynamic}}; }
bool isOpen(const Type &type) { return type.kind == Type::Tuple && !type.shape.empty(); }

bool hasTorchText(std::string_view text) {
  constexpr std::string_view kPrefix = "!torch.";
  constexpr std::string_view kLineEnds = "\r\n";
  for (size_t at = text.find(kPrefix); at != text.npos;
       at = text.find(kPrefix, text.find_first_of(kLineEnds, at))) {
    size_t lineStart = text.find_last_of(kLineEnds, at) + 1;
    if (text.substr(lineStart, at - lineStart).find("//") == text.npos)
      return true;
  }
  return false;
}

} // namespace tensmith::torch
