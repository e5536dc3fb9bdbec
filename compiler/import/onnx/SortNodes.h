#pragma once

#include "compiler/import/onnx/Model.h"

namespace tensmith::onnx {

/// Moves each node after those that it reads from. The format demands that order, but tools that
/// edit graphs often break it. A sorted graph stays as it is. Throws Malformed for a cycle.
void sortNodes(Graph &graph);

} // namespace tensmith::onnx
