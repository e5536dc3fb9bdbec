#include "compiler/import/stablehlo/read/BytecodeTables.h"

#include "compiler/import/stablehlo/read/AttributeParser.h"

#include "llvm/ADT/StringExtras.h"

namespace tensmith::program {
namespace {

/// The one in which ops have properties, as every artifact since StableHLO 0.15 does.
constexpr uint64_t kBytecodeVersion = 6;

enum Section : uint8_t {
  Strings,
  Dialects,
  EntryData,
  EntryOffsets,
  Ops,
  ResourceData,
  ResourceOffsets,
  Properties = 8
};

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
constexpr uint64_t kFirstSmallFloat = 22;
constexpr std::string_view kBuiltinSmallFloats[] = {
    "f8E5M2", "f8E4M3",   "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E4M3B11FNUZ",
    "f8E3M4", "f4E2M1FN", "f6E2M3FN", "f6E3M2FN",   "f8E8M0FNU"};

enum class VhloType : uint8_t {
  Complex = 1,
  Tensor = 20,
  BoundedTensor = 21,
  Token = 22,
  Tuple = 23,
  Quantized = 24,
  QuantizedPerAxis = 30,
};
enum class BuiltinType : uint8_t {
  Integer = 0,
  Complex = 9,
  Tensor = 13,
  BoundedTensor = 14,
  Tuple = 15
};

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
  TypeValue = 6,
  Unit = 7,
  Integer = 8,
  Float = 9,
  NameLocation = 14,
  Resource = 16,
  Array = 17,
  Tensor = 18,
  Sparse = 20,
};

enum class ShardyAttribute : uint8_t {
  ManualAxes = 0,
  MeshAxis = 1,
  Mesh = 2,
  AxisReference = 4,
  Dimension = 5,
  Sharding = 6,
  Shardings = 7,
  UnreducedSharding = 15,
  UnreducedShardings = 16,
  OtherwiseUnreducedSharding = 17,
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

/// The codes that VHLO has for the enumerations of StableHLO and of CHLO.
const std::map<uint64_t, uint64_t> kStablehloEnumerations = {{2, 3},  {3, 4},   {6, 7},
                                                             {9, 12}, {10, 13}, {12, 16}};
const std::map<uint64_t, uint64_t> kChloEnumerations = {{0, 3}, {1, 4}};

/// The fields of StableHLO's structs, by their code. A list ends in `[]`.
const std::map<uint64_t, llvm::StringRef> kStructs = {
    {1, "handle type"},
    {4,
     "input_batch_dimension input_feature_dimension input_spatial_dimensions[] "
     "kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions[] "
     "output_batch_dimension output_feature_dimension output_spatial_dimensions[]"},
    {5, "lhs_batching_dimensions[] rhs_batching_dimensions[] lhs_contracting_dimensions[] "
        "rhs_contracting_dimensions[]"},
    {7, "offset_dims[] collapsed_slice_dims[] operand_batching_dims[] "
        "start_indices_batching_dims[] start_index_map[] index_vector_dim"},
    {11, "update_window_dims[] inserted_window_dims[] input_batching_dims[] "
         "scatter_indices_batching_dims[] scatter_dims_to_operand_dims[] index_vector_dim"},
};

Attribute enumerator(uint64_t vhloCode, ByteReader in) {
  if (!kEnumerations.contains(vhloCode))
    return {};
  return {std::string(checkedAt(kEnumerations.at(vhloCode), in.number()))};
}

Attribute plainAttribute(bool isChlo, ByteReader in) {
  uint64_t code = in.number();
  const auto &enumerations = isChlo ? kChloEnumerations : kStablehloEnumerations;
  if (enumerations.contains(code))
    return enumerator(enumerations.at(code), in);
  if (isChlo || !kStructs.contains(code))
    return {};
  Attributes fields;
  for (llvm::StringRef name : llvm::split(kStructs.at(code), ' ')) {
    bool isList = name.consume_back("[]");
    AttributeList members(isList ? in.count() : 1);
    for (Attribute &member : members)
      member = {in.signedNumber()};
    fields.set(name, isList ? Attribute{members} : members[0]);
  }
  return {std::move(fields)};
}

Type scalarType(std::string_view name) {
  const Format *format = findFormat(name);
  return format ? Type{Type::Tensor, {format}} : Type{Type::Unsupported};
}

Type scalarType(std::span<const std::string_view> names, uint64_t code) {
  return scalarType(code < names.size() ? names[code] : "");
}

} // namespace

BytecodeTables::BytecodeTables(const MappedFile &bytecode)
    : owner(bytecode.owner), budget(bytecode.bytes.size()) {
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
  readResources({sections[ResourceOffsets]}, {sections[ResourceData]});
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
        // The others are text.
        auto [size, isBinary] = offsets.numberAndFlag();
        entries.push_back({isBinary ? dialect : "", data.take(size)});
      }
    }
  };
  fill(attributes, attributeCount);
  fill(types, typeCount);
}

// The groups of other tools come first. Attributes number only those of dialects.
void BytecodeTables::readResources(ByteReader offsets, ByteReader data) {
  size_t otherGroups = offsets.rest.empty() ? 0 : offsets.count();
  for (size_t group = 0; !offsets.rest.empty(); ++group) {
    offsets.number();
    for (size_t count = offsets.count(); count > 0; --count) {
      std::string_view name = checkedAt(strings, offsets.number());
      std::string_view contents = data.take(offsets.number());
      offsets.byte();
      if (group >= otherGroups)
        resources.emplace_back(name, contents);
    }
  }
}

