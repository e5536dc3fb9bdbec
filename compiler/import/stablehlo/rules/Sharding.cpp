#include "compiler/import/stablehlo/rules/Sharding.h"

#include "compiler/builder/Collectives.h"
#include "compiler/import/program/Walk.h"

#include <numeric>
#include <set>

namespace tensmith::program {
namespace {

constexpr std::string_view kManual = "sdy.manual_computation";

/// Which block of a tensor each rank holds.
struct Layout {
  /// For each dimension, into how many blocks it is cut, and by rank the one held.
  std::vector<int64_t> counts;
  std::vector<std::vector<int32_t>> blocks;
  /// The ranks that hold one copy of the tensor, in the row-major order of their blocks.
  std::vector<std::vector<int64_t>> copies;

  bool isWhole() const { return std::ranges::count(counts, 1) == std::ssize(counts); }
};

/// `Program::add` leaves a module's attributes and meshes with each of its functions.
Attributes moduleOf(const Program &program) {
  return program.functions.empty() ? Attributes()
                                   : program.functions[0].attributes.dictionary("module");
}

Attributes dictionaryOf(const Attribute &attribute) {
  return attribute.as<Attributes>() ? *attribute.as<Attributes>() : Attributes();
}

class Mesh {
public:
  struct Axis {
    int64_t size, stride;
  };

  Mesh(const Program &program, const Attributes &sharding) {
    const Attribute *given = sharding.find("mesh");
    Attributes mesh = given && given->as<std::string>()
                          ? moduleOf(program).dictionary("@" + *given->as<std::string>())
                          : sharding.dictionary("mesh");
    int64_t count = 1, rankCount = gridOf(program).rankCount();
    AttributeList declared = mesh.list("axes");
    for (const Attribute &axis : llvm::reverse(declared)) {
      int64_t size = std::clamp<int64_t>(dictionaryOf(axis).integer("size"), 0, rankCount + 1);
      axes[dictionaryOf(axis).text("name")] = {size, count};
      count = std::min(count * size, rankCount + 1);
    }
    std::vector<int64_t> all(rankCount);
    std::iota(all.begin(), all.end(), 0);
    ranks = mesh.integers("device_ids").empty() ? all : mesh.integers("device_ids");
    std::vector<int64_t> sorted = ranks;
    std::ranges::sort(sorted);
    if (count != rankCount || sorted != all)
      fail("the mesh must have each of the module's {} processes once", rankCount);
  }

  /// The axis, which can be taken only once.
  Axis take(const std::string &name) {
    auto node = axes.extract(name);
    if (!node)
      fail("axis {:?} is not in the mesh, or is used twice", name);
    return node.mapped();
  }

