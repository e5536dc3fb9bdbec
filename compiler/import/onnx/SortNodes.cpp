#include "compiler/import/onnx/SortNodes.h"

#include <queue>
#include <unordered_map>
#include <unordered_set>

namespace tensmith::onnx {
namespace {

/// The node's inputs, and the values that its subgraphs take from outside.
std::vector<Name> namesReadBy(const NodeProto &node) {
  std::vector<Name> names = node.inputs;
  for (const Attribute &attribute : node.attributes) {
    if (!attribute.graph)
      continue;
    std::unordered_set<Name> free(attribute.graph->outputs.begin(), attribute.graph->outputs.end());
    for (const NodeProto &inner : attribute.graph->nodes)
      for (Name name : namesReadBy(inner))
        free.insert(name);
    for (const NodeProto &inner : attribute.graph->nodes)
      for (Name name : inner.outputs)
        free.erase(name);
    for (const ValueInfo &input : attribute.graph->inputs)
      free.erase(input.name);
    for (const TensorProto &initializer : attribute.graph->initializers)
      free.erase(initializer.name);
    names.insert(names.end(), free.begin(), free.end());
  }
  return names;
}

} // namespace

void sortNodes(Graph &graph) {
  size_t count = graph.nodes.size();
  std::unordered_map<Name, size_t> producers;
  for (size_t n = 0; n < count; ++n)
    for (Name name : graph.nodes[n].outputs)
      if (!name.empty() && !producers.emplace(name, n).second)
        throw Malformed("two nodes write the same value");

  std::vector<std::vector<size_t>> readers(count);
  std::vector<size_t> waitingFor(count);
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t n = 0; n < count; ++n) {
    for (Name name : namesReadBy(graph.nodes[n])) {
      if (auto producer = producers.find(name); producer != producers.end()) {
        readers[producer->second].push_back(n);
        ++waitingFor[n];
      }
    }
    if (waitingFor[n] == 0)
      ready.push(n);
  }

  std::vector<NodeProto> sorted;
  while (!ready.empty()) {
    size_t n = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[n]));
    for (size_t reader : readers[n])
      if (--waitingFor[reader] == 0)
        ready.push(reader);
  }
  if (sorted.size() != count)
    throw Malformed("its nodes form a cycle");
  graph.nodes = std::move(sorted);
}

} // namespace tensmith::onnx
