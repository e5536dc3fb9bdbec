// The text of the torch dialect's ops.
#include "compiler/import/stablehlo/read/OpParser.h"
#include "compiler/import/torch/Types.h"

#include <bit>

namespace tensmith::program {
namespace {

/// The arithmetic of an `affine_map<()[s0] -> (s0 * 2, 4)>`, whose symbols become indices.
class SizeParser {
public:
  explicit SizeParser(Scanner &scanner) : scanner(scanner) {}

  AffineResults map() {
    for (const char *opening : {"affine_map", "<", "(", ")"})
      scanner.expect(opening);
    if (scanner.accept("["))
      scanner.list("]", [&] { symbols.push_back(scanner.word()); });
    scanner.expect("->");
    scanner.expect("(");
    AffineResults sizes;
    scanner.list(")", [&] { sizes.push_back(sum()); });
    scanner.expect(">");
    return sizes;
  }

private:
  Expr sum() {
    Expr total = term();
    while (scanner.peek() == '+' || scanner.peek() == '-') {
      scanner.accept("+");
      total += term();
    }
    return total;
  }

  Expr term() {
    for (Expr value = factor();;) {
      if (scanner.accept("*"))
        value = product(value, factor());
      else if (scanner.acceptWord("floordiv"))
        value = floorDiv(value, factor());
      else if (scanner.acceptWord("ceildiv"))
        value = ceilDiv(value, factor());
      else if (scanner.acceptWord("mod"))
        value = mod(value, factor());
      else
        return value;
    }
  }

  static Expr product(const Expr &a, const Expr &b) {
    constexpr size_t kMostTerms = 256;
    if (a.terms().size() * b.terms().size() > kMostTerms)
      fail("a size can have at most {} terms", kMostTerms);
    return a * b;
  }

  Expr factor() {
    Nesting nesting(depth);
    if (scanner.accept("-"))
      return -factor();
    if (scanner.accept("(")) {
      Expr inner = sum();
      scanner.expect(")");
      return inner;
    }
    for (unsigned n = 0; n < symbols.size(); ++n)
      if (scanner.acceptWord(symbols[n]))
        return Expr::index(n);
    return scanner.integer();
  }

  Scanner &scanner;
  std::vector<std::string_view> symbols;
  int depth = 0;
};

/// Gives `op` the value that follows, and returns its type.
Type readConstant(Scanner &scanner, Op &op) {
  std::string_view kind = std::string_view(op.name).substr(op.name.rfind('.') + 1);
  if (kind == "none")
    return {Type::Token};
  if (kind == "str" || kind == "device") {
    op.attributes.set("value", {scanner.string()});
    return torch::textType();
  }
  int64_t bits = 0;
  Type type = torch::numberType(ElementType::I64);
  if (kind == "bool") {
    type = torch::numberType(ElementType::Bool);
    bits = scanner.acceptWord("true");
    if (bits == 0)
      scanner.expectWord("false");
  } else if (std::string_view text = scanner.number(); kind == "int") {
    bits = integerOf(text);
  } else {
    type = torch::numberType(ElementType::F64);
    bits = text.starts_with("0x") ? integerOf(text) : std::bit_cast<int64_t>(realOf(text));
  }
  std::string bytes(reinterpret_cast<const char *>(&bits), storageBytes(type.element.storage()));
  op.attributes.set("value", {elementsFromRaw(type, std::move(bytes))});
  return type;
}

/// Makes the line of Python in a `loc("model.py":12:0)` the place of `op`.
void notePythonLine(Scanner scanner, Op &op) {
  if (!scanner.acceptWord("loc") || !scanner.accept("(") || scanner.peek() != '"')
    return;
  if (std::string file = scanner.string(); scanner.accept(":"))
    op.place = fmt::format(": {}:{}", file, scanner.integer());
}

} // namespace

OpParser::Types OpParser::torchOp(Op &op) {
  Types types;
  if (op.name.starts_with("torch.constant.")) {
    types = {readConstant(*this, op)};
  } else if (op.name == "torch.operator") {
    op.name = string();
    types = generic(op);
    for (bool more = peek() == '{'; more; more = accept(","))
      op.regions.push_back(region());
  } else if (op.name == "torch.vtensor.literal") {
    expect("(");
    op.attributes.set("value", {constant()});
    expect(")");
    types = signature(op);
  } else if (op.name == "torch.prim.If" || op.name == "torch.prim.Loop") {
    fail("{} is not supported", op.name);
  } else {
    for (bool more = peek() != ':'; more; more = accept(",") || acceptWord("overwrites")) {
      if (peek("affine_map"))
        op.attributes.set("sizes", {SizeParser(*this).map()});
      else
        item(op);
    }
    types = signature(op);
    while (accept(","))
      types.push_back(type());
  }
  // It is no integer until a shape is bound to it.
  if (op.name == "torch.symbolic_int")
    types = {torch::openType()};
  notePythonLine({file, position}, op);
  return types;
}

} // namespace tensmith::program
