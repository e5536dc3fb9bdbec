// Ops that move, copy or convert elements. A view is a value like any other: PyTorch has already
// rewritten the updates that would show through it.
#include "compiler/import/torch/Rules.h"

namespace tensmith::torch {
namespace {

/// `sizes` with its -1, if it has one, replaced so that it holds `count` elements.
Shape inferred(Builder &builder, Shape sizes, const Dim &count) {
  auto open = std::ranges::find(sizes, Expr(-1));
  if (open != sizes.end())
    *open = 1;
  for (const Dim &size : sizes)
    builder.require(size, "a dimension cannot be {}", {size});
  if (open != sizes.end()) {
    Dim rest = product(sizes);
    *open = exactDiv(count, rest).value_or(floorDiv(count, max(rest, 1)));
  }
  return sizes;
}

Results view(Call &call) {
  Tensor x = call.tensor(0);
  return reshape(x, inferred(call.builder, call.sizes(1), product(x.shape())));
}

Results flatten(Call &call) {
  Tensor x = call.tensor(0);
  if (x.rank() == 0)
    return reshape(x, {1});
  size_t first = call.axis(1, x.rank()), end = call.axis(2, x.rank()) + 1;
  if (end <= first)
    fail("the first axis cannot follow the last");
  Shape shape = x.shape();
  return reshape(x, join(takeFront(shape, first), {product(pickAxes(shape, axisRange(first, end)))},
                         dropFront(shape, end)));
}

Results unflatten(Call &call) {
  Tensor x = call.tensor(0);
  size_t axis = call.axis(1, x.rank());
  return reshape(x, join(takeFront(x.shape(), axis),
                         inferred(call.builder, call.sizes(2), x.dim(axis)),
                         dropFront(x.shape(), axis + 1)));
}

Results squeeze(Call &call) {
  Tensor x = call.tensor(0);
  Axes axes = call.has(1) ? call.axes(1, x.rank()) : axisRange(0, x.rank());
  std::erase_if(axes, [&](size_t axis) { return x.dim(axis) != Expr(1); });
  return reshape(x, dropAxes(x.shape(), axes));
}

Results unsqueezeOp(Call &call) {
  Tensor x = call.tensor(0);
  return unsqueeze(x, {call.axis(1, x.rank() + 1)});
}

Results permute(Call &call) {
  Tensor x = call.tensor(0);
  Axes order = call.axes(1, x.rank());
  if (order.size() != x.rank())
    fail("expected {} axes, got {}", x.rank(), order.size());
  return transpose(x, order);
}

/// Without axes, it swaps those of a matrix.
Results swapAxes(Call &call) {
  Tensor x = call.tensor(0);
  if (x.rank() < 2)
    return x;
  Axes order = axisRange(0, x.rank());
  std::swap(order[call.has(1) ? call.axis(1, x.rank()) : 0],
            order[call.has(2) ? call.axis(2, x.rank()) : 1]);
  return transpose(x, order);
}

/// `x` with leading axes of 1, so that it has one for each of `sizes`.
Tensor alignedWith(Tensor x, const Shape &sizes) {
  if (sizes.size() < x.rank())
    fail("expected at least {} sizes, got {}", x.rank(), sizes.size());
  return reshape(x, join(Shape(sizes.size() - x.rank(), 1), x.shape()));
}

Results expand(Call &call) {
  Shape shape = call.sizes(1);
  Tensor x = alignedWith(call.tensor(0), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == Expr(-1))
      shape[axis] = x.dim(axis);
    call.builder.require(shape[axis], "a dimension cannot be {}", {shape[axis]});
  }
  return broadcastTo(x, shape);
}

Results repeat(Call &call) {
  Shape counts = call.sizes(1);
  for (const Dim &count : counts)
    call.builder.require(count, "cannot repeat {} times", {count});
  Tensor x = alignedWith(call.tensor(0), counts);
  return rearrange(x, tileView(x.shape(), counts));
}

Results flip(Call &call) {
  Tensor x = call.tensor(0);
  for (size_t axis : call.axes(1, x.rank()))
    x = reverse(x, axis);
  return x;
}

Results unfold(Call &call) {
  Tensor x = call.tensor(0);
  size_t axis = call.axis(1, x.rank());
  Dim length = call.size(2), room = x.dim(axis) - length;
  int64_t step = call.integers(3, 1, 1)[0];
  call.builder.require(min(length, room), "a window of {} does not fit in a dimension of {}",
                       {length, x.dim(axis)});
  Shape shape = join(replaceAt(x.shape(), axis, floorDiv(room, step) + 1), {length});
  return call.builder.map(shape, [&](Indices i) {
    return x.at(replaceAt(takeFront(i, x.rank()), axis, i[axis] * step + i.back()));
  });
}

Tensors piecesOf(Call &call) {
  Tensors pieces = call.tensors(0);
  if (pieces.empty() || !std::ranges::all_of(pieces, &Tensor::opaque))
    fail("expected a list of tensors");
  for (Tensor &piece : pieces)
    piece = convert(piece, call.type());
  return pieces;
}

Results cat(Call &call) {
  Tensors pieces = piecesOf(call);
  Tensor first = pieces[0];
  // An empty vector joins a tensor of any rank.
  std::erase_if(pieces, [](Tensor piece) { return piece.shape() == Shape{0}; });
  return pieces.empty() ? first : concatenate(pieces, call.axis(1, pieces[0].rank()));
}

Results stackOp(Call &call) {
  Tensors pieces = piecesOf(call);
  return stack(pieces, call.axis(1, pieces[0].rank() + 1));
}

Results cut(Tensor x, size_t axis, const Shape &lengths) {
  Dim total = 0;
  for (const Dim &length : lengths) {
    x.builder().require(length, "a piece cannot have a length of {}", {length});
    total += length;
  }
  x.builder().requireEqual(total, x.dim(axis), "pieces of {} in all cannot make a dimension of {}",
                           {total, x.dim(axis)});
  Tensors pieces;
  Index start = 0;
  for (const Dim &length : lengths) {
    pieces.push_back(slice(x, axis, {start, length}));
    start += length;
  }
  return listOf(pieces);
}

int64_t countOfPieces(const Dim &count) {
  constexpr int64_t kMostPieces = 1 << 16;
  if (!count.isConstant() || count.constantTerm() > kMostPieces)
    fail("the number of pieces must be known at compile time, and at most {}", kMostPieces);
  return count.constantTerm();
}

/// The last piece has what remains.
Results cutEvenly(Tensor x, size_t axis, const Dim &length, const Dim &count) {
  Shape lengths(std::max<int64_t>(countOfPieces(count), 1), length);
  lengths.back() = x.dim(axis) - length * (std::ssize(lengths) - 1);
  return cut(x, axis, lengths);
}

Results split(Call &call) {
  Tensor x = call.tensor(0);
  size_t axis = call.axis(2, x.rank());
  if (call.value(1).kind == program::Type::Tuple)
    return cut(x, axis, call.sizes(1));
  Dim length = call.size(1);
  return cutEvenly(x, axis, length, ceilDiv(x.dim(axis), max(length, 1)));
}

Results chunk(Call &call) {
  Tensor x = call.tensor(0);
  size_t axis = call.axis(2, x.rank());
  Dim most = call.integers(1, 1, 1)[0], length = ceilDiv(x.dim(axis), most);
  bool mayBeFewer = length.isConstant() && length != Expr(0);
  return cutEvenly(x, axis, length, mayBeFewer ? ceilDiv(x.dim(axis), length) : most);
}

Results unbind(Call &call) {
  Tensor x = call.tensor(0);
  size_t axis = call.axis(1, x.rank());
  Tensors pieces;
  for (int64_t n = 0; n < countOfPieces(x.dim(axis)); ++n)
    pieces.push_back(selectAt(x, axis, n));
  return listOf(pieces);
}

/// The amounts come in pairs, from the last axis on. Without a border, `value` is the filler's
/// operand.
Results padWith(Call &call, std::optional<Border> border, size_t value = 0) {
  Tensor x = call.tensor(0);
  Exprs amounts = call.sizes(1);
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * x.rank())
    fail("{} amounts cannot pad a tensor of rank {}", amounts.size(), x.rank());
  Shape before(x.rank()), after(x.rank());
  for (size_t n = 0; n < amounts.size(); ++n)
    (n % 2 == 0 ? before : after)[x.rank() - 1 - n / 2] = amounts[n];
  if (border)
    return pad(x, before, after, *border);
  bool isZero = !call.has(value) || call.constant(value) == 0;
  return pad(x, before, after, isZero ? Tensor() : reshape(call.tensor(value, x.type()), {}));
}

