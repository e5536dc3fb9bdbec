// Sequences and optionals. The importer follows a sequence's items itself for as long as its length
// and the positions in it are constants, as in the lists that exporters unroll.
#include "compiler/builder/Reductions.h"
#include "compiler/builder/RunTimeShapes.h"
#include "compiler/import/onnx/Loop.h"
#include "compiler/import/onnx/Rules.h"

#include "llvm/Support/SaveAndRestore.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

using enum ElementType;

/// Beyond this, a loop makes the items.
constexpr int64_t kMostUnrolledItems = 1024;

const Value &sequenceInput(Node &node) {
  if (!node.anyValue(0).isSequence())
    node.fail("input 0 must be a sequence");
  return node.anyValue(0);
}

Dim lengthOf(const Value &sequence) {
  return sequence.list() ? sequence.list()->length() : std::ssize(*sequence.items());
}

/// As a list that could also hold the items of `others`.
TensorList listOf(Builder &builder, const Value &sequence, const Values &others = {}) {
  Form form = Form::of(builder, sequence);
  form.include(builder, Form::of(builder, Value::sequence(others)));
  if (!form.type)
    builder.fail("the sequence is empty");
  if (sequence.list())
    return *sequence.list();
  return {builder, *form.type->storage, form.shape, tensorsOf(builder, *sequence.items())};
}

/// Counted from the front. It is `last` by default, and at most.
Index positionIn(Node &node, size_t input, const Dim &length, const Dim &last) {
  Number given = node.has(input) ? node.integer(input) : Number::ofSize(last);
  Index position = given.value + isNegative(given) * length;
  node.builder.require(min(position, last - position),
                       "position {} is out of range for a sequence of {}", {given.value, length});
  return position;
}

Value itemAt(Builder &builder, const Value &sequence, const Index &position) {
  if (sequence.items() && position.isConstant())
    return (*sequence.items())[position.constantTerm()];
  return listOf(builder, sequence).at(position);
}

Value inserted(Builder &builder, const Value &sequence, const Index &position, const Value &item) {
  if (!sequence.items() || !position.isConstant())
    return Value::sequence(
        listOf(builder, sequence, {item}).inserted(position, item.tensor(builder)));
  Values items = *sequence.items();
  items.insert(items.begin() + position.constantTerm(), item);
  return Value::sequence(std::move(items));
}

/// `sequenceCount` sequences of `length` items. `itemsAt` gives an item for each.
Values generate(Node &node, size_t sequenceCount, const Dim &length,
                const std::function<Values(const Index &position)> &itemsAt) {
  auto append = [&](const Dim &step, Values sequences) {
    Values items = itemsAt(step);
    if (items.size() != sequenceCount || !std::ranges::all_of(items, &Value::isTensor))
      node.fail("its body must give {} tensors", sequenceCount);
    for (size_t n = 0; n < sequenceCount; ++n)
      sequences[n] = inserted(node.builder, sequences[n], lengthOf(sequences[n]), items[n]);
    return Loop::Step{sequences};
  };
  Values sequences(sequenceCount, Value::sequence(Values()));
  if (!length.isConstant() || length.constantTerm() > kMostUnrolledItems)
    return Loop(node, sequences, append).run(length);
  for (int64_t step = 0; step < length.constantTerm(); ++step) {
    llvm::SaveAndRestore outerSteps(node.importer.loopSteps, join(node.importer.loopSteps, {step}));
    sequences = append(step, sequences).outputs;
  }
  return sequences;
}

Values lowerEmpty(Node &node) {
  node.ignore({"dtype"});
  return {Value::sequence(Values())};
}

Values lowerConstruct(Node &node) { return {Value::sequence(node.values())}; }

Values lowerLength(Node &node) {
  return {Value(I64, {}, {Number::ofSize(lengthOf(sequenceInput(node)))})};
}

Values lowerAt(Node &node) {
  Dim length = lengthOf(sequenceInput(node));
  return {itemAt(node.builder, sequenceInput(node), positionIn(node, 1, length, length - 1))};
}

Values lowerInsert(Node &node) {
  Dim length = lengthOf(sequenceInput(node));
  return {inserted(node.builder, sequenceInput(node), positionIn(node, 2, length, length),
                   node.value(1))};
}

Values lowerErase(Node &node) {
  const Value &sequence = sequenceInput(node);
  Index position = positionIn(node, 1, lengthOf(sequence), lengthOf(sequence) - 1);
  if (!sequence.items() || !position.isConstant())
    return {Value::sequence(listOf(node.builder, sequence).erased(position))};
  Values items = *sequence.items();
  items.erase(items.begin() + position.constantTerm());
  return {Value::sequence(items)};
}

