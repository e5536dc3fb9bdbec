#include "compiler/import/program/ScalarRegion.h"

namespace tensmith::program {
namespace {

/// With one element, these have nothing to move.
constexpr std::string_view kViews[] = {"stablehlo.reshape",
                                       "stablehlo.broadcast_in_dim",
                                       "stablehlo.broadcast",
                                       "stablehlo.optimization_barrier",
                                       "tensor.from_elements",
                                       "tensor.cast",
                                       "tensor.collapse_shape",
                                       "sdy.sharding_constraint",
                                       "sdy.reshard"};
constexpr std::string_view kReads[] = {"tensor.extract", "stablehlo.dynamic_slice",
                                       "stablehlo.slice"};
constexpr std::string_view kUpdates[] = {"tensor.insert", "stablehlo.dynamic_update_slice",
                                         "stablehlo.scatter"};
constexpr std::string_view kBranches[] = {"scf.if", "stablehlo.if", "stablehlo.case"};

bool isSingle(const Type &type) {
  return type.kind == Type::Tensor && std::ranges::count(type.shape, 1) == std::ssize(type.shape);
}

/// StableHLO moves a position into range. For the `tensor` dialect it may be anything.
Exprs positionFrom(const Op &op, const Value &x, std::span<const Local> indices) {
  if (x.kind != Type::Tensor || indices.size() != x.rank())
    fail("expected a tensor, and an index for each of its axes");
  Exprs position;
  for (const Local &operand : indices) {
    Index index = indexOf(operand.stored().number.re);
    position.push_back(
        op.name.starts_with("tensor.") ? index : min(max(index, 0), x.dim(position.size()) - 1));
  }
  return position;
}

Local readElement(const Op &op, const Locals &operands) {
  const Local &x = operands.front();
  if (x.isSingle())
    return x;
  const Value &whole = *x.tensor();
  if (op.name != "stablehlo.slice")
    return {whole.element, x.at(positionFrom(op, whole, std::span(operands).subspan(1)))};
  std::vector<int64_t> starts = op.attributes.integers("start_indices");
  Exprs position(starts.begin(), starts.end());
  if (whole.kind != Type::Tensor || position.size() != whole.rank() ||
      !std::ranges::all_of(guardsFor(whole.shape(), position), provablyNonNegative))
    fail("the slice must lie within the operand");
  return {whole.element, x.at(position)};
}

} // namespace

Number Local::at(Indices position) const {
  Number number = atOrZero(*outer, position);
  for (const auto &update : replaced) {
    Exprs isHere = update->guards;
    for (auto [a, b] : llvm::zip(position, update->position))
      llvm::append_values(isHere, a - b, b - a);
    number = select(outer->builder().holds(isHere), update->number, number);
  }
  return number;
}

Local Local::with(Indices position, Number number) const {
  Local result = *this;
  result.replaced.push_back(
      std::make_shared<Update>(position, guardsFor(outer->shape(), position), number));
  return result;
}

Local select(Scalar condition, const Local &a, const Local &b) {
  if (a.isSingle() || b.isSingle()) {
    StoredNumber x = a.stored(), y = b.stored();
    if (!x.element.storedLike(y.element))
      fail("the branches give {} and {}", x.element.str(), y.element.str());
    return {x.element, select(condition, x.number, y.number)};
  }
  if (a.outer != b.outer)
    fail("inside this region, a branch cannot choose between whole tensors");
  Local result(*a.outer);
  result.replaced = {a.replaced.begin(), std::ranges::mismatch(a.replaced, b.replaced).in1};
  size_t shared = result.replaced.size();
  Index isTrue = condition.builder().indexFrom(condition);
  for (const auto &[side, guard] : {std::pair(&a, isTrue - 1), std::pair(&b, -isTrue)})
    for (const auto &update : llvm::drop_begin(side->replaced, shared))
      result.replaced.push_back(std::make_shared<Local::Update>(
          update->position, join(update->guards, {guard}), update->number));
  return result;
}

Locals localsOf(const Values &values) { return Locals(values.begin(), values.end()); }

Scalars partsOf(const Locals &locals) {
  Scalars parts;
  for (const Local &local : locals)
    llvm::append_range(parts, local.stored().number.parts());
  return parts;
}

Locals localsLike(const Values &like, const Scalars &parts) {
  Locals locals;
  auto next = parts.begin();
  for (const Value &value : like) {
    locals.emplace_back(value.element, Number::of({next, next + std::ssize(value.parts)}));
    next += std::ssize(value.parts);
  }
  return locals;
}

Local localOf(Builder &builder, const Index &index) {
  return {Element::of(ElementType::I64), {builder.valueOf(index)}};
}

Local ScalarEvaluator::valueOf(ValueId id) const {
  if (auto found = locals.find(id); found != locals.end())
    return found->second;
  if (!frame.contains(id))
    fail("an operand is not defined in this function");
  return Local(frame.at(id));
}

Locals ScalarEvaluator::run(const Region &region, const Locals &arguments) {
  Nesting nesting(importer.depth);
  importer.spendOps(region);
  if (arguments.size() != region.arguments.size())
    fail("expected {} arguments, got {}", region.arguments.size(), arguments.size());
  for (auto [definition, argument] : llvm::zip(region.arguments, arguments))
    locals[definition.id] = argument;
  auto valuesOf = [&](const std::vector<ValueId> &ids) {
    Locals values;
    for (ValueId id : ids)
      values.push_back(valueOf(id));
    return values;
  };
  const std::vector<ValueId> &returned = region.results();
  for (const Op &op : llvm::drop_end(region.ops)) {
    const Op *enclosing = importer.enter(&op);
    Locals results = evaluate(op, valuesOf(op.operands));
    if (results.size() != op.results.size())
      fail("expected {} results, got {}", results.size(), op.results.size());
    for (auto [definition, result] : llvm::zip(op.results, results))
      locals[definition.id] = result;
    importer.enter(enclosing);
  }
  return valuesOf(returned);
}

Locals ScalarEvaluator::evaluate(const Op &op, const Locals &operands) {
  if (const Function *callee = importer.program.calleeOf(op)) {
    Frame empty;
    return ScalarEvaluator(importer, empty).run(callee->body, operands);
  }
  if (llvm::is_contained(kViews, op.name))
    return operands;
  if (llvm::is_contained(kBranches, op.name))
    return choose(op, operands);
  if (llvm::is_contained(kUpdates, op.name))
    return {update(op, operands)};
  // A kernel cannot fail. What such a check guards is a read, which is safe in any case.
  if (op.name == "cf.assert")
    return {};
  if (op.results.size() != 1 || !isSingle(op.results[0].type))
    fail("inside this region, an op must give one element");
  return {evaluateOne(op, operands)};
}

Local ScalarEvaluator::evaluateOne(const Op &op, const Locals &operands) {
  Builder &builder = importer.builder;
  const Element &element = op.results[0].type.element;
  if (op.name.ends_with(".constant")) {
    const Elements &value = op.attributes.elements("value");
    if (!value.isSplat())
      fail("inside this region, a constant must have one element");
    return {value.type.element, numberOf(builder, value)};
  }
  if (op.name == "ub.poison")
    return {element, store(element, {builder.valueOf(0)})};
  if (op.name == "linalg.index" && size_t(op.attributes.integer("dim")) < position.size())
    return localOf(builder, position[op.attributes.integer("dim")]);
  if (op.name == "tensor.dim" && operands.size() == 2 && operands[0].tensor() &&
      operands[0].tensor()->kind == Type::Tensor) {
    Scalar axis = operands[1].stored().number.re, size = builder.valueOf(0);
    for (auto [n, dim] : llvm::enumerate(operands[0].tensor()->shape()))
      size = select(axis == n, builder.valueOf(dim), size);
    return {Element::of(ElementType::I64), {size}};
  }
  if (llvm::is_contained(kReads, op.name) && !operands.empty())
    return readElement(op, operands);
  StoredNumbers numbers;
  for (const Local &operand : operands)
    numbers.push_back(operand.stored());
  if (op.name == "stablehlo.bitcast_convert" && numbers.size() == 1 && element.isPlain())
    return {element, {bitcast(numbers[0].number.re, element.storage())}};
  const ElementwiseRule *rule = findElementwiseRule(ruleNameOf(op));
  if (!rule)
    fail("the op is not supported inside a region that works on single elements");
  return {element, apply(*rule, op.attributes, numbers, element)};
}

// Nothing here traps or has an effect, so every branch is computed.
Locals ScalarEvaluator::choose(const Op &op, const Locals &operands) {
  if (op.results.empty())
    return {};
  if (operands.size() != 1 || op.regions.empty())
    fail("expected one operand, and a region for each branch");
  Scalar selector = operands[0].stored().number.re;
  Locals chosen = run(op.regions.back(), {});
  for (size_t n = 0; n + 1 < op.regions.size(); ++n) {
    Scalar isTaken = op.name == "stablehlo.case" ? selector == n : selector;
    Locals results = run(op.regions[n], {});
    if (results.size() != chosen.size())
      fail("a branch must give {} results, got {}", chosen.size(), results.size());
    for (auto [other, result] : llvm::zip(chosen, results))
      other = select(isTaken, result, other);
  }
  return chosen;
}

Local ScalarEvaluator::update(const Op &op, const Locals &operands) {
  bool isInsert = op.name == "tensor.insert";
  if (operands.size() < 2 || operands[isInsert].isSingle() ||
      operands[isInsert].tensor()->kind != Type::Tensor)
    fail("inside this region, the op must update a tensor from outside");
  const Local &x = operands[isInsert];
  const Value &whole = *x.tensor();
  auto replace = [&](Indices position, const Local &by) {
    StoredNumber element = by.stored();
    if (!element.element.storedLike(whole.element))
      fail("cannot put {} into {}", element.element.str(), whole.element.str());
    return x.with(position, element.number);
  };
  if (op.name != "stablehlo.scatter")
    return replace(positionFrom(op, whole, std::span(operands).subspan(2)), operands[!isInsert]);

  std::vector<int64_t> axes = op.attributes.integers("scatter_dims_to_operand_dims");
  if (operands.size() != 3 || op.regions.size() != 1 || op.regions[0].results().size() != 1 ||
      axes.size() != 1 || static_cast<size_t>(axes[0]) >= whole.rank())
    fail("inside this region, a scatter must have one index and one update");
  Exprs position = replaceAt(Exprs(whole.rank()), axes[0], indexOf(operands[1].stored().number.re));
  return replace(position, run(op.regions[0], {{whole.element, x.at(position)}, operands[2]})[0]);
}

bool worksOnSingleElements(const Program &program, const Region &region, int &budget) {
  auto works = [&](const Region &inner) { return worksOnSingleElements(program, inner, budget); };
  return std::ranges::all_of(region.ops, [&](const Op &op) {
    if (--budget < 0 || program.callsDeclaration(op))
      return false;
    if (const Function *callee = program.calleeOf(op))
      return works(callee->body);
    if (llvm::is_contained(kBranches, op.name) || llvm::is_contained(kUpdates, op.name))
      return std::ranges::all_of(op.regions, works);
    bool isConstant = op.name.ends_with(".constant") && !op.name.starts_with("flow.");
    return std::ranges::all_of(op.results, isSingle, &Definition::type) &&
           (op.isReturn() || isConstant || op.name == "ub.poison" ||
            llvm::is_contained(kViews, op.name) || llvm::is_contained(kReads, op.name) ||
            findElementwiseRule(ruleNameOf(op)));
  });
}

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
  Locals locals;
  auto next = arguments.begin();
  for (const Definition &argument : region.arguments) {
    const Element &element = argument.type.element;
    locals.emplace_back(element, Number::of({next, next + element.partCount()}));
    next += element.partCount();
  }
  return partsOf(ScalarEvaluator(node).run(region, locals));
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

Scalars partsAt(const Values &values, Indices indices) { return partsAt(flatten(values), indices); }

Scalars partsAt(const Tensors &parts, Indices indices) {
  Scalars elements;
  for (Tensor part : parts)
    elements.push_back(part.at(indices));
  return elements;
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
