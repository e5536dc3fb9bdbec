// Ops between processes.
#include "compiler/builder/Collectives.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/import/program/ScalarRegion.h"
#include "compiler/import/program/Walk.h"
#include "compiler/import/stablehlo/rules/Sharding.h"

#include <numeric>
#include <set>

namespace tensmith::program {
namespace {

/// What the numbers in an op's groups stand for.
enum class Numbering : uint8_t { Replicas, Partitions, ReplicasWithTheirPartitions, Ranks };

int64_t channelOf(const Node &node) { return node.attributes.integer("channel_id", 0); }

/// Of the ops that have no `use_global_device_ids`.
Numbering plainNumbering(const Node &node) {
  return channelOf(node) <= 0 ? Numbering::Replicas : Numbering::Partitions;
}

Numbering globalNumbering(const Node &node) {
  return node.attributes.flag("use_global_device_ids") ? Numbering::Ranks
         : channelOf(node) <= 0                        ? Numbering::Replicas
                                                       : Numbering::ReplicasWithTheirPartitions;
}

/// The rows of an attribute, less the -1 that pads a short one.
std::vector<std::vector<int64_t>> rowsOf(const Node &node, std::string_view name, int64_t limit) {
  const std::vector<int64_t> &shape = node.attributes.elements(name).type.shape;
  std::vector<int64_t> numbers = node.attributes.integers(name);
  if (!numbers.empty() && shape.size() != 2)
    fail("{} must have rank 2", name);
  // Before the rows are repeated for other processes. Pairs can have each one twice.
  if (std::ssize(numbers) - std::ranges::count(numbers, -1) > 2 * limit &&
      std::ranges::max(numbers) < limit)
    fail("{} has a process twice", name);
  std::vector<std::vector<int64_t>> rows;
  for (auto [n, number] : llvm::enumerate(numbers)) {
    if (n % shape[1] == 0)
      rows.emplace_back();
    if (number < -1 || number >= limit)
      fail("{} has process {}, but the module's mhlo.num_replicas and mhlo.num_partitions give {}",
           name, number, limit);
    if (number >= 0)
      rows.back().push_back(number);
  }
  std::erase(rows, std::vector<int64_t>());
  return rows;
}

/// In ranks. No rows stand for all processes, unless they are pairs.
Groups listedIn(const Node &node, std::string_view name, Numbering numbering) {
  using enum Numbering;
  auto [replicas, partitions] = gridOf(node.importer.program);
  int64_t limit = numbering == Ranks        ? replicas * partitions
                  : numbering == Partitions ? partitions
                                            : replicas;
  std::vector<std::vector<int64_t>> rows = rowsOf(node, name, limit);
  if (rows.empty() && name == "replica_groups") {
    rows.emplace_back(limit);
    std::iota(rows[0].begin(), rows[0].end(), 0);
  }
  Groups groups{replicas * partitions};
  int64_t repeats = groups.rankCount / limit;
  for (const std::vector<int64_t> &row : rows)
    for (int64_t other = 0; other < repeats; ++other) {
      if (other == 0 || numbering != ReplicasWithTheirPartitions)
        groups.members.emplace_back();
      for (int64_t number : row)
        groups.members.back().push_back(numbering == Ranks        ? number
                                        : numbering == Partitions ? other * partitions + number
                                                                  : number * partitions + other);
    }
  return groups;
}

Groups groupsOf(const Node &node, Numbering numbering, bool mayLeaveOut = false) {
  Groups groups = listedIn(node, "replica_groups", numbering);
  std::set<int64_t> seen;
  for (const std::vector<int64_t> &members : groups.members)
    for (int64_t rank : members)
      if (!seen.insert(rank).second)
        fail("replica_groups has a process twice");
  if (!mayLeaveOut && std::ssize(seen) != groups.rankCount)
    fail("replica_groups must have every process");
  return groups;
}

Groups pairsOf(const Node &node) {
  Groups pairs = listedIn(node, "source_target_pairs", plainNumbering(node));
  std::set<int64_t> sources, targets;
  for (const std::vector<int64_t> &pair : pairs.members)
    if (pair.size() != 2 || !sources.insert(pair[0]).second || !targets.insert(pair[1]).second)
      fail("source_target_pairs must be pairs, with no source or target twice");
  return pairs;
}

Value eachPart(const Value &x, llvm::function_ref<Tensor(Tensor)> change) {
  Value result = Value::of(x.element, {});
  llvm::transform(x.parts, std::back_inserter(result.parts), change);
  return result;
}

Values eachOperand(const Node &node, llvm::function_ref<Tensor(Tensor)> change) {
  Values results;
  for (const Value &operand : node.tensors(0))
    results.push_back(eachPart(operand, change));
  return results;
}

bool isSum(const Region &region) {
  const Element &element = region.arguments[0].type.element;
  const Op &op = region.ops[0];
  return region.ops.size() == 2 && op.name == "stablehlo.add" && !element.quantized &&
         element.format == &formatOf(element.storage()) && region.results().size() == 1 &&
         region.definitionOf(region.results()[0]) == &op &&
         std::ranges::is_permutation(op.operands,
                                     std::array{region.arguments[0].id, region.arguments[1].id});
}

/// Calls `reduce` with the parts of `operand`, and what the op's region makes of two elements.
Value reduceWith(const Node &node, const Value &operand,
                 llvm::function_ref<Tensors(const Tensors &, const Builder::Combiner &)> reduce) {
  const Region &region = node.region(0);
  region.results();
  Value x = promoteFor(region, {operand})[0];
  ScalarRegion combine(node, region, {x, x});
  return Value::of(x.element,
                   reduce(x.parts, isSum(region) ? Builder::Combiner() : std::ref(combine)));
}

Value allReduceOne(const Node &node, const Value &operand, const Groups &groups) {
  return reduceWith(node, operand, [&](const Tensors &parts, const Builder::Combiner &combine) {
    return allReduce(parts, groups, combine);
  });
}

Values allReduceOp(Node &node) {
  Groups groups = groupsOf(node, globalNumbering(node));
  Values results;
  for (const Value &operand : node.tensors(0))
    results.push_back(allReduceOne(node, operand, groups));
  return results;
}

Values reduceScatterOp(Node &node) {
  Groups groups = groupsOf(node, globalNumbering(node));
  size_t axis = node.axis("scatter_dimension", node.tensor(0).rank());
  return {reduceWith(node, node.tensor(0), [&](Tensors parts, const Builder::Combiner &combine) {
    for (Tensor &part : parts)
      part = cutIntoPieces(part, axis, sizeOf(node.builder, groups));
    return reduceScatter(parts, groups, combine);
  })};
}

Values allGatherOp(Node &node) {
  Groups groups = groupsOf(node, globalNumbering(node));
  return eachOperand(node, [&](Tensor x) {
    return joinPieces(allGather(x, groups), node.axis("all_gather_dim", x.rank()));
  });
}

Values allToAllOp(Node &node) {
  Groups groups = groupsOf(node, plainNumbering(node));
  Dim count = sizeOf(node.builder, groups);
  if (count != node.attributes.integer("split_count"))
    fail("split_count must be the size of a group, which is {}", count.str());
  return eachOperand(node, [&](Tensor x) {
    Tensor pieces = cutIntoPieces(x, node.axis("split_dimension", x.rank()), count);
    return joinPieces(allToAll(pieces, groups), node.axis("concat_dimension", x.rank()));
  });
}

/// The operands of a broadcast or a reduction. Each has its root at position 0 of the group, or
/// where the last operand says.
struct Rooted {
  Rooted(const Node &node, const Groups &groups) : operands(node.tensors(0)) {
    if (!node.attributes.flag("has_dynamic_root"))
      return;
    roots = node.tensor(operands.size() - 1).parts[0];
    operands.pop_back();
    requireInteger(roots, "the roots");
    requireShape(roots, {std::ssize(operands)}, "the roots");
    last = sizeOf(node.builder, groups) - 1;
  }

