#include "compiler/import/tflite/Model.h"

#include "compiler/import/tflite/OpNames.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace tensmith::tflite {
namespace {

using enum ElementType;

constexpr uint32_t kSchemaVersion = 3;

/// By their numbers in the schema.
constexpr TensorType kTensorTypes[] = {
    {"FLOAT32", F32},
    {"FLOAT16", F16},
    {"INT32", I32},
    {"UINT8", U8},
    {"INT64", I64},
    {"STRING"},
    {"BOOL", Bool},
    {"INT16", I16},
    {"COMPLEX64", U64, TensorType::Complex},
    {"INT8", I8},
    {"FLOAT64", F64},
    {"COMPLEX128"},
    {"UINT64", U64},
    {"RESOURCE", I64, TensorType::Resource},
    {"VARIANT"},
    {"UINT32", U32},
    {"UINT16", U16},
    {"INT4", I8, TensorType::Plain, 4},
    {"BFLOAT16", BF16},
    {"INT2", I8, TensorType::Plain, 2},
    {"UINT4", U8, TensorType::Plain, 4},
    {"FLOAT8_E4M3FN"},
    {"FLOAT8_E5M2"},
};

template <typename... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> text, Arguments &&...arguments) {
  throw Malformed(fmt::format(text, std::forward<Arguments>(arguments)...));
}

size_t checkIndex(int64_t index, size_t count, std::string_view noun) {
  if (index < 0 || static_cast<size_t>(index) >= count)
    reject("it refers to {} {}, but has {}", noun, index, count);
  return index;
}

std::vector<int64_t> readTensorIndices(const Table &table, Field field, size_t count,
                                       bool mayBeAbsent) {
  std::vector<int64_t> indices = table.list<int32_t, int64_t>(field);
  for (int64_t index : indices)
    if (index != kAbsent || !mayBeAbsent)
      checkIndex(index, count, "tensor");
  return indices;
}

/// Bytes that are in `field`, or else after the FlatBuffer, where the fields from `offset` on say.
std::string_view readPayload(const Table &table, Field field, Field offset, std::string_view file) {
  auto start = table.scalar<uint64_t>(offset), size = table.scalar<uint64_t>(offset + 1);
  if (start <= 1)
    return table.bytes(field);
  if (start > file.size() || size > file.size() - start)
    reject("it needs {} bytes at offset {}, but has only {}", size, start, file.size());
  return file.substr(start, size);
}

Affine readQuantization(const Table &table, const TensorInfo &tensor, size_t tensorCount) {
  enum { Scale = 2, ZeroPoint, DetailsKind, Details, Axis };
  enum { kNoDetails, kCustom, kBlockwise };
  auto kind = table.scalar<uint8_t>(DetailsKind);
  if (kind == kBlockwise) {
    enum { Scales, ZeroPoints, BlockSize };
    Table details = table.table(Details);
    Affine::Blocks blocks{details.scalar<int32_t>(Scales), details.scalar<int32_t>(ZeroPoints),
                          details.scalar<int32_t>(BlockSize)};
    checkIndex(blocks.scales, tensorCount, "tensor");
    if (blocks.zeroPoints != kAbsent)
      checkIndex(blocks.zeroPoints, tensorCount, "tensor");
    if (blocks.size < 1 || tensor.shape.empty())
      reject("tensor {:?} cannot have blocks of {}", tensor.name, blocks.size);
    return {.blocks = blocks};
  }
  if (kind != kNoDetails)
    reject("tensor {:?} has an unknown kind of quantization", tensor.name);

  Affine affine{table.list<float>(Scale), table.list<int64_t>(ZeroPoint)};
  size_t count = affine.scales.size();
  // Converters write a scale of zero for none.
  if (count == 0 || (count == 1 && affine.scales[0] == 0))
    return {};
  if (!std::ranges::all_of(affine.scales, [](float x) { return std::isfinite(x) && x >= 0; }))
    reject("tensor {:?} has a scale that is negative or not finite", tensor.name);
  if (affine.zeroPoints.size() <= 1)
    affine.zeroPoints.resize(count, affine.zeroPoints.empty() ? 0 : affine.zeroPoints[0]);
  if (affine.zeroPoints.size() != count)
    reject("tensor {:?} has {} scales, but {} zero points", tensor.name, count,
           affine.zeroPoints.size());
  if (!std::ranges::all_of(affine.zeroPoints, [](int64_t x) { return x == int32_t(x); }))
    reject("tensor {:?} has a zero point that is out of range", tensor.name);
  if (count == 1)
    return affine;
  // Older converters gave a bias the axis of its weights.
  affine.axis = tensor.shape.size() == 1 ? 0 : table.scalar<uint32_t>(Axis);
  if (affine.axis >= tensor.shape.size() || tensor.shape[affine.axis] != std::ssize(affine.scales))
    reject("tensor {:?} has {} scales, which do not fit axis {}", tensor.name, count, affine.axis);
  return affine;
}

