// Reads and prints lists of expressions: `[2 * i0 + div(i1, s0), -i2 + 7]`.
#include "compiler/graph/Graph.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tensmith::graph {
namespace {

ParseResult parseSum(AsmParser &parser, Expr &result);

ParseResult parseFactor(AsmParser &parser, Expr &result) {
  StringRef word;
  if (failed(parser.parseOptionalKeyword(&word))) {
    uint64_t value = 0;
    ParseResult parsed = parser.parseInteger(value);
    result = int64_t(value);
    return parsed;
  }
  auto operation = llvm::StringSwitch<std::optional<AtomKind>>(word)
                       .Case("div", AtomKind::Div)
                       .Case("mod", AtomKind::Mod)
                       .Case("min", AtomKind::Min)
                       .Case("max", AtomKind::Max)
                       .Case("broadcast", AtomKind::Broadcast)
                       .Default(std::nullopt);
  if (operation) {
    Expr lhs, rhs;
    if (parser.parseLParen() || parseSum(parser, lhs) || parser.parseComma() ||
        parseSum(parser, rhs) || parser.parseRParen())
      return failure();
    result = apply(*operation, lhs, rhs);
    return success();
  }
  size_t kind = StringRef("siv").find(word.front());
  unsigned id = 0;
  if (kind == StringRef::npos || word.drop_front().getAsInteger(10, id))
    return parser.emitError(parser.getCurrentLocation(), "unknown variable '") << word << "'";
  result = Expr(Atom{AtomKind(kind), id});
  return success();
}

ParseResult parseSum(AsmParser &parser, Expr &result) {
  result = 0;
  bool negative = succeeded(parser.parseOptionalMinus());
  do {
    Expr term = negative ? -1 : 1, factor;
    do {
      if (parseFactor(parser, factor))
        return failure();
      term *= factor;
    } while (succeeded(parser.parseOptionalStar()));
    result += term;
    negative = succeeded(parser.parseOptionalMinus());
  } while (negative || succeeded(parser.parseOptionalPlus()));
  return success();
}

} // namespace

Attribute ExprsAttr::parse(AsmParser &parser, Type) {
  Exprs exprs;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     [&] { return parseSum(parser, exprs.emplace_back()); }))
    return {};
  return get(parser.getContext(), exprs);
}

void ExprsAttr::print(AsmPrinter &printer) const {
  printer << '[';
  llvm::interleaveComma(getValue(), printer, [&](const Expr &expr) { printer << expr.str(); });
  printer << ']';
}

} // namespace tensmith::graph
