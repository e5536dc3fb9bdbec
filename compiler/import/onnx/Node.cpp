#include "compiler/import/onnx/Node.h"

#include "compiler/import/onnx/Rules.h"
#include "compiler/import/onnx/Sizes.h"

#include "llvm/ADT/StringRef.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

constexpr int64_t kMaxPositiveAttribute = int64_t{1} << 31;

} // namespace

bool Node::has(size_t input) {
  inputsRead = std::max(inputsRead, input + 1);
  return input < operands.size() && operands[input];
}

bool Node::hasElements(size_t input) {
  return has(input) && product(value(input).shape()) != Expr(0);
}

const Value &Node::anyValue(size_t input) {
  if (!has(input))
    fail("input {} is missing", input);
  return operands[input];
}

const Value &Node::value(size_t input) {
  if (!anyValue(input).isTensor())
    fail("input {} must be a tensor, got {}", input,
         operands[input].isSequence() ? "a sequence" : "an empty optional");
  return operands[input];
}

Values Node::values(size_t first, size_t minimum) {
  Values all;
  for (size_t n = first; n < std::max(operands.size(), first + minimum); ++n)
    all.push_back(value(n));
  return all;
}

int64_t Node::integerCount(size_t input) {
  const Value &given = value(input);
  if (isFloat(given.type()))
    fail("input {} must have an integer type, got {}", input, nameOf(given.type()));
  std::optional<int64_t> count = product(given.shape()).constant();
  if (!count || (*count > kMaxKnownElements && !given.elements()))
    fail("input {} must have a small, fixed number of elements, got shape {}", input,
         builder.describe(given.shape()));
  return *count;
}

Numbers Node::integers(size_t input) {
  return integersOf(builder, value(input), integerCount(input));
}

Number Node::integer(size_t input) {
  const Value &given = value(input);
  if (!product(given.shape()).isConstant())
    operands[input] = scalar(input);
  if (product(given.shape()) != Expr(1))
    fail("input {} must have one element, got shape {}", input, builder.describe(given.shape()));
  return integers(input).front();
}

Dim Node::size(const Number &number) { return sizeFrom(builder, number); }

Shape Node::sizes(size_t input) {
  Shape shape;
  for (const Number &number : integers(input))
    shape.push_back(size(number));
  return shape;
}

bool Node::isConstant(size_t input) {
  const Numbers *known = value(input).elements();
  return !hasElements(input) || (known && std::ranges::all_of(*known, &Number::isConstant));
}

std::vector<int64_t> Node::constantIntegers(size_t input) {
  if (!isConstant(input))
    fail("input {} ({:?}) must be known at compile time", input, proto.inputs[input]);
  std::vector<int64_t> constants;
  for (const Number &number : integers(input))
    constants.push_back(number.value.constantTerm());
  return constants;
}

int64_t Node::constantInteger(size_t input) {
  std::vector<int64_t> constants = constantIntegers(input);
  if (constants.size() != 1)
    fail("input {} must have one element, got {}", input, constants.size());
  return constants.front();
}

Tensor Node::scalar(size_t input) { return reshape(tensor(input), {}); }

const Attribute *Node::find(Name attribute) {
  attributesRead.insert(attribute);
  auto found = attributes.find(attribute);
  return found == attributes.end() ? nullptr : found->second;
}

bool Node::has(Name attribute) { return find(attribute) != nullptr; }

template <typename Element>
std::vector<Element> Node::list(Name attribute, std::vector<Element> Attribute::*field, Name kind) {
  const Attribute *found = find(attribute);
  if (!found)
    return {};
  bool hasValues = !found->integers.empty() || !found->reals.empty() || !found->strings.empty() ||
                   found->tensor || found->sparseTensor || found->graph;
  if (hasValues && (found->*field).empty())
    fail("attribute {:?} must hold {}", attribute, kind);
  return found->*field;
}

template <typename Element>
Element Node::single(Name attribute, std::vector<Element> Attribute::*field, Name kind,
                     std::optional<Element> fallback) {
  if (!has(attribute)) {
    if (!fallback)
      fail("attribute {:?} is missing", attribute);
    return *fallback;
  }
  std::vector<Element> elements = list(attribute, field, kind);
  if (elements.size() != 1)
    fail("attribute {:?} must hold {}, got {} values", attribute, kind, elements.size());
  return elements.front();
}

int64_t Node::integer(Name attribute, std::optional<int64_t> fallback) {
  return single(attribute, &Attribute::integers, "an integer", fallback);
}

int64_t Node::positive(Name attribute, std::optional<int64_t> fallback) {
  int64_t given = integer(attribute, fallback);
  if (given < 1 || given > kMaxPositiveAttribute)
    fail("attribute {:?} must be from 1 to {}, got {}", attribute, kMaxPositiveAttribute, given);
  return given;
}

