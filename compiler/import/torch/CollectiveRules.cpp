// PyTorch's functional collectives. A program knows a group only by its name, so only the default
// group, of all ranks, can be understood.
#include "compiler/builder/Collectives.h"
#include "compiler/import/stablehlo/rules/Sharding.h"
#include "compiler/import/torch/Rules.h"

namespace tensmith::torch {
namespace {

/// `rankCount` is 0 if the op does not tell.
Groups groupIn(const Call &call, size_t index, int64_t rankCount = 0) {
  if (call.text(index) != "0")
    fail("only the default process group is supported, got {:?}", call.text(index));
  const program::Program &source = call.node.importer.program;
  bool isDeclared = source.functions[0].attributes.dictionary("module").find("mhlo.num_replicas");
  return {rankCount == 0 && isDeclared ? gridOf(source).rankCount() : rankCount};
}

/// For an op with the group's size before its name.
Groups sizedGroupIn(const Call &call, size_t index) {
  return groupIn(call, index + 1, call.integers(index, 1, 1)[0]);
}

Builder::Combiner combinerOf(const std::string &name) {
  static const std::map<std::string, Scalar (*)(ScalarOrNumber, ScalarOrNumber)> kOperations = {
      {"max", maximum}, {"min", minimum},
      {"product", operator* }, {"band", operator& }, {"bor", operator| }, {"bxor", operator^ } };
  if (name == "sum" || name == "avg")
    return {};
  if (!kOperations.contains(name))
    fail("the reduction {:?} is not supported", name);
  return [operation = kOperations.at(name)](const Scalars &a, const Scalars &b) {
    return Scalars{operation(a[0], b[0])};
  };
}

Tensor finishReduction(const Call &call, Tensor x, const Groups &groups) {
  if (call.text(1) != "avg")
    return x;
  return elementwise(x, countOfRanks(call.builder, groups.rankCount), [](Scalar sum, Scalar count) {
    return convert(widen(sum) / convert(count, widened(sum.type())), sum.type());
  });
}

Tensor allReduceOne(const Call &call, Tensor x) {
  Groups groups = groupIn(call, 2);
  return finishReduction(call, allReduce({x}, groups, combinerOf(call.text(1)))[0], groups);
}

Tensor allGatherOne(const Call &call, Tensor x) {
  Tensor pieces = allGather(x, sizedGroupIn(call, 1));
  return x.rank() == 0 ? pieces : joinPieces(pieces, 0);
}

Tensor reduceScatterOne(const Call &call, Tensor x) {
  Groups groups = sizedGroupIn(call, 2);
  requireMinRank(x, 1, "the input");
  Tensor pieces = cutIntoPieces(x, 0, groups.rankCount);
  return finishReduction(call, reduceScatter({pieces}, groups, combinerOf(call.text(1)))[0],
                         groups);
}

template <Tensor (*apply)(const Call &, Tensor)>
Results single(Call &call) {
  return apply(call, call.tensor(0));
}

template <Tensor (*apply)(const Call &, Tensor)>
Results coalesced(Call &call) {
  Tensors results;
  for (Tensor x : call.tensors(0)) {
    if (!x)
      fail("operand 0 must be a list of tensors");
    results.push_back(apply(call, x));
  }
  return listOf(results);
}

Results allToAllSingle(Call &call) {
  Exprs received = call.sizes(1), sent = call.sizes(2);
  if (sent.empty() || sent != received || !llvm::all_equal(sent))
    fail("only equal splits are supported");
  requireMinRank(call.tensor(0), 1, "the input");
  Groups groups = groupIn(call, 3, std::ssize(sent));
  return joinPieces(allToAll(cutIntoPieces(call.tensor(0), 0, groups.rankCount), groups), 0);
}

Results broadcast(Call &call) {
  return broadcastFrom(call.tensor(0), groupIn(call, 2), call.integers(1, 1, 0)[0]);
}

constexpr Rule kRules[] = {
    {"torch._c10d_functional.all_reduce", single<allReduceOne>},
    {"torch._c10d_functional.all_reduce_coalesced", coalesced<allReduceOne>},
    {"torch._c10d_functional.all_gather_into_tensor", single<allGatherOne>},
    {"torch._c10d_functional.all_gather_into_tensor_coalesced", coalesced<allGatherOne>},
    {"torch._c10d_functional.reduce_scatter_tensor", single<reduceScatterOne>},
    {"torch._c10d_functional.reduce_scatter_tensor_coalesced", coalesced<reduceScatterOne>},
    {"torch._c10d_functional.all_to_all_single", allToAllSingle},
    {"torch._c10d_functional.broadcast", broadcast},
    // The compiler places its own waits.
    {"torch._c10d_functional.wait_tensor torch._c10d_functional.wait_tensors "
     "torch._c10d_functional._wrap_tensor_autograd",
     [](Call &call) -> Results { return call.value(0); }},
};

} // namespace

Rules collectiveRules() { return kRules; }

} // namespace tensmith::torch