  Scalar rootOf(Builder &builder, size_t operand) const {
    if (!roots)
      return builder.valueOf(0);
    return clamp(convert(roots.at({int64_t(operand)}), ElementType::I64), 0, builder.valueOf(last));
  }

  Values operands;
  Tensor roots;
  Expr last;
};

Values broadcastOp(Node &node) {
  Groups groups = groupsOf(node, plainNumbering(node), !node.attributes.flag("has_dynamic_root"));
  Builder &builder = node.builder;
  Rooted rooted(node, groups);
  for (size_t n = 0; n < rooted.operands.size(); ++n)
    rooted.operands[n] = eachPart(rooted.operands[n], [&](Tensor x) {
      if (!rooted.roots)
        return broadcastFrom(x, groups, 0);
      Tensor all = allGather(x, groups);
      return builder.map(x.shape(), [&](Indices i) {
        return all.at(join({builder.indexFrom(rooted.rootOf(builder, n))}, i));
      });
    });
  return rooted.operands;
}

/// All but the root get zeros.
Values reduceOp(Node &node) {
  Groups groups = groupsOf(node, globalNumbering(node));
  std::vector<int32_t> positions(groups.rankCount);
  for (const std::vector<int64_t> &members : groups.members)
    for (auto [position, rank] : llvm::enumerate(members))
      positions[rank] = int32_t(position);
  Tensor own = convert(ownEntry(node.builder, positions), ElementType::I64);
  Rooted rooted(node, groups);
  for (size_t n = 0; n < rooted.operands.size(); ++n)
    rooted.operands[n] = eachPart(allReduceOne(node, rooted.operands[n], groups), [&](Tensor x) {
      return elementwise(own, x, [&](Scalar position, Scalar element) {
        return select(position == rooted.rootOf(node.builder, n), element, 0);
      });
    });
  return rooted.operands;
}

Values permuteOp(Node &node) {
  Groups pairs = pairsOf(node);
  return eachOperand(node, [&](Tensor x) { return permute(x, pairs); });
}

/// The ops at the other end of a `send` or a `recv`. Fails if there is none, as it would then hang.
std::vector<const Op *> counterpartsOf(const Node &node, std::string_view counterpart) {
  std::vector<int64_t> own = node.attributes.integers("source_target_pairs");
  if (node.attributes.flag("is_host_transfer") || own.empty())
    fail("only transfers between processes, by source_target_pairs, are supported");
  std::vector<const Op *> found;
  walkFunctions(node.importer.program, node.importer.program.functions, [&](const Op &op) {
    if (op.name == counterpart && op.attributes.integer("channel_id", 0) == channelOf(node) &&
        op.attributes.integers("source_target_pairs") == own)
      found.push_back(&op);
  });
  if (found.empty())
    fail("no {} has the same channel and pairs", counterpart);
  return found;
}

Values sendOp(Node &node) {
  std::vector<const Op *> receivers = counterpartsOf(node, "stablehlo.recv");
  auto fits = [&](const Op *receiver) {
    return std::ranges::equal(
        node.operands, receiver->results, [](const Value &sent, const Definition &wanted) {
          return sent.kind == wanted.type.kind &&
                 (sent.kind != Type::Tensor ||
                  (sent.element.storedLike(wanted.type.element) &&
                   sent.shape() == Shape(wanted.type.shape.begin(), wanted.type.shape.end())));
        });
  };
  if (std::ranges::none_of(receivers, fits))
    fail("no stablehlo.recv on the channel has the types that are sent");
  Groups pairs = pairsOf(node);
  for (Tensor part : flatten(node.operands))
    send(part, pairs, channelOf(node));
  return {Value{Type::Token}};
}

Values receiveOp(Node &node) {
  counterpartsOf(node, "stablehlo.send");
  Groups pairs = pairsOf(node);
  Values results;
  for (size_t n = 0; n + 1 < node.op.results.size(); ++n) {
    Value &result = results.emplace_back(Value::of(node.resultElement(n), {}));
    while (result.parts.size() < result.element.partCount())
      result.parts.push_back(receive(node.builder, result.element.storage(), node.resultShape(n),
                                     pairs, channelOf(node)));
  }
  results.push_back({Type::Token});
  return results;
}

template <bool isReplica>
Values processId(Node &node) {
  ProcessGrid grid = gridOf(node.importer.program);
  if (grid.rankCount() == 1)
    return {Value::of(full(node.builder, ElementType::U32, {}, 0))};
  return {Value::of(elementwise(ownRank(node.builder), [&](Scalar rank) {
    return convert(isReplica ? rank / grid.partitions : rank % grid.partitions, ElementType::U32);
  }))};
}

constexpr Rule kRules[] = {
    {"stablehlo.all_gather", allGatherOp},
    {"stablehlo.all_reduce", allReduceOp},
    {"stablehlo.all_to_all", allToAllOp},
    {"stablehlo.collective_broadcast", broadcastOp},
    {"stablehlo.collective_permute", permuteOp},
    {"stablehlo.collective_reduce", reduceOp},
    {"stablehlo.partition_id", processId<false>},
    {"stablehlo.recv", receiveOp},
    {"stablehlo.reduce_scatter", reduceScatterOp},
    {"stablehlo.replica_id", processId<true>},
    {"stablehlo.send", sendOp},
};

} // namespace

Rules collectiveRules() { return kRules; }

} // namespace tensmith::program
