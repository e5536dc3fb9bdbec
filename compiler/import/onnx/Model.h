// The parts of an ONNX file that say what it computes. Text and tensors point into the file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace tensmith::onnx {

using Name = std::string_view;

/// How deep graphs and calls may nest.
inline constexpr size_t kMaxNesting = 64;

/// The bytes are not a well-formed message.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Graph;
struct SparseTensorProto;

struct Attribute {
  Name name;
  /// Inside a function, the name of the call's attribute that this one stands for.
  Name reference;
  // A single value is a list of one.
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string_view> strings;
  /// For `parseTensor`.
  std::optional<std::string_view> tensor;
  std::unique_ptr<SparseTensorProto> sparseTensor;
  std::unique_ptr<Graph> graph;
};

struct NodeProto {
  Name name, opType, domain, overload;
  /// An empty name is an absent value.
  std::vector<Name> inputs, outputs;
  std::vector<Attribute> attributes;
};

struct TensorProto {
  Name name;
  int32_t dataType = 0;
  std::vector<int64_t> dims;
  /// The elements are in one of these three: little-endian bytes, a varint each, or another file.
  std::vector<std::string_view> bytes;
  std::vector<uint64_t> varints;
  bool isExternal = false;
  std::string_view location, offset, length;
};

/// Zeros, but for `values`, which has its name.
struct SparseTensorProto {
  TensorProto values;
  /// For each value, a row-major position or a row of indices.
  TensorProto positions;
  std::vector<int64_t> dims;
};

struct ValueInfo {
  struct Dimension {
    std::optional<int64_t> size;
    Name symbol;
  };
  Name name;
  /// Zero for anything but a tensor.
  int32_t dataType = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct Graph {
  /// Each follows the nodes that it reads from.
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparseInitializers;
  std::vector<ValueInfo> inputs;
  std::vector<Name> outputs;
};

struct Function {
  Name name, domain, overload;
  Graph body;
  std::vector<Attribute> defaults;
  /// The version of the standard domain, or zero.
  int64_t opset = 0;
};

struct Model {
  Graph graph;
  std::vector<Function> functions;
  int64_t opset = 0;
  /// From the metadata `tensmith.function`. May be empty.
  Name functionName;
};

// These throw Malformed. The standard domain is always spelled as the empty name.

Model parseModel(std::string_view bytes);
TensorProto parseTensor(std::string_view bytes);

} // namespace tensmith::onnx
