#include "compiler/import/tflite/Constants.h"

#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Parameters.h"

#include <fmt/format.h>

#include <algorithm>

namespace tensmith::tflite {
namespace {

using enum ElementType;

/// Whether it may be a shape, an axis or a bound, and not a layer's weights.
bool isWorthKnowing(const TensorInfo &tensor, ElementType type, int64_t count) {
  if (type == I32 || type == I64 || type == Bool)
    return count <= onnx::kMaxKnownElements && tensor.quantization.scales.size() <= 1;
  return type == F32 && count == 1;
}

template <typename Stored>
Stored readAt(std::string_view bytes, size_t index) {
  Stored number;
  std::memcpy(&number, &bytes[index * sizeof(Stored)], sizeof(Stored));
  return number;
}

Number decode(std::string_view bytes, size_t index, ElementType type) {
  if (type == F32)
    return Number::ofReal(readAt<float>(bytes, index));
  if (type == Bool)
    return {bytes[index] != 0};
  return {type == I32 ? readAt<int32_t>(bytes, index) : readAt<int64_t>(bytes, index)};
}

/// The first element of a byte is in its lowest bits.
Tensor unpack(Tensor bytes, const Shape &shape, int64_t bits) {
  Builder &builder = bytes.builder();
  return builder.map(shape, [&](Indices i) {
    Index position = linearize(i, shape);
    Scalar above = builder.valueOf(8 - bits - mod(position, 8 / bits) * bits);
    return (bytes.at({floorDiv(position, 8 / bits)}) << convert(above, bytes.type())) >> (8 - bits);
  });
}

/// One axis of a sparse tensor, or of its blocks, in the order of storage.
struct Level {
  bool isDense;
  int64_t size;
  /// Of a sparse level: where each parent's entries start, and their coordinates.
  std::vector<int64_t> segments, coordinates;
};

std::vector<int64_t> readIndexVector(const Table &level, Field kind) {
  enum { kInt32 = 1, kUint16 };
  Table vector = level.table(kind + 1);
  switch (level.scalar<uint8_t>(kind)) {
  case kInt32:
    return vector.list<int32_t, int64_t>(0);
  case kUint16:
    return vector.list<uint16_t, int64_t>(0);
  default:
    return vector.list<uint8_t, int64_t>(0);
  }
}

/// Where in the dense tensor each of the `count` stored elements goes.
std::vector<int64_t> sparsePositions(const TensorInfo &tensor, size_t count) {
  auto expect = [&](bool holds) {
    if (!holds)
      throw Malformed(fmt::format("the sparse tensor {:?} is damaged", tensor.name));
  };
  enum { Order, BlockAxes, Levels };
  enum { Format, DenseSize, Segments, Coordinates = 4 };
  auto order = tensor.sparsity.list<uint32_t>(Order);
  auto blockAxes = tensor.sparsity.list<uint32_t>(BlockAxes);
  std::vector<Level> levels;
  size_t limit = count;
  for (const Table &level : tensor.sparsity.tables(Levels)) {
    levels.push_back({!level.flag(Format), level.scalar<int32_t>(DenseSize),
                      readIndexVector(level, Segments), readIndexVector(level, Coordinates)});
    limit = std::max(limit, levels.back().segments.size());
  }
  size_t rank = tensor.shape.size();
  expect(order.size() == levels.size() && order.size() == rank + blockAxes.size() &&
         std::ranges::is_permutation(order, axisRange(0, order.size())));

  std::vector<int64_t> extents = tensor.shape, strides(rank, 1);
  for (size_t axis = rank; axis-- > 1;)
    strides[axis - 1] = strides[axis] * extents[axis];
  for (size_t axis : blockAxes) {
    int64_t size = levels[std::ranges::find(order, extents.size()) - order.begin()].size;
    expect(axis < rank && size > 0 && extents[axis] % size == 0);
    extents.push_back(size);
    strides.push_back(strides[axis]);
    extents[axis] /= size;
    strides[axis] *= size;
  }

  std::vector<int64_t> positions = {0};
  for (size_t n = 0; n < levels.size(); ++n) {
    const Level &level = levels[n];
    int64_t extent = extents[order[n]];
    expect(level.isDense || level.segments.size() > positions.size());
    std::vector<int64_t> next;
    for (size_t parent = 0; parent < positions.size(); ++parent) {
      int64_t begin = level.isDense ? 0 : level.segments[parent];
      int64_t end = level.isDense ? extent : level.segments[parent + 1];
      expect(begin >= 0 && (level.isDense || end <= std::ssize(level.coordinates)));
      for (int64_t entry = begin; entry < end; ++entry) {
        int64_t coordinate = level.isDense ? entry : level.coordinates[entry];
        expect(coordinate >= 0 && coordinate < extent && next.size() < limit);
        next.push_back(positions[parent] + coordinate * strides[order[n]]);
      }
    }
    positions = std::move(next);
  }
  expect(positions.size() == count);
  return positions;
}

Tensor densify(Tensor values, const TensorInfo &tensor, const Shape &shape) {
  Builder &builder = values.builder();
  std::vector<int64_t> list = sparsePositions(tensor, values.dim(0).constantTerm());
  Tensor positions = builder.constant(I64, {std::ssize(list)}, std::as_bytes(std::span(list)));
  Tensor zeros = full(builder, values.type(), {product(shape)}, 0);
  Tensors dense = builder.scatter({zeros}, values.shape(), [&](Indices i) {
    return Builder::Update{{builder.indexFrom(positions.at(i))}, {values.at(i)}};
  });
  return reshape(dense[0], shape);
}

} // namespace

ElementType elementTypeOf(Builder &builder, const TensorInfo &tensor) {
  if (!tensor.type->element)
    builder.fail(fmt::format("tensor {:?} has type {}, which is not supported", tensor.name,
                             tensor.type->name));
  return *tensor.type->element;
}

bool isConstant(const TensorInfo &tensor) {
  return !tensor.data.empty() || tensor.sparsity || std::ranges::count(tensor.shape, 0) > 0;
}

Value loadConstant(Builder &builder, const TensorInfo &tensor,
                   const std::shared_ptr<const void> &owner, bool isExporting) {
  ElementType type = elementTypeOf(builder, tensor);
  Shape shape(tensor.shape.begin(), tensor.shape.end());
  onnx::requirePossible(builder, shape);
  int64_t count = product(shape).constantTerm(), width = storageBytes(type);
  int64_t bits = tensor.type->packedBits;
  auto stored = [&](const std::vector<int64_t> &sizes, size_t bytes) {
    Tensor weight =
        builder.constant(type, sizes, std::as_bytes(std::span(tensor.data).first(bytes)), owner);
    if (isExporting)
      markWeight(weight, "", tensor.data.data());
    return weight;
  };
  if (tensor.sparsity) {
    if (bits)
      builder.fail(fmt::format("a sparse tensor of type {} is not supported", tensor.type->name));
    return densify(stored({std::ssize(tensor.data) / width}, tensor.data.size()), tensor, shape);
  }

  int64_t bytes = bits ? (count * bits + 7) / 8 : count * width;
  if (std::ssize(tensor.data) < bytes)
    builder.fail(fmt::format("tensor {:?} of shape {} needs {} bytes of data, but has {}",
                             tensor.name, builder.describe(shape), bytes, tensor.data.size()));
  if (count == 0 || isWorthKnowing(tensor, type, count)) {
    Numbers elements;
    for (int64_t n = 0; n < count; ++n)
      elements.push_back(decode(tensor.data, n, type));
    return {type, shape, elements};
  }
  return bits ? unpack(stored({bytes}, bytes), shape, bits) : stored(tensor.shape, bytes);
}

} // namespace tensmith::tflite
