#include "compiler/import/tflite/Importer.h"

#include "compiler/import/common/UnsupportedOps.h"
#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

/// Operators have no names, so each goes by that of its first output. Converters join the names of
/// all the ops that they fused, of which the first is enough.
Name nameOf(const Subgraph &subgraph, const Operator &op) {
  constexpr size_t kMaxLength = 200;
  Name name = op.outputs.empty() ? "" : subgraph.tensors[op.outputs[0]].name;
  return name.substr(0, std::min(name.find(';'), kMaxLength));
}

} // namespace

Importer::Importer(Builder &builder, const std::string &path, const MappedFile &file,
                   const Model &model, const CompileOptions &options)
    : builder(builder), model(model), options(options), variables(builder, model), path(path),
      owner(file.owner), operatorBudget(operatorBudgetOf(model)) {}

void Importer::setPlace(const Scope &scope, const Operator &op) {
  builder.setPlace(path, nameOf(scope.subgraph, op), op.name);
}

Value Importer::lookUp(Scope &scope, int64_t tensor) {
  if (auto found = scope.values.find(tensor); found != scope.values.end())
    return found->second;
  const TensorInfo &info = scope.subgraph.tensors[tensor];
  if (info.isVariable)
    return variables.read(variables.ofTensor(scope.index, tensor));
  if (!isConstant(info))
    builder.fail(fmt::format("nothing defines the tensor {:?}", info.name));
  return scope.values[tensor] = loadConstant(builder, info, owner, bool(options.exportParameters));
}

void Importer::run(Scope &scope) {
  for (const Operator &op : scope.subgraph.operators)
    importOperator(scope, op);
}

Values Importer::call(size_t index, const Values &arguments, const Scope &caller) {
  Scope scope{index, model.subgraphs[index], caller.depth + 1};
  const std::vector<int64_t> &inputs = scope.subgraph.inputs;
  if (arguments.size() != inputs.size())
    builder.fail(
        fmt::format("subgraph {} takes {} inputs, got {}", index, inputs.size(), arguments.size()));
  for (size_t n = 0; n < inputs.size(); ++n)
    scope.values[inputs[n]] = arguments[n];
  run(scope);
  Values outputs;
  for (int64_t output : scope.subgraph.outputs)
    outputs.push_back(lookUp(scope, output));
  return outputs;
}

void Importer::importOperator(Scope &scope, const Operator &op) {
  setPlace(scope, op);
  spendOperator(builder, operatorBudget, scope.depth);
  Node node(*this, scope, op);
  const Rule &rule = *findRule(op.name);
  bool isExact = rule.lowerExactly && node.isExact() && node.info(0).isQuantized();
  Values outputs = (isExact ? rule.lowerExactly : rule.lower)(node);
  if (outputs.size() < op.outputs.size())
    node.fail("the op gives {} outputs, but the model has {}", outputs.size(), op.outputs.size());
  for (size_t n = 0; n < op.outputs.size(); ++n) {
    if (outputs[n].type() != node.resultType(n))
      node.fail("output {} has type {}, but the op gives {}", n, node.resultInfo(n).type->name,
                tensmith::nameOf(outputs[n].type()));
    onnx::requirePossible(builder, outputs[n].shape());
    if (node.resultInfo(n).isVariable)
      variables.write(variables.ofTensor(scope.index, op.outputs[n]), outputs[n].tensor(builder));
    else
      scope.values[op.outputs[n]] = outputs[n];
  }
}

void requireSupportedOps(Builder &builder, const Model &model) {
  UnsupportedOps unsupported;
  std::vector<size_t> pending;
  for (const EntryPoint &entry : model.entryPoints)
    pending.push_back(entry.subgraph);
  for (std::set<size_t> seen; !pending.empty();) {
    size_t index = pending.back();
    pending.pop_back();
    if (!seen.insert(index).second)
      continue;
    for (const Operator &op : model.subgraphs[index].operators) {
      pending.insert(pending.end(), op.callees.begin(), op.callees.end());
      if (!findRule(op.name))
        unsupported[op.name].push_back(nameOf(model.subgraphs[index], op));
    }
  }
  requireNone(builder, unsupported);
}

} // namespace tensmith::tflite
