#include "runtime/device/cuda/Graph.h"

namespace tensmith::runtime::cuda {

Graph::~Graph() {
  if (executable)
    driver.graphRelease(executable);
  if (graph)
    driver.graphDestroy(graph);
}

// The graph is a chain. Its launches still overlap, as each may start while the one before it runs.
Status Graph::build(const CommandList &list, std::span<const Command> run) {
  const char *action = "build a graph";
  TENSMITH_TRY(driver.check(driver.graphCreate(&graph, 0), action));
  TENSMITH_TRY(nodes.resize(run.size()));
  for (size_t n = 0; n < run.size(); ++n) {
    KernelNode node{};
    TENSMITH_TRY(kernels.describe(list, run[n], node));
    TENSMITH_TRY(current.add(run[n], list.rangesOf(run[n]), list.constantsOf(run[n])));
    const Handle *before = n > 0 ? &nodes[n - 1] : nullptr;
    bool isEarly = before && driver.graphAddEdges && kernels[run[n].ordinal].entry->starts_early();
    TENSMITH_TRY(driver.check(
        driver.graphAddKernel(&nodes[n], graph, before, before && !isEarly, &node), action));
    if (EarlyEdge edge; isEarly)
      TENSMITH_TRY(driver.check(driver.graphAddEdges(graph, before, &nodes[n], &edge, 1), action));
  }
  return driver.check(driver.graphInstantiate(&executable, graph, 0), action);
}

bool Graph::hasKernelsOf(std::span<const Command> run) const {
  return std::ranges::equal(current.commands, run, {}, &Command::ordinal, &Command::ordinal);
}

Status Graph::launch(const CommandList &list, std::span<const Command> run, Handle stream) {
  for (size_t n = 0; n < run.size(); ++n) {
    Command &old = current.commands[n];
    std::span ranges = list.rangesOf(run[n]);
    std::span constants = list.constantsOf(run[n]);
    if (std::ranges::equal(old.grid, run[n].grid) &&
        std::ranges::equal(current.rangesOf(old), ranges) &&
        std::ranges::equal(current.constantsOf(old), constants))
      continue;
    KernelNode node{};
    TENSMITH_TRY(kernels.describe(list, run[n], node));
    TENSMITH_TRY(driver.check(driver.graphSetKernel(executable, nodes[n], &node), "patch a graph"));
    std::ranges::copy(run[n].grid, old.grid);
    std::ranges::copy(ranges, current.ranges.begin() + old.firstRange);
    std::ranges::copy(constants, current.constants.begin() + old.firstConstant);
  }
  return driver.check(driver.graphLaunch(executable, stream), "launch a graph");
}

} // namespace tensmith::runtime::cuda