Values lowerConcat(Node &node) {
  const Value &sequence = sequenceInput(node);
  node.builder.require(lengthOf(sequence) - 1, "the sequence is empty");
  bool stacks = node.flag("new_axis");
  size_t rank = Form::of(node.builder, sequence).shape.size() + stacks;
  size_t axis = node.axis(node.integer("axis"), rank);
  if (const Values *items = sequence.items())
    return {stacks ? stack(tensorsOf(node.builder, *items), axis)
                   : concatenate(node.builder, *items, axis)};
  if (!stacks)
    return {sequence.list()->concatenated(axis)};
  Axes order = axisRange(1, rank);
  order.insert(order.begin() + static_cast<ptrdiff_t>(axis), 0);
  return {transpose(sequence.list()->stacked(), order)};
}

Values splitBySizes(Node &node, const Value &x, size_t axis) {
  Builder &builder = node.builder;
  if (node.value(1).elements())
    return {Value::sequence(split(builder, x, axis, node.sizes(1)))};
  Tensor sizes = convert(node.tensor(1), I64);
  requireRank(sizes, 1, "the sizes");
  Tensor ends = cumulative(sizes, 0, Reduction::Sum);
  Dim length = x.shape()[axis], total = builder.readBack(reduce(sizes, {0}, Reduction::Sum));
  requireAll(
      elementwise(sizes,
                  [&](Scalar size) { return (size >= 0) & (size <= builder.valueOf(length)); }),
      "the size of a piece is out of range");
  builder.requireEqual(total, length, "the pieces add up to {}, but the axis has {}",
                       {total, length});
  return generate(node, 1, sizes.dim(0), [&](const Index &n) {
    Dim size = builder.readBack(selectAt(sizes, 0, n)),
        end = builder.readBack(selectAt(ends, 0, n));
    return Values{x.rearranged(builder, sliceView(x.shape(), axis, {end - size, size}))};
  });
}

Values lowerSplit(Node &node) {
  Builder &builder = node.builder;
  const Value &x = node.value(0);
  size_t axis = node.axis(node.integer("axis", 0), x.rank());
  bool dropsAxis = !node.flag("keepdims", true) && !node.has(1);
  if (node.has(1) && node.value(1).rank() > 0)
    return splitBySizes(node, x, axis);
  Dim length = x.shape()[axis], size = node.has(1) ? node.integer(1).value : 1;
  builder.require(size - 1, "cannot split into pieces of {}", {size});
  size = max(size, 1);
  return generate(node, 1, ceilDiv(length, size), [&](const Index &n) {
    Slice piece = {n * size, size == Expr(1) ? size : max(min(size, length - n * size), 0)};
    return Values{x.rearranged(builder, dropsAxis ? selectView(x.shape(), axis, n)
                                                  : sliceView(x.shape(), axis, piece))};
  });
}

Values lowerMap(Node &node) {
  const Graph &body = node.graph("body");
  Dim length = lengthOf(sequenceInput(node));
  return generate(node, body.outputs.size(), length, [&](const Index &position) {
    Values arguments;
    for (size_t n = 0; n < node.inputCount(); ++n) {
      const Value &input = node.anyValue(n);
      if (input.isSequence())
        node.builder.requireEqual(lengthOf(input), length, "the sequences have {} and {} items",
                                  {length, lengthOf(input)});
      arguments.push_back(input.isSequence() ? itemAt(node.builder, input, position) : input);
    }
    return node.importGraph(body, arguments);
  });
}

Values lowerOptional(Node &node) {
  node.ignore({"type"});
  return {node.has(0) ? node.anyValue(0) : Value::absent()};
}

Values lowerHasElement(Node &node) {
  return {Value(Bool, {}, {Number::ofSize(node.has(0) ? node.anyValue(0).presence() : 0)})};
}

Values lowerGetElement(Node &node) {
  const Value &optional = node.anyValue(0);
  node.builder.require(optional.presence() - 1, "the optional is empty");
  return {optional.presentIf(1)};
}

constexpr Rule kRules[] = {
    {"ConcatFromSequence", lowerConcat},
    {"Optional", lowerOptional},
    {"OptionalGetElement", lowerGetElement},
    {"OptionalHasElement", lowerHasElement},
    {"SequenceAt", lowerAt},
    {"SequenceConstruct", lowerConstruct},
    {"SequenceEmpty", lowerEmpty},
    {"SequenceErase", lowerErase},
    {"SequenceInsert", lowerInsert},
    {"SequenceLength", lowerLength},
    {"SequenceMap", lowerMap},
    {"SplitToSequence", lowerSplit},
};

} // namespace

Rules sequenceRules() { return kRules; }

} // namespace tensmith::onnx
