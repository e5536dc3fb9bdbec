#include "compiler/import/program/Importer.h"

#include "compiler/builder/Parameters.h"
#include "compiler/import/program/Rules.h"
#include "compiler/import/program/Walk.h"
#include "compiler/import/torch/Types.h"

#include <set>

namespace tensmith::program {
namespace {

constexpr int64_t kBaseOpBudget = 200'000, kVisitsPerOp = 64;

int64_t countOps(const Region &region) {
  int64_t count = std::ssize(region.ops);
  for (const Op &op : region.ops)
    for (const Region &inner : op.regions)
      count += countOps(inner);
  return count;
}

void findUnsupported(const Region &region, std::vector<const Op *> &found) {
  for (const Op &op : region.ops) {
    if (!op.isReturn() && !isSupported(ruleNameOf(op)))
      found.push_back(&op);
    for (const Region &inner : op.regions)
      findUnsupported(inner, found);
  }
}

std::vector<int64_t> interleavedShape(const Element &element, std::vector<int64_t> shape) {
  if (element.isComplex)
    shape.push_back(2);
  return shape;
}

} // namespace

Value conform(const Value &value, const Type &type, std::string_view role) {
  if (torch::isOpen(type))
    return value;
  if (type.kind == Type::Unsupported)
    fail("{} has a type that is not supported", role);
  if (value.kind != type.kind || value.members.size() != type.members.size())
    fail("{} does not have the declared type", role);
  Value result = value;
  for (size_t n = 0; n < type.members.size(); ++n)
    result.members[n] = conform(value.members[n], type.members[n], role);
  if (type.kind != Type::Tensor)
    return result;
  if (!value.element.storedLike(type.element))
    fail("{} is {}, but is declared as {}", role, value.element.str(), type.element.str());
  requireRank(value.parts[0], type.shape.size(), role);
  Shape shape = value.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (type.shape[axis] != kDynamic)
      shape[axis] = type.shape[axis];
  result.element = type.element;
  return withShape(result, shape, role);
}

Importer::Importer(Builder &builder, std::string path, const Program &program)
    : builder(builder), path(std::move(path)), program(program), opBudget(kBaseOpBudget) {
  for (const auto *functions : {&program.functions, &program.initializers})
    for (const Function &function : *functions)
      opBudget += kVisitsPerOp * countOps(function.body);
}

void Importer::spendOps(const Region &region) {
  opBudget -= std::ssize(region.ops);
  if (opBudget < 0)
    fail("the program's calls expand to too many ops");
}

void Importer::requireSupportedOps() {
  std::vector<const Op *> found;
  for (const auto *functions : {&program.functions, &program.initializers})
    for (const Function &function : *functions)
      findUnsupported(function.body, found);
  if (found.empty())
    return;
  std::set<std::string> others;
  for (const Op *op : found)
    others.insert(ruleNameOf(*op));
  others.erase(ruleNameOf(*found[0]));
  builder.setPlace(path + found[0]->place, "", "");
  fail("{} is not supported{}{}", ruleNameOf(*found[0]), others.empty() ? "" : ", nor ",
       fmt::join(others, ", "));
}

void Importer::beginFunction(const Function &function, SelfTest::Function *newTest) {
  builder.setPlace(path + function.place, "", "");
  builder.beginFunction(function.name);
  test = newTest;
  mostSteps.clear();
  testInputs.clear();
  inputOfConstant.clear();
  testResultCount = 0;
  if (!test)
    return;
  // Their sizes are symbols, which must all be declared before the function computes any.
  walkFunctions(program, {&function, 1}, [&](const Op &op) {
    if (op.name == "flow.tensor.dynamic_constant" && op.results.size() == 1)
      hiddenConstant(op.attributes.elements("value"), op.results[0].type);
  });
}

Values Importer::callEntry(const Function &function, const Values &arguments) {
  globals.open(function);
  Values results = call(function, arguments);
  globals.close();
  return results;
}

const Op *Importer::enter(const Op *op) {
  if (op)
    builder.setPlace(path + op->place, "", op->name);
  return std::exchange(current, op);
}

Values Importer::call(const Function &function, const Values &arguments) {
  Frame frame;
  return run(function.body, arguments, frame);
}

Values Importer::run(const Region &region, const Values &arguments, Frame &frame) {
  Nesting nesting(depth);
  spendOps(region);
  if (arguments.size() != region.arguments.size())
    fail("expected {} arguments, got {}", region.arguments.size(), arguments.size());
  for (size_t n = 0; n < arguments.size(); ++n)
    frame[region.arguments[n].id] =
        conform(arguments[n], region.arguments[n].type, fmt::format("argument {}", n));
  const std::vector<ValueId> &returned = region.results();
  auto valuesOf = [&](const std::vector<ValueId> &ids) {
    Values values;
    for (ValueId id : ids) {
      if (!frame.contains(id))
        fail("an operand is not defined in this function");
      values.push_back(frame[id]);
    }
    return values;
  };
  for (const Op &op : std::span(region.ops).first(region.ops.size() - 1)) {
    const Op *outer = enter(&op);
    Node node{*this, builder, op, op.attributes, frame, valuesOf(op.operands)};
    Values results = lower(ruleNameOf(op), node);
    if (results.size() != op.results.size())
      fail("expected {} results, got {}", results.size(), op.results.size());
    for (size_t n = 0; n < results.size(); ++n)
      frame[op.results[n].id] = conform(results[n], op.results[n].type, "the result");
    enter(outer);
  }
  return valuesOf(returned);
}

Value Importer::constant(const Elements &elements, std::string_view name) {
  const Element &element = elements.type.element;
  Shape shape(elements.type.shape.begin(), elements.type.shape.end());
  Value value;
  if (test) {
    value = hiddenConstant(elements, elements.type);
  } else if (elements.isSplat()) {
    value = generate(builder, element, shape, [&](Indices) { return numberOf(builder, elements); });
  } else {
    Tensor stored =
        builder.constant(element.storage(), interleavedShape(element, elements.type.shape),
                         std::as_bytes(std::span(elements.bytes)), elements.owner);
    if (!isTraceable(element, shape))
      markWeight(stored, name, elements.bytes.data());
    else if (!name.empty())
      markFixedWeight(stored, name);
    value = fromInterleaved(element, stored);
  }
  if (elements.isSplat())
    value.splat = &elements;
  if (isTraceable(element, shape)) {
    value.known.emplace();
    for (int64_t n = 0; n < elements.type.elementCount(); ++n)
      value.known->emplace_back(elements.bitsAt(n));
    if (element.storage() == ElementType::U64 &&
        !std::ranges::all_of(*value.known, provablyNonNegative))
      value.known.reset();
  }
  return value;
}

Value Importer::hiddenConstant(const Elements &elements, const Type &declared) {
  const Element &element = elements.type.element;
  Tensor &input = inputOfConstant[&elements];
  if (!input) {
    std::vector<int64_t> sizes = interleavedShape(element, elements.type.shape);
    Shape shape(sizes.begin(), sizes.end());
    for (size_t axis = 0; axis < std::min(shape.size(), declared.shape.size()); ++axis)
      if (declared.shape[axis] == kDynamic)
        shape[axis] = builder.symbol("");
    input = builder.input(fmt::format("constant{}", testInputs.size()), element.storage(), shape);
    testInputs.push_back(input);
    test->inputs.push_back({element.storage(), sizes, elements.bytes, elements.owner});
  }
  return fromInterleaved(element, input);
}

SelfTest::Operand Importer::expose(Tensor tensor) {
  auto input = std::ranges::find(testInputs, tensor.opaque(), &Tensor::opaque);
  if (input != testInputs.end())
    return {true, static_cast<size_t>(input - testInputs.begin())};
  builder.output(fmt::format("checked{}", testResultCount), tensor);
  return {false, testResultCount++};
}

} // namespace tensmith::program
