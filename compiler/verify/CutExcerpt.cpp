// Weights, and what is computed from them alone, are copied into every excerpt that needs them, so
// that they are folded and packed as in the whole model. Sizes stay symbolic for the same reason.
// A symbol's value passes from one excerpt to the next as the shape of an empty tensor.
#include "compiler/verify/CutExcerpt.h"

#include "compiler/base/CompileError.h"
#include "compiler/graph/Inline.h"
#include "compiler/graph/Signature.h"

#include <map>
#include <set>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

using Symbols = std::set<unsigned>;

bool isTensor(Value value) { return isa<graph::TensorType>(value.getType()); }

bool hasFloats(Value value) {
  return isTensor(value) && isa<FloatType>(typeOf(value).getElementType());
}

void addSymbols(const Expr &expr, Symbols &symbols) {
  expr.walk([&](const Atom &atom) {
    if (atom.kind == AtomKind::Symbol)
      symbols.insert(atom.id);
  });
}

Symbols symbolsOf(Operation *op) {
  Symbols symbols;
  walkExprs(op, [&](const Expr &expr) { addSymbols(expr, symbols); });
  return symbols;
}

/// The values that `op` and its regions take from the block around it.
llvm::SetVector<Value> operandsOf(Operation *op) {
  llvm::SetVector<Value> operands;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (operand.getParentBlock() == op->getBlock())
        operands.insert(operand);
  });
  return operands;
}

void renumberSymbols(func::FuncOp function, function_ref<unsigned(unsigned)> numberOf) {
  auto renumbered = [&](Exprs exprs) {
    for (Expr &expr : exprs)
      expr = expr.substitute([&](const Atom &atom) {
        return atom.kind == AtomKind::Symbol ? std::optional(Expr::symbol(numberOf(atom.id)))
                                             : std::nullopt;
      });
    return exprs;
  };
  auto retype = [&](Value value) {
    if (isTensor(value))
      value.setType(
          graph::TensorType::get(renumbered(shapeOf(value)), typeOf(value).getElementType()));
  };
  function.walk([&](Operation *op) {
    for (NamedAttribute attribute : op->getAttrDictionary())
      if (auto exprs = dyn_cast<ExprsAttr>(attribute.getValue()))
        op->setAttr(attribute.getName(),
                    ExprsAttr::get(op->getContext(), renumbered(exprs.getValue())));
    if (auto bind = dyn_cast<BindOp>(op))
      bind.setSymbol(numberOf(bind.getSymbol()));
    llvm::for_each(op->getResults(), retype);
    for (Region &region : op->getRegions())
      llvm::for_each(region.getArguments(), retype);
  });
}

Port portFor(std::string name, Value tensor) {
  Port port{std::move(name), ElementType::Bool};
  while (irTypeOf(port.type, tensor.getContext()) != typeOf(tensor).getElementType())
    port.type = ElementType(size_t(port.type) + 1);
  return port;
}

std::string nameOfSymbol(unsigned symbol) { return fmt::format("size{}", symbol); }

class Cutter {
public:
  explicit Cutter(func::FuncOp whole) : whole(whole), original(signatureOf(whole)) {
    for (Operation &op : whole.front())
      positions.try_emplace(&op, positions.size());
    findNodes();
    for (auto [n, argument] : llvm::enumerate(whole.getArguments()))
      names[argument] = Excerpt::nameOfInput(publicNumberOf(original.inputs, n));
  }

  std::vector<std::string> places() const {
    std::vector<std::string> texts;
    for (const auto &node : nodes) {
      StringRef prefix = texts.emplace_back(errorPrefixOf(node.front()->getLoc()));
      texts.back().resize(prefix.rtrim(": ").size());
    }
    return texts;
  }

  std::map<std::string, Excerpt::Origin> origins() {
    auto originOf = [&](Operation *op, size_t node) {
      Excerpt::Origin origin{node};
      for (Value operand : operandsOf(op))
        origin.operands.push_back(names[operand]);
      return origin;
    };
    std::map<std::string, Excerpt::Origin> all;
    for (auto [n, node] : llvm::enumerate(nodes))
      for (Operation *op : node)
        for (Value result : op->getResults())
          all[names[result]] = originOf(op, n);
    all[""] = originOf(whole.front().getTerminator(), nodes.size() - 1);
    return all;
  }

