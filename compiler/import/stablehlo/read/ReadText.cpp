// Ops in MLIR's text. Nearly every pretty form is a list of operands and `keyword = value` pairs,
// so one parser reads them all, and a table gives the attribute that each keyword stands for.
#include "compiler/import/stablehlo/read/ReadText.h"

#include "compiler/CompileError.h"
#include "compiler/import/stablehlo/read/AttributeParser.h"

#include "llvm/ADT/StringExtras.h"

#include <unordered_map>

namespace tensmith::program {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

struct Keyword {
  /// An empty `op` is any op. An empty `keyword` is a value that stands alone: the first such value
  /// takes the op's first such row.
  std::string_view op, keyword, attribute;
};

constexpr Keyword kKeywords[] = {
    {"stablehlo.broadcast", "sizes", "broadcast_sizes"},
    {"stablehlo.broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"stablehlo.compare", "", "comparison_direction"},
    {"stablehlo.compare", "", "compare_type"},
    {"stablehlo.composite", "", "name"},
    {"stablehlo.custom_call", "", "call_target_name"},
    {"stablehlo.dynamic_broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"stablehlo.dynamic_iota", "dim", "iota_dimension"},
    {"stablehlo.dynamic_slice", "sizes", "slice_sizes"},
    {"stablehlo.einsum", "config", "einsum_config"},
    {"stablehlo.fft", "type", "fft_type"},
    {"stablehlo.fft", "length", "fft_length"},
    {"stablehlo.get_tuple_element", "", "index"},
    {"stablehlo.iota", "dim", "iota_dimension"},
    {"stablehlo.pad", "low", "edge_padding_low"},
    {"stablehlo.pad", "high", "edge_padding_high"},
    {"stablehlo.pad", "interior", "interior_padding"},
    {"stablehlo.reverse", "dims", "dimensions"},
    {"stablehlo.rng", "distribution", "rng_distribution"},
    {"stablehlo.rng_bit_generator", "algorithm", "rng_algorithm"},
    {"stablehlo.transpose", "dims", "permutation"},
    {"stablehlo.unary_einsum", "config", "einsum_config"},
    {"func.call", "", "callee"},
    {"util.call", "", "callee"},
    {"", "dim", "dimension"},
    {"", "stride", "window_strides"},
    {"", "pad", "padding"},
    {"", "lhs_dilate", "lhs_dilation"},
    {"", "rhs_dilate", "rhs_dilation"},
    {"", "reverse", "window_reversal"},
};

std::string_view attributeFor(const Op &op, std::string_view keyword) {
  for (const Keyword &row : kKeywords)
    if ((row.op.empty() || row.op == op.name) && row.keyword == keyword &&
        !op.attributes.find(row.attribute))
      return row.attribute;
  return keyword.empty() ? "value" : keyword;
}

class Parser : public AttributeParser {
public:
  using AttributeParser::AttributeParser;
  Program program();

private:
  using Types = std::vector<Type>;
  struct Argument {
    std::string_view spelling;
    Type type;
    std::string name;
    Attributes attributes;
  };
  using Arguments = std::vector<Argument>;

  std::string_view valueName();
  ValueId define(std::string_view spelling, size_t count);
  ValueId operand();
  Argument argument();
  Region region(Arguments arguments = {});
  void optionalAttributes(Op &op);
  Op operation();

  // Each of these reads what follows an op's name, and gives types that end in those of its
  // results.
  Types generic(Op &op);
  Types pretty(Op &op);
  Types signature(Op &op);
  Types module(Op &op);
  Types mesh(Op &op);
  Types function(Op &op);
  Types global(Op &op);
  Types globalAccess(Op &op);
  Types constantOp(Op &op);
  Types reduce(Op &op);
  Types whileLoop(Op &op);
  Types slice(Op &op);
  Types scan(Op &op);
  Types query(Op &op);
  Types compareIntegers(Op &op);
  Types constantShape(Op &op);
  Types constraint(Op &op);
  Types assuming(Op &op);

  void item(Op &op);
  void keywordItem(Op &op, std::string_view keyword);

  struct Group {
    ValueId first;
    size_t count;
  };
  std::unordered_map<std::string_view, Group> visible;
  /// The keys of `visible`, oldest first, so that a region can take its own away.
  std::vector<std::string_view> definitions;
  ValueId nextId = 0;
};

std::string_view Parser::valueName() {
  expect("%");
  size_t begin = position;
  word();
  while (file.substr(position).starts_with('-') && !peek("->") && accept("-"))
    word();
  return file.substr(begin, position - begin);
}

ValueId Parser::define(std::string_view spelling, size_t count) {
  if (!visible.emplace(spelling, Group{nextId, count}).second)
    fail("%{} is defined twice", spelling);
  definitions.push_back(spelling);
  return std::exchange(nextId, nextId + count);
}

ValueId Parser::operand() {
  peek();
  size_t begin = position;
  std::string_view spelling = valueName();
  size_t member = file.substr(position).starts_with('#') && accept("#") ? integer() : 0;
  auto found = visible.find(spelling);
  if (found == visible.end() || member >= found->second.count)
    fail("{} is not defined", file.substr(begin, std::exchange(position, begin) - begin));
  return found->second.first + member;
}

Parser::Argument Parser::argument() {
  Argument result{valueName()};
  expect(":");
  result.type = type();
  if (peek() == '{')
    dictionary(result.attributes);
  result.name = location();
  return result;
}

Region Parser::region(Arguments arguments) {
  Nesting nesting(depth);
  size_t outerCount = definitions.size();
  expect("{");
  if (accept("^")) {
    word();
    if (accept("("))
      list(")", [&] { arguments.push_back(argument()); });
    expect(":");
  }
  Region result;
  for (const Argument &given : arguments)
    result.arguments.push_back({define(given.spelling, 1), given.type, given.name});
  while (!accept("}")) {
    if (peek() == '^')
      fail("a region with several blocks is not supported");
    result.ops.push_back(operation());
  }
  for (; definitions.size() > outerCount; definitions.pop_back())
    visible.erase(definitions.back());
  return result;
}

void Parser::optionalAttributes(Op &op) {
  if (acceptWord("attributes"))
    dictionary(op.attributes);
}

Op Parser::operation() {
  static constexpr std::pair<std::string_view, Types (Parser::*)(Op &)> kForms[] = {
      {"module", &Parser::module},
      {"builtin.module", &Parser::module},
      {"sdy.mesh", &Parser::mesh},
      {"func.func", &Parser::function},
      {"util.func", &Parser::function},
      {"util.initializer", &Parser::module},
      {"util.global", &Parser::global},
      {"util.global.load", &Parser::globalAccess},
      {"util.global.store", &Parser::globalAccess},
      {"ml_program.global", &Parser::global},
      {"ml_program.global_load", &Parser::globalAccess},
      {"ml_program.global_load_const", &Parser::globalAccess},
      {"ml_program.global_store", &Parser::globalAccess},
      {"stablehlo.constant", &Parser::constantOp},
      {"chlo.constant", &Parser::constantOp},
      {"arith.constant", &Parser::constantOp},
      {"util.unfoldable_constant", &Parser::constantOp},
      {"flow.tensor.constant", &Parser::constantOp},
      {"flow.tensor.dynamic_constant", &Parser::constantOp},
      {"stablehlo.reduce", &Parser::reduce},
      {"stablehlo.while", &Parser::whileLoop},
      {"stablehlo.slice", &Parser::slice},
      {"chlo.scan", &Parser::scan},
      {"arith.cmpi", &Parser::compareIntegers},
      {"shape.const_shape", &Parser::constantShape},
      {"shape.const_witness", &Parser::constraint},
      {"shape.cstr_broadcastable", &Parser::constraint},
      {"shape.cstr_eq", &Parser::constraint},
      {"shape.cstr_require", &Parser::constraint},
      {"shape.assuming_all", &Parser::constraint},
      {"shape.assuming", &Parser::assuming},
      {"tensor.dim", &Parser::query},
      {"tensor.extract", &Parser::query},
  };
  Op op{.place = place()};
  size_t begin = position, resultCount = 0;
  std::vector<std::pair<std::string_view, size_t>> groups;
  if (peek() == '%')
    list("=", [&] {
      std::string_view spelling = valueName();
      groups.emplace_back(spelling, accept(":") ? static_cast<uint32_t>(integer()) : 1);
      resultCount += groups.back().second;
    });

  Types (Parser::*form)(Op &) = peek() == '"' ? &Parser::generic : &Parser::pretty;
  if (form == &Parser::pretty && !llvm::isAlpha(peek()))
    failExpecting("an op");
  op.name = name();
  if (op.name == "call")
    op.name = "func.call";
  if (op.name == "shape.assuming_yield")
    op.name = "shape.yield";
  for (auto [opName, opForm] : kForms)
    if (form == &Parser::pretty && op.name == opName)
      form = opForm;
  Types types = (this->*form)(op);
  location();

  size_t end = std::exchange(position, begin);
  if (types.size() < resultCount)
    fail("{} has {} results, but types for {}", op.name, resultCount, types.size());
  auto nextType = types.end() - static_cast<ptrdiff_t>(resultCount);
  for (auto [spelling, count] : groups)
    for (ValueId id = define(spelling, count); id < nextId; ++id)
      op.results.push_back({id, *nextType++});
  position = end;
  return op;
}

// "name"(operands) <{properties}> (regions) {attributes} : type
Parser::Types Parser::generic(Op &op) {
  expect("(");
  list(")", [&] { op.operands.push_back(operand()); });
  if (accept("<")) {
    dictionary(op.attributes);
    expect(">");
  }
  if (accept("("))
    list(")", [&] { op.regions.push_back(region()); });
  return signature(op);
}

// {attributes} : (a, b) -> results    or    : a, b -> results    or    : a, b
Parser::Types Parser::signature(Op &op) {
  if (peek() == '{')
    dictionary(op.attributes);
  if (!accept(":"))
    return {};
  Types types = resultTypes();
  while (accept(","))
    types.push_back(type());
  return accept("->") || acceptWord("to") ? resultTypes() : types;
}

Parser::Types Parser::pretty(Op &op) {
  if (op.isReturn() && peek() != '%')
    return signature(op);
  for (bool more = peek() != ':' && peek() != '{'; more;) {
    bool followsName = peek() == '"';
    item(op);
    more = accept(",") || peek() == '(' || peek() == '[' || peek() == '<' ||
           peekWord("dim_numbers") || (followsName && peek() == '%');
  }
  Types types = signature(op);
  if (op.name.starts_with("check.") && peek() == '{')
    dictionary(op.attributes);
  return types;
}

void Parser::item(Op &op) {
  Nesting nesting(depth);
  if (peek() == '%') {
    op.operands.push_back(operand());
  } else if (accept("(")) {
    list(")", [&] { item(op); });
  } else if (!op.name.starts_with("stablehlo.") && accept("[")) {
    list("]", [&] { item(op); });
  } else if (!llvm::isAlpha(peek()) || peek("dense") || peek("sparse")) {
    op.attributes.set(attributeFor(op, ""), attribute());
  } else if (std::string_view keyword = word(); accept("=") || llvm::isDigit(peek())) {
    keywordItem(op, keyword);
  } else {
    op.attributes.set(attributeFor(op, ""), {std::string(keyword)});
  }
}

void Parser::keywordItem(Op &op, std::string_view keyword) {
  if (keyword == "dim_numbers") {
    convolutionAxes(op.attributes);
  } else if (keyword == "window") {
    expect("{");
    list("}", [&] { item(op); });
  } else if (keyword == "format") {
    auto [exponent, mantissa] = llvm::StringRef(word()).drop_front().split('m');
    op.attributes.set("exponent_bits", {integerOf(exponent)});
    op.attributes.set("mantissa_bits", {integerOf(mantissa)});
  } else if (keyword == "batching_dims" || keyword == "contracting_dims") {
    keyword.remove_suffix(1);
    op.attributes.set(fmt::format("lhs_{}ensions", keyword), attribute());
    expect("x");
    op.attributes.set(fmt::format("rhs_{}ensions", keyword), attribute());
  } else {
    op.attributes.set(attributeFor(op, keyword), attribute());
  }
}

Parser::Types Parser::module(Op &op) {
  if (accept("@"))
    name();
  optionalAttributes(op);
  op.regions.push_back(region());
  return {};
}

Parser::Types Parser::mesh(Op &op) {
  attribute();
  expect("=");
  attribute();
  return peek("{-#") ? Types() : signature(op);
}

Parser::Types Parser::function(Op &op) {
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
  if (accept("->"))
    resultTypes();
  optionalAttributes(op);
  if (peek() == '{' && !peek("{-#"))
    op.regions.push_back(region(arguments));
  return {};
}

// private mutable @x(value) : type    or    private mutable @x {...} = value : type
Parser::Types Parser::global(Op &op) {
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
Parser::Types Parser::globalAccess(Op &op) {
  acceptWord("immutable");
  do {
    if (peek() == '%')
      op.operands.push_back(operand());
    else
      op.attributes.set("global", attribute());
  } while (accept(",") || accept("="));
  return signature(op);
}

Parser::Types Parser::constantOp(Op &op) {
  if (peek() == '{')
    dictionary(op.attributes);
  Elements elements = constant();
  op.attributes.set("value", {elements});
  return {accept("->") ? type() : elements.type};
}

// (%x init: %a), (%y init: %b) across dimensions = [0] : type reducer(%x0, %x1) (%y0, %y1) {...}
// (%x init: %a) applies stablehlo.add across dimensions = [0] : type
Parser::Types Parser::reduce(Op &op) {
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
Parser::Types Parser::whileLoop(Op &op) {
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
Parser::Types Parser::slice(Op &op) {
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
Parser::Types Parser::scan(Op &op) {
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
Parser::Types Parser::query(Op &op) {
  Types types = pretty(op);
  for (Type &type : types)
    type = {Type::Tensor, op.name == "tensor.dim" ? Element::of(ElementType::I64) : type.element};
  return types;
}

// slt, %a, %b : type    The type is that of the operands.
Parser::Types Parser::compareIntegers(Op &op) {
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
Parser::Types Parser::constantShape(Op &op) {
  op.attributes.set("shape", attribute());
  return signature(op);
}

// %a, %b : types    or    %condition, "message"    The types are those of the operands.
Parser::Types Parser::constraint(Op &op) {
  do
    item(op);
  while (accept(","));
  signature(op);
  return {{Type::Token}};
}

// %witness -> (types) {...}
Parser::Types Parser::assuming(Op &op) {
  op.operands.push_back(operand());
  Types types = accept("->") ? resultTypes() : Types();
  op.regions.push_back(region());
  return types;
}

Program Parser::program() {
  Program result;
  while (peek() != '\0' || position < file.size()) {
    if (peek() == '#' || peek() == '!') {
      aliasDefinition();
    } else if (peek("{-#")) {
      skipBrackets();
    } else {
      size_t begin = position;
      Op op = operation();
      size_t end = std::exchange(position, begin);
      result.add(std::move(op));
      position = end;
    }
  }
  return result;
}

} // namespace

bool looksLikeText(std::string_view file) {
  Scanner scanner(file, file.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (scanner.accept("#") || scanner.accept("!"))
    return llvm::isAlpha(scanner.peek()) && !scanner.word().empty() && scanner.peek() == '=';
  scanner.accept("\"");
  return scanner.peekWord("module") || scanner.peek("builtin.") || scanner.peek("func.") ||
         scanner.peek("util.") || scanner.peek("ml_program.") || scanner.peek("tosa.");
}

bool hasStablehloText(std::string_view text) {
  for (std::string_view dialect : {"stablehlo.", "chlo.", "sdy."})
    for (size_t at = text.find(dialect); at != text.npos; at = text.find(dialect, at + 1)) {
      llvm::StringRef line =
          llvm::StringRef(text.substr(0, at)).substr(text.find_last_of("\r\n", at) + 1);
      llvm::StringRef before = line.rtrim("\" \t");
      if (!line.contains("//") &&
          (before.empty() || llvm::StringRef("={!").contains(before.back())))
        return true;
    }
  return false;
}

std::vector<std::string_view> splitPieces(std::string_view file) {
  constexpr std::string_view kSeparator = "\n// -----";
  if (file.starts_with(kByteOrderMark))
    file.remove_prefix(kByteOrderMark.size());
  std::vector<std::string_view> pieces;
  for (size_t end = file.find(kSeparator); end != file.npos; end = file.find(kSeparator)) {
    pieces.push_back(file.substr(0, end));
    file.remove_prefix(end + 1);
  }
  pieces.push_back(file);
  return pieces;
}

Program readText(const std::string &path, std::string_view file, std::string_view piece) {
  size_t begin = piece.data() - file.data();
  Parser parser(file.substr(0, begin + piece.size()), begin);
  try {
    return parser.program();
  } catch (const Invalid &error) {
    throw CompileError(fmt::format("{}{}: {}", path, parser.place(), error.what()));
  }
}

} // namespace tensmith::program
