// A node as its op's rule sees it.
#pragma once

#include "compiler/import/onnx/Importer.h"

#include <fmt/format.h>

#include <set>

namespace tensmith::onnx {

/// Every accessor checks what it returns, and fails at the node if it is absent or of the wrong
/// kind.
class Node {
public:
  Node(Importer &importer, Scope &scope, const NodeProto &proto, Values inputs,
       Attributes attributes)
      : importer(importer), builder(importer.builder), scope(scope), proto(proto),
        opset(scope.opset), operands(std::move(inputs)), attributes(std::move(attributes)) {}

  template <typename... Arguments>
  [[noreturn]] void fail(fmt::format_string<Arguments...> text, Arguments &&...arguments) const {
    builder.fail(fmt::format(text, std::forward<Arguments>(arguments)...));
  }

  // Inputs.

  size_t inputCount() const { return operands.size(); }
  bool has(size_t input);
  /// Some ops take an empty tensor for an absent input.
  bool hasElements(size_t input);
  /// A tensor, a sequence or an optional.
  const Value &anyValue(size_t input);
  const Value &value(size_t input);
  /// From `first` on, at least `minimum` of them.
  Values values(size_t first = 0, size_t minimum = 1);
  Tensor tensor(size_t input) { return value(input).tensor(builder); }
  Tensor optionalTensor(size_t input) { return has(input) ? tensor(input) : Tensor(); }
  /// Like `tensor`, for the ops that also take small types.
  Tensor decoded(size_t input) { return value(input).decoded(builder).tensor(builder); }

  /// The elements of a small integer tensor, read back at run time if they depend on data.
  Numbers integers(size_t input);
  Number integer(size_t input);
  /// How many elements such a tensor has.
  int64_t integerCount(size_t input);
  /// Integers that may not be negative.
  Dim size(const Number &number);
  Shape sizes(size_t input);
  /// Whether every element is known at compile time.
  bool isConstant(size_t input);
  /// Elements that must be known at compile time, because a rank or the kind of op depends on them.
  std::vector<int64_t> constantIntegers(size_t input);
  int64_t constantInteger(size_t input);
  /// The one element of a tensor, as one of rank 0.
  Tensor scalar(size_t input);

  // Attributes.

  bool has(Name attribute);
  int64_t integer(Name attribute, std::optional<int64_t> fallback = {});
  int64_t positive(Name attribute, std::optional<int64_t> fallback = {});
  bool flag(Name attribute, bool fallback = false) { return integer(attribute, fallback) != 0; }
  double real(Name attribute, std::optional<double> fallback = {});
  std::string_view text(Name attribute, std::optional<std::string_view> fallback = {});
  /// Lists are empty if absent.
  std::vector<int64_t> integers(Name attribute);
  std::vector<double> reals(Name attribute);
  std::vector<std::string_view> texts(Name attribute);
  Value tensor(Name attribute);
  const Graph &graph(Name attribute);
  ElementType type(Name attribute, std::optional<ElementType> fallback = {});
  /// Like `type`, but it may be a small one.
  const DataType &dataType(Name attribute, const DataType *fallback = nullptr);
  /// The meaning of a text attribute, in any letter case. The first choice is the default.
  template <typename Meaning>
  Meaning choice(Name attribute,
                 std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
    std::vector<std::string_view> names;
    for (const auto &entry : choices)
      names.push_back(entry.first);
    return std::data(choices)[choose(attribute, text(attribute, names.front()), names)].second;
  }
  size_t choose(Name attribute, std::string_view given, const std::vector<std::string_view> &names);
  /// For attributes that cannot change the result.
  void ignore(std::initializer_list<Name> names) { attributesRead.insert(names); }

  // Axes. A negative one counts from the end.

  size_t axis(int64_t given, size_t rank) const;
  Axes axes(const std::vector<int64_t> &given, size_t rank) const;
  /// A list that later opsets moved from an attribute to an input. Empty if it is in neither.
  std::vector<int64_t> constantsFrom(Name attribute, size_t input);

  bool wants(size_t output) const {
    return output < proto.outputs.size() && !proto.outputs[output].empty();
  }

  /// Imports a graph that can see this node's scope.
  Values importGraph(const Graph &inner, const Values &arguments);
  /// The same, for a graph that takes this node's place.
  Values inlineGraph(const Graph &inner);
  /// Importer::importAfter, as if this node gave `outputs`.
  Values importRest(const Values &outputs, size_t levels);

  /// Applies a rule, or that of a standard op, to `inputs`, with this node's attributes.
  Values lowerWith(Values inputs, const std::function<Values(Node &)> &rule);
  Values lowerAs(Name opType, Values inputs);
  /// For an op that only moves elements: applies its rule to the stored elements of a small type.
  Values lowerStored();

  /// An input or attribute that the rule never looked at is one that it does not implement.
  void requireNothingIgnored() const;

  Importer &importer;
  Builder &builder;
  Scope &scope;
  const NodeProto &proto;
  const int64_t opset;

private:
  const Attribute *find(Name attribute);
  template <typename Element>
  std::vector<Element> list(Name attribute, std::vector<Element> Attribute::*field, Name kind);
  template <typename Element>
  Element single(Name attribute, std::vector<Element> Attribute::*field, Name kind,
                 std::optional<Element> fallback);

  Values operands;
  Attributes attributes;
  size_t inputsRead = 0;
  std::set<Name> attributesRead;
};

} // namespace tensmith::onnx