template <typename Decoded>
const Decoded &BytecodeTables::use(Entry<Decoded> &entry) {
  Nesting nesting(depth);
  budget.spend(1 + entry.cost);
  if (!entry.decoded) {
    size_t before = budget.spent();
    entry.decoded = decode(entry);
    entry.cost = budget.spent() - before;
  }
  return *entry.decoded;
}

const Type &BytecodeTables::type(uint64_t index) { return use(checkedAt(types, index)); }

const Attribute &BytecodeTables::attribute(uint64_t index) {
  return use(checkedAt(attributes, index));
}

Type BytecodeTables::decode(const Entry<Type> &entry) {
  if (entry.dialect == "vhlo")
    return vhloType({entry.bytes});
  if (entry.dialect == "builtin")
    return builtinType({entry.bytes});
  if (entry.dialect == "stablehlo")
    return {entry.bytes == "\1" ? Type::Token : Type::Unsupported};
  if (entry.dialect == "quant")
    return quantDialectType({entry.bytes});
  return scalarType(entry.bytes.substr(0, entry.bytes.find('\0')));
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
  case BoundedTensor:
    in.number();
    return tensorType(in);
  case Tensor:
    return tensorType(in);
  case Tuple:
    return tupleType(in);
  }
  return code < kFirstSmallFloat ? scalarType(kBuiltinFormats, code)
                                 : scalarType(kBuiltinSmallFloats, code - kFirstSmallFloat);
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

Type BytecodeTables::quantDialectType(ByteReader in) {
  constexpr uint64_t kUniform = 4, kPerAxis = 5;
  uint64_t code = in.number();
  return code == kUniform || code == kPerAxis ? quantizedType(in, code == kPerAxis)
                                              : Type{Type::Unsupported};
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

Attribute BytecodeTables::decode(const Entry<Attribute> &entry) {
  if (entry.dialect == "vhlo")
    return vhloAttribute({entry.bytes});
  if (entry.dialect == "builtin")
    return builtinAttribute({entry.bytes});
  if (entry.dialect == "stablehlo" || entry.dialect == "chlo")
    return plainAttribute(entry.dialect == "chlo", {entry.bytes});
  if (entry.dialect == "sdy")
    return shardyAttribute({entry.bytes});
  if (entry.dialect.empty() && entry.bytes.starts_with("#chlo."))
    return AttributeParser(entry.bytes, 0).attribute();
  return {};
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
  return enumerator(code, in);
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
  case Unit:
    return {int64_t{1}};
  case TypeValue:
    return {type(in.number())};
  case Resource:
    return resource(in);
  case Sparse:
    return sparse(in);
  case Array:
    return array(in);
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

// ShardingSyntax.h describes the results.
Attribute BytecodeTables::shardyAttribute(ByteReader in) {
  using enum ShardyAttribute;
  Attributes fields;
  auto readList = [&](std::string_view name) {
    fields.set(name, list(in));
    for (size_t count = in.count(); count > 0; --count)
      in.number();
  };
  switch (auto code = ShardyAttribute(in.number())) {
  case ManualAxes:
  case Dimension:
  case Shardings:
  case UnreducedShardings:
    return list(in);
  case MeshAxis:
  case AxisReference:
    fields.set("name", {std::string(checkedAt(strings, in.number()))});
    fields.set(code == MeshAxis ? "size" : "is_part", {in.signedNumber()});
    break;
  case Mesh: {
    readList("axes");
    AttributeList ids(in.count());
    for (Attribute &id : ids)
      id = {in.signedNumber()};
    fields.set("device_ids", {ids});
    break;
  }
  case Sharding:
  case UnreducedSharding:
  case OtherwiseUnreducedSharding:
    fields.set("mesh", attribute(in.number()));
    readList("dimensions");
    if (code != Sharding)
      fields.set("is_unreduced", {int64_t{1}});
    break;
  }
  return {std::move(fields)};
}

Attribute BytecodeTables::array(ByteReader in) {
  Type list = type(in.number());
  list.shape = {static_cast<int64_t>(in.count())};
  return list.kind == Type::Tensor ? Attribute{elementsFromRaw(list, in.blob(), owner)}
                                   : Attribute();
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

// An alignment and a size, then padding, then the elements.
Attribute BytecodeTables::resource(ByteReader in) {
  const Type &tensor = type(in.number());
  auto [name, contents] = checkedAt(resources, in.number());
  if (contents.empty())
    failElided(name);
  ByteReader blob{contents};
  blob.number();
  size_t size = blob.count();
  return {elementsFromRaw(tensor, contents.substr(contents.size() - size), owner)};
}

Attribute BytecodeTables::sparse(ByteReader in) {
  const Type &tensor = type(in.number());
  const auto *indices = attribute(in.number()).as<Elements>();
  const auto *values = attribute(in.number()).as<Elements>();
  return indices && values ? Attribute{elementsFromSparse(tensor, *indices, *values)} : Attribute();
}

std::string BytecodeTables::nameOfLocation(uint64_t index) {
  const auto *name = attribute(index).as<std::string>();
  return name ? *name : "";
}

} // namespace tensmith::program
