// The ops around ATen's: constants, lists, casts, symbolic shapes and tensors that are overwritten.
#include "compiler/import/program/ControlFlow.h"
#include "compiler/import/torch/Rules.h"

namespace tensmith::torch {
namespace {

using program::Type;

constexpr std::string_view kOverwrite = "torch.overwrite.tensor.contents";

Results literal(Call &call) {
  return call.node.importer.constant(call.node.attributes.elements("value"));
}

// Not through the importer, which hides constants in a self-test.
Results number(Call &call) {
  const program::Elements &elements = call.node.attributes.elements("value");
  if (!elements.type.isScalar)
    fail("the value must be a number");
  if (!isFloat(elements.type.element.storage()))
    return program::knownInteger(call.builder, call.type(), elements.bitsAt(0));
  Value value = Value::of(full(call.builder, call.type(), {}, elements.floatAt(0)));
  value.splat = &elements;
  return value;
}

Results string(Call &call) {
  std::string text = call.node.attributes.text("value");
  Value value = Value::of(
      call.builder.constant(ElementType::U8, {std::ssize(text)}, std::as_bytes(std::span(text))));
  value.known.emplace(text.begin(), text.end());
  return value;
}

size_t countMembers(const Values &members, int &depth) {
  program::Nesting nesting(depth);
  size_t count = members.size();
  for (const Value &member : members)
    count += countMembers(member.members, depth);
  return count;
}

/// No declared type bounds a list, and each can hold the one before twice.
Results pack(Call &call) {
  constexpr size_t kMostMembers = size_t{1} << 16;
  if (int depth = 0; countMembers(call.node.operands, depth) > kMostMembers)
    fail("a list can have at most {} members, with their own", kMostMembers);
  return listOf(call.node.operands);
}

Results unpack(Call &call) {
  Results results;
  results.values = call.list(0);
  return results;
}

/// Its value comes from the first shape that is bound to it. Until then it is a list of its bounds.
Results symbolicInteger(Call &call) {
  Values bounds;
  for (int64_t bound : {call.node.attributes.integer("min_val", 0),
                        call.node.attributes.integer("max_val", INT64_MAX)})
    bounds.push_back(program::knownInteger(call.builder, ElementType::I64, bound));
  return listOf(bounds);
}

void bindSymbol(Builder &builder, Value &symbol, const Dim &size) {
  auto bound = [&](size_t n) {
    if (symbol.members.size() != 2 || !symbol.members[n].known || symbol.members[n].rank() != 0)
      fail("a shape can only be bound to the results of torch.symbolic_int");
    return symbol.members[n].known->front();
  };
  Expr least = bound(0), most = bound(1);
  // PyTorch traces as if no size were under 2, and then lets 0 and 1 through.
  if (least.constantTerm() > 2)
    builder.require(size - least, "the program was exported for sizes from {}, got {}",
                    {least, size});
  if (most.constantTerm() < INT32_MAX)
    builder.require(most - size, "the program was exported for sizes up to {}, got {}",
                    {most, size});
  symbol = program::knownInteger(builder, ElementType::I64, size);
}

/// Gives equal sizes one expression, so that no later op has to allow for their differing.
Results bindShape(Call &call) {
  // The values that it replaces may be used after the branch or the loop.
  if (call.node.importer.controlDepth > 0)
    return {};
  const program::Attribute *map = call.node.attributes.find("sizes");
  const Value &x = call.node.tensor(0);
  Shape shape = x.shape();
  if (!map || !map->as<Exprs>() || map->as<Exprs>()->size() != shape.size())
    fail("expected a size for each of {} axes", shape.size());
  std::span<const program::ValueId> ids = call.node.op.operands;
  auto symbolAt = [&](unsigned n) -> Value & {
    call.value(n + 1);
    return call.node.frame[ids[n + 1]];
  };
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr &size = (*map->as<Exprs>())[axis];
    if (std::optional<unsigned> n = size.asVariable(AtomKind::Index);
        n && symbolAt(*n).kind == Type::Tuple)
      bindSymbol(call.builder, symbolAt(*n), shape[axis]);
    Expr bound = size.substitute([&](const Atom &atom) -> std::optional<Expr> {
      if (atom.kind != AtomKind::Index || !symbolAt(atom.id).known || symbolAt(atom.id).rank() != 0)
        return std::nullopt;
      return symbolAt(atom.id).known->front();
    });
    if (!bound.uses(AtomKind::Index) && !shape[axis].isConstant())
      shape[axis] = bound;
  }
  call.node.frame[ids[0]] = program::withShape(x, shape, "the tensor");
  return {};
}

Results overwrite(Call &call) {
  Value contents =
      program::withShape(call.node.tensor(0), call.node.tensor(1).shape(), "the value");
  program::requireSameElement(contents, call.node.tensor(1));
  if (call.node.importer.controlDepth > 0 || call.node.importer.depth > 1)
    fail("only a public function can overwrite a tensor");
  call.node.frame[call.node.op.operands[1]] = contents;
  return {};
}

Results assertion(Call &call) {
  call.builder.require(call.size(0) - 1, call.node.attributes.text("value"));
  return {};
}

/// MLIR's own integers have no sign, so a cast may change it.
Results cast(Call &call) {
  return program::convert(call.node.tensor(0), call.node.resultElement());
}

Results iota(Call &call) {
  Expr start = call.size(1), step = call.size(2);
  return call.builder.map({max(call.size(0), 0)}, [&](Indices i) {
    return convert(call.builder.valueOf(start + i[0] * step), call.type());
  });
}

constexpr Rule kRules[] = {
    {"torch.vtensor.literal", literal},
    {"torch.constant.int torch.constant.float torch.constant.bool", number},
    {"torch.constant.str torch.constant.device", string},
    {"torch.constant.none", [](Call &) -> Results { return Value{Type::Token}; }},
    {"torch.prim.ListConstruct torch.prim.TupleConstruct", pack},
    {"torch.prim.ListUnpack torch.prim.TupleUnpack", unpack},
    {"torch.derefine torch.tensor_static_info_cast torch.copy.to_vtensor torch.copy.to_tensor",
     [](Call &call) -> Results { return call.value(0); }},
    {"torch_c.from_builtin_tensor torch_c.to_builtin_tensor torch_c.from_i1 torch_c.to_i1 "
     "torch_c.from_i64 torch_c.to_i64 torch_c.from_f64 torch_c.to_f64 "
     "torch.prim.NumToTensor.Scalar torch.prims.convert_element_type",
     cast},
    {"torch.prims.iota", iota},
    {"torch.symbolic_int", symbolicInteger},
    {"torch.bind_symbolic_shape", bindShape},
    {kOverwrite, overwrite},
    {"torch.runtime.assert", assertion},
};

} // namespace

Rules dialectRules() { return kRules; }

void returnOverwrittenArguments(program::Function &function) {
  program::Region &body = function.body;
  if (!function.isPublic || !body.ops.back().isReturn())
    return;
  program::AttributeList attributes = function.attributes.list("arg_attrs");
  attributes.resize(body.arguments.size());
  std::vector<program::ValueId> &results = body.ops.back().operands;
  for (size_t n = 0; n < body.arguments.size(); ++n) {
    program::ValueId id = body.arguments[n].id;
    if (std::ranges::none_of(body.ops, [&](const program::Op &op) {
          return op.name == kOverwrite && op.operands.size() == 2 && op.operands[1] == id;
        }))
      continue;
    program::Attributes tie;
    tie.set("tf.aliasing_output", {std::ssize(results)});
    attributes[n] = {tie};
    results.push_back(id);
  }
  program::Attributes changed;
  changed.set("arg_attrs", {attributes});
  changed.merge(function.attributes);
  function.attributes = changed;
}

} // namespace tensmith::torch
