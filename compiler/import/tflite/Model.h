// A TensorFlow Lite model as its file has it, with every index checked. Names and weights point
// into the file.
#pragma once

#include "compiler/import/tflite/Table.h"
#include "format/ElementType.h"

#include <optional>
#include <string>

namespace tensmith::tflite {

using Name = std::string_view;

struct TensorType {
  Name name;
  /// What stands for it in the program. Absent if nothing does.
  std::optional<ElementType> element;
  enum Kind : uint8_t {
    Plain,
    Complex,  ///< Two floats in one U64, so that ops which only move elements need not know.
    Resource, ///< A variable's number, which is known at compile time.
  } kind = Plain;
  /// The width of an integer, if several share a byte.
  unsigned packedBits = 0;
};

/// real = (integer - zero point) * scale, for the whole tensor or for each index along `axis`.
struct Affine {
  /// Of one length, which is 0 if there is no quantization or it is in blocks.
  std::vector<float> scales;
  std::vector<int64_t> zeroPoints;
  size_t axis = 0;

  /// Two other tensors have an element for each block along the last axis.
  struct Blocks {
    int64_t scales, zeroPoints, size;
  };
  std::optional<Blocks> blocks;
};

struct TensorInfo {
  Name name;
  const TensorType *type;
  std::vector<int64_t> shape;
  /// The same, with -1 where a size may change.
  std::vector<int64_t> signature;
  Affine quantization;
  bool isVariable = false;
  /// Of a constant.
  std::string_view data;
  Table sparsity;

  bool hasScale() const { return !quantization.scales.empty() || quantization.blocks; }
  /// Whether arithmetic is on the reals that it stands for. Wide integers are only ever integers.
  bool isQuantized() const {
    return hasScale() && type->element && storageBytes(*type->element) <= 2;
  }
};

/// Stands for an optional operand that is left out.
inline constexpr int64_t kAbsent = -1;

struct Operator {
  /// A builtin op's name in the schema, or a custom op's own.
  std::string name;
  std::vector<int64_t> inputs, outputs, intermediates;
  Table options;
  std::string_view customOptions;
  /// The subgraphs that it runs, and how many inputs come before their arguments.
  std::vector<size_t> callees;
  size_t selectors = 0;
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  std::vector<int64_t> inputs, outputs;
  std::vector<Operator> operators;
};

struct EntryPoint {
  struct Port {
    Name name;
    int64_t tensor;
  };
  Name name;
  size_t subgraph;
  std::vector<Port> inputs, outputs;
};

struct Model {
  std::vector<Subgraph> subgraphs;
  /// The signatures, or else `main` for the first subgraph. Ports are in the subgraph's order.
  std::vector<EntryPoint> entryPoints;
};

/// `file` is all of what `buffer` begins. Throws Malformed.
Model parseModel(FlatBuffer &buffer, std::string_view file);

} // namespace tensmith::tflite
