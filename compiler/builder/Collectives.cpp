// Each is a call of an import that format/Collective.h names. The engines only move tensors and add
// them: any other arithmetic is a kernel's, and so keeps the model's rules for NaN and overflow.
#include "compiler/builder/Collectives.h"

#include "compiler/builder/Call.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/RunTimeShapes.h"
#include "compiler/builder/Views.h"
#include "compiler/graph/CollectiveName.h"

#include <fmt/format.h>

namespace tensmith {
namespace {

using enum Collective::Kind;

Tensors call(Builder &builder, Collective::Kind kind, const Groups &groups, int64_t number,
             const Tensors &inputs, const std::vector<CallResult> &results) {
  std::vector<std::string> lists;
  for (const std::vector<int64_t> &members : groups.members)
    lists.push_back(fmt::to_string(fmt::join(members, ",")));
  std::string listed = fmt::to_string(fmt::join(lists, ";"));
  return callExternal(builder, graph::calleeFor({kind, int(groups.rankCount), int(number), listed}),
                      inputs, results);
}

/// The rank, and the number of ranks.
Tensor placeInJob(Builder &builder) {
  return call(builder, Rank, {}, 0, {}, {{ElementType::I32, {2}}})[0];
}

/// The engines would garble tensors whose sizes differ within a group. A sum serves groups of any
/// sizes, and n numbers are equal just if n * sum(x^2) = sum(x)^2.
void requireAlikeInGroups(Builder &builder, const Shape &shape, const Groups &groups) {
  if (product(shape).isConstant())
    return;
  auto rank = std::ssize(shape);
  Tensor sizes = vectorOf(builder, shape), powers = builder.map({3, rank}, [&](Indices i) {
    Scalar size = sizes.at({i[1]}), power = builder.valueOf(i[0]);
    return select(power == 0, 1, select(power == 1, size, size * size));
  });
  Tensor sums = call(builder, AllSum, groups, 1, {powers}, {{powers.type(), powers.shape()}})[0];
  Tensor differs = builder.reduce(
      {}, {rank},
      [&](Indices, Indices k) {
        auto sum = [&](int power) { return sums.at({power, k[0]}); };
        return Scalars{sum(0) * sum(2) != sum(1) * sum(1)};
      },
      [&] { return Scalars{constantScalar(builder, ElementType::Bool, 0)}; },
      [](const Scalars &a, const Scalars &b) { return Scalars{a[0] | b[0]}; })[0];
  builder.require(-builder.readBack(differs), "the ranks' tensors differ in shape");
}

Tensor exchange(Collective::Kind kind, Tensor x, const Shape &shape, const Groups &groups,
                int64_t number = 0) {
  requireAlikeInGroups(x.builder(), x.shape(), kind == Permute ? Groups{groups.rankCount} : groups);
  return call(x.builder(), kind, groups, number, {x}, {{x.type(), shape}})[0];
}

/// NCCL has no 16-bit integers, and some releases of Open MPI saturate narrow ones.
bool enginesCanAdd(const Tensors &parts, const Builder::Combiner &combine) {
  return !combine && (isFloat(parts[0].type()) || storageBytes(parts[0].type()) >= 4);
}

/// Which ranks are in a group, or with `first` = 1, are the target of a pair.
std::vector<int32_t> membersOf(const Groups &groups, size_t first) {
  std::vector<int32_t> isMember(groups.rankCount, groups.members.empty());
  for (const std::vector<int64_t> &members : groups.members)
    for (int64_t rank : std::span(members).subspan(first))
      isMember[rank] = true;
  return isMember;
}

void requireChannel(Builder &builder, int64_t channel) {
  if (channel < 0 || channel > Collective::kMostChannel)
    builder.fail(
        fmt::format("the channel must be from 0 to {}, got {}", Collective::kMostChannel, channel));
}

} // namespace

void requireRankCount(Builder &builder, int64_t rankCount) {
  call(builder, Wait, {rankCount}, 0, {}, {});
}

Tensor ownRank(Builder &builder) { return selectAt(placeInJob(builder), 0, 0); }

Tensor countOfRanks(Builder &builder, int64_t rankCount) {
  return rankCount > 0 ? full(builder, ElementType::I32, {}, rankCount)
                       : selectAt(placeInJob(builder), 0, 1);
}

Tensor ownEntry(Builder &builder, const std::vector<int32_t> &byRank) {
  Tensor rank = ownRank(builder), table = builder.constant(ElementType::I32, {std::ssize(byRank)},
                                                           std::as_bytes(std::span(byRank)));
  return builder.map({}, [&](Indices) { return table.at({builder.indexFrom(rank.at({}))}); });
}

Tensor zerosUnless(const std::vector<int32_t> &isKept, Tensor x) {
  if (std::ranges::count(isKept, 0) == 0)
    return x;
  return elementwise(ownEntry(x.builder(), isKept), x,
                     [](Scalar keeps, Scalar element) { return select(keeps != 0, element, 0); });
}

Dim sizeOf(Builder &builder, const Groups &groups) {
  if (groups.rankCount == 0)
    return max(builder.readBack(countOfRanks(builder, 0)), 1);
  if (groups.members.empty())
    return groups.rankCount;
  for (const std::vector<int64_t> &members : groups.members)
    if (members.size() != groups.members[0].size())
      builder.fail("the groups must have one size, except in a sum of floats or wide integers");
  return std::ssize(groups.members[0]);
}

Tensor cutIntoPieces(Tensor x, size_t axis, const Dim &count) {
  Dim length = floorDiv(x.dim(axis), count);
  x.builder().requireEqual(length * count, x.dim(axis), "{} elements cannot be cut in {} pieces",
                           {x.dim(axis), count});
  return rearrange(x, {join({count}, replaceAt(x.shape(), axis, length)), [&](Indices i) {
                         return replaceAt(dropFront(i, 1), axis, i[0] * length + i[axis + 1]);
                       }});
}

Tensor joinPieces(Tensor pieces, size_t axis) {
  Dim length = pieces.dim(axis + 1), divisor = max(length, 1);
  Shape shape = replaceAt(dropFront(pieces.shape(), 1), axis, pieces.dim(0) * length);
  return rearrange(pieces, {shape, [&](Indices i) {
                              return join({floorDiv(i[axis], divisor)},
                                          replaceAt(i, axis, mod(i[axis], divisor)));
                            }});
}

Tensor allGather(Tensor x, const Groups &groups) {
  return exchange(AllGather, x, join({sizeOf(x.builder(), groups)}, x.shape()), groups);
}

Tensor allToAll(Tensor pieces, const Groups &groups) {
  return exchange(AllToAll, pieces, pieces.shape(), groups);
}

Tensors reduceScatter(const Tensors &pieces, const Groups &groups,
                      const Builder::Combiner &combine) {
  Shape shape = pieces[0].shape();
  Tensors results;
  for (Tensor part : pieces)
    results.push_back(enginesCanAdd(pieces, combine)
                          ? exchange(SumScatter, part, dropFront(shape, 1), groups)
                          : allToAll(part, groups));
  if (enginesCanAdd(pieces, combine))
    return results;
  auto elements = [&](Indices i) {
    Scalars all;
    for (Tensor part : results)
      all.push_back(part.at(i));
    return all;
  };
  auto add = [](Scalars sums, const Scalars &terms) {
    for (size_t n = 0; n < sums.size(); ++n)
      sums[n] = sums[n] + terms[n];
    return sums;
  };
  // A scan needs no identity, and keeps the members' order.
  Tensors running = pieces[0].builder().scan(shape, 0, elements, combine ? combine : add);
  for (Tensor &part : running)
    part = selectAt(part, 0, shape[0] - 1);
  return running;
}

Tensors allReduce(const Tensors &parts, const Groups &groups, const Builder::Combiner &combine) {
  Shape shape = parts[0].shape();
  Tensors results;
  if (enginesCanAdd(parts, combine)) {
    for (Tensor part : parts)
      results.push_back(exchange(AllSum, part, shape, groups, 1));
    return results;
  }
  // Each member combines a piece, so the traffic is that of a sum.
  Dim count = sizeOf(parts[0].builder(), groups), total = product(shape);
  Dim length = ceilDiv(total, count);
  requireAlikeInGroups(parts[0].builder(), shape, groups);
  for (Tensor part : parts) {
    Tensor flat = reshape(part, {total});
    results.push_back(part.builder().map({count, length}, [&](Indices i) {
      Index position = i[0] * length + i[1];
      return flat.atIf({position}, {total - 1 - position});
    }));
  }
  results = reduceScatter(results, groups, combine);
  for (Tensor &part : results)
    part = reshape(slice(joinPieces(allGather(part, groups), 0), 0, {0, total}), shape);
  return results;
}

Tensor broadcastFrom(Tensor x, const Groups &groups, int64_t root) {
  return zerosUnless(membersOf(groups, 0), exchange(Broadcast, x, x.shape(), groups, root));
}

Tensor permute(Tensor x, const Groups &pairs) {
  if (pairs.members.empty())
    return full(x.builder(), x.type(), x.shape(), 0);
  return zerosUnless(membersOf(pairs, 1), exchange(Permute, x, x.shape(), pairs));
}

void send(Tensor x, const Groups &pairs, int64_t channel) {
  requireChannel(x.builder(), channel);
  call(x.builder(), Send, pairs, channel, {x}, {});
}

Tensor receive(Builder &builder, ElementType type, const Shape &shape, const Groups &pairs,
               int64_t channel) {
  requireChannel(builder, channel);
  return zerosUnless(membersOf(pairs, 1),
                     call(builder, Receive, pairs, channel, {}, {{type, shape}})[0]);
}

} // namespace tensmith