  /// Puts the excerpt in the function's place.
  void cut(const Excerpt &excerpt) {
    size_t begin = excerpt.begin, end = *excerpt.end;
    auto ir = ImplicitLocOpBuilder(whole.getLoc(), whole);
    part = func::FuncOp::create(ir, whole.getName(), ir.getFunctionType({}, {}));
    part->setDiscardableAttrs(whole->getDiscardableAttrDictionary());
    ir.setInsertionPointToEnd(part.addEntryBlock());
    if (begin == 0)
      for (auto [argument, port] : llvm::zip(whole.getArguments(), original.inputs))
        copies.map(argument, addInput(port, typeOf(argument)));
    for (size_t node = begin; node < end; ++node)
      for (Operation *op : nodes[node])
        copy(ir, op);
    func::ReturnOp::create(ir, addResults(ir, excerpt));
    eraseDeadOps(part);
    if (begin == 0)
      signature.symbolNames = original.symbolNames;
    else
      takeEarlierValues(symbolsBoundBefore(begin));
    part.setType(
        ir.getFunctionType(part.front().getArgumentTypes(), yieldedBy(part.getBody()).getTypes()));
    setSignature(part, signature);
    whole.erase();
  }

private:
  /// Only tensors and symbols can pass between excerpts, so a node lasts while its integers do.
  void findNodes() {
    size_t integersEnd = 0;
    LocationAttr place;
    for (Operation &op : whole.front().without_terminator()) {
      for (Value result : op.getResults())
        names[result] = fmt::format("value{}", names.size());
      auto isKnown = [&](Value value) { return known.contains(value.getDefiningOp()); };
      if (isa<ConstantOp, ComputeOp, ConcatOp>(op) && symbolsOf(&op).empty() &&
          llvm::all_of(operandsOf(&op), isKnown))
        known.insert(&op);
      if (isa<ConstantOp>(op))
        continue;
      if (op.getLoc() != place && positions[&op] >= integersEnd)
        nodes.emplace_back();
      place = op.getLoc();
      nodes.back().push_back(&op);
      for (Value result : llvm::make_filter_range(op.getResults(), std::not_fn(isTensor)))
        integersEnd = std::max(integersEnd, lastUseOf(result) + 1);
    }
  }

  size_t lastUseOf(Value value) {
    size_t last = 0;
    for (Operation *user : value.getUsers())
      last = std::max(last, positions[whole.front().findAncestorOpInBlock(*user)]);
    return last;
  }

  Symbols symbolsBoundBefore(size_t node) const {
    auto declared = llvm::seq<unsigned>(original.symbolNames.size());
    Symbols symbols(declared.begin(), declared.end());
    for (const auto &earlier : std::span(nodes).first(node))
      for (Operation *op : earlier)
        if (auto bind = dyn_cast<BindOp>(op))
          symbols.insert(bind.getSymbol());
    return symbols;
  }

  Value addInput(const Port &port, graph::TensorType type) {
    signature.inputs.push_back(port);
    return part.front().addArgument(type, part.getLoc());
  }

  /// What the op takes from earlier nodes is left for `takeEarlierValues`, unless it is known.
  void copy(OpBuilder &builder, Operation *op) {
    if (!copied.insert(op).second)
      return;
    for (Value operand : operandsOf(op))
      if (known.contains(operand.getDefiningOp()))
        copy(builder, operand.getDefiningOp());
    builder.clone(*op, copies);
  }

  Values addResults(ImplicitLocOpBuilder &ir, const Excerpt &excerpt) {
    size_t begin = excerpt.begin, end = *excerpt.end;
    Values results;
    auto add = [&](const std::string &name, Value tensor) {
      if (!excerpt.onlyResult.empty() && name != excerpt.onlyResult)
        return;
      results.push_back(tensor);
      signature.outputs.push_back(portFor(name, tensor));
    };
    size_t last = positions[nodes[end - 1].back()];
    for (const auto &node : std::span(nodes).subspan(begin, end - begin))
      for (Operation *op : node)
        for (Value result : op->getResults())
          if (known.contains(op)
                  ? llvm::is_contained(yieldedBy(whole.getBody()), result)
                  : lastUseOf(result) > last || (excerpt.showsAllFloats && hasFloats(result)))
            add(names[result], copies.lookup(result));
    if (begin > 0 || end == nodes.size())
      return results;
    for (unsigned symbol : symbolsBoundBefore(end)) {
      auto zero = [&](RegionWriter &writer) { return Values{writer.zero(ir.getI32Type())}; };
      add(nameOfSymbol(symbol),
          createMap(ir, ir.getLoc(), {Expr::symbol(symbol), 0}, zero).getResult(0));
    }
    return results;
  }

