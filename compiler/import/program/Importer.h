// Walks a program's ops and applies their rules. Calls are inlined.
#pragma once

#include "compiler/base/SelfTest.h"
#include "compiler/import/program/Globals.h"

#include <unordered_map>

namespace tensmith::program {

/// The values of one call of a function.
using Frame = std::unordered_map<ValueId, Value>;

struct Shard;

class Importer {
public:
  Importer(Builder &builder, std::string path, const Program &program);

  /// Fails at the first op that has no rule, and names the others.
  void requireSupportedOps();

  Values call(const Function &function, const Values &arguments);
  Values run(const Region &region, const Values &arguments, Frame &frame);
  /// Makes `op` the place that errors name, and gives the one that was.
  const Op *enter(const Op *op);
  /// Inlining visits an op more than once. This keeps the total linear in the file.
  void spendOps(const Region &region);

  /// `name` is what it is called if it is exported as a parameter.
  Value constant(const Elements &elements, std::string_view name = {});
  /// In a self-test, an input whose dimensions are symbols where `declared` has a `?`.
  Value hiddenConstant(const Elements &elements, const Type &declared);
  /// In a self-test, where the caller will find `tensor`.
  SelfTest::Operand expose(Tensor tensor);
  /// Starts on another function, which is a test if `newTest` is set.
  void beginFunction(const Function &function, SelfTest::Function *newTest);
  /// Calls that function with its globals in place, once all its inputs are declared.
  Values callEntry(const Function &function, const Values &arguments);

  Builder &builder;
  const std::string path;
  const Program &program;
  Globals globals{*this};
  SelfTest::Function *test = nullptr;
  /// Whether, outside a test, a check that does not hold fails the call.
  bool keepsChecks = false;
  /// For the files of shaders.
  std::vector<std::string> searchPaths;
  /// How many branches and loops enclose the current op.
  int controlDepth = 0;
  int depth = 0;
  /// For each symbol that counts the steps of a loop, how many there may be.
  std::map<unsigned, int64_t> mostSteps;
  /// By the tensor that was gathered from it. See stablehlo/rules/Sharding.h.
  std::unordered_map<const void *, std::shared_ptr<const Shard>> shards;

private:
  const Op *current = nullptr;
  int64_t opBudget;
  Tensors testInputs;
  std::unordered_map<const Elements *, Tensor> inputOfConstant;
  size_t testResultCount = 0;
};

/// `value`, which must fit `type`, with that type's static dimensions.
Value conform(const Value &value, const Type &type, std::string_view role);

} // namespace tensmith::program
