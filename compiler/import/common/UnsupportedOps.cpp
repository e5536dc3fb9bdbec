#include "compiler/import/common/UnsupportedOps.h"

#include <fmt/format.h>

namespace tensmith {

void requireNone(Builder &builder, const UnsupportedOps &ops) {
  constexpr size_t kNodesNamedPerOp = 3;
  if (ops.empty())
    return;
  std::string message = "the model uses ops that are not supported:";
  for (const auto &[op, nodes] : ops) {
    size_t named = std::min(nodes.size(), kNodesNamedPerOp);
    message += fmt::format("\n  {}: node{} {:?}", op, nodes.size() == 1 ? "" : "s",
                           fmt::join(std::span(nodes).first(named), ", "));
    if (named < nodes.size())
      message += fmt::format(" and {} more", nodes.size() - named);
  }
  builder.fail(message);
}

} // namespace tensmith
