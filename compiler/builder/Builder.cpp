// Places, errors, functions and constants. BuilderOps.cpp and ControlFlow.cpp have the rest.
#include "compiler/builder/BuilderState.h"
#include "compiler/graph/Graph.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

using namespace mlir;

namespace tensmith {
namespace {

constexpr size_t kMaxRank = 32;
constexpr double kMaxElements = 0x1p48, kMaxTerms = 4096;

/// Only once all are declared, since a model may have names of its own such as "s0".
void nameAnonymousSymbols(std::vector<std::string> &names) {
  std::set<std::string> taken(names.begin(), names.end());
  for (size_t id = 0; id < names.size(); ++id) {
    if (!names[id].empty())
      continue;
    names[id] = Expr::symbol(id).str();
    while (taken.contains(names[id]))
      names[id] += '_';
  }
}

} // namespace

Builder::State::State(ModuleOp module) : module(module), ir(module.getLoc(), module.getContext()) {
  module.getContext()->loadDialect<graph::GraphDialect>();
}

Shape Tensor::shape() const { return graph::shapeOf(irValueOf(*this)); }
size_t Tensor::rank() const { return graph::shapeOf(irValueOf(*this)).size(); }

Dim Tensor::dim(size_t axis) const {
  if (axis >= rank())
    owner->fail(fmt::format("a tensor of rank {} has no axis {}", rank(), axis));
  return graph::shapeOf(irValueOf(*this))[axis];
}

void checkLimits(Builder &builder, const Shape &shape) {
  if (shape.size() > kMaxRank)
    builder.fail(fmt::format("rank {} is past the limit of {}", shape.size(), kMaxRank));
  double elements = 1, terms = 1;
  for (const Dim &dim : shape) {
    if (dim.constant().value_or(0) < 0)
      builder.fail(fmt::format("shape {} has a negative dimension", builder.describe(shape)));
    // Coefficients count too, or those of the size in bytes could wrap around.
    double largest = std::max(std::abs(double(dim.constantTerm())), 1.0);
    for (const Term &term : dim.terms())
      largest = std::max(largest, std::abs(double(term.coefficient)));
    elements *= largest;
    terms *= std::max(double(dim.terms().size()) + (dim.constantTerm() != 0), 1.0);
  }
  if (terms > kMaxTerms)
    builder.fail(fmt::format("the formula of a tensor's size has more than {} terms", kMaxTerms));
  if (elements > kMaxElements)
    builder.fail(
        fmt::format("shape {} is past the limit of 2^48 elements", builder.describe(shape)));
}

void Builder::setPlace(std::string_view file, std::string_view node, std::string_view opType) {
  std::string text(file);
  if (!node.empty())
    text += fmt::format(": node {:?}", node) + (opType.empty() ? "" : fmt::format(" ({})", opType));
  else if (!opType.empty())
    text += fmt::format(": {}", opType);
  ImplicitLocOpBuilder &ir = irState.ir;
  ir.setLoc(NameLoc::get(ir.getStringAttr(node.empty() ? opType : node),
                         NameLoc::get(ir.getStringAttr(text))));
}

void Builder::fail(std::string_view message) const {
  throw CompileError(graph::errorPrefixOf(irState.ir.getLoc()) + std::string(message));
}

void Builder::require(const Expr &condition, std::string_view message, const Exprs &values) {
  if (provablyNonNegative(condition))
    return;
  if (provablyNonNegative(-condition - 1)) {
    std::string text(message);
    size_t position = 0;
    for (const Expr &value : values) {
      if (position = text.find("{}", position); position == std::string::npos)
        break;
      text.replace(position, 2, describe(value));
      position += describe(value).size();
    }
    fail(text);
  }
  ImplicitLocOpBuilder &ir = irState.ir;
  OpBuilder::InsertionGuard guard(ir);
  if (irState.region)
    ir.setInsertionPoint(ir.getInsertionBlock()->getParentOp());
  // The module outlives the model's path, so only the node is named.
  std::string node = graph::labelOf(ir.getLoc());
  std::erase_if(node, [](char c) { return c == '{' || c == '}'; });
  graph::CheckOp::create(ir, graph::ExprsAttr::get(ir.getContext(), {condition}),
                         ir.getStringAttr(node.empty()
                                              ? std::string(message)
                                              : fmt::format("node {:?}: {}", node, message)),
                         graph::ExprsAttr::get(ir.getContext(), values));
}

void Builder::requireEqual(const Expr &a, const Expr &b, std::string_view message,
                           const Exprs &values) {
  require(min(a - b, b - a), message, values);
}

std::string Builder::describe(const Dim &dim) const {
  return dim.str(irState.signature.symbolNames);
}

std::string Builder::describe(const Shape &shape) const {
  std::string text;
  for (const Dim &dim : shape) {
    bool isSimple = dim.isConstant() || dim.asVariable(AtomKind::Symbol);
    text += (text.empty() ? "" : "x") + (isSimple ? describe(dim) : "(" + describe(dim) + ")");
  }
  return shape.empty() ? "scalar" : text;
}

void Builder::beginFunction(std::string_view name) {
  ImplicitLocOpBuilder &ir = irState.ir;
  ir.setInsertionPointToEnd(irState.module.getBody());
  irState.function = func::FuncOp::create(ir, name, ir.getFunctionType({}, {}));
  ir.setInsertionPointToEnd(irState.function.addEntryBlock());
  irState.signature = {};
  irState.outputs.clear();
  irState.symbolCount = 0;
}

Dim Builder::symbol(std::string_view name) {
  std::vector<std::string> &names = irState.signature.symbolNames;
  if (auto found = std::ranges::find(names, name); !name.empty() && found != names.end())
    return Expr::symbol(found - names.begin());
  if (irState.symbolCount != names.size())
    fail("a function's symbols must be declared before its first run-time size");
  names.emplace_back(name);
  return Expr::symbol(irState.symbolCount++);
}

Tensor Builder::input(std::string_view name, ElementType type, const Shape &shape) {
  checkLimits(*this, shape);
  irState.signature.inputs.push_back({std::string(name), type});
  Value argument = irState.function.front().addArgument(
      graph::TensorType::get(shape, irTypeOf(type, irState.ir.getContext())), irState.ir.getLoc());
  return {*this, argument.getAsOpaquePointer(), type};
}

void Builder::output(std::string_view name, Tensor value) {
  irState.signature.outputs.push_back({std::string(name), value.type()});
  irState.outputs.push_back(irValueOf(value));
}

Tensor Builder::global(std::string_view name, ElementType type, const Shape &shape) {
  Tensor tensor = input(name, type, shape);
  irState.signature.inputs.back().isGlobal = true;
  return tensor;
}

void Builder::outputInto(Tensor target, Tensor value, std::string_view name) {
  unsigned number = cast<BlockArgument>(irValueOf(target)).getArgNumber();
  irState.signature.outputs.push_back(
      {std::string(name), value.type(), irState.signature.inputs[number].isGlobal, number});
  irState.outputs.push_back(irValueOf(value));
}

void Builder::endFunction() {
  func::FuncOp function = irState.function;
  func::ReturnOp::create(irState.ir, irState.outputs);
  function.setType(irState.ir.getFunctionType(function.front().getArgumentTypes(),
                                              ValueRange(irState.outputs).getTypes()));
  nameAnonymousSymbols(irState.signature.symbolNames);
  graph::setSignature(function, irState.signature);
}

Tensor Builder::constant(ElementType type, const std::vector<int64_t> &shape,
                         std::span<const std::byte> bytes) {
  auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return constant(type, shape, *copy, copy);
}

Tensor Builder::constant(ElementType type, const std::vector<int64_t> &shape,
                         std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  Shape dims(shape.begin(), shape.end());
  checkLimits(*this, dims);
  auto tensor = graph::TensorType::get(dims, irTypeOf(type, irState.ir.getContext()));
  if (tensor.getBytes() != Expr(std::ssize(bytes)))
    fail(fmt::format("a constant of shape {} and type {} cannot have {} bytes", describe(dims),
                     nameOf(type), bytes.size()));
  Value value = graph::createConstant(irState.ir, irState.ir.getLoc(), tensor,
                                      {reinterpret_cast<const char *>(bytes.data()), bytes.size()},
                                      std::move(owner));
  return {*this, value.getAsOpaquePointer(), type};
}

} // namespace tensmith
