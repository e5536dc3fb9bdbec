#include "compiler/import/onnx/Weights.h"

#include "compiler/builder/Indexing.h"
#include "compiler/builder/Packing.h"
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

/// The shape of the bytes that hold elements of `bits` each: with the tensor's own rows, if those
/// start on bytes.
std::vector<int64_t> packedDims(std::vector<int64_t> dims, int64_t count, int bits) {
  if (dims.empty() || dims.back() * bits % 8 != 0)
    return {(count * bits + 7) / 8};
  dims.back() = dims.back() * bits / 8;
  return dims;
}

/// Nothing is unpacked here: whatever reads the result decodes it.
Tensor unpacked(Tensor bytes, const DataType &type, int bits, const Shape &shape) {
  Dim length = bytes.rank() == shape.size() ? shape.back() : product(shape);
  Tensor codes =
      reshape(bits == 8 ? bytes : regroupBits(bytes, bytes.rank() - 1, 8, bits, length, U8), shape);
  if (type.storage == U8 && bits == type.bits)
    return codes;
  return elementwise(codes, [&](Scalar code) { return fromLowBits(type, code); });
}

} // namespace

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
  const DataType &dataType = dataTypeOf(builder, tensor.dataType, subject);
  ElementType type = dataType.isSmall() ? U8 : *dataType.storage;
  Shape shape(tensor.dims.begin(), tensor.dims.end());
  requirePossible(builder, shape);
  int64_t count = product(shape).constantTerm();
  // A varint holds a byte's worth of elements, which for 6 bits is one.
  int bits = dataType.bits == 6 && !tensor.varints.empty() ? 8 : dataType.bits;
  std::vector<int64_t> dims =
      dataType.isSmall() ? packedDims(tensor.dims, count, bits) : tensor.dims;
  size_t width = storageBytes(type),
         size = dataType.isSmall() ? (count * bits + 7) / 8 : count * width;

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

  // Shapes, indices and conditions belong to the graph.
  bool isWeight = isExporting && !name.empty() && type != I64 && type != Bool && count > 0;
  auto stored = [&] {
    return builder.constant(type, dims, std::as_bytes(std::span(data.bytes)), data.owner);
  };
  if (dataType.isSmall() || count > knownElementLimit(type) ||
      (isWeight && isFloat(type) && !shape.empty() && !scales.contains(name))) {
    Tensor weight = stored();
    if (isExporting)
      markWeight(weight, name, data.bytes.data());
    return dataType.isSmall() ? Value(unpacked(weight, dataType, bits, shape)).storing(dataType)
                              : weight;
  }
  if (isWeight)
    markFixedWeight(stored(), name);
  Numbers elements;
  for (size_t offset = 0; offset < size; offset += width)
    elements.push_back(decode(&data.bytes[offset], type));
  return {type, shape, elements};
}

Value Weights::load(const SparseTensorProto &tensor) {
  Value values = load(tensor.values);
  Tensor positions = load(tensor.positions).tensor(builder);
  Shape shape(tensor.dims.begin(), tensor.dims.end());
  requirePossible(builder, shape);
  bool isFlat = positions.rank() == 1;
  Tensor dense = scatterNd(full(builder, values.type(), isFlat ? Shape{product(shape)} : shape, 0),
                           isFlat ? unsqueeze(positions, {1}) : positions,
                           values.stored().tensor(builder), {});
  return Value(reshape(dense, shape)).storing(values.dataType());
}

} // namespace tensmith::onnx
