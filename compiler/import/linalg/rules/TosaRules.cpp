// The ops of TOSA that upstream lowers slowly, wrongly or not at all.
#include "compiler/import/program/Fourier.h"
#include "compiler/import/program/Rules.h"

namespace tensmith::program {
namespace {

Values scatterOp(Node &node) {
  const Value &base = node.tensor(0), &rows = node.tensor(1), &updates = node.tensor(2);
  requireRank(base.parts[0], 3, "the values");
  requireRank(rows.parts[0], 2, "the indices");
  Shape over = {base.dim(0), rows.dim(1), base.dim(2)};
  requireShape(rows.parts[0], takeFront(over, 2), "the indices");
  requireShape(updates.parts[0], over, "the input");
  return {Value::of(base.element, node.builder.scatter(base.parts, over, [&](Indices i) {
    return Builder::Update{replaceAt(i, 1, indexOf(rows.at(takeFront(i, 2)).re)),
                           updates.at(i).parts()};
  }))};
}

// Input (y, x) and tap (ky, kx) add to output (y * stride + ky + top, x * stride + kx + left).
Values transposeConv2d(Node &node) {
  Builder &builder = node.builder;
  Value x = expressed(node.tensor(0)), weights = expressed(node.tensor(1));
  const Value &bias = node.tensor(2);
  requireRank(x.parts[0], 4, "the input");
  requireRank(weights.parts[0], 4, "the weights");
  requireShape(weights.parts[0], replaceAt(weights.shape(), 3, x.dim(3)), "the weights");
  requireBroadcast(builder, bias.shape(), {weights.dim(0)});
  Exprs strides = node.sizes("stride", 2), padding = node.sizes("out_pad", 4);
  builder.require(min(strides[0], strides[1]) - 1, "strides must be positive");
  Shape shape = replaceAt(x.shape(), 3, weights.dim(0));
  for (size_t n : {0, 1}) {
    shape[n + 1] =
        (x.dim(n + 1) - 1) * strides[n] + padding[2 * n] + padding[2 * n + 1] + weights.dim(n + 1);
    builder.require(shape[n + 1], "a dimension cannot be {}", {shape[n + 1]});
  }

  const Element &element = node.resultElement();
  ElementType accumulator = widened(computeTypeOf(element));
  // Only integers have zero points other than 0.
  auto centered = [&](Scalar stored, const Value &zeroPoint) {
    Scalar wide = convert(stored, accumulator);
    return isFloat(accumulator) ? wide : wide - convert(zeroPoint.scalar().re, accumulator);
  };
  auto readInput = [&](Indices i, Indices k) {
    Exprs position = replaceAt(i, 3, k[2]), guards;
    for (size_t n : {0, 1}) {
      Index offset = i[n + 1] - padding[2 * n] - k[n];
      position[n + 1] = floorDiv(offset, strides[n]);
      guards = join(guards,
                    {offset, (x.dim(n + 1) - 1) * strides[n] - offset, -mod(offset, strides[n])});
    }
    Scalar value = centered(x.atIf(position, guards).re, node.tensor(3));
    return isFloat(accumulator) ? value : select(builder.holds(guards), value, 0);
  };
  Tensor sums = builder.contract(shape, dropFront(weights.shape(), 1), accumulator, readInput,
                                 [&](Indices i, Indices k) {
                                   return centered(weights.at(join({i[3]}, k)).re, node.tensor(4));
                                 });
  return {generate(builder, element, shape, [&](Indices i) {
    Number offset = bias.loadAt(broadcastIndices(bias.shape(), {shape[3]}, {i[3]}));
    return store(element, {sums.at(i) + convert(offset.re, accumulator)});
  })};
}

// Along each axis, output `n` lies at (n * denominator + offset) / numerator in the input. Integers
// are weighted in whole parts of the numerator, and so come out scaled by both numerators.
Values resize(Node &node) {
  Builder &builder = node.builder;
  const Value &x = node.tensor(0);
  requireRank(x.parts[0], 4, "the input");
  Exprs scale = node.integersIn(1, 4), offset = node.integersIn(2, 2, Node::AnySign),
        border = node.integersIn(3, 2, Node::AnySign);
  Shape shape = x.shape();
  for (size_t n : {0, 1}) {
    builder.require(min(min(scale[2 * n], scale[2 * n + 1]), x.dim(n + 1)) - 1,
                    "the scales and the image's sizes must be positive");
    shape[n + 1] =
        floorDiv((x.dim(n + 1) - 1) * scale[2 * n] - offset[n] + border[n], scale[2 * n + 1]) + 1;
    builder.require(shape[n + 1], "a dimension cannot be {}", {shape[n + 1]});
  }
  const Element &element = node.resultElement();
  ElementType type = widened(computeTypeOf(element));
  bool isBilinear = node.attributes.text("mode") == "BILINEAR";
  std::function<Scalar(const Exprs &, size_t)> sample = [&](const Exprs &i, size_t n) {
    if (n == 2)
      return convert(x.loadAt(i).re, type);
    const Expr &unit = scale[2 * n];
    Expr position = i[n + 1] * scale[2 * n + 1] + offset[n];
    auto at = [&](const Index &index) {
      return sample(replaceAt(i, n + 1, min(max(index, 0), x.dim(n + 1) - 1)), n + 1);
    };
    if (!isBilinear)
      return at(floorDiv(2 * position + unit, 2 * unit));
    Scalar part = convert(builder.valueOf(mod(position, unit)), type);
    Scalar whole = convert(builder.valueOf(unit), type);
    if (isFloat(type))
      std::tie(part, whole) = std::pair(part / whole, constantLike(whole, 1));
    Index below = floorDiv(position, unit);
    return at(below) * (whole - part) + at(below + 1) * part;
  };
  return {
      generate(builder, element, shape, [&](Indices i) { return store(element, {sample(i, 0)}); })};
}

/// Gives the real and the imaginary parts of the first `columns` columns.
Values transformImages(Node &node, const Value &real, const Value &imaginary, const Dim &columns) {
  Tensors parts = {real.parts[0],
                   withShape(imaginary, real.shape(), "the imaginary part").parts[0]};
  requireFloat(parts[0], "the input");
  if (!real.dim(1).isConstant() || !real.dim(2).isConstant())
    fail("the height and the width must be static");
  Value z = Value::of({real.element.format, true}, parts);
  for (size_t axis : {1, 2})
    z = transformAlong(z, axis, node.attributes.flag("inverse") ? 1 : -1);
  z = rearrange(z, sliceView(z.shape(), 2, {0, columns}));
  return {Value::of(z.parts[0]), Value::of(z.parts[1])};
}

const Value &images(const Node &node) {
  requireRank(node.tensor(0).parts[0], 3, "the input");
  return node.tensor(0);
}

Values rfft2d(Node &node) {
  const Value &x = images(node);
  return transformImages(node, x, zeros(node.builder, x.element, x.shape()),
                         floorDiv(x.dim(2), 2) + 1);
}

Values tile(Node &node) {
  const Value &x = node.tensor(0);
  Shape repeats = node.integersIn(1, x.rank());
  for (const Dim &count : repeats)
    node.builder.require(count, "cannot repeat an axis {} times", {count});
  return {rearrange(x, tileView(x.shape(), repeats))};
}

Values transposeOp(Node &node) {
  const Value &x = node.tensor(0);
  node.sizes("perms", x.rank());
  return {rearrange(x, transposeView(x.shape(), node.axes("perms", x.rank())))};
}

Values constant(Node &node) { return {node.importer.constant(node.attributes.elements("values"))}; }

constexpr Rule kRules[] = {
    {"tosa.const", constant},
    {"tosa.const_shape", constant},
    {"tosa.fft2d",
     [](Node &node) {
       return transformImages(node, node.tensor(0), node.tensor(1), images(node).dim(2));
     }},
    {"tosa.rfft2d", rfft2d},
    {"tosa.resize", resize},
    {"tosa.identity", [](Node &node) { return node.operands; }},
    {"tosa.scatter", scatterOp},
    {"tosa.tile", tile},
    {"tosa.transpose", transposeOp},
    {"tosa.transpose_conv2d", transposeConv2d},
};

} // namespace

Rules tosaRules() { return kRules; }

} // namespace tensmith::program