  /// An input's dimension is a constant or a symbol, so any other takes a new symbol on the way in.
  void takeEarlierValues(const Symbols &bound) {
    llvm::SetVector<Value> earlier;
    part.walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (operand.getParentBlock() == &whole.front())
          earlier.insert(operand);
    });
    auto ir = ImplicitLocOpBuilder::atBlockBegin(part.getLoc(), &part.front());
    Symbols given, all = symbolsOf(whole);
    all.insert(bound.begin(), bound.end());
    whole.walk([&](BindOp bind) { all.insert(bind.getSymbol()); });
    unsigned unused = all.empty() ? 0 : *all.rbegin() + 1;
    for (Value tensor : earlier) {
      Exprs shape = shapeOf(tensor);
      for (Expr &dim : shape) {
        if (!dim.isConstant() && !dim.asVariable(AtomKind::Symbol))
          dim = Expr::symbol(unused++);
        addSymbols(dim, given);
      }
      auto argument = dyn_cast<BlockArgument>(tensor);
      Port port = argument && original.inputs[argument.getArgNumber()].isGlobal
                      ? original.inputs[argument.getArgNumber()]
                      : portFor(names[tensor], tensor);
      if (argument)
        port.type = original.inputs[argument.getArgNumber()].type;
      Value input = addInput(port, graph::TensorType::get(shape, typeOf(tensor).getElementType()));
      if (input.getType() != tensor.getType())
        input = RenameOp::create(ir, tensor.getType(), input);
      tensor.replaceUsesWithIf(input,
                               [&](OpOperand &use) { return part->isAncestor(use.getOwner()); });
    }
    for (unsigned symbol : symbolsOf(part))
      if (bound.contains(symbol) && given.insert(symbol).second)
        addInput({nameOfSymbol(symbol), ElementType::I32},
                 graph::TensorType::get({Expr::symbol(symbol), 0}, ir.getI32Type()));

    // Those of the signature come first.
    std::map<unsigned, unsigned> numbers;
    auto numberOf = [&](unsigned symbol) {
      return numbers.try_emplace(symbol, numbers.size()).first->second;
    };
    for (unsigned symbol : given)
      signature.symbolNames.push_back(Expr::symbol(numberOf(symbol)).str());
    renumberSymbols(part, numberOf);
  }

  func::FuncOp whole, part;
  Signature original, signature;
  std::vector<std::vector<Operation *>> nodes;
  DenseMap<Operation *, size_t> positions;
  DenseMap<Value, std::string> names;
  DenseSet<Operation *> known, copied;
  IRMapping copies;
};

func::FuncOp keepOneFunction(ModuleOp module, const std::string &name) {
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  func::FuncOp kept = name.empty() && functions.size() == 1
                          ? functions.front()
                          : module.lookupSymbol<func::FuncOp>(name);
  if (!kept) {
    auto nameOf = [](func::FuncOp function) { return function.getName().str(); };
    throw CompileError(fmt::format("choose one of the functions {:?} with --function",
                                   fmt::join(llvm::map_to_vector(functions, nameOf), ", ")));
  }
  for (func::FuncOp function : functions)
    if (function != kept)
      function.erase();
  return kept;
}

ElementType coarsestFloatOf(func::FuncOp function) {
  DenseSet<Type> types;
  function.walk([&](Operation *op) { types.insert_range(op->getResultTypes()); });
  for (ElementType type : {ElementType::BF16, ElementType::F16, ElementType::F32})
    if (types.contains(irTypeOf(type, function.getContext())))
      return type;
  return ElementType::F64;
}

} // namespace

void cutExcerpt(ModuleOp module, Excerpt &excerpt) {
  func::FuncOp function = keepOneFunction(module, excerpt.function);
  excerpt.coarsestFloat = coarsestFloatOf(function);
  Cutter cutter(function);
  excerpt.nodes = cutter.places();
  if (excerpt.showsAllFloats)
    excerpt.origins = cutter.origins();
  if (excerpt.end)
    cutter.cut(excerpt);
  if (excerpt.wantsText) {
    llvm::raw_string_ostream text(excerpt.text = kGraphHeading);
    module.print(text, OpPrintingFlags().enableDebugInfo());
  }
}

} // namespace tensmith