double Node::real(Name attribute, std::optional<double> fallback) {
  return single(attribute, &Attribute::reals, "a float", fallback);
}

std::string_view Node::text(Name attribute, std::optional<std::string_view> fallback) {
  return single(attribute, &Attribute::strings, "a string", fallback);
}

std::vector<int64_t> Node::integers(Name attribute) {
  return list(attribute, &Attribute::integers, "integers");
}

std::vector<double> Node::reals(Name attribute) {
  return list(attribute, &Attribute::reals, "floats");
}

std::vector<std::string_view> Node::texts(Name attribute) {
  return list(attribute, &Attribute::strings, "strings");
}

Value Node::tensor(Name attribute) {
  const Attribute *found = find(attribute);
  if (found && found->sparseTensor)
    return importer.weights.load(*found->sparseTensor);
  if (!found || !found->tensor)
    fail("attribute {:?} must hold a tensor", attribute);
  return importer.weights.load(parseTensor(*found->tensor));
}

const Graph &Node::graph(Name attribute) {
  const Attribute *found = find(attribute);
  if (!found || !found->graph)
    fail("attribute {:?} must hold a graph", attribute);
  return *found->graph;
}

ElementType Node::type(Name attribute, std::optional<ElementType> fallback) {
  if (fallback && integer(attribute, 0) == 0)
    return *fallback;
  return elementTypeOf(builder, integer(attribute), fmt::format("attribute {:?}", attribute));
}

const DataType &Node::dataType(Name attribute, const DataType *fallback) {
  if (fallback && integer(attribute, 0) == 0)
    return *fallback;
  return dataTypeOf(builder, integer(attribute), fmt::format("attribute {:?}", attribute));
}

size_t Node::choose(Name attribute, std::string_view given,
                    const std::vector<std::string_view> &names) {
  for (size_t n = 0; n < names.size(); ++n)
    if (llvm::StringRef(given).equals_insensitive(names[n]))
      return n;
  fail("{} {:?} is not supported; the choices are {}", attribute, given, fmt::join(names, ", "));
}

size_t Node::axis(int64_t given, size_t rank) const {
  auto count = static_cast<int64_t>(rank);
  if (given < -count || given >= count)
    fail("axis {} is out of range for rank {}", given, rank);
  return given < 0 ? given + count : given;
}

Axes Node::axes(const std::vector<int64_t> &given, size_t rank) const {
  if (rank > kMaxRank)
    fail("a rank of {} is above the limit of {}", rank, kMaxRank);
  Axes result;
  for (int64_t each : given) {
    if (std::ranges::count(result, axis(each, rank)))
      fail("axis {} is given twice", each);
    result.push_back(axis(each, rank));
  }
  return result;
}

std::vector<int64_t> Node::constantsFrom(Name attribute, size_t input) {
  return has(input) ? constantIntegers(input) : integers(attribute);
}

Values Node::importGraph(const Graph &inner, const Values &arguments) {
  if (arguments.size() > inner.inputs.size())
    fail("its graph takes {} inputs, got {}", inner.inputs.size(), arguments.size());
  Scope nested = scope.nested(inner);
  for (size_t n = 0; n < arguments.size(); ++n)
    nested.values[inner.inputs[n].name] = arguments[n];
  Values outputs = importer.importGraph(nested);
  importer.setPlace(proto);
  return outputs;
}

Values Node::inlineGraph(const Graph &inner) {
  Scope nested = scope.nested(inner);
  nested.inlinedInto = &scope;
  Values outputs = importer.importGraph(nested);
  importer.setPlace(proto);
  return outputs;
}

Values Node::importRest(const Values &outputs, size_t levels) {
  Values results = importer.importAfter(scope, levels, [&](Scope &) { return outputs; });
  importer.setPlace(proto);
  return results;
}

Values Node::lowerWith(Values inputs, const std::function<Values(Node &)> &rule) {
  Node other(importer, scope, proto, std::move(inputs), attributes);
  Values outputs = rule(other);
  attributesRead.merge(other.attributesRead);
  return outputs;
}

Values Node::lowerAs(Name opType, Values inputs) {
  return lowerWith(std::move(inputs), findRule(opType)->lower);
}

Values Node::lowerStored() {
  const DataType &type = value(0).dataType();
  for (Value &operand : operands)
    if (&operand.dataType() == &type)
      operand = operand.stored();
  return {findRule(proto.opType)->lower(*this).front().storing(type)};
}

void Node::requireNothingIgnored() const {
  for (size_t n = inputsRead; n < operands.size(); ++n)
    if (operands[n])
      fail("input {} ({:?}) is not supported", n, proto.inputs[n]);
  // Tools keep their own notes in attributes that start with an underscore.
  for (const auto &[name, attribute] : attributes)
    if (!attributesRead.contains(name) && !name.starts_with('_'))
      fail("attribute {:?} is not supported", name);
}

} // namespace tensmith::onnx
