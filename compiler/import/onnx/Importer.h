// Walks graphs: binds names to values, inlines functions, and hands each node to its op's rule.
#pragma once

#include "compiler/import/onnx/Weights.h"

#include <tuple>
#include <unordered_map>

namespace tensmith::onnx {

using Attributes = std::map<Name, const Attribute *>;

/// One pass over one graph.
struct Scope {
  const Graph &graph;
  /// The enclosing graph's. A function has none.
  const Scope *parent;
  int64_t opset;
  /// Those of the call, inside a function.
  const Attributes *callAttributes = nullptr;
  size_t depth = 0;

  std::unordered_map<Name, Value> values;
  size_t nextNode = 0;
  /// The scope whose current node this graph stands in for, with no branch or loop between them.
  Scope *inlinedInto = nullptr;
  /// Set when a node has imported the rest of the graph itself.
  std::optional<Values> results;

  /// A scope for `inner`, which can see this one's values.
  Scope nested(const Graph &inner) const { return {inner, this, opset, callAttributes, depth + 1}; }
};

class Importer {
public:
  Importer(Builder &builder, const std::string &path, const MappedFile &file, const Model &model);

  /// Fails with a list of every op that has neither a rule nor a function.
  void requireSupportedOps();
  /// Loads the graph's initializers and imports it. The caller has bound its inputs.
  Values importGraph(Scope &scope);
  /// Imports the nodes from `scope.nextNode` on, and returns the graph's outputs.
  Values importRest(Scope &scope);
  /// Imports what follows the current node of `scope`, as if that gave `outputs(rest)`: to the end
  /// of the graph, and of the next `levels` graphs that it is inlined into. `scope` stays as it is.
  Values importAfter(const Scope &scope, size_t levels,
                     const std::function<Values(Scope &rest)> &outputs);
  void setPlace(const NodeProto &node) { builder.setPlace(path, node.name, node.opType); }

  /// A U64: how often the context has been called before. Only a model that asks has this state.
  Tensor callCount();
  /// Before the function ends.
  void countThisCall();

  Builder &builder;
  Weights weights;
  /// Of the loops around the current node.
  Exprs loopSteps;
  /// How many random nodes have been given a seed.
  int64_t unseededNodes = 0;

private:
  const Function *functionFor(const NodeProto &node) const;
  Value lookUp(const Scope &scope, Name name);
  void importNode(Scope &scope, const NodeProto &node);
  void bindOutputs(Scope &scope, const NodeProto &node, const Values &outputs);
  Values call(const Function &function, Scope &caller, const Values &inputs, Attributes attributes);

  const std::string &path;
  const Model &model;
  std::map<std::tuple<Name, Name, Name>, const Function *> functions;
  /// Calls and branches import a node more than once. This keeps the total linear in the file.
  int64_t nodeBudget;
  Tensor calls;
};

} // namespace tensmith::onnx
