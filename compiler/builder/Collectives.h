// Ops between the ranks of a job, all of which run the same program.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

struct Groups {
  /// Of the job; 0 for any.
  int64_t rankCount = 0;
  /// Each group's ranks, in order, or pairs of a source and a target. Empty for one group of all.
  std::vector<std::vector<int64_t>> members;
};

/// Makes the module refuse a job of another size, whatever else it does.
void requireRankCount(Builder &builder, int64_t rankCount);
/// An I32 of rank 0.
Tensor ownRank(Builder &builder);
/// The same, of the job's size, which is `rankCount` unless that is 0.
Tensor countOfRanks(Builder &builder, int64_t rankCount);
/// The same, of the entry that `byRank` has for this rank.
Tensor ownEntry(Builder &builder, const std::vector<int32_t> &byRank);
/// `x` on the ranks that `isKept`, and zeros on the others.
Tensor zerosUnless(const std::vector<int32_t> &isKept, Tensor x);
/// Fails if they differ in size.
Dim sizeOf(Builder &builder, const Groups &groups);

/// Cuts `axis` into `count` pieces, and numbers them by a new first axis.
Tensor cutIntoPieces(Tensor x, size_t axis, const Dim &count);
/// The inverse. `axis` counts in a piece.
Tensor joinPieces(Tensor pieces, size_t axis);

// In these, every rank must be in a group. The first axis of `pieces` has one for each member.

/// Gives each member's `x` as a piece.
Tensor allGather(Tensor x, const Groups &groups);
Tensor allToAll(Tensor pieces, const Groups &groups);
/// Combines the members' tensors, which have one shape, by element. No `combine` means a sum.
Tensors allReduce(const Tensors &parts, const Groups &groups, const Builder::Combiner &combine);
/// The same, but each member gets only its own piece.
Tensors reduceScatter(const Tensors &pieces, const Groups &groups,
                      const Builder::Combiner &combine);

// In these, a rank that has no source gets zeros.

/// `root` is a position in the group.
Tensor broadcastFrom(Tensor x, const Groups &groups, int64_t root);
Tensor permute(Tensor x, const Groups &pairs);
/// Messages between two ranks on one channel arrive in order.
void send(Tensor x, const Groups &pairs, int64_t channel);
Tensor receive(Builder &builder, ElementType type, const Shape &shape, const Groups &pairs,
               int64_t channel);

} // namespace tensmith
