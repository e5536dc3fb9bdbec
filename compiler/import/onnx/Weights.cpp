#include "compiler/import/onnx/Weights.h"

#include "compiler/builder/Parameters.h"
#include "runtime/parameters/ParameterFile.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/MathExtras.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace tensmith::onnx {
namespace {

using enum ElementType;

struct DataType {
  std::string_view name;
  std::optional<ElementType> type;
};

/// By the number that the format gives each.
constexpr DataType kDataTypes[] = {
    {"undefined"},      {"float", F32},     {"uint8", U8},    {"int8", I8},       {"uint16", U16},
    {"int16", I16},     {"int32", I32},     {"int64", I64},   {"string"},         {"bool", Bool},
    {"float16", F16},   {"double", F64},    {"uint32", U32},  {"uint64", U64},    {"complex64"},
    {"complex128"},     {"bfloat16", BF16}, {"float8e4m3fn"}, {"float8e4m3fnuz"}, {"float8e5m2"},
    {"float8e5m2fnuz"}, {"uint4"},          {"int4"},         {"float4e2m1"},     {"float8e8m0"},
    {"uint2"},          {"int2"},
};

/// How many elements a constant may have for the importer to read it: enough for a list of
/// thousands of split sizes, and for nothing that is a layer's weights.
int64_t knownElementLimit(ElementType type) {
  if (type == U64)
    return 0;
  if (type == I64)
    return 4096;
  return type == I32 || type == F32 || type == Bool ? kMaxRank : 1;
}

Number decode(const char *bytes, ElementType type) {
  uint64_t bits = 0;
  unsigned width = 8 * storageBytes(type);
  std::memcpy(&bits, bytes, storageBytes(type));
  if (type == Bool)
    return {bits != 0};
  if (isInteger(type))
    return {isSigned(type) ? llvm::SignExtend64(bits, width) : static_cast<int64_t>(bits)};
  const llvm::fltSemantics &format = type == F16    ? llvm::APFloat::IEEEhalf()
                                     : type == BF16 ? llvm::APFloat::BFloat()
                                     : type == F32  ? llvm::APFloat::IEEEsingle()
                                                    : llvm::APFloat::IEEEdouble();
  return Number::ofReal(llvm::APFloat(format, llvm::APInt(width, bits)).convertToDouble());
}

/// For the elements that the file does not hold as one run of bytes.
MappedFile gatherBytes(const TensorProto &tensor, size_t width) {
  auto bytes = std::make_shared<std::string>();
  for (std::string_view piece : tensor.bytes)
    bytes->append(piece);
  for (const uint64_t &element : tensor.varints)
    bytes->append(reinterpret_cast<const char *>(&element), width);
  return {*bytes, bytes};
}

} // namespace

ElementType elementTypeOf(Builder &builder, int64_t dataType, std::string_view subject) {
  if (dataType < 0 || dataType >= std::ssize(kDataTypes))
    builder.fail(fmt::format("{} has the unknown element type {}", subject, dataType));
  const DataType &known = kDataTypes[dataType];
  if (!known.type)
    builder.fail(
        fmt::format("{} has element type {}, which is not supported", subject, known.name));
  return *known.type;
}

MappedFile Weights::externalBytes(const TensorProto &tensor, size_t size,
                                  std::string_view subject) {
  std::string location(tensor.location);
  std::ranges::replace(location, '\\', '/');
  if (!runtime::staysInFolder(location))
    builder.fail(fmt::format("{} keeps its data at {:?}, which is not inside the model's folder",
                             subject, tensor.location));
  auto parse = [&](std::string_view text, uint64_t number) {
    if (!text.empty() && llvm::StringRef(text).getAsInteger(10, number))
      builder.fail(fmt::format("{} has {:?} as the offset or length of its data", subject, text));
    return number;
  };
  uint64_t offset = parse(tensor.offset, 0), length = parse(tensor.length, size);

  MappedFile &file = externalFiles[location];
  try {
    if (!file.owner) {
      onRead(folder / location);
      file = mapFile(folder / location);
    }
  } catch (const CompileError &error) {
    builder.fail(fmt::format("cannot read the data of {}: {}", subject, error.what()));
  }
  if (offset > file.bytes.size() || length > file.bytes.size() - offset)
    builder.fail(fmt::format("{} needs {} bytes at offset {} of {:?}, which has only {}", subject,
                             length, offset, location, file.bytes.size()));
  // Some writers record a length of zero for "as long as the shape says".
  return {file.bytes.substr(offset, length ? length : size), file.owner};
}

void Weights::configure(const CompileOptions &options, const Graph &graph) {
  isExporting = bool(options.exportParameters);
  onRead = options.onRead;
  for (const NodeProto &node : graph.nodes) {
    if ((node.opType == "Resize" || node.opType == "Upsample") && !node.inputs.empty())
      scales.insert(node.inputs.begin() + 1, node.inputs.end());
    for (const Attribute &attribute : node.attributes)
      if (attribute.graph)
        configure(options, *attribute.graph);
  }
}

Value Weights::load(const TensorProto &tensor, Name name) {
  std::string subject = fmt::format("tensor {:?}", tensor.name);
  ElementType type = elementTypeOf(builder, tensor.dataType, subject);
  Shape shape(tensor.dims.begin(), tensor.dims.end());
  requirePossible(builder, shape);
  int64_t count = product(shape).constantTerm();
  size_t width = storageBytes(type), size = count * width;

  MappedFile data;
  if (tensor.isExternal)
    data = externalBytes(tensor, size, subject);
  else if (tensor.bytes.size() == 1 && tensor.varints.empty())
    data = {tensor.bytes.front(), modelOwner};
  else
    data = gatherBytes(tensor, width);
  if (data.bytes.size() != size)
    builder.fail(fmt::format("{} of shape {} needs {} bytes of data, but has {}", subject,
                             builder.describe(shape), size, data.bytes.size()));

  // Tensors of i64 are shapes and indices, which belong to the graph.
  bool isWeight = isExporting && !name.empty() && type != I64 && count > 0;
  auto stored = [&] {
    return builder.constant(type, tensor.dims, std::as_bytes(std::span(data.bytes)), data.owner);
  };
  if (count > knownElementLimit(type) ||
      (isWeight && isFloat(type) && !shape.empty() && !scales.contains(name))) {
    Tensor weight = stored();
    if (isExporting)
      markWeight(weight, name, data.bytes.data());
    return weight;
  }
  if (isWeight)
    markFixedWeight(stored(), name);
  Numbers elements;
  for (size_t offset = 0; offset < size; offset += width)
    elements.push_back(decode(&data.bytes[offset], type));
  return {type, shape, elements};
}

} // namespace tensmith::onnx
