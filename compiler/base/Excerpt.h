// What `tensmith verify` asks of the compiler, and learns from it.
//
// An excerpt is a run of one function's nodes. Its results are what later nodes would need of it,
// and unless it starts the function, its inputs are what it needs of earlier ones. A value has the
// same name in every excerpt, so the results of one are the inputs of another.
#pragma once

#include "format/ElementType.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tensmith {

/// The first line of a graph that is saved as a model of its own.
inline constexpr std::string_view kGraphHeading = "// Tensmith graph\n";

struct Excerpt {
  /// May be empty if the model has only one.
  std::string function;
  /// The nodes [begin, end). With no end, the function stays as it is.
  size_t begin = 0;
  std::optional<size_t> end;
  /// If set, the only result.
  std::string onlyResult;
  /// Compiles the graph as it was imported: nothing is folded, fused, laid out or tiled.
  bool isPlain = false;
  bool wantsText = false;
  /// Makes a result of every tensor of floats, and fills `origins`.
  bool showsAllFloats = false;

  // Set by the compiler.

  /// Where each of the function's nodes is in the model. A branch or a loop is one node.
  std::vector<std::string> nodes;
  /// The least precise type that the function has floats of.
  ElementType coarsestFloat = ElementType::F64;
  /// The excerpt as a model, with its weights.
  std::string text;
  struct Origin {
    size_t node = 0;
    std::vector<std::string> operands;
  };
  /// By the value's name. Under no name is the function's end, whose operands are its results.
  std::map<std::string, Origin> origins;

  /// What later excerpts call one of the function's own inputs.
  static std::string nameOfInput(size_t number) { return "input" + std::to_string(number); }
};

} // namespace tensmith
