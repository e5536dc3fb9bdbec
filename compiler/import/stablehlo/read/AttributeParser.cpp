#include "compiler/import/stablehlo/read/AttributeParser.h"

#include "compiler/import/program/NamedParameter.h"
#include "compiler/import/stablehlo/read/ShardingSyntax.h"
#include "compiler/import/torch/Types.h"

#include "llvm/ADT/StringExtras.h"

namespace tensmith::program {
namespace {

const Format &requireFormat(std::string_view name) {
  const Format *format = findFormat(name);
  if (!format)
    fail("type `{}` is not supported", name);
  return *format;
}

uint64_t bitsOfLiteral(std::string_view text, const Format &format) {
  if (format.semantics && !text.starts_with("0x")) {
    llvm::APFloat value(realOf(text));
    bool inexact = false;
    if ((value.isNegative() && !llvm::APFloat::semanticsHasSignedRepr(format.semantics())) ||
        (value.isInfinity() && !llvm::APFloat::semanticsHasInf(format.semantics())))
      fail("{} does not fit in {}", text, format.name);
    value.convert(format.semantics(), llvm::APFloat::rmNearestTiesToEven, &inexact);
    return value.bitcastToAPInt().getZExtValue();
  }
  int64_t value = integerOf(text);
  if (text.starts_with('-') ? !llvm::isIntN(format.bits, value)
                            : !llvm::isUIntN(format.bits, value))
    fail("{} does not fit in {}", text, format.name);
  return value;
}

std::string bytesOfHex(llvm::StringRef text) {
  std::string bytes;
  if (!text.consume_front("0x") || text.size() % 2 != 0 || !llvm::tryGetFromHex(text, bytes))
    fail("a constant in quotes must be \"0x\" and pairs of hexadecimal digits");
  return bytes;
}

/// Structs whose fields a rule reads.
constexpr std::string_view kStructs[] = {"stablehlo.dot", "stablehlo.gather", "stablehlo.scatter",
                                         "chlo.ragged_dot", "stablehlo.channel_handle"};

} // namespace

void setFlattened(Attributes &into, std::string_view name, Attribute value) {
  if (name.ends_with("dimension_numbers") && value.as<Attributes>())
    into.merge(*value.as<Attributes>());
  else if (name == "channel_handle" && value.as<Attributes>())
    into.set("channel_id", {value.as<Attributes>()->integer("handle")});
  else
    into.set(name, std::move(value));
}

Element AttributeParser::element() {
  if (accept("!")) {
    std::string_view name = word();
    if (name == "quant.uniform")
      return quantizedElement();
    if (auto alias = typeAliases.find(name); alias != typeAliases.end())
      return alias->second.value.as<Type>()->element;
    fail("type `!{}` is not supported", name);
  }
  if (!llvm::isAlpha(peek()))
    failExpecting("a type");
  if (!acceptWord("complex"))
    return {&requireFormat(word())};
  expect("<");
  Element complex{&requireFormat(word()), true};
  if (complex.storage() != ElementType::F32 && complex.storage() != ElementType::F64)
    fail("type `{}` is not supported", complex.str());
  expect(">");
  return complex;
}

// <i8<-127:127>:f32:0, {0.1:-30, 0.5}>
Element AttributeParser::quantizedElement() {
  expect("<");
  std::string name(word());
  if (name.starts_with('u') && !name.starts_with("ui"))
    name.insert(1, "i");
  const Format &format = requireFormat(name);
  if (format.semantics || format.bits > 32)
    fail("a quantized type cannot be stored as {}", name);
  QuantizedType quantized;
  quantized.lowest = isSigned(format.storage) ? llvm::minIntN(format.bits) : 0;
  quantized.highest = quantized.lowest + (int64_t{1} << format.bits) - 1;
  if (accept("<")) {
    quantized.lowest = integer();
    expect(":");
    quantized.highest = integer();
    expect(">");
  }
  expect(":");
  quantized.expressed = requireFormat(word()).storage;
  if (accept(":"))
    quantized.axis = integer();
  expect(",");
  auto pair = [&] {
    quantized.scales.push_back(realOf(number()));
    quantized.zeroPoints.push_back(accept(":") ? integer() : 0);
  };
  if (quantized.axis) {
    expect("{");
    list("}", pair);
  } else {
    pair();
  }
  expect(">");
  return {&format, false, std::make_shared<QuantizedType>(std::move(quantized))};
}

Type AttributeParser::type() {
  Nesting nesting(depth);
  budget.spend(1);
  Type result;
  if (acceptWord("!stablehlo.token") || acceptWord("!shape.witness") ||
      acceptWord(kResultStorageType))
    return {Type::Token};
  if (accept("!torch."))
    return torch::readType(*this);
  if (acceptWord("!shape.shape"))
    return {Type::Tensor, Element::of(ElementType::I64), {kDynamic}};
  if (acceptWord("!shape.size"))
    return {Type::Tensor, Element::of(ElementType::I64)};
  if (acceptWord("tuple")) {
    result.kind = Type::Tuple;
    expect("<");
    list(">", [&] { result.members.push_back(type()); });
    return result;
  }
  if (size_t begin = position; accept("!")) {
    if (auto alias = typeAliases.find(word()); alias != typeAliases.end()) {
      budget.spend(alias->second.cost);
      return *alias->second.value.as<Type>();
    }
    position = begin;
  }
  if (!acceptWord("tensor"))
    return {.element = element(), .isScalar = true};
  expect("<");
  if (peek() == '*')
    fail("a tensor must have a rank");
  while (peek() == '?' || llvm::isDigit(peek())) {
    // Not `number`, which would read the start of `0xf32` as one.
    llvm::StringRef digits = llvm::StringRef(file.substr(position)).take_while(llvm::isDigit);
    result.shape.push_back(accept("?") ? kDynamic : integerOf(digits));
    position += digits.size();
    expect("x");
  }
  result.element = element();
  if (accept(","))
    attribute();
  expect(">");
  return result;
}

std::vector<Type> AttributeParser::resultTypes(AttributeList *attributes) {
  if (!accept("("))
    return {type()};
  std::vector<Type> types;
  list(")", [&] {
    types.push_back(type());
    Attributes own;
    if (peek() == '{')
      attributes ? dictionary(own) : skipBrackets();
    if (attributes)
      attributes->push_back({own});
  });
  return types;
}

Attribute AttributeParser::attribute() {
  Nesting nesting(depth);
  budget.spend(1);
  char next = peek();
  if (next == '-' || llvm::isDigit(next))
    return numberAttribute();
  if (next == '"' || accept("@"))
    return {name()};
  if (accept("#"))
    return dialectAttribute();
  if (next == '{') {
    Attributes entries;
    dictionary(entries);
    return {std::move(entries)};
  }
  AttributeList members;
  auto member = [&] { members.push_back(attribute()); };
  if (accept("[")) {
    list("]", member);
    return {std::move(members)};
  }
  if (accept("array<")) {
    word();
    accept(":");
    list(">", member);
    return {std::move(members)};
  }
  if (peekWord("dense") || peekWord("sparse") || peekWord("dense_resource"))
    return {constant()};
  if (acceptWord("true") || acceptWord("false"))
    return {int64_t{next == 't'}};
  if (next == '(' || next == '<') {
    skipBrackets();
    if (next == '(' && accept("->"))
      resultTypes();
    return {};
  }
  accept("!");
  std::string keyword(word());
  if (peek() != '<' && (keyword != "loc" || peek() != '('))
    return {keyword};
  skipBrackets();
  return {};
}

Attribute AttributeParser::numberAttribute() {
  std::string_view text = number();
  // In `key = 1 : tensor<...>`, the type is the op's.
  size_t end = position;
  const Format *format = accept(":") && llvm::isAlpha(peek()) ? findFormat(word()) : nullptr;
  if (!format)
    position = end;
  if (format && format->semantics && text.starts_with("0x"))
    return {
        llvm::APFloat(format->semantics(), llvm::APInt(format->bits, bitsOfLiteral(text, *format)))
            .convertToDouble()};
  if (!text.starts_with("0x") && text.find_first_of(".eE") != std::string_view::npos)
    return {realOf(text)};
  return {integerOf(text)};
}

Attribute AttributeParser::dialectAttribute() {
  std::string_view kind = word();
  if (auto alias = attributeAliases.find(kind); alias != attributeAliases.end()) {
    budget.spend(alias->second.cost);
    return alias->second.value;
  }
  if (peek() != '<')
    return {};
  if (kind.ends_with(kNamedParameter))
    return readNamedParameter(*this);
  if (kind == "sdy.mesh" || kind == "sdy.sharding")
    return kind == "sdy.mesh" ? readMesh(*this) : readSharding(*this);
  if (kind == "sdy.sharding_per_value" || (kind == "sdy" && peek("<manual_axes"))) {
    expect("<");
    Attribute members = acceptWord("manual_axes") ? readAxisNames(*this) : readShardings(*this);
    expect(">");
    return members;
  }
  Attributes entries;
  if (kind == "stablehlo" || kind == "chlo") {
    expect("<");
    word();
    std::string enumerator(word());
    expect(">");
    return {enumerator};
  }
  if (std::ranges::count(kStructs, kind) > 0) {
    expect("<");
    fields(">", entries);
  } else if (kind == "stablehlo.conv") {
    expect("<");
    if (acceptWord("raw")) {
      fields(">", entries);
    } else {
      convolutionAxes(entries);
      expect(">");
    }
  } else {
    skipBrackets();
  }
  return {std::move(entries)};
}

void AttributeParser::fields(std::string_view close, Attributes &into) {
  list(close, [&] {
    std::string key = name();
    Attribute value = !accept("=")                          ? Attribute{int64_t{1}}
                      : key == "type" && peekWord("tensor") ? Attribute{type()}
                                                            : attribute();
    setFlattened(into, key, std::move(value));
  });
}

void AttributeParser::dictionary(Attributes &into) {
  expect("{");
  fields("}", into);
}

void AttributeParser::convolutionAxes(Attributes &into) {
  auto layout = [&](const std::string &role, const std::map<char, std::string> &letters) {
    std::map<int64_t, int64_t> spatial;
    int64_t axis = 0;
    expect("[");
    list("]", [&] {
      if (auto letter = letters.find(peek()); letter != letters.end() && word().size() == 1)
        into.set(role + letter->second, {axis++});
      else
        spatial[integer()] = axis++;
    });
    AttributeList axes;
    for (auto [order, spatialAxis] : spatial)
      axes.push_back({spatialAxis});
    into.set(role + "_spatial_dimensions", {axes});
  };
  const std::map<char, std::string> data = {{'b', "_batch_dimension"}, {'f', "_feature_dimension"}};
  layout("input", data);
  expect("x");
  layout("kernel", {{'i', "_input_feature_dimension"}, {'o', "_output_feature_dimension"}});
  expect("->");
  layout("output", data);
}

std::string AttributeParser::location() {
  if (!acceptWord("loc"))
    return {};
  size_t open = position;
  expect("(");
  std::string given = peek() == '"' ? string() : "";
  if (peek() == ':')
    given.clear();
  position = open;
  skipBrackets();
  return given;
}

void AttributeParser::aliasDefinition() {
  bool isType = peek() == '!';
  ++position;
  std::string alias(word());
  expect("=");
  size_t before = budget.spent();
  Attribute value = isType ? Attribute{type()} : attribute();
  (isType ? typeAliases : attributeAliases)[alias] = {std::move(value), budget.spent() - before};
}

// The type follows the elements, so they are passed over first and read afterwards.
Elements AttributeParser::constant() {
  std::string_view form = llvm::isAlpha(peek()) && peek() != 't' && peek() != 'f' ? word() : "";
  bool isBoolean = form.empty() && llvm::isAlpha(peek());
  size_t begin = position;
  if (isBoolean)
    word();
  else if (form.empty())
    number();
  else
    skipBrackets();
  Type constantType{Type::Tensor, Element::of(ElementType::Bool)};
  if (!isBoolean || peek() == ':') {
    expect(":");
    constantType = type();
  }
  size_t end = std::exchange(position, begin);
  if (!form.empty())
    expect("<");
  Elements elements = form == "sparse" ? sparse(constantType)
                      : form == "dense_resource"
                          ? resource(constantType)
                          : elementsFromRaw(constantType, literal(constantType));
  if (!form.empty())
    expect(">");
  position = end;
  return elements;
}

std::string AttributeParser::literal(const Type &type) {
  if (peek() == '"')
    return bytesOfHex(rawString());
  std::string bytes;
  bool isList = peek() == '[';
  if (peek() != '>')
    appendLiteral(type.element, bytes);
  int64_t count = bytes.size() / Elements{type}.elementBytes();
  if (isList && count != type.elementCount())
    fail("a constant of shape {} needs {} elements, got {}", fmt::join(type.shape, "x"),
         type.elementCount(), count);
  return bytes;
}

void AttributeParser::appendLiteral(const Element &element, std::string &bytes) {
  Nesting nesting(depth);
  auto scalar = [&] {
    uint64_t bits = acceptWord("true")    ? 1
                    : acceptWord("false") ? 0
                                          : bitsOfLiteral(number(), *element.format);
    // With every bit set, one `true` for all reads the same as packed bits would.
    if (element.storage() == ElementType::Bool && bits != 0)
      bits = UINT8_MAX;
    bytes.append(reinterpret_cast<const char *>(&bits), storageBytes(element.storage()));
  };
  if (accept("[")) {
    list("]", [&] { appendLiteral(element, bytes); });
  } else if (element.isComplex) {
    expect("(");
    scalar();
    expect(",");
    scalar();
    expect(")");
  } else {
    scalar();
  }
}

// sparse<[[0, 1], [2, 0]], [7, 8]>
Elements AttributeParser::sparse(const Type &type) {
  auto rank = std::ssize(type.shape);
  Type indicesType{Type::Tensor, Element::of(ElementType::I64)};
  std::string indices;
  if (peek() == '"')
    indices = bytesOfHex(rawString());
  else if (peek() != '>')
    appendLiteral(indicesType.element, indices);
  auto given = static_cast<int64_t>(indices.size() / sizeof(int64_t));
  bool hasValues = accept(",");
  // One index stands for all axes.
  int64_t count = rank == 0 || given == 1 ? hasValues : given / rank;
  indicesType.shape = {count, rank};
  Type valuesType{Type::Tensor, type.element, {count}};
  return elementsFromSparse(type, elementsFromRaw(indicesType, std::move(indices)),
                            elementsFromRaw(valuesType, literal(valuesType)));
}

// {-# dialect_resources: { builtin: { name: "0x04000000..." } } #-}
Elements AttributeParser::resource(const Type &type) {
  std::string key = name();
  if (size_t section = resources.empty() ? file.find("{-#", position) : file.npos;
      section != file.npos) {
    Scanner blobs(file, section + 3);
    while (!blobs.peek("#-}")) {
      if (blobs.accept("{") || blobs.accept("}") || blobs.accept(","))
        continue;
      std::string entry = blobs.name();
      if (blobs.accept(":") && blobs.peek() == '"')
        resources[entry] = blobs.rawString();
    }
  }
  if (!resources.contains(key))
    failElided(key);
  constexpr size_t kAlignmentBytes = 4;
  return elementsFromRaw(type, bytesOfHex(resources[key]).erase(0, kAlignmentBytes));
}

} // namespace tensmith::program