Results padByMode(Call &call) {
  constexpr std::pair<std::string_view, std::optional<Border>> kModes[] = {
      {"constant", std::nullopt},
      {"reflect", Border::Reflect},
      {"replicate", Border::Edge},
      {"circular", Border::Wrap}};
  for (auto [name, border] : kModes)
    if (call.text(2) == name)
      return padWith(call, border, 3);
  fail("mode {:?} is not supported", call.text(2));
}

/// Keeps the elements on and above a diagonal if `side` is 1, and on and below it if -1.
template <int side>
Results triangle(Call &call) {
  Tensor x = call.tensor(0);
  requireMinRank(x, 2, "the input");
  Expr diagonal = call.size(1);
  return call.builder.map(x.shape(), [&](Indices i) {
    return select(call.builder.holds({side * (i.back() - i[i.size() - 2] - diagonal)}), x.at(i), 0);
  });
}

Results dropout(Call &call) {
  if (call.flag(2) && call.real(1) != 0)
    fail("training is not supported; call the model's `eval()` first");
  return call.value(0);
}

Results copy(Call &call) {
  return broadcastTo(call.tensor(1, call.type()), call.tensor(0).shape());
}

constexpr Rule kRules[] = {
    {"view reshape _unsafe_view", view},
    {"flatten.using_ints", flatten},
    {"unflatten.int", unflatten},
    {"squeeze squeeze.dim squeeze.dims", squeeze},
    {"unsqueeze", unsqueezeOp},
    {"permute", permute},
    {"transpose.int t", swapAxes},
    {"expand broadcast_to", expand},
    {"repeat", repeat},
    {"flip", flip},
    {"unfold", unfold},
    {"cat", cat},
    {"stack", stackOp},
    {"split.Tensor split.sizes split_with_sizes", split},
    {"chunk", chunk},
    {"unbind.int", unbind},
    {"pad", padByMode},
    {"constant_pad_nd", [](Call &call) { return padWith(call, std::nullopt, 2); }},
    {"reflection_pad1d reflection_pad2d reflection_pad3d",
     [](Call &call) { return padWith(call, Border::Reflect); }},
    {"replication_pad1d replication_pad2d replication_pad3d",
     [](Call &call) { return padWith(call, Border::Edge); }},
    {"triu", triangle<1>},
    {"tril", triangle<-1>},
    {"alias clone contiguous detach lift_fresh_copy",
     [](Call &call) -> Results { return call.value(0); }},
    {"dropout", dropout},
    {"_to_copy to.dtype to.dtype_layout to.device type_as",
     [](Call &call) -> Results {
       return program::convert(call.node.tensor(0), call.node.resultElement());
     }},
    {"copy", copy},
};

} // namespace

Rules shapeRules() { return kRules; }

} // namespace tensmith::torch
