#include "compiler/import/linalg/read/IreeShaders.h"

#include "llvm/Support/Regex.h"

using namespace mlir;

namespace tensmith::program {
namespace {

using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;
using Delimiter = AsmParser::Delimiter;

/// Both the old spelling, with sets, and the new.
Attribute summarizeLayout(Builder builder, StringRef text) {
  SmallVector<StringRef> groups, bindings;
  int64_t constants = 0;
  if (llvm::Regex("constants[[:space:]]*=[[:space:]]*([0-9]+)").match(text, &groups))
    groups[1].getAsInteger(10, constants);
  text.split(bindings, "_buffer");
  SmallVector<int64_t> isReadOnly;
  for (StringRef rest : llvm::drop_begin(bindings))
    isReadOnly.push_back(rest.split('>').first.contains("ReadOnly"));
  return builder.getDictionaryAttr({{"constants", builder.getI64IntegerAttr(constants)},
                                    {"read_only", builder.getDenseI64ArrayAttr(isReadOnly)}});
}

// { target ordinal(0) = [object, ...], ... }    Gives the objects for Vulkan and CUDA.
ParseResult parseObjects(AsmParser &parser, Attribute &chosen) {
  SmallVector<Attribute> all;
  ParseResult result = parser.parseCommaSeparatedList(Delimiter::Braces, [&]() -> ParseResult {
    Attribute target;
    ArrayAttr objects;
    int64_t ordinal = 0;
    if (parser.parseAttribute(target) ||
        (succeeded(parser.parseOptionalKeyword("ordinal")) &&
         (parser.parseLParen() || parser.parseInteger(ordinal) || parser.parseRParen())) ||
        parser.parseEqual() || parser.parseAttribute(objects))
      return failure();
    auto text = dyn_cast<StringAttr>(target);
    if (text && (text.getValue().contains("vulkan") || text.getValue().contains("cuda")))
      llvm::append_range(all, objects);
    return success();
  });
  chosen = parser.getBuilder().getArrayAttr(all);
  return result;
}

// (%device: !hal.device, %workload: index) -> (index, index, index) { ... }
ParseResult parseCount(OpAsmParser &parser, Region &region) {
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<Type> results;
  return failure(parser.parseArgumentList(arguments, Delimiter::Paren, /*allowType=*/true) ||
                 parser.parseArrowTypeList(results) ||
                 parser.parseRegion(region, arguments, /*enableNameShadowing=*/true));
}

/// Those of an export, or of an extern dispatch, in any order.
ParseResult parseClauses(OpAsmParser &parser, OperationState &state) {
  Region &count = *state.addRegion();
  StringRef word;
  while (succeeded(parser.parseOptionalKeyword(
      &word, {"ordinal", "layout", "bindings", "objects", "count", "attributes"}))) {
    Attribute value;
    if (word == "count" || word == "attributes") {
      if (word == "count" ? parseCount(parser, count)
                          : parser.parseOptionalAttrDict(state.attributes))
        return failure();
      continue;
    }
    if (parser.parseLParen() ||
        (word == "objects" ? parseObjects(parser, value) : parser.parseAttribute(value)) ||
        parser.parseRParen())
      return failure();
    state.addAttribute(word, value);
  }
  // An older export has the region alone.
  OptionalParseResult last = count.empty() ? parser.parseOptionalRegion(count) : std::nullopt;
  return last.has_value() ? *last : success();
}

// {%size, %size}
ParseResult parseSizes(OpAsmParser &parser, Operands &sizes) {
  return parser.parseOperandList(sizes, Delimiter::OptionalBraces);
}

/// The results, each a type or `%operand [as type]`, with their dynamic sizes.
ParseResult parseResults(OpAsmParser &parser, OperationState &state, const Operands &arguments,
                         ArrayRef<Type> types, Operands &sizes) {
  SmallVector<int64_t> ties;
  auto result = [&]() -> ParseResult {
    OpAsmParser::UnresolvedOperand tied;
    OptionalParseResult isTied = parser.parseOptionalOperand(tied);
    const auto *found = llvm::find_if(arguments, [&](const auto &argument) {
      return isTied.has_value() && argument.name == tied.name && argument.number == tied.number;
    });
    if (isTied.has_value() && found == arguments.end())
      return parser.emitError(parser.getNameLoc(), "a result is tied to what is not an operand");
    ties.push_back(isTied.has_value() ? found - arguments.begin() : -1);
    Type &type = state.types.emplace_back(isTied.has_value() ? types[ties.back()] : Type());
    bool isWritten = !type || succeeded(parser.parseOptionalKeyword("as"));
    return failure((isWritten && parser.parseType(type)) || parseSizes(parser, sizes));
  };
  if (failed(parser.parseOptionalLParen())
          ? failed(result())
          : failed(parser.parseOptionalRParen()) &&
                (parser.parseCommaSeparatedList(result) || parser.parseRParen()))
    return failure();
  state.addAttribute("ties", parser.getBuilder().getDenseI64ArrayAttr(ties));
  return success();
}

/// Copies to `dispatch` what the export that it names has.
LogicalResult takeExport(Operation *dispatch, ArrayRef<Operation *> executables) {
  auto symbol = dispatch->getAttrOfType<SymbolRefAttr>("entry");
  for (Operation *executable : executables) {
    if (executable->getAttr("name") != symbol.getRootReference())
      continue;
    for (Operation &member : executable->getRegion(0).getOps()) {
      if (member.getAttr("name") != symbol.getLeafReference() || member.getNumRegions() != 1)
        continue;
      for (auto [source, name] :
           {std::pair(executable, "objects"), {&member, "layout"}, {&member, "workgroup_size"}})
        if (Attribute value = source->getAttr(name))
          dispatch->setAttr(name, value);
      IRMapping copies;
      member.getRegion(0).cloneInto(&dispatch->getRegion(0), copies);
      return success();
    }
  }
  return dispatch->emitError() << "no hal.executable.source exports " << symbol;
}

} // namespace

ParseResult parseExecutableSource(OpAsmParser &parser, OperationState &state) {
  StringRef visibility;
  StringAttr name;
  (void)parser.parseOptionalKeyword(&visibility);
  return failure(parser.parseSymbolName(name, "name", state.attributes) ||
                 parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion()));
}

