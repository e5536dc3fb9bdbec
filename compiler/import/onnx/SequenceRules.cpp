// Sequences whose length is known at compile time, as exporters make for lists of tensors.
#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

constexpr int64_t kMaxSequenceLength = 1 << 16;

const Values &itemsOf(Node &node) {
  const Values *items = node.anyValue(0).items();
  if (!items)
    node.fail("input 0 must be a sequence, got a tensor");
  return *items;
}

int64_t positionIn(Node &node, size_t input, int64_t length, int64_t last) {
  int64_t position = node.has(input) ? node.constantInteger(input) : last;
  if (position < -length || position > last || last < 0)
    node.fail("position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

Values lowerEmpty(Node &node) {
  node.ignore({"dtype"});
  return {Value::sequence({})};
}

Values lowerConstruct(Node &node) { return {Value::sequence(node.values())}; }

Values lowerLength(Node &node) {
  return {Value(ElementType::I64, {}, {{std::ssize(itemsOf(node))}})};
}

Values lowerAt(Node &node) {
  const Values &items = itemsOf(node);
  return {items[positionIn(node, 1, std::ssize(items), std::ssize(items) - 1)]};
}

Values lowerInsert(Node &node) {
  Values items = itemsOf(node);
  items.insert(items.begin() + positionIn(node, 2, std::ssize(items), std::ssize(items)),
               node.value(1));
  return {Value::sequence(items)};
}

Values lowerErase(Node &node) {
  Values items = itemsOf(node);
  items.erase(items.begin() + positionIn(node, 1, std::ssize(items), std::ssize(items) - 1));
  return {Value::sequence(items)};
}

Values lowerConcat(Node &node) {
  const Values &items = itemsOf(node);
  if (items.empty())
    node.fail("the sequence is empty");
  bool stacks = node.flag("new_axis");
  size_t axis = node.axis(node.integer("axis"), items[0].rank() + stacks);
  return {stacks ? stack(tensorsOf(node.builder, items), axis)
                 : concatenate(node.builder, items, axis)};
}

Shape pieceSizes(Node &node, const Dim &length) {
  if (node.has(1) && node.value(1).rank() > 0)
    return node.sizes(1);
  Dim size = node.has(1) ? node.integer(1).value : 1;
  node.builder.require(size - 1, "cannot split into pieces of {}", {size});
  std::optional<int64_t> count = ceilDiv(length, size).constant();
  if (!count || *count > kMaxSequenceLength)
    node.fail("the number of pieces must be known at compile time, and at most {}",
              kMaxSequenceLength);
  Shape sizes;
  for (int64_t n = 0; n < *count; ++n)
    sizes.push_back(min(size, length - n * size));
  return sizes;
}

Values lowerSplit(Node &node) {
  const Value &x = node.value(0);
  size_t axis = node.axis(node.integer("axis", 0), x.rank());
  bool dropsAxis = !node.flag("keepdims", true) && !node.has(1);
  Values pieces = split(node.builder, x, axis, pieceSizes(node, x.shape()[axis]));
  if (dropsAxis)
    for (Value &piece : pieces)
      piece = piece.rearranged(node.builder, selectView(piece.shape(), axis, 0));
  return {Value::sequence(pieces)};
}

constexpr Rule kRules[] = {
    {"ConcatFromSequence", lowerConcat},   {"SequenceAt", lowerAt},
    {"SequenceConstruct", lowerConstruct}, {"SequenceEmpty", lowerEmpty},
    {"SequenceErase", lowerErase},         {"SequenceInsert", lowerInsert},
    {"SequenceLength", lowerLength},       {"SplitToSequence", lowerSplit},
};

} // namespace

Rules sequenceRules() { return kRules; }

} // namespace tensmith::onnx
