// Field numbers are those of onnx.proto. As in every protobuf reader, unknown fields are skipped.
#include "compiler/import/onnx/Model.h"

#include "compiler/import/onnx/SortNodes.h"

#include <protozero/pbf_reader.hpp>

namespace tensmith::onnx {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr uint32_t varint(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::varint);
}
constexpr uint32_t fixed32(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::fixed32);
}
constexpr uint32_t fixed64(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::fixed64);
}
constexpr uint32_t delimited(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

/// Reads the fields of one message, and skips each that the caller leaves unread.
class Fields {
public:
  explicit Fields(std::string_view message) : reader(message.data(), message.size()) {}

  bool next() {
    if (unread && reader.data().data() == unread)
      reader.skip();
    bool found = reader.next();
    unread = reader.data().data();
    return found;
  }
  uint32_t key() const { return reader.tag_and_type(); }

  int64_t integer() { return reader.get_int64(); }
  std::string_view bytes() {
    protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
  }
  Name domain() {
    Name name = bytes();
    return name == "ai.onnx" ? Name() : name;
  }

  // A repeated field may be packed or not.

  template <typename Integer>
  void append(std::vector<Integer> &list) {
    if (reader.wire_type() == pbf_wire_type::varint)
      return list.push_back(integer());
    for (int64_t value : reader.get_packed_int64())
      list.push_back(value);
  }
  void append(std::vector<double> &list) {
    if (reader.wire_type() == pbf_wire_type::fixed32)
      return list.push_back(reader.get_float());
    for (float value : reader.get_packed_float())
      list.push_back(value);
  }
  std::string_view fixedBytes() {
    if (reader.wire_type() == pbf_wire_type::length_delimited)
      return bytes();
    reader.skip();
    return {unread, reader.data().data()};
  }

private:
  pbf_reader reader;
  /// Where the current field's value starts. Null before the first field.
  const char *unread = nullptr;
};

/// The last value of a length-delimited field.
std::optional<std::string_view> find(std::string_view message, uint32_t field) {
  std::optional<std::string_view> found;
  for (Fields fields(message); fields.next();)
    if (fields.key() == delimited(field))
      found = fields.bytes();
  return found;
}

void readExternalEntry(std::string_view message, TensorProto &tensor) {
  std::string_view key = find(message, 1).value_or(""), value = find(message, 2).value_or("");
  if (key == "location")
    tensor.location = value;
  else if (key == "offset")
    tensor.offset = value;
  else if (key == "length")
    tensor.length = value;
}

TensorProto readTensor(std::string_view message) {
  TensorProto tensor;
  for (Fields fields(message); fields.next();) {
    switch (fields.key()) {
    case varint(1):
    case delimited(1):
      fields.append(tensor.dims);
      break;
    case varint(2):
      tensor.dataType = static_cast<int32_t>(fields.integer());
      break;
    case fixed32(4): // float_data
    case delimited(4):
    case delimited(9): // raw_data
    case fixed64(10):  // double_data
    case delimited(10):
      tensor.bytes.push_back(fields.fixedBytes());
      break;
    case varint(5): // int32_data
    case delimited(5):
    case varint(7): // int64_data
    case delimited(7):
    case varint(11): // uint64_data
    case delimited(11):
      fields.append(tensor.varints);
      break;
    case delimited(8):
      tensor.name = fields.bytes();
      break;
    case delimited(13):
      readExternalEntry(fields.bytes(), tensor);
      break;
    case varint(14):
      tensor.isExternal = fields.integer() == 1;
      break;
    }
  }
  return tensor;
}

SparseTensorProto readSparseTensor(std::string_view message) {
  SparseTensorProto tensor{readTensor(find(message, 1).value_or("")),
                           readTensor(find(message, 2).value_or(""))};
  for (Fields fields(message); fields.next();)
    if (fields.key() == varint(3) || fields.key() == delimited(3))
      fields.append(tensor.dims);
  return tensor;
}

std::vector<ValueInfo::Dimension> readShape(std::string_view message) {
  std::vector<ValueInfo::Dimension> shape;
  for (Fields dimensions(message); dimensions.next();) {
    if (dimensions.key() != delimited(1))
      continue;
    ValueInfo::Dimension &dimension = shape.emplace_back();
    for (Fields fields(dimensions.bytes()); fields.next();) {
      if (fields.key() == varint(1))
        dimension.size = fields.integer();
      else if (fields.key() == delimited(2))
        dimension.symbol = fields.bytes();
    }
  }
  return shape;
}

ValueInfo readValueInfo(std::string_view message) {
  ValueInfo info{find(message, 1).value_or("")};
  std::string_view tensorType = find(find(message, 2).value_or(""), 1).value_or("");
  for (Fields fields(tensorType); fields.next();) {
    if (fields.key() == varint(1))
      info.dataType = static_cast<int32_t>(fields.integer());
    else if (fields.key() == delimited(2))
      info.shape = readShape(fields.bytes());
  }
  return info;
}

Graph readGraph(std::string_view message, size_t depth);

Attribute readAttribute(std::string_view message, size_t depth) {
  enum Kind : uint8_t { kFloat = 1, kInt = 2, kString = 3 };
  Attribute attribute;
  int64_t kind = 0;
  for (Fields fields(message); fields.next();) {
    switch (fields.key()) {
    case delimited(1):
      attribute.name = fields.bytes();
      break;
    case fixed32(2):
    case fixed32(7):
    case delimited(7):
      fields.append(attribute.reals);
      break;
    case varint(3):
    case varint(8):
    case delimited(8):
      fields.append(attribute.integers);
      break;
    case delimited(4):
    case delimited(9):
      attribute.strings.push_back(fields.bytes());
      break;
    case delimited(5):
      attribute.tensor = fields.bytes();
      break;
    case delimited(6):
      attribute.graph = std::make_unique<Graph>(readGraph(fields.bytes(), depth + 1));
      break;
    case varint(20):
      kind = fields.integer();
      break;
    case delimited(21):
      attribute.reference = fields.bytes();
      break;
    case delimited(22):
      attribute.sparseTensor =
          std::make_unique<SparseTensorProto>(readSparseTensor(fields.bytes()));
      break;
    }
  }
  // Writers that use proto3 leave out a value of zero.
  if (kind == kFloat)
    attribute.reals.resize(1);
  else if (kind == kInt)
    attribute.integers.resize(1);
  else if (kind == kString)
    attribute.strings.resize(1);
  return attribute;
}

NodeProto readNode(std::string_view message, size_t depth) {
  NodeProto node;
  for (Fields fields(message); fields.next();) {
    switch (fields.key()) {
    case delimited(1):
      node.inputs.push_back(fields.bytes());
      break;
    case delimited(2):
      node.outputs.push_back(fields.bytes());
      break;
    case delimited(3):
      node.name = fields.bytes();
      break;
    case delimited(4):
      node.opType = fields.bytes();
      break;
    case delimited(5):
      node.attributes.push_back(readAttribute(fields.bytes(), depth));
      break;
    case delimited(7):
      node.domain = fields.domain();
      break;
    case delimited(8):
      node.overload = fields.bytes();
      break;
    }
  }
  if (node.opType.empty())
    throw Malformed("a node has no op type");
  if (node.name.empty() && !node.outputs.empty())
    node.name = node.outputs.front();
  return node;
}

Graph readGraph(std::string_view message, size_t depth) {
  if (depth > kMaxNesting)
    throw Malformed("its graphs nest too deeply");
  Graph graph;
  for (Fields fields(message); fields.next();) {
    switch (fields.key()) {
    case delimited(1):
      graph.nodes.push_back(readNode(fields.bytes(), depth));
      break;
    case delimited(5):
      graph.initializers.push_back(readTensor(fields.bytes()));
      break;
    case delimited(11):
      graph.inputs.push_back(readValueInfo(fields.bytes()));
      break;
    case delimited(12):
      graph.outputs.push_back(find(fields.bytes(), 1).value_or(""));
      break;
    case delimited(15):
      graph.sparseInitializers.push_back(readSparseTensor(fields.bytes()));
      break;
    }
  }
  sortNodes(graph);
  return graph;
}

void readOpset(std::string_view message, int64_t &standardOpset) {
  Name domain;
  int64_t version = 0;
  for (Fields fields(message); fields.next();) {
    if (fields.key() == delimited(1))
      domain = fields.domain();
    else if (fields.key() == varint(2))
      version = fields.integer();
  }
  if (domain.empty())
    standardOpset = version;
}

Function readFunction(std::string_view message) {
  Function function;
  for (Fields fields(message); fields.next();) {
    switch (fields.key()) {
    case delimited(1):
      function.name = fields.bytes();
      break;
    case delimited(4):
      function.body.inputs.push_back({fields.bytes()});
      break;
    case delimited(5):
      function.body.outputs.push_back(fields.bytes());
      break;
    case delimited(7):
      function.body.nodes.push_back(readNode(fields.bytes(), 0));
      break;
    case delimited(9):
      readOpset(fields.bytes(), function.opset);
      break;
    case delimited(10):
      function.domain = fields.domain();
      break;
    case delimited(11):
      function.defaults.push_back(readAttribute(fields.bytes(), 0));
      break;
    case delimited(13):
      function.overload = fields.bytes();
      break;
    }
  }
  sortNodes(function.body);
  return function;
}

void readMetadata(std::string_view entry, Model &model) {
  if (find(entry, 1) == "tensmith.function")
    model.functionName = find(entry, 2).value_or("");
}

Model readModel(std::string_view message) {
  Model model;
  for (Fields fields(message); fields.next();) {
    if (fields.key() == delimited(7))
      model.graph = readGraph(fields.bytes(), 0);
    else if (fields.key() == delimited(8))
      readOpset(fields.bytes(), model.opset);
    else if (fields.key() == delimited(25))
      model.functions.push_back(readFunction(fields.bytes()));
    else if (fields.key() == delimited(14))
      readMetadata(fields.bytes(), model);
  }
  if (model.graph.outputs.empty())
    throw Malformed("it has no graph with outputs");
  if (!find(message, 8))
    throw Malformed("it names no opset, so it may be cut off");
  return model;
}

template <typename Message>
Message parse(Message (&read)(std::string_view), std::string_view bytes) {
  try {
    return read(bytes);
  } catch (const protozero::end_of_buffer_exception &) {
    throw Malformed("it is cut off or corrupt");
  } catch (const protozero::exception &) {
    throw Malformed("it is corrupt, or of another format");
  }
}

} // namespace

Model parseModel(std::string_view bytes) { return parse(readModel, bytes); }
TensorProto parseTensor(std::string_view bytes) { return parse(readTensor, bytes); }

} // namespace tensmith::onnx
