#include "compiler/import/onnx/Importer.h"

#include "compiler/builder/Elementwise.h"
#include "compiler/import/common/UnsupportedOps.h"
#include "compiler/import/onnx/Rules.h"
#include "compiler/import/onnx/contrib/Rules.h"

#include <set>

namespace tensmith::onnx {
namespace {

constexpr int64_t kBaseNodeBudget = 200'000, kImportsPerNode = 16;

void forEachNode(const Graph &graph, const std::function<void(const NodeProto &)> &visit) {
  for (const NodeProto &node : graph.nodes) {
    visit(node);
    for (const Attribute &attribute : node.attributes)
      if (attribute.graph)
        forEachNode(*attribute.graph, visit);
  }
}

/// The node's attributes, with references replaced by what the call gave, or dropped.
Attributes resolveAttributes(Builder &builder, const Scope &scope, const NodeProto &node) {
  Attributes attributes;
  for (const Attribute &attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (scope.callAttributes && scope.callAttributes->contains(attribute.reference)) {
      const Attribute *given = scope.callAttributes->at(attribute.reference);
      if (given->graph)
        builder.fail("passing a graph to a function is not supported");
      attributes[attribute.name] = given;
    }
  }
  return attributes;
}

const Rule *ruleFor(const NodeProto &node) {
  if (node.domain == kPreviewDomain)
    return findPreviewRule(node.opType);
  const Rule *standard = node.domain.empty() ? findRule(node.opType) : nullptr;
  return standard ? standard : contrib::findRule(node.domain, node.opType);
}

/// Safe to print.
std::string escaped(std::string_view text) {
  std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

} // namespace

Importer::Importer(Builder &builder, const std::string &path, const MappedFile &file,
                   const Model &model)
    : builder(builder), weights(builder, path, file), path(path), model(model),
      nodeBudget(kBaseNodeBudget) {
  auto addToBudget = [&](const NodeProto &) { nodeBudget += kImportsPerNode; };
  forEachNode(model.graph, addToBudget);
  for (const Function &function : model.functions) {
    functions[{function.domain, function.name, function.overload}] = &function;
    forEachNode(function.body, addToBudget);
  }
}

const Function *Importer::functionFor(const NodeProto &node) const {
  auto found = functions.find({node.domain, node.opType, node.overload});
  return found == functions.end() ? nullptr : found->second;
}

void Importer::requireSupportedOps() {
  UnsupportedOps unsupported;
  std::set<const Function *> called;
  for (std::vector<const Graph *> pending = {&model.graph}; !pending.empty();) {
    const Graph *graph = pending.back();
    pending.pop_back();
    forEachNode(*graph, [&](const NodeProto &node) {
      if (const Function *function = functionFor(node)) {
        if (called.insert(function).second)
          pending.push_back(&function->body);
      } else if (!ruleFor(node)) {
        std::string op =
            fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.opType);
        unsupported[escaped(op)].push_back(node.name);
      }
    });
  }
  requireNone(builder, unsupported);
}

Value Importer::lookUp(const Scope &scope, Name name) {
  if (name.empty())
    return {};
  for (const Scope *holder = &scope; holder; holder = holder->parent)
    if (auto found = holder->values.find(name); found != holder->values.end())
      return found->second;
  builder.fail(fmt::format("nothing defines the value {:?}", name));
}

Values Importer::importGraph(Scope &scope) {
  for (const SparseTensorProto &initializer : scope.graph.sparseInitializers)
    scope.values.try_emplace(initializer.values.name, weights.load(initializer));
  for (const TensorProto &initializer : scope.graph.initializers)
    scope.values.try_emplace(initializer.name, weights.loadInitializer(initializer));
  return importRest(scope);
}

Values Importer::importRest(Scope &scope) {
  if (scope.depth > kMaxNesting)
    builder.fail(fmt::format("graphs and calls nest more than {} deep", kMaxNesting));
  while (scope.nextNode < scope.graph.nodes.size()) {
    importNode(scope, scope.graph.nodes[scope.nextNode++]);
    if (scope.results)
      return *scope.results;
  }
  if (scope.depth == 0)
    builder.setPlace(path, "", "");
  Values outputs;
  for (Name name : scope.graph.outputs)
    outputs.push_back(lookUp(scope, name));
  return outputs;
}

Values Importer::importAfter(const Scope &scope, size_t levels,
                             const std::function<Values(Scope &rest)> &outputs) {
  auto finishGraph = [&](Scope *outer) {
    Scope rest = scope.nested(scope.graph);
    rest.nextNode = scope.nextNode;
    rest.inlinedInto = outer;
    Values given = outputs(rest);
    if (rest.results)
      return *rest.results;
    bindOutputs(rest, scope.graph.nodes[scope.nextNode - 1], given);
    return importRest(rest);
  };
  if (levels == 0)
    return finishGraph(nullptr);
  return importAfter(*scope.inlinedInto, levels - 1,
                     [&](Scope &outer) { return finishGraph(&outer); });
}

void Importer::importNode(Scope &scope, const NodeProto &proto) {
  setPlace(proto);
  if (--nodeBudget < 0)
    builder.fail("the model's functions and branches expand to too many nodes");
  Values inputs, outputs;
  for (Name name : proto.inputs)
    inputs.push_back(lookUp(scope, name));
  Attributes attributes = resolveAttributes(builder, scope, proto);
  if (const Function *function = functionFor(proto)) {
    outputs = call(*function, scope, inputs, std::move(attributes));
    setPlace(proto);
  } else {
    Node node(*this, scope, proto, std::move(inputs), std::move(attributes));
    outputs = ruleFor(proto)->lower(node);
    node.requireNothingIgnored();
  }
  if (!scope.results)
    bindOutputs(scope, proto, outputs);
}

void Importer::bindOutputs(Scope &scope, const NodeProto &node, const Values &outputs) {
  for (size_t n = 0; n < node.outputs.size(); ++n) {
    if (node.outputs[n].empty())
      continue;
    if (n >= outputs.size())
      builder.fail(fmt::format("output {} is not supported", n));
    requirePossible(builder, outputs[n].shape());
    scope.values[node.outputs[n]] = outputs[n];
  }
}

Tensor Importer::callCount() {
  if (!calls)
    calls = builder.global("onnx.calls", ElementType::U64, {});
  return calls;
}

void Importer::countThisCall() {
  if (calls)
    builder.outputInto(calls, elementwise(calls, [](Scalar count) { return count + 1; }));
}

Values Importer::call(const Function &function, Scope &caller, const Values &inputs,
                      Attributes attributes) {
  const std::vector<ValueInfo> &parameters = function.body.inputs;
  if (inputs.size() > parameters.size())
    builder.fail(
        fmt::format("the function takes {} inputs, got {}", parameters.size(), inputs.size()));
  for (const Attribute &fallback : function.defaults)
    attributes.emplace(fallback.name, &fallback);
  Scope scope{function.body, nullptr, function.opset ? function.opset : model.opset, &attributes,
              caller.depth + 1};
  scope.inlinedInto = &caller;
  for (size_t n = 0; n < parameters.size(); ++n)
    scope.values[parameters[n].name] = n < inputs.size() ? inputs[n] : Value();
  return importGraph(scope);
}

} // namespace tensmith::onnx