  /// By position in the mesh.
  std::vector<int64_t> ranks;

private:
  std::map<std::string, Axis> axes;
};

/// With a `manual` computation, only its axes count. Along the others, ranks repeat the work.
Layout layoutOf(const Program &program, const Attributes &sharding, const Op *manual) {
  if (sharding.flag("is_unreduced"))
    fail("a sharding with unreduced axes is not supported");
  std::set<std::string> manualAxes;
  for (const Attribute &name : manual ? manual->attributes.list("manual_axes") : AttributeList())
    if (name.as<std::string>())
      manualAxes.insert(*name.as<std::string>());
  std::vector<std::vector<std::string>> names;
  for (const Attribute &dimension : sharding.list("dimensions")) {
    names.emplace_back();
    for (const Attribute &member :
         dimension.as<AttributeList>() ? *dimension.as<AttributeList>() : AttributeList()) {
      Attributes axis = dictionaryOf(member);
      if (axis.flag("is_part"))
        fail("a sharding by a part of an axis is not supported");
      if (!manual || manualAxes.contains(axis.text("name")))
        names.back().push_back(axis.text("name"));
    }
  }
  if (std::ranges::all_of(names, &std::vector<std::string>::empty))
    return {};

  Mesh mesh(program, sharding);
  size_t rankCount = mesh.ranks.size();
  Layout layout;
  // By position: its block among all, and the position of block 0 of the same copy.
  std::vector<int64_t> order(rankCount), origin(rankCount);
  std::iota(origin.begin(), origin.end(), 0);
  int64_t blockCount = 1;
  for (const std::vector<std::string> &dimension : names) {
    int64_t &count = layout.counts.emplace_back(1);
    std::vector<int32_t> &blocks = layout.blocks.emplace_back(rankCount);
    for (const std::string &name : dimension) {
      auto [size, stride] = mesh.take(name);
      for (auto [position, rank] : llvm::enumerate(mesh.ranks)) {
        int64_t coordinate = int64_t(position) / stride % size;
        blocks[rank] = int32_t(blocks[rank] * size + coordinate);
        order[position] = order[position] * size + coordinate;
        origin[position] -= coordinate * stride;
      }
      count *= size;
    }
    blockCount *= count;
  }
  std::map<int64_t, std::vector<int64_t>> copies;
  for (auto [position, rank] : llvm::enumerate(mesh.ranks))
    copies.try_emplace(origin[position], blockCount).first->second[order[position]] = rank;
  llvm::append_range(layout.copies, llvm::make_second_range(copies));
  return layout;
}

Attributes memberOf(const Attributes &attributes, std::string_view list, size_t index) {
  const Attribute *given = attributes.find(list);
  const AttributeList *members = given ? given->as<AttributeList>() : nullptr;
  return members && index < members->size() ? dictionaryOf((*members)[index]) : Attributes();
}

Layout layoutIn(const Program &program, const Op &manual, std::string_view list, size_t index) {
  Attributes sharding = memberOf(manual.attributes, list, index);
  if (!sharding.find("mesh"))
    fail("{} lacks entry {}", list, index);
  return layoutOf(program, sharding, &manual);
}

using FollowedValues = std::set<std::pair<const Region *, ValueId>>;

/// As the first `shard_map` that takes value `id` wants it.
std::optional<Layout> layoutWantedFor(Importer &importer, const Region &region, ValueId id,
                                      FollowedValues &followed) {
  Nesting nesting(importer.depth);
  if (!followed.emplace(&region, id).second)
    return std::nullopt;
  const Program &program = importer.program;
  for (const Op &op : region.ops) {
    size_t index = std::ranges::find(op.operands, id) - op.operands.begin();
    if (index == op.operands.size())
      continue;
    std::optional<Layout> found;
    if (op.name == kManual)
      found = layoutIn(program, op, "in_shardings", index);
    else if (index < op.results.size() && (op.name == "builtin.unrealized_conversion_cast" ||
                                           op.name == "sdy.sharding_constraint"))
      found = layoutWantedFor(importer, region, op.results[index].id, followed);
    else if (op.name == "func.call" && !program.callsDeclaration(op))
      if (const Region &body = program.calleeOf(op)->body; index < body.arguments.size())
        found = layoutWantedFor(importer, body, body.arguments[index].id, followed);
    if (found)
      return found;
  }
  return std::nullopt;
}

Layout layoutOfArgument(Importer &importer, const Function &function, size_t index) {
  Attributes declared =
      memberOf(function.attributes, "arg_attrs", index).dictionary("sdy.sharding");
  if (declared.find("mesh"))
    return layoutOf(importer.program, declared, nullptr);
  FollowedValues followed;
  return layoutWantedFor(importer, function.body, function.body.arguments[index].id, followed)
      .value_or(Layout());
}

} // namespace

struct Shard {
  Layout layout;
  Value value;
};

namespace {

const Shard *knownShardOf(const Importer &importer, const Value &whole) {
  auto found = whole.kind == Type::Tensor ? importer.shards.find(whole.parts[0].opaque())
                                          : importer.shards.end();
  return found == importer.shards.end() ? nullptr : found->second.get();
}

void requireFit(const Layout &layout, const Value &x) {
  if (x.kind != Type::Tensor || x.rank() != layout.counts.size())
    fail("a sharding has {} dimensions, and its value does not", layout.counts.size());
}

Value gather(Importer &importer, const Value &shard, const Layout &layout) {
  if (layout.isWhole())
    return shard;
  requireFit(layout, shard);
  Shape counts(layout.counts.begin(), layout.counts.end()), shape = shard.shape();
  for (auto [size, count] : llvm::zip(shape, counts))
    size *= count;
  auto source = [&](Indices i) {
    Exprs block, within;
    for (auto [index, length, count] : llvm::zip(i, shard.shape(), counts)) {
      block.push_back(count == 1 ? 0 : floorDiv(index, max(length, 1)));
      within.push_back(count == 1 ? index : mod(index, max(length, 1)));
    }
    return join({linearize(block, counts)}, within);
  };
  Groups groups{gridOf(importer.program).rankCount(), layout.copies};
  Value whole = Value::of(shard.element, {});
  for (Tensor part : shard.parts)
    whole.parts.push_back(rearrange(allGather(part, groups), {shape, source}));
  importer.shards[whole.parts[0].opaque()] = std::make_shared<Shard>(Shard{layout, shard});
  return whole;
}

Value takeShard(Importer &importer, const Value &whole, const Layout &layout) {
  if (layout.isWhole())
    return whole;
  requireFit(layout, whole);
  if (const Shard *known = knownShardOf(importer, whole);
      known && known->layout.blocks == layout.blocks)
    return known->value;
  Builder &builder = importer.builder;
  Shape shape = whole.shape();
  Tensors blocks;
  for (auto [size, count, byRank] : llvm::zip(shape, layout.counts, layout.blocks)) {
    builder.requireEqual(mod(size, count), 0, "{} elements cannot be cut in {} shards",
                         {size, count});
    size = floorDiv(size, count);
    blocks.push_back(count == 1 ? Tensor() : ownEntry(builder, byRank));
  }
  return generate(builder, whole.element, shape, [&](Exprs i) {
    for (auto [index, size, block] : llvm::zip(i, shape, blocks))
      if (block)
        index += builder.indexFrom(block.at({})) * size;
    return whole.at(i);
  });
}

Values manualComputation(Node &node) {
  Importer &importer = node.importer;
  Values values = node.operands;
  for (auto [n, value] : llvm::enumerate(values))
    value = takeShard(importer, value, layoutIn(importer.program, node.op, "in_shardings", n));
  values = importer.run(node.region(0), values, node.frame);
  for (auto [n, value] : llvm::enumerate(values))
    value = gather(importer, value, layoutIn(importer.program, node.op, "out_shardings", n));
  return values;
}

constexpr Rule kRules[] = {{kManual, manualComputation}};

} // namespace

ProcessGrid gridOf(const Program &program) {
  constexpr int64_t kMostRanks = 1 << 16;
  Attributes module = moduleOf(program);
  ProcessGrid grid{module.integer("mhlo.num_replicas", 1),
                   module.integer("mhlo.num_partitions", 1)};
  if (std::min(grid.replicas, grid.partitions) < 1 || grid.replicas > kMostRanks / grid.partitions)
    fail("a module must have from 1 to {} processes", kMostRanks);
  return grid;
}

bool isSplit(const Program &program) {
  bool found = false;
  for (const Function &function : program.functions)
    if (function.isPublic)
      walkFunctions(program, {&function, 1}, [&](const Op &op) {
        bool asksWho = op.name == "stablehlo.replica_id" || op.name == "stablehlo.partition_id";
        found |= asksWho ? gridOf(program).rankCount() > 1
                         : op.name == kManual ||
                               std::ranges::count(collectiveRules(), op.name, &Rule::name) > 0;
      });
  return found;
}

Type shardTypeOf(Importer &importer, const Function &function, size_t index) {
  Type type = function.body.arguments[index].type;
  Layout layout = layoutOfArgument(importer, function, index);
  for (auto [size, count] : llvm::zip(type.shape, layout.counts))
    size = size == kDynamic ? size : size / count;
  return type;
}

Value wholeArgument(Importer &importer, const Function &function, size_t index,
                    const Value &shard) {
  return gather(importer, shard, layoutOfArgument(importer, function, index));
}

Value shardOfResult(Importer &importer, const Function &function, size_t index,
                    const Value &whole) {
  Attributes declared =
      memberOf(function.attributes, "res_attrs", index).dictionary("sdy.sharding");
  if (declared.find("mesh"))
    return takeShard(importer, whole, layoutOf(importer.program, declared, nullptr));
  const Shard *known = knownShardOf(importer, whole);
  return known ? known->value : whole;
}

Rules shardingRules() { return kRules; }

} // namespace tensmith::program
