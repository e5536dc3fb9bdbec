// Only the syntax: the ops stay unregistered, and their rules check them.
#include "compiler/import/linalg/read/IreeDialects.h"

#include "compiler/import/linalg/read/IreeShaders.h"

using namespace mlir;

namespace tensmith::program {
namespace {

using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;

template <typename OpType>
ParseResult parseAs(OpAsmParser &parser, OperationState &state) {
  state.name = OperationName(OpType::getOperationName(), parser.getContext());
  return OpType::parse(parser, state);
}

ParseResult parseInitializer(OpAsmParser &parser, OperationState &state) {
  Builder &builder = parser.getBuilder();
  state.name = OperationName(func::FuncOp::getOperationName(), parser.getContext());
  const void *unique = parser.getNameLoc().getPointer();
  state.addAttribute("sym_name", builder.getStringAttr(fmt::format("initializer {}", unique)));
  state.addAttribute("function_type", TypeAttr::get(builder.getFunctionType({}, {})));
  state.addAttribute(kInitializerMark, builder.getUnitAttr());
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion()));
}

// private mutable @x {...} = value : type
ParseResult parseGlobal(OpAsmParser &parser, OperationState &state) {
  for (StringRef word; succeeded(parser.parseOptionalKeyword(&word));)
    if (word == "mutable")
      state.addAttribute("is_mutable", parser.getBuilder().getUnitAttr());
  StringAttr name;
  TypedAttr initial;
  Type type;
  if (parser.parseSymbolName(name, "sym_name", state.attributes) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      (succeeded(parser.parseOptionalEqual()) &&
       parser.parseAttribute(initial, "initial_value", state.attributes)))
    return failure();
  if (initial && failed(parser.parseOptionalColon()))
    type = initial.getType();
  else if ((!initial && parser.parseColon()) || parser.parseType(type))
    return failure();
  state.addAttribute("type", TypeAttr::get(type));
  return success();
}

// immutable @x {...} : type
ParseResult parseLoad(OpAsmParser &parser, OperationState &state) {
  (void)parser.parseOptionalKeyword("immutable");
  StringAttr name;
  return failure(parser.parseSymbolName(name, "global", state.attributes) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseColonTypeList(state.types));
}

// %value, @x {...} : type
ParseResult parseStore(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand value;
  StringAttr name;
  Type type;
  return failure(parser.parseOperand(value) || parser.parseComma() ||
                 parser.parseSymbolName(name, "global", state.attributes) ||
                 parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type) ||
                 parser.resolveOperand(value, type, state.operands));
}

// value : type -> type
ParseResult parseConstant(OpAsmParser &parser, OperationState &state) {
  TypedAttr value;
  if (parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseAttribute(value, "value", state.attributes) ||
      parser.parseOptionalArrowTypeList(state.types))
    return failure();
  if (state.types.empty())
    state.addTypes(value.getType());
  return success();
}

// %a, %b : type, type
ParseResult parseBarrier(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  return failure(
      parser.parseOptionalAttrDict(state.attributes) || parser.parseOperandList(operands) ||
      parser.parseColonTypeList(state.types) ||
      parser.resolveOperands(operands, state.types, parser.getNameLoc(), state.operands));
}

// (%actual, %expected or a constant, atol 0.1) : type    with or without the parentheses
ParseResult parseCheck(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  auto item = [&]() -> ParseResult {
    OpAsmParser::UnresolvedOperand operand;
    if (OptionalParseResult found = parser.parseOptionalOperand(operand); found.has_value()) {
      operands.push_back(operand);
      return *found;
    }
    StringRef key;
    Attribute value;
    if (failed(parser.parseOptionalKeyword(
            &key, {"atol", "rtol", "tolerance", "min_ulp_difference", "max_ulp_difference"})))
      return parser.parseAttribute(value, "value", state.attributes);
    (void)parser.parseOptionalEqual();
    Builder &builder = parser.getBuilder();
    return parser.parseAttribute(
        value, key.contains("ulp") ? Type(builder.getI64Type()) : builder.getF64Type(), key,
        state.attributes);
  };
  bool inParentheses = succeeded(parser.parseOptionalLParen());
  if (parser.parseCommaSeparatedList(item) || (inParentheses && parser.parseRParen()) ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();
  auto expected = dyn_cast_if_present<TypedAttr>(state.attributes.get("value"));
  Type type = expected ? expected.getType() : Type();
  return failure(((inParentheses || !type) && parser.parseColonType(type)) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.resolveOperands(operands, type, state.operands));
}

constexpr std::pair<StringLiteral, ParseResult (*)(OpAsmParser &, OperationState &)> kForms[] = {
    {"util.func", parseAs<func::FuncOp>},
    {"util.call", parseAs<func::CallOp>},
    {"util.return", parseAs<func::ReturnOp>},
    {"util.initializer", parseInitializer},
    {"util.global", parseGlobal},
    {"util.global.load", parseLoad},
    {"util.global.store", parseStore},
    {"util.unfoldable_constant", parseConstant},
    {"util.optimization_barrier", parseBarrier},
    {"flow.tensor.constant", parseConstant},
    {"flow.tensor.dynamic_constant", parseConstant},
    {"flow.dispatch", parseDispatch},
    {"hal.dispatch.extern", parseDispatch},
    {"hal.executable.source", parseExecutableSource},
    {"hal.executable.export", parseExport},
    {"hal.return", parseHalReturn},
};

constexpr StringLiteral kNamespaces[] = {"check", "util", "flow", "hal"};

template <size_t Number>
class IreeDialect : public Dialect {
public:
  static StringRef getDialectNamespace() { return kNamespaces[Number]; }
  static TypeID resolveTypeID() {
    static SelfOwningTypeID id;
    return id;
  }

  explicit IreeDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, resolveTypeID()) {
    allowUnknownOperations();
    allowUnknownTypes();
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    if (name.starts_with("check.expect_"))
      return ParseOpHook(parseCheck);
    for (const auto &[spelling, parse] : kForms)
      if (name == spelling)
        return ParseOpHook(parse);
    return std::nullopt;
  }

  /// A named parameter is kept as text. The rest are hints, such as a policy for inlining.
  Attribute parseAttribute(DialectAsmParser &parser, Type type) const override {
    if (getNamespace() == "hal")
      return parseHalAttribute(parser);
    if (type && parser.getFullSymbolSpec().starts_with("parameter."))
      return OpaqueAttr::get(StringAttr::get(getContext(), getNamespace()),
                             parser.getFullSymbolSpec(), type);
    return UnitAttr::get(getContext());
  }
};

} // namespace

void registerIreeDialects(DialectRegistry &registry) {
  registry.insert<IreeDialect<0>, IreeDialect<1>, IreeDialect<2>, IreeDialect<3>>();
}

} // namespace tensmith::program
