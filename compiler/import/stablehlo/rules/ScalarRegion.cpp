#include "compiler/import/stablehlo/rules/ScalarRegion.h"

#include "compiler/import/program/Rules.h"

namespace tensmith::program {
namespace {

/// With one element, these have nothing to move.
constexpr std::string_view kViews[] = {"stablehlo.reshape", "stablehlo.broadcast_in_dim",
                                       "stablehlo.broadcast", "stablehlo.optimization_barrier"};

StoredNumbers evaluate(Importer &importer, const Region &region, const StoredNumbers &arguments,
                       const Frame &outer);

StoredNumbers evaluate(Importer &importer, const Op &op, const StoredNumbers &operands) {
  if (op.name == "func.call" || op.name == "stablehlo.composite") {
    std::string callee = op.attributes.text(op.name == "func.call" ? "callee" : "decomposition");
    return evaluate(importer, importer.program.function(callee).body, operands, {});
  }
  if (std::ranges::count(kViews, op.name) > 0)
    return operands;
  if (op.results.size() != 1 || op.results[0].type.elementCount() != 1)
    fail("inside this region, an op must give one element");
  const Element &element = op.results[0].type.element;
  if (op.name.ends_with(".constant")) {
    const Elements &value = op.attributes.elements("value");
    if (!value.isSplat())
      fail("inside this region, a constant must have one element");
    return {{value.type.element, numberOf(importer.builder, value)}};
  }
  if (op.name == "stablehlo.bitcast_convert" && operands.size() == 1 && element.isPlain())
    return {{element, {bitcast(operands[0].number.re, element.storage())}}};
  const ElementwiseRule *rule = findElementwiseRule(ruleNameOf(op));
  if (!rule)
    fail("the op is not supported inside a region that works on single elements");
  return {{element, apply(*rule, op.attributes, operands, element)}};
}

StoredNumbers evaluate(Importer &importer, const Region &region, const StoredNumbers &arguments,
                       const Frame &outer) {
  Nesting nesting(importer.depth);
  if (arguments.size() != region.arguments.size())
    fail("expected {} arguments, got {}", region.arguments.size(), arguments.size());
  std::unordered_map<ValueId, StoredNumber> locals;
  for (size_t n = 0; n < arguments.size(); ++n)
    locals[region.arguments[n].id] = arguments[n];
  auto numbersOf = [&](const std::vector<ValueId> &ids) {
    StoredNumbers numbers;
    for (ValueId id : ids) {
      if (!locals.contains(id) && !outer.contains(id))
        fail("an operand is not defined in this function");
      numbers.push_back(locals.contains(id)
                            ? locals[id]
                            : StoredNumber{outer.at(id).element, outer.at(id).scalar()});
    }
    return numbers;
  };
  const std::vector<ValueId> &returned = region.results();
  for (const Op &op : std::span(region.ops).first(region.ops.size() - 1)) {
    const Op *enclosing = importer.enter(&op);
    StoredNumbers results = evaluate(importer, op, numbersOf(op.operands));
    if (results.size() != op.results.size())
      fail("expected {} results, got {}", results.size(), op.results.size());
    for (size_t n = 0; n < results.size(); ++n)
      locals[op.results[n].id] = results[n];
    importer.enter(enclosing);
  }
  return numbersOf(returned);
}

} // namespace

ScalarRegion::ScalarRegion(const Node &node, const Region &region, const Values &arguments)
    : node(node), region(region) {
  if (region.arguments.size() != arguments.size())
    fail("the region must take {} arguments, got {}", arguments.size(), region.arguments.size());
  for (size_t n = 0; n < arguments.size(); ++n)
    if (!region.arguments[n].type.element.storedLike(arguments[n].element))
      fail("argument {} of the region must be {}, got {}", n, arguments[n].element.str(),
           region.arguments[n].type.element.str());
}

Scalars ScalarRegion::operator()(const Scalars &arguments) const {
  StoredNumbers numbers;
  auto next = arguments.begin();
  for (const Definition &argument : region.arguments) {
    const Element &element = argument.type.element;
    numbers.push_back({element, Number::of({next, next + element.partCount()})});
    next += element.partCount();
  }
  Scalars results;
  for (const StoredNumber &result : evaluate(node.importer, region, numbers, node.frame))
    for (Scalar part : result.number.parts())
      results.push_back(part);
  return results;
}

Scalars ScalarRegion::operator()(Scalars a, const Scalars &b) const {
  a.insert(a.end(), b.begin(), b.end());
  Scalars results = (*this)(a);
  if (!std::ranges::equal(results, b, {}, &Scalar::type, &Scalar::type))
    fail("the region must give values of the types that it combines");
  return results;
}

Scalar ScalarRegion::test(const Scalars &arguments) const {
  Scalars results = (*this)(arguments);
  if (results.size() != 1 || results[0].type() != ElementType::Bool)
    fail("the region must give one i1");
  return results[0];
}

Scalars partsAt(const Values &values, Indices indices) {
  Scalars parts;
  for (Tensor part : flatten(values))
    parts.push_back(part.at(indices));
  return parts;
}

Values promoteFor(const Region &region, Values values) {
  for (size_t n = 0; n < std::min(values.size(), region.arguments.size()); ++n)
    values[n] = convert(values[n], region.arguments[n].type.element);
  return values;
}

Values joinValues(Values front, const Values &back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

} // namespace tensmith::program
