// Walks subgraphs: binds tensors to values, and hands each operator to its rule.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/base/MappedFile.h"
#include "compiler/import/tflite/Variables.h"

#include <unordered_map>

namespace tensmith::tflite {

/// One pass over one subgraph.
struct Scope {
  size_t index;
  const Subgraph &subgraph;
  size_t depth = 0;
  std::unordered_map<int64_t, Value> values;
};

class Importer {
public:
  Importer(Builder &builder, const std::string &path, const MappedFile &file, const Model &model,
           const CompileOptions &options);

  /// Imports the operators, once the caller has bound the inputs.
  void run(Scope &scope);
  /// Imports a subgraph in place, and returns its outputs.
  Values call(size_t subgraph, const Values &arguments, const Scope &caller);
  Value lookUp(Scope &scope, int64_t tensor);
  void setPlace(const Scope &scope, const Operator &op);

  Builder &builder;
  const Model &model;
  const CompileOptions &options;
  Variables variables;

private:
  void importOperator(Scope &scope, const Operator &op);

  const std::string &path;
  std::shared_ptr<const void> owner;
  int64_t operatorBudget;
};

/// Fails with a list of every op that an entry point can reach and that has no rule.
void requireSupportedOps(Builder &builder, const Model &model);

} // namespace tensmith::tflite
