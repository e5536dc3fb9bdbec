// The ops whose text has a syntax of its own.
#include "compiler/import/stablehlo/read/OpParser.h"
#include "compiler/import/stablehlo/read/ShardingSyntax.h"

namespace tensmith::program {

OpParser::Form OpParser::formOf(std::string_view name) {
  static constexpr std::pair<std::string_view, Form> kForms[] = {
      {"module", &OpParser::module},
      {"builtin.module", &OpParser::module},
      {"sdy.mesh", &OpParser::mesh},
      {"sdy.manual_computation", &OpParser::manualComputation},
      {"func.func", &OpParser::function},
      {"util.func", &OpParser::function},
      {"util.initializer", &OpParser::module},
      {"util.global", &OpParser::global},
      {"util.global.load", &OpParser::globalAccess},
      {"util.global.store", &OpParser::globalAccess},
      {"ml_program.global", &OpParser::global},
      {"ml_program.global_load", &OpParser::globalAccess},
      {"ml_program.global_load_const", &OpParser::globalAccess},
      {"ml_program.global_store", &OpParser::globalAccess},
      {"stablehlo.constant", &OpParser::constantOp},
      {"chlo.constant", &OpParser::constantOp},
      {"arith.constant", &OpParser::constantOp},
      {"util.unfoldable_constant", &OpParser::constantOp},
      {"flow.tensor.constant", &OpParser::constantOp},
      {"flow.tensor.dynamic_constant", &OpParser::constantOp},
      {"stablehlo.reduce", &OpParser::reduce},
      {"stablehlo.while", &OpParser::whileLoop},
      {"stablehlo.slice", &OpParser::slice},
      {"chlo.scan", &OpParser::scan},
      {"arith.cmpi", &OpParser::compareIntegers},
      {"shape.const_shape", &OpParser::constantShape},
      {"shape.const_witness", &OpParser::constraint},
      {"shape.cstr_broadcastable", &OpParser::constraint},
      {"shape.cstr_eq", &OpParser::constraint},
      {"shape.cstr_require", &OpParser::constraint},
      {"shape.assuming_all", &OpParser::constraint},
      {"shape.assuming", &OpParser::assuming},
      {"tensor.dim", &OpParser::query},
      {"tensor.extract", &OpParser::query},
  };
  for (auto [opName, form] : kForms)
    if (name == opName)
      return form;
  return name.starts_with("torch.") ? &OpParser::torchOp : &OpParser::pretty;
}

OpParser::Types OpParser::module(Op &op) {
  if (accept("@"))
    name();
  optionalAttributes(op);
  op.regions.push_back(region());
  return {};
}

OpParser::Types OpParser::mesh(Op &op) {
  op.attributes.set("sym_name", attribute());
  expect("=");
  op.attributes.set("mesh", peek() == '<' ? readMesh(*this) : attribute());
  return peek("{-#") ? Types() : signature(op);
}

// (%x) in_shardings=[...] out_shardings=[...] manual_axes={"a"} (%shard: type) {...} : type
OpParser::Types OpParser::manualComputation(Op &op) {
  expect("(");
  list(")", [&] { op.operands.push_back(operand()); });
  for (std::string_view key : {"in_shardings", "out_shardings", "manual_axes"}) {
    expectWord(key);
    expect("=");
    op.attributes.set(key, key == "manual_axes" ? readAxisNames(*this) : readShardings(*this));
  }
  Arguments arguments;
  expect("(");
  list(")", [&] { arguments.push_back(argument()); });
  op.regions.push_back(region(arguments));
  return signature(op);
}

OpParser::Types OpParser::function(Op &op) {
  if (peek() != '@')
    op.attributes.set("sym_visibility", {name()});
  expect("@");
  op.attributes.set("sym_name", {name()});
  Arguments arguments;
  expect("(");
  list(")", [&] { arguments.push_back(peek() == '%' ? argument() : Argument{"", type()}); });
  AttributeList attributes;
  for (const Argument &given : arguments)
    attributes.push_back({given.attributes});
  op.attributes.set("arg_attrs", {attributes});
  AttributeList ofResults;
  if (accept("->"))
    resultTypes(&ofResults);
  op.attributes.set("res_attrs", {ofResults});
  optionalAttributes(op);
  if (peek() == '{' && !peek("{-#"))
    op.regions.push_back(region(arguments));
  return {};
}

// private mutable @x(value) : type    or    private mutable @x {...} = value : type
OpParser::Types OpParser::global(Op &op) {
  while (!accept("@"))
    if (word() == "mutable")
      op.attributes.set("is_mutable", {int64_t{1}});
  op.attributes.set("sym_name", {name()});
  if (peek() == '{')
    dictionary(op.attributes);
  bool inParentheses = accept("(");
  if (inParentheses || accept("=")) {
    op.attributes.set("value", peek() == '#' ? attribute() : Attribute{constant()});
  }
  if (inParentheses)
    expect(")");
  op.attributes.set("type", {accept(":") ? type() : op.attributes.elements("value").type});
  if (peek() == '{' && !peek("{-#"))
    dictionary(op.attributes);
  return {};
}

// immutable @x : type    or    %value, @x : type    or    @x = %value : type
OpParser::Types OpParser::globalAccess(Op &op) {
  acceptWord("immutable");
  do {
    if (peek() == '%')
      op.operands.push_back(operand());
    else
      op.attributes.set("global", attribute());
  } while (accept(",") || accept("="));
  return signature(op);
}

OpParser::Types OpParser::constantOp(Op &op) {
  if (peek() == '{')
    dictionary(op.attributes);
  Elements elements = constant();
  op.attributes.set("value", {elements});
  return {accept("->") ? type() : elements.type};
}

// (%x init: %a), (%y init: %b) across dimensions = [0] : type reducer(%x0, %x1) (%y0, %y1) {...}
// (%x init: %a) applies stablehlo.add across dimensions = [0] : type
OpParser::Types OpParser::reduce(Op &op) {
  std::vector<ValueId> initial;
  do {
    expect("(");
    op.operands.push_back(operand());
    expectWord("init");
    expect(":");
    initial.push_back(operand());
    expect(")");
  } while (accept(","));
  op.operands.insert(op.operands.end(), initial.begin(), initial.end());
  std::string applied = acceptWord("applies") ? name() : "";
  expectWord("across");
  item(op);
  Types types = signature(op);
  if (!applied.empty() && !types.empty()) {
    Type scalar{Type::Tensor, types[0].element};
    ValueId a = nextId++, b = nextId++, result = nextId++;
    op.regions.push_back({{{a, scalar}, {b, scalar}},
                          {{applied, op.place, {a, b}, {{result, scalar}}},
                           {"stablehlo.return", op.place, {result}}}});
    return types;
  }
  expectWord("reducer");
  Arguments first, second;
  while (accept("(")) {
    first.push_back(argument());
    expect(",");
    second.push_back(argument());
    expect(")");
  }
  first.insert(first.end(), second.begin(), second.end());
  op.regions.push_back(region(first));
  return types;
}

// (%i = %start, ...) : types cond {...} do {...}
OpParser::Types OpParser::whileLoop(Op &op) {
  Arguments arguments;
  expect("(");
  list(")", [&] {
    arguments.push_back({valueName()});
    expect("=");
    op.operands.push_back(operand());
  });
  Types types = signature(op);
  if (types.size() != arguments.size())
    fail("the loop carries {} values, but has {} types", arguments.size(), types.size());
  for (size_t n = 0; n < types.size(); ++n)
    arguments[n].type = types[n];
  optionalAttributes(op);
  for (const char *keyword : {"cond", "do"}) {
    expectWord(keyword);
    op.regions.push_back(region(arguments));
  }
  return types;
}

// %x [1:5:2, 0:3]
OpParser::Types OpParser::slice(Op &op) {
  op.operands.push_back(operand());
  AttributeList starts, limits, strides;
  expect("[");
  list("]", [&] {
    starts.push_back({integer()});
    expect(":");
    limits.push_back({integer()});
    strides.push_back({accept(":") ? integer() : 1});
  });
  op.attributes.set("start_indices", {starts});
  op.attributes.set("limit_indices", {limits});
  op.attributes.set("strides", {strides});
  return signature(op);
}

// (%x) inits(%a) dimension = 0 {...} : type
OpParser::Types OpParser::scan(Op &op) {
  item(op);
  auto inputCount = std::ssize(op.operands);
  expectWord("inits");
  item(op);
  op.attributes.set("operandSegmentSizes",
                    {AttributeList{{inputCount}, {std::ssize(op.operands) - inputCount}}});
  item(op);
  optionalAttributes(op);
  op.regions.push_back(region());
  return signature(op);
}

// %x[%i] : type    The type is that of %x.
OpParser::Types OpParser::query(Op &op) {
  Types types = pretty(op);
  for (Type &type : types)
    type = {Type::Tensor, op.name == "tensor.dim" ? Element::of(ElementType::I64) : type.element};
  return types;
}

// slt, %a, %b : type    The type is that of the operands.
OpParser::Types OpParser::compareIntegers(Op &op) {
  static constexpr std::string_view kPredicates[] = {"eq",  "ne",  "slt", "sle", "sgt",
                                                     "sge", "ult", "ule", "ugt", "uge"};
  op.attributes.set("predicate", {int64_t{std::ranges::find(kPredicates, word()) - kPredicates}});
  expect(",");
  Types types = pretty(op);
  for (Type &type : types)
    type.element = Element::of(ElementType::Bool);
  return types;
}

// [2, 3] : type
OpParser::Types OpParser::constantShape(Op &op) {
  op.attributes.set("shape", attribute());
  return signature(op);
}

// %a, %b : types    or    %condition, "message"    The types are those of the operands.
OpParser::Types OpParser::constraint(Op &op) {
  do
    item(op);
  while (accept(","));
  signature(op);
  return {{Type::Token}};
}

// %witness -> (types) {...}
OpParser::Types OpParser::assuming(Op &op) {
  op.operands.push_back(operand());
  Types types = accept("->") ? resultTypes() : Types();
  op.regions.push_back(region());
  return types;
}

} // namespace tensmith::program
