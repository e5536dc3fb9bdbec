// The values of a program's globals at the current point of an entry function.
//
// A global that some function stores to lives in the context. The entry function reads it once, and
// leaves its last value there; in between, loads and stores only pass values on. Any other global
// is a constant.
#pragma once

#include "compiler/import/program/Value.h"

#include <set>

namespace tensmith::program {

class Importer;

class Globals {
public:
  using Names = std::set<std::string>;

  explicit Globals(Importer &importer) : importer(importer) {}

  /// Brings in the globals that `entry` uses.
  void open(const Function &entry);
  void close();

  Value load(const std::string &name) const;
  void store(const std::string &name, const Value &value);
  /// Those that `op` may store to, in its regions and calls too.
  Names storedBy(const Op &op) const;

  /// The counter behind `stablehlo.rng`, which no program declares.
  static constexpr const char *kRandomCounter = "stablehlo.rng";

private:
  struct Uses {
    Names all, stored;
  };
  void addUses(const Op &op, Uses &uses) const;
  Uses usesOf(std::span<const Function> functions) const;
  const Global &declarationOf(const std::string &name) const;
  void initialize(const Names &needed);
  Value keepInContext(const Global &global, bool startsAsZeros);

  Importer &importer;
  std::map<std::string, Value> values;
  /// Where each part of a global lives in the context.
  std::map<std::string, Tensors> homes;
  bool isInitializing = false;
};

} // namespace tensmith::program
