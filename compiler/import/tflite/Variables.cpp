#include "compiler/import/tflite/Variables.h"

#include "compiler/builder/Elementwise.h"

#include <fmt/format.h>

namespace tensmith::tflite {
namespace {

constexpr int64_t kBaseOperatorBudget = 200'000, kVisitsPerOperator = 64;
constexpr size_t kMaxNesting = 32;

Tensor shifted(Tensor x, int64_t amount) {
  return amount == 0 ? x : elementwise(x, [&](Scalar element) { return element + amount; });
}

bool drawsRandomNumbers(const Operator &op) {
  return op.name.starts_with("RANDOM_") || op.name == "MULTINOMIAL";
}

} // namespace

int64_t operatorBudgetOf(const Model &model) {
  int64_t budget = kBaseOperatorBudget;
  for (const Subgraph &subgraph : model.subgraphs)
    budget += kVisitsPerOperator * std::ssize(subgraph.operators);
  return budget;
}

void spendOperator(Builder &builder, int64_t &budget, size_t depth) {
  if (depth > kMaxNesting)
    builder.fail(fmt::format("subgraphs nest more than {} deep", kMaxNesting));
  if (--budget < 0)
    builder.fail("the model's subgraphs expand to too many ops");
}

Variables::Variables(Builder &builder, const Model &model)
    : builder(builder), model(model), operatorBudget(operatorBudgetOf(model)) {
  for (const EntryPoint &entry : model.entryPoints)
    writtenBy(entry.subgraph, {});
}

Variables::Id Variables::idOf(const std::string &name) {
  auto [entry, isNew] = ids.emplace(name, variables.size());
  if (isNew)
    variables.push_back({name});
  return entry->second;
}

Variables::Id Variables::ofHandle(const Operator &varHandle) {
  enum { Container, SharedName };
  return idOf(fmt::format("{:?}/{:?}", varHandle.options.bytes(Container),
                          varHandle.options.bytes(SharedName)));
}

Variables::Id Variables::ofTensor(size_t subgraph, int64_t tensor) {
  const TensorInfo &info = model.subgraphs[subgraph].tensors[tensor];
  Id id = idOf(fmt::format("tensor {} of subgraph {}", tensor, subgraph));
  declare(id, info);
  if (info.type->element == ElementType::I8 && !info.quantization.zeroPoints.empty())
    variables[id].initial = info.quantization.zeroPoints[0];
  return id;
}

Variables::Id Variables::ofInitializer(size_t subgraph) {
  Id id = idOf(fmt::format("subgraph {} has run", subgraph));
  variables[id].type = ElementType::Bool;
  return id;
}

Variables::Id Variables::ofRandomCounter(size_t subgraph, const Operator &op) {
  Id id = idOf(fmt::format("draws of op {} of subgraph {}",
                           &op - model.subgraphs[subgraph].operators.data(), subgraph));
  variables[id].type = ElementType::U64;
  return id;
}

void Variables::declare(Id id, const TensorInfo &like) {
  Variable &variable = variables[id];
  if (variable.type && like.signature != like.shape)
    return;
  variable.type = elementTypeOf(builder, like);
  variable.shape = Shape(like.shape.begin(), like.shape.end());
}

void Variables::addUses(size_t index, const Handles &arguments, Uses &uses, size_t depth) {
  const Subgraph &subgraph = model.subgraphs[index];
  std::map<int64_t, std::optional<Id>> handles;
  for (size_t n = 0; n < std::min(arguments.size(), subgraph.inputs.size()); ++n)
    handles[subgraph.inputs[n]] = arguments[n];
  auto use = [&](Id id, bool writes) {
    uses.all.insert(id);
    if (writes)
      uses.written.insert(id);
  };
  auto useThrough = [&](std::optional<Id> handle, int64_t value, bool writes) {
    if (!handle || value == kAbsent)
      builder.fail("a variable's handle must come from VAR_HANDLE");
    declare(*handle, subgraph.tensors[value]);
    use(*handle, writes);
  };
  for (const Operator &op : subgraph.operators) {
    spendOperator(builder, operatorBudget, depth);
    Handles passed;
    for (int64_t input : op.inputs)
      passed.push_back(handles[input]);
    for (int64_t output : op.outputs)
      handles.erase(output);
    for (const std::vector<int64_t> *operands : {&op.inputs, &op.outputs})
      for (int64_t operand : *operands)
        if (operand != kAbsent && subgraph.tensors[operand].isVariable)
          use(ofTensor(index, operand), true);
    if (op.name == "VAR_HANDLE" && !op.outputs.empty())
      handles[op.outputs[0]] = ofHandle(op);
    else if (op.name == "READ_VARIABLE" && !op.inputs.empty() && !op.outputs.empty())
      useThrough(passed[0], op.outputs[0], false);
    else if (op.name == "ASSIGN_VARIABLE" && op.inputs.size() >= 2)
      useThrough(passed[0], op.inputs[1], true);
    else if (op.name == "CALL_ONCE")
      use(ofInitializer(op.callees[0]), true);
    else if (drawsRandomNumbers(op))
      use(ofRandomCounter(index, op), true);
    else if (op.name.ends_with("WHILE"))
      for (size_t n = 0; n < std::min(op.outputs.size(), passed.size()); ++n)
        handles[op.outputs[n]] = passed[n];
    passed.erase(passed.begin(), passed.begin() + std::min(op.selectors, passed.size()));
    for (size_t callee : op.callees)
      addUses(callee, passed, uses, depth + 1);
  }
}

Variables::Ids Variables::writtenBy(size_t subgraph, const Handles &arguments) {
  Uses uses;
  addUses(subgraph, arguments, uses, 0);
  return uses.written;
}

void Variables::open(size_t subgraph) {
  opened = {};
  addUses(subgraph, {}, opened, 0);
  for (Id id : opened.all) {
    Variable &variable = variables[id];
    if (variable.home && (variable.home.type() != *variable.type ||
                          product(variable.home.shape()) != product(variable.shape)))
      builder.fail(
          fmt::format("the signatures differ on the type or size of variable {}", variable.name));
    variable.home = builder.global(variable.name, *variable.type, variable.shape);
    variable.current = shifted(variable.home, variable.initial);
  }
}

void Variables::close() {
  for (Id id : opened.written)
    builder.outputInto(variables[id].home, shifted(variables[id].current, -variables[id].initial));
}

Tensor Variables::read(Id id) const {
  if (!opened.all.contains(id))
    builder.fail("the tensor is not a variable that an op uses");
  return variables[id].current;
}

void Variables::write(Id id, Tensor value) {
  requireType(value, read(id).type(), "the variable's new value");
  // Not that of the last value, which is erased when a loop is built again.
  Shape shape = variables[id].home.shape();
  requireShape(value, shape, "the variable's new value");
  variables[id].current =
      value.shape() == shape ? value : rearrange(value, {shape, std::identity()});
}

} // namespace tensmith::tflite