ParseResult parseExport(OpAsmParser &parser, OperationState &state) {
  StringRef visibility;
  StringAttr name;
  (void)parser.parseOptionalKeyword(&visibility);
  return failure(parser.parseSymbolName(name, "name", state.attributes) ||
                 parseClauses(parser, state));
}

ParseResult parseHalReturn(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  SmallVector<Type> types;
  return failure(parser.parseOperandList(operands) || parser.parseOptionalColonTypeList(types) ||
                 parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands));
}

// entry[%workload](%a, %b) {...} : (i32, tensor<?xf32>{%n}) -> results clauses
ParseResult parseDispatch(OpAsmParser &parser, OperationState &state) {
  Builder &builder = parser.getBuilder();
  Attribute entry;
  Operands workload, arguments, sizes, ignored;
  SmallVector<Type> types;
  auto argumentType = [&] {
    return failure(parser.parseType(types.emplace_back()) || parseSizes(parser, ignored));
  };
  if (parser.parseAttribute(entry, builder.getNoneType(), "entry", state.attributes) ||
      parser.parseOperandList(workload, Delimiter::OptionalSquare) ||
      parser.parseOperandList(arguments, Delimiter::Paren) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColon() ||
      parser.parseCommaSeparatedList(Delimiter::Paren, argumentType) || parser.parseArrow() ||
      parser.resolveOperands(workload, builder.getIndexType(), state.operands) ||
      parser.resolveOperands(arguments, types, parser.getNameLoc(), state.operands) ||
      parseResults(parser, state, arguments, types, sizes))
    return failure();
  state.addAttribute("workload", builder.getI64IntegerAttr(std::ssize(workload)));
  state.addAttribute("is_scalar",
                     builder.getDenseI64ArrayAttr(llvm::map_to_vector(
                         types, [](Type type) -> int64_t { return !isa<TensorType>(type); })));
  state.addAttribute("arguments", builder.getI64IntegerAttr(std::ssize(arguments)));
  return failure(parser.resolveOperands(sizes, builder.getIndexType(), state.operands) ||
                 parseClauses(parser, state));
}

Attribute parseHalAttribute(DialectAsmParser &parser) {
  StringRef text = parser.getFullSymbolSpec(), name;
  if (text.starts_with("pipeline.layout"))
    return summarizeLayout(parser.getBuilder(), text);
  if (failed(parser.parseOptionalKeyword(&name, {"executable.object", "executable.objects"})))
    return parser.getBuilder().getStringAttr(text);
  Attribute value;
  if (parser.parseLess() ||
      (name.ends_with("s") ? parseObjects(parser, value) : parser.parseAttribute(value)) ||
      parser.parseGreater())
    return {};
  return value;
}

LogicalResult resolveDispatches(ModuleOp module) {
  SmallVector<Operation *> executables, dispatches;
  module.walk([&](Operation *op) {
    StringRef name = op->getName().getStringRef();
    if (op->getNumRegions() == 1 && name == "hal.executable.source")
      executables.push_back(op);
    else if (op->getNumRegions() == 1 && (name == "flow.dispatch" || name == "hal.dispatch.extern"))
      dispatches.push_back(op);
  });
  for (Operation *dispatch : dispatches) {
    if (dispatch->getAttrOfType<SymbolRefAttr>("entry") &&
        failed(takeExport(dispatch, executables)))
      return failure();
    Region &count = dispatch->getRegion(0);
    if (count.empty() || count.getNumArguments() == 0)
      return dispatch->emitError("the shader's export has no `count` region");
    if (!count.getArgument(0).use_empty())
      return dispatch->emitError("a `count` region cannot query the device");
    count.eraseArgument(0);
  }
  for (Operation *executable : executables)
    executable->erase();
  return success();
}

} // namespace tensmith::program