class Parser {
public:
  Parser(const Table &root, std::string_view file) : root(root), file(file) {}

  Model parse() {
    enum { Version, OperatorCodes, Subgraphs, Description, Buffers, Signatures = 7 };
    if (auto version = root.scalar<uint32_t>(Version); version != kSchemaVersion)
      reject("its schema has version {}, not {}", version, kSchemaVersion);
    for (const Table &code : root.tables(OperatorCodes))
      opNames.push_back(readOpName(code));
    enum { Data, Offset };
    for (const Table &buffer : root.tables(Buffers))
      buffers.push_back(readPayload(buffer, Data, Offset, file));
    std::vector<Table> subgraphs = root.tables(Subgraphs);
    subgraphCount = subgraphs.size();
    for (const Table &subgraph : subgraphs)
      model.subgraphs.push_back(readSubgraph(subgraph));

    std::set<Name> names;
    for (const Table &signature : root.tables(Signatures))
      if (Name name = model.entryPoints.emplace_back(readSignature(signature)).name;
          !names.insert(name).second)
        reject("it has two signatures named {:?}", name);
    if (model.entryPoints.empty())
      model.entryPoints.push_back(entryPointOf("main", 0, {}, {}));
    return std::move(model);
  }

private:
  static std::string readOpName(const Table &code) {
    enum { SmallCode, CustomName, Version, Code };
    constexpr size_t kMaxNameLength = 100;
    std::string name = nameOfBuiltinOp(
        std::max<int32_t>(code.scalar<int8_t>(SmallCode), code.scalar<int32_t>(Code)));
    if (name != "CUSTOM")
      return name;
    std::string quoted = fmt::format("{:?}", code.bytes(CustomName).substr(0, kMaxNameLength));
    return quoted.substr(1, quoted.size() - 2);
  }

  TensorInfo readTensor(const Table &table, size_t tensorCount) const {
    enum { Shape, Type, Buffer, Name, Quantization, IsVariable, Sparsity, Signature };
    enum { ExternalBuffer = 10 };
    TensorInfo tensor{
        .name = table.bytes(Name),
        .type =
            &kTensorTypes[checkIndex(table.scalar<int8_t>(Type), std::size(kTensorTypes), "type")],
        .shape = table.list<int32_t, int64_t>(Shape),
        .signature = table.list<int32_t, int64_t>(Signature),
        .isVariable = table.flag(IsVariable),
        .sparsity = table.table(Sparsity)};
    if (tensor.signature.size() != tensor.shape.size())
      tensor.signature = tensor.shape;
    if (tensor.type->element && isInteger(*tensor.type->element))
      tensor.quantization = readQuantization(table.table(Quantization), tensor, tensorCount);
    if (auto buffer = table.scalar<uint32_t>(Buffer))
      tensor.data = buffers[checkIndex(buffer, buffers.size(), "buffer")];
    if (table.scalar<uint32_t>(ExternalBuffer))
      reject("tensor {:?} keeps its data in another file, which is not supported", tensor.name);
    return tensor;
  }

