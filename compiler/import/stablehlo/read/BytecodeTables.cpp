#include "compiler/import/stablehlo/read/BytecodeTables.h"

namespace tensmith::program {
namespace {

/// The one in which ops have properties, as every artifact since StableHLO 0.15 does.
constexpr uint64_t kBytecodeVersion = 6;

enum Section : uint8_t { Strings, Dialects, EntryData, EntryOffsets, Ops, Properties = 8 };

/// By their codes. An empty one is not a number, or not supported.
constexpr std::string_view kVhloFormats[] = {
    "i1",       "",         "bf16",     "f16",        "f32",        "f64",
    "f8E4M3FN", "f8E5M2",   "",         "index",      "i4",         "i8",
    "i16",      "i32",      "i64",      "ui4",        "ui8",        "ui16",
    "ui32",     "ui64",     "",         "",           "",           "",
    "",         "",         "",         "f8E4M3FNUZ", "f8E5M2FNUZ", "f8E4M3B11FNUZ",
    "",         "i2",       "ui2",      "",           "",           "f8E4M3",
    "f8E3M4",   "f4E2M1FN", "f6E2M3FN", "f6E3M2FN",   "f8E8M0FNU"};
constexpr std::string_view kBuiltinFormats[] = {"", "index", "", "bf16", "f16", "f32", "f64"};

enum class VhloType : uint8_t {
  Complex = 1,
  Tensor = 20,
  BoundedTensor = 21,
  Token = 22,
  Tuple = 23,
  Quantized = 24,
  QuantizedPerAxis = 30,
};
enum class BuiltinType : uint8_t { Integer = 0, Complex = 9, Tensor = 13, Tuple = 15 };

enum class VhloAttribute : uint8_t {
  List = 1,
  Boolean = 2,
  Dictionary = 6,
  Float = 8,
  Integer = 9,
  String = 14,
  Tensor = 15,
};
enum class BuiltinAttribute : uint8_t {
  List = 0,
  Dictionary = 1,
  String = 2,
  Symbol = 4,
  Integer = 8,
  Float = 9,
  NameLocation = 14,
  Tensor = 18,
};

/// The cases of VHLO's enumerations, by their attribute's code.
const std::map<uint64_t, std::vector<std::string_view>> kEnumerations = {
    {3, {"EQ", "NE", "GE", "GT", "LE", "LT"}},
    {4, {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}},
    {7, {"FFT", "IFFT", "RFFT", "IRFFT"}},
    {12, {"DEFAULT", "THREE_FRY", "PHILOX"}},
    {13, {"", "UNIFORM", "NORMAL"}},
    {16, {"TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}},
};

Type scalarType(std::string_view name) {
  const Format *format = findFormat(name);
  return format ? Type{Type::Tensor, {format}} : Type{Type::Unsupported};
}

Type scalarType(std::span<const std::string_view> names, uint64_t code) {
  return scalarType(code < names.size() ? names[code] : "");
}

} // namespace

BytecodeTables::BytecodeTables(const MappedFile &bytecode) : owner(bytecode.owner) {
  ByteReader in{bytecode.bytes.substr(4)};
  if (uint64_t version = in.number(); version != kBytecodeVersion)
    fail("version {} of MLIR's bytecode is not supported; serialize for StableHLO 1.0 or later",
         version);
  in.take(in.rest.find('\0') + 1);
  std::map<uint8_t, std::string_view> sections;
  while (!in.rest.empty())
    sections.insert(in.section());
  readStrings({sections[Strings]});
  readDialects({sections[Dialects]});
  readEntries({sections[EntryOffsets]}, {sections[EntryData]});
  ByteReader blobs{sections[Properties]};
  for (size_t count = blobs.rest.empty() ? 0 : blobs.count(); count > 0; --count)
    propertyBlobs.push_back(blobs.blob());
  ops = sections[Ops];
}

// The sizes come first, last string first. Each counts a terminating zero.
void BytecodeTables::readStrings(ByteReader section) {
  std::vector<uint64_t> sizes(section.count());
  for (size_t n = sizes.size(); n-- > 0;)
    sizes[n] = section.number();
  for (uint64_t size : sizes)
    strings.push_back(section.take(size).substr(0, size - 1));
}

void BytecodeTables::readDialects(ByteReader section) {
  for (size_t count = section.count(); count > 0; --count) {
    auto [name, hasVersion] = section.numberAndFlag();
    dialects.push_back(checkedAt(strings, name));
    if (hasVersion)
      section.section();
  }
  section.number();
  while (!section.rest.empty()) {
    std::string_view dialect = checkedAt(dialects, section.number());
    for (size_t count = section.count(); count > 0; --count)
      opNames.push_back(
          fmt::format("{}.{}", dialect, checkedAt(strings, section.numberAndFlag().first)));
  }
}

void BytecodeTables::readEntries(ByteReader offsets, ByteReader data) {
  size_t attributeCount = offsets.count(), typeCount = offsets.count();
  auto fill = [&](auto &entries, size_t total) {
    while (entries.size() < total) {
      std::string_view dialect = checkedAt(dialects, offsets.number());
      for (size_t count = offsets.count(); count > 0; --count) {
        // The others are text, which no dialect here has.
        auto [size, isBinary] = offsets.numberAndFlag();
        entries.push_back({isBinary ? dialect : "", data.take(size)});
      }
    }
  };
  fill(attributes, attributeCount);
  fill(types, typeCount);
}

const Type &BytecodeTables::type(uint64_t index) {
  Nesting nesting(depth);
  Entry<Type> &entry = checkedAt(types, index);
  if (!entry.decoded)
    entry.decoded = entry.dialect == "vhlo" ? vhloType({entry.bytes})
                    : entry.dialect == "builtin"
                        ? builtinType({entry.bytes})
                        : scalarType(entry.bytes.substr(0, entry.bytes.find('\0')));
  return *entry.decoded;
}

Type BytecodeTables::vhloType(ByteReader in) {
  using enum VhloType;
  uint64_t code = in.number();
  switch (VhloType(code)) {
  case Complex:
    return complexType(in);
  case BoundedTensor:
    in.number();
    return tensorType(in);
  case Tensor:
    return tensorType(in);
  case Token:
    return {Type::Token};
  case Tuple:
    return tupleType(in);
  case Quantized:
  case QuantizedPerAxis:
    return quantizedType(in, VhloType(code) == QuantizedPerAxis);
  }
  return scalarType(kVhloFormats, code);
}

Type BytecodeTables::builtinType(ByteReader in) {
  using enum BuiltinType;
  uint64_t code = in.number();
  switch (BuiltinType(code)) {
  case Integer: {
    uint64_t widthAndSign = in.number();
    return scalarType(fmt::format("{}i{}", widthAndSign % 4 == 2 ? "u" : "", widthAndSign / 4));
  }
  case Complex:
    return complexType(in);
  case Tensor:
    return tensorType(in);
  case Tuple:
    return tupleType(in);
  }
  return scalarType(kBuiltinFormats, code);
}

Type BytecodeTables::tensorType(ByteReader in) {
  std::vector<int64_t> shape(in.count());
  for (int64_t &size : shape)
    size = std::max(in.signedNumber(), kDynamic);
  Type tensor = type(in.number());
  tensor.shape = shape;
  return tensor;
}

Type BytecodeTables::tupleType(ByteReader in) {
  Type tuple{Type::Tuple};
  for (size_t count = in.count(); count > 0; --count)
    tuple.members.push_back(type(in.number()));
  return tuple;
}

Type BytecodeTables::complexType(ByteReader in) {
  Type complex = type(in.number());
  complex.element.isComplex = true;
  return isFloat(complex.element.storage()) ? complex : Type{Type::Unsupported};
}

Type BytecodeTables::quantizedType(ByteReader in, bool perAxis) {
  bool isSigned = in.number() & 1;
  int bits = type(in.number()).element.format->bits;
  Type result = scalarType(fmt::format("{}i{}", isSigned ? "" : "u", bits));
  QuantizedType quantized{type(in.number()).element.storage()};
  auto bounds = [&] {
    quantized.lowest = in.signedNumber();
    quantized.highest = in.signedNumber();
  };
  if (perAxis) {
    quantized.axis = in.number();
    bounds();
  }
  for (size_t count = perAxis ? in.count() : 1; count > 0; --count)
    quantized.scales.push_back(std::bit_cast<double>(in.signedNumber()));
  for (size_t count = perAxis ? in.count() : 1; count > 0; --count)
    quantized.zeroPoints.push_back(in.signedNumber());
  if (!perAxis)
    bounds();
  result.element.quantized = std::make_shared<QuantizedType>(std::move(quantized));
  return result;
}

const Attribute &BytecodeTables::attribute(uint64_t index) {
  Nesting nesting(depth);
  Entry<Attribute> &entry = checkedAt(attributes, index);
  if (!entry.decoded)
    entry.decoded = entry.dialect == "vhlo"      ? vhloAttribute({entry.bytes})
                    : entry.dialect == "builtin" ? builtinAttribute({entry.bytes})
                                                 : Attribute();
  return *entry.decoded;
}

Attribute BytecodeTables::vhloAttribute(ByteReader in) {
  using enum VhloAttribute;
  uint64_t code = in.number();
  switch (VhloAttribute(code)) {
  case List:
    return list(in);
  case Boolean:
    return {int64_t{in.number() != 0}};
  case Dictionary:
    return dictionary(in);
  case Float:
  case Integer:
    return number(in);
  case String:
    return {std::string(checkedAt(strings, in.number()))};
  case Tensor:
    return elements(in);
  }
  if (!kEnumerations.contains(code))
    return {};
  return {std::string(checkedAt(kEnumerations.at(code), in.number()))};
}

Attribute BytecodeTables::builtinAttribute(ByteReader in) {
  using enum BuiltinAttribute;
  switch (BuiltinAttribute(in.number())) {
  case List:
    return list(in);
  case Dictionary:
    return dictionary(in);
  case String:
    return {std::string(checkedAt(strings, in.number()))};
  case Symbol:
  case NameLocation:
    return attribute(in.number());
  case Integer:
  case Float:
    return number(in);
  case Tensor:
    return elements(in);
  }
  return {};
}

Attribute BytecodeTables::list(ByteReader in) {
  AttributeList members(in.count());
  for (Attribute &member : members)
    member = attribute(in.number());
  return {std::move(members)};
}

Attribute BytecodeTables::dictionary(ByteReader in) {
  Attributes entries;
  for (size_t count = in.count(); count > 0; --count) {
    const auto *name = attribute(in.number()).as<std::string>();
    if (!name)
      failDamaged();
    entries.set(*name, attribute(in.number()));
  }
  return {std::move(entries)};
}

Attribute BytecodeTables::number(ByteReader in) {
  const Type &numberType = type(in.number());
  if (numberType.kind != Type::Tensor)
    return {};
  const Format &format = *numberType.element.format;
  llvm::APInt bits =
      llvm::APInt(64, format.bits <= 8 ? in.byte() : in.signedNumber()).trunc(format.bits);
  if (format.semantics)
    return {llvm::APFloat(format.semantics(), bits).convertToDouble()};
  return {isSigned(format.storage) ? bits.getSExtValue()
                                   : static_cast<int64_t>(bits.getZExtValue())};
}

Attribute BytecodeTables::elements(ByteReader in) {
  const Type &tensor = type(in.number());
  return tensor.kind == Type::Tensor ? Attribute{elementsFromRaw(tensor, in.blob(), owner)}
                                     : Attribute();
}

std::string BytecodeTables::nameOfLocation(uint64_t index) {
  const auto *name = attribute(index).as<std::string>();
  return name ? *name : "";
}

} // namespace tensmith::program
