// A model's state: variable tensors, resource variables, and what CALL_ONCE and random ops keep.
//
// Each lives in the context. An entry function reads it once and leaves its last value there; in
// between, reads and writes only pass values on.
#pragma once

#include "compiler/import/tflite/Constants.h"

#include <map>
#include <set>

namespace tensmith::tflite {

class Variables {
public:
  using Id = int64_t;
  using Ids = std::set<Id>;
  /// For each argument of a subgraph, the variable that it is a handle to, if any.
  using Handles = std::vector<std::optional<Id>>;

  /// Learns the type and shape of each variable from its uses.
  Variables(Builder &builder, const Model &model);

  Id ofHandle(const Operator &varHandle);
  Id ofTensor(size_t subgraph, int64_t tensor);
  /// A Bool that is set once the subgraph has run.
  Id ofInitializer(size_t subgraph);
  /// A U64 that says how far a random op has come in its sequence.
  Id ofRandomCounter(size_t subgraph, const Operator &op);

  /// Those that running `subgraph` may write.
  Ids writtenBy(size_t subgraph, const Handles &arguments);

  /// Brings in the variables that an entry function uses.
  void open(size_t subgraph);
  void close();
  Tensor read(Id id) const;
  void write(Id id, Tensor value);

private:
  struct Variable {
    std::string name;
    std::optional<ElementType> type;
    Shape shape;
    /// Contexts start with zeros, so they hold the value less this.
    int64_t initial = 0;
    Tensor home, current;
  };
  struct Uses {
    Ids all, written;
  };

  Id idOf(const std::string &name);
  void declare(Id id, const TensorInfo &like);
  void addUses(size_t subgraph, const Handles &arguments, Uses &uses, size_t depth);

  Builder &builder;
  const Model &model;
  std::map<std::string, Id> ids;
  std::vector<Variable> variables;
  Uses opened;
  int64_t operatorBudget;
};

/// How often a model's operators may be visited in all, since calls can visit each many times.
int64_t operatorBudgetOf(const Model &model);
/// Counts one visit, `depth` calls deep.
void spendOperator(Builder &builder, int64_t &budget, size_t depth);

} // namespace tensmith::tflite
