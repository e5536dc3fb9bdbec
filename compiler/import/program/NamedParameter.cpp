#include "compiler/import/program/NamedParameter.h"

#include "compiler/builder/Parameters.h"

namespace tensmith::program {
namespace {

constexpr std::string_view kScope = "parameter scope", kName = "parameter name";

/// Elements that are narrower than a byte are packed, with the first in the lowest bits.
Tensor unpack(Tensor bytes, const Format &format, const Shape &shape) {
  Builder &builder = bytes.builder();
  int64_t perByte = 8 / format.bits;
  return builder.map(shape, [&](Indices i) {
    Index position = linearize(i, shape);
    Index bitsAbove = 8 - format.bits * (mod(position, perByte) + 1);
    Scalar highest = bytes.at({floorDiv(position, perByte)})
                     << convert(builder.valueOf(bitsAbove), format.storage);
    return highest >> (8 - format.bits);
  });
}

} // namespace

Attribute readNamedParameter(Scanner &scanner) {
  scanner.expect("<");
  std::string scope, name = scanner.string();
  if (scanner.accept("::"))
    scope = std::exchange(name, scanner.string());
  if (scanner.accept(","))
    scanner.skipBrackets();
  scanner.expect(">");
  Attributes fields;
  fields.set(kScope, {scope});
  fields.set(kName, {name});
  return {fields};
}

bool isNamedParameter(const Attribute *attribute) {
  return attribute && attribute->as<Attributes>() && attribute->as<Attributes>()->find(kName);
}

Value loadNamedParameter(Builder &builder, const Attribute &attribute, const Type &type) {
  const Attributes &fields = *attribute.as<Attributes>();
  std::string scope = fields.text(kScope, ""), name = fields.text(kName);
  const Format &format = *type.element.format;
  if (type.kind != Type::Tensor || std::ranges::count(type.shape, kDynamic) > 0)
    fail("parameter {:?} must be a tensor with a static shape", name);
  int64_t count = type.elementCount();
  if (format.bits == 2 || format.bits == 4) {
    Tensor bytes = parameter(builder, scope, name, format.storage, {(count * format.bits + 7) / 8});
    return Value::of(type.element, {unpack(bytes, format, {type.shape.begin(), type.shape.end()})});
  }
  if (format.bits != 1 && format.bits != 8 * int(storageBytes(format.storage)))
    fail("parameter {:?} cannot have type {}", name, format.name);
  std::vector<int64_t> shape = type.shape;
  if (type.element.isComplex)
    shape.push_back(2);
  return fromInterleaved(type.element, parameter(builder, scope, name, format.storage, shape));
}

} // namespace tensmith::program
