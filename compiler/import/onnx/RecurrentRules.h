#pragma once

#include "compiler/builder/Recurrent.h"
#include "compiler/import/onnx/Node.h"

namespace tensmith::onnx {

/// The rule for LSTM, in which `adapt` may change the layer of each direction in turn.
Values lowerAdaptedLstm(Node &node, const std::function<void(RecurrentLayer &)> &adapt);

} // namespace tensmith::onnx
