#pragma once

#include "compiler/import/onnx/Form.h"
#include "compiler/import/onnx/Node.h"

namespace tensmith::onnx {

/// Builds a loop over values of any kind, whose shapes may change from step to step.
class Loop {
public:
  struct Step {
    /// The next carried values, and then this step's part of each stacked output.
    Values outputs;
    /// One Bool: whether another step may follow. Without it, one always may.
    Value goesOn;
  };
  using Body = std::function<Step(const Dim &step, const Values &carried)>;

  /// Imports the body a few times, to learn what changes, and leaves nothing of that behind.
  Loop(Node &node, Values initial, Body body);

  bool canStopItself() const { return stops; }
  /// Takes `limit` steps, or fewer if the body stops. Returns the last carried values, and then the
  /// stacked outputs.
  Values run(const Dim &limit);

private:
  Step takeStep(const Dim &step, const Values &carried);
  /// Imports one step on values of the forms so far, and returns whether its results have them.
  bool probe();

  Node &node;
  Builder &builder;
  Values initial;
  Body body;
  Forms carriedForms, stackedForms;
  bool stops = false;
};

} // namespace tensmith::onnx
