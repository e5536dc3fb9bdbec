// Nearly every pretty form is a list of operands and `keyword = value` pairs, so one parser reads
// them all, and a table gives the attribute that each keyword stands for.
#include "compiler/import/stablehlo/read/OpParser.h"

#include "llvm/ADT/StringExtras.h"

namespace tensmith::program {
namespace {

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

} // namespace

std::string_view OpParser::valueName() {
  expect("%");
  size_t begin = position;
  word();
  while (file.substr(position).starts_with('-') && !peek("->") && accept("-"))
    word();
  return file.substr(begin, position - begin);
}

ValueId OpParser::define(std::string_view spelling, size_t count) {
  if (!visible.emplace(spelling, Group{nextId, count}).second)
    fail("%{} is defined twice", spelling);
  definitions.push_back(spelling);
  return std::exchange(nextId, nextId + count);
}

ValueId OpParser::operand() {
  peek();
  size_t begin = position;
  std::string_view spelling = valueName();
  size_t member = file.substr(position).starts_with('#') && accept("#") ? integer() : 0;
  auto found = visible.find(spelling);
  if (found == visible.end() || member >= found->second.count)
    fail("{} is not defined", file.substr(begin, std::exchange(position, begin) - begin));
  return found->second.first + member;
}

OpParser::Argument OpParser::argument() {
  Argument result{valueName()};
  expect(":");
  result.type = type();
  if (peek() == '{')
    dictionary(result.attributes);
  result.name = location();
  return result;
}

Region OpParser::region(Arguments arguments) {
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

void OpParser::optionalAttributes(Op &op) {
  if (acceptWord("attributes"))
    dictionary(op.attributes);
}

Op OpParser::operation() {
  Op op{.place = place()};
  size_t begin = position, resultCount = 0;
  std::vector<std::pair<std::string_view, size_t>> groups;
  if (peek() == '%')
    list("=", [&] {
      std::string_view spelling = valueName();
      groups.emplace_back(spelling, accept(":") ? static_cast<uint32_t>(integer()) : 1);
      resultCount += groups.back().second;
    });

  bool isGeneric = peek() == '"';
  if (!isGeneric && !llvm::isAlpha(peek()))
    failExpecting("an op");
  op.name = name();
  if (op.name == "call")
    op.name = "func.call";
  if (op.name == "shape.assuming_yield")
    op.name = "shape.yield";
  Form form = isGeneric ? &OpParser::generic : formOf(op.name);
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
OpParser::Types OpParser::generic(Op &op) {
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
OpParser::Types OpParser::signature(Op &op) {
  if (peek() == '{')
    dictionary(op.attributes);
  if (!accept(":"))
    return {};
  Types types = resultTypes();
  while (accept(","))
    types.push_back(type());
  return accept("->") || acceptWord("to") ? resultTypes() : types;
}

OpParser::Types OpParser::pretty(Op &op) {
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

void OpParser::item(Op &op) {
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

void OpParser::keywordItem(Op &op, std::string_view keyword) {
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

Program OpParser::program() {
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

} // namespace tensmith::program