  Operator readOperator(const Table &table, size_t tensorCount) const {
    enum { Code, Inputs, Outputs, Options = 4, CustomOptions, Intermediates = 8, CustomOffset };
    enum { MoreOptions = 12 };
    Operator op{opNames[checkIndex(table.scalar<uint32_t>(Code), opNames.size(), "op code")],
                readTensorIndices(table, Inputs, tensorCount, true),
                readTensorIndices(table, Outputs, tensorCount, false),
                readTensorIndices(table, Intermediates, tensorCount, true),
                table.table(table.table(MoreOptions) ? Field(MoreOptions) : Field(Options)),
                readPayload(table, CustomOptions, CustomOffset, file)};
    for (int32_t callee : calleesOf(op))
      op.callees.push_back(checkIndex(callee, subgraphCount, "subgraph"));
    op.selectors = op.name == "IF" || op.name == "STABLEHLO_CASE";
    return op;
  }

  static std::vector<int32_t> calleesOf(const Operator &op) {
    auto field = [&](Field number) { return op.options.scalar<int32_t>(number); };
    if (op.name == "IF" || op.name == "WHILE" || op.name == "STABLEHLO_WHILE")
      return {field(0), field(1)};
    if (op.name == "CALL_ONCE")
      return {field(0)};
    if (op.name == "STABLEHLO_COMPOSITE")
      return {field(1)};
    return op.name == "STABLEHLO_CASE" ? op.options.list<int32_t>(0) : std::vector<int32_t>();
  }

  Subgraph readSubgraph(const Table &table) const {
    enum { Tensors, Inputs, Outputs, Operators };
    std::vector<Table> tensors = table.tables(Tensors);
    Subgraph subgraph{.inputs = readTensorIndices(table, Inputs, tensors.size(), false),
                      .outputs = readTensorIndices(table, Outputs, tensors.size(), false)};
    for (const Table &tensor : tensors)
      subgraph.tensors.push_back(readTensor(tensor, tensors.size()));
    for (const Table &op : table.tables(Operators))
      subgraph.operators.push_back(readOperator(op, tensors.size()));
    return subgraph;
  }

  /// The names of a signature's inputs or outputs, by tensor.
  using Aliases = std::multimap<int64_t, Name>;

  EntryPoint readSignature(const Table &table) const {
    enum { Inputs, Outputs, Key, SubgraphIndex = 4 };
    auto aliasesIn = [&](Field field) {
      enum { Alias, TensorIndex };
      Aliases aliases;
      for (const Table &entry : table.tables(field))
        aliases.emplace(entry.scalar<uint32_t>(TensorIndex), entry.bytes(Alias));
      return aliases;
    };
    Name key = table.bytes(Key);
    return entryPointOf(key.empty() ? "main" : key, table.scalar<uint32_t>(SubgraphIndex),
                        aliasesIn(Inputs), aliasesIn(Outputs));
  }

  EntryPoint entryPointOf(Name name, size_t index, Aliases inputs, Aliases outputs) const {
    const Subgraph &subgraph = model.subgraphs[checkIndex(index, subgraphCount, "subgraph")];
    auto portsOf = [&](const std::vector<int64_t> &tensors, Aliases &aliases) {
      std::vector<EntryPoint::Port> ports;
      for (int64_t tensor : tensors) {
        auto alias = aliases.lower_bound(tensor);
        bool hasAlias = alias != aliases.end() && alias->first == tensor;
        ports.push_back({hasAlias ? alias->second : subgraph.tensors[tensor].name, tensor});
        if (hasAlias)
          aliases.erase(alias);
      }
      return ports;
    };
    EntryPoint entry{name, index, portsOf(subgraph.inputs, inputs),
                     portsOf(subgraph.outputs, outputs)};
    for (auto [tensor, alias] : outputs)
      entry.outputs.push_back(
          {alias, int64_t(checkIndex(tensor, subgraph.tensors.size(), "tensor"))});
    return entry;
  }

  Table root;
  std::string_view file;
  std::vector<std::string> opNames;
  std::vector<std::string_view> buffers;
  size_t subgraphCount = 0;
  Model model;
};

} // namespace

Model parseModel(FlatBuffer &buffer, std::string_view file) {
  return Parser(buffer.root(), file).parse();
}

} // namespace tensmith::tflite
