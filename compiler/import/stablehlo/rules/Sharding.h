// A program that its framework has split over the ranks of a job.
//
// Outside a `shard_map` every value is a whole tensor, which each rank gathers from the shards. A
// whole remembers its shard, so a value that only passes from one `shard_map` to another, or in or
// out of the program, is never read whole, and its gathering is dropped.
#pragma once

#include "compiler/import/program/Rules.h"

namespace tensmith::program {

/// A rank is `replica * partitions + partition`.
struct ProcessGrid {
  int64_t replicas = 1, partitions = 1;

  int64_t rankCount() const { return replicas * partitions; }
};
ProcessGrid gridOf(const Program &program);

/// Whether it has a `shard_map` or a collective. Otherwise shardings are only hints.
bool isSplit(const Program &program);

/// The type of this rank's shard of an entry function's argument.
Type shardTypeOf(Importer &importer, const Function &function, size_t index);
/// That argument, given this rank's shard of it.
Value wholeArgument(Importer &importer, const Function &function, size_t index, const Value &shard);
/// This rank's shard of an entry function's result.
Value shardOfResult(Importer &importer, const Function &function, size_t index, const Value &whole);

Rules shardingRules();
Rules collectiveRules();

} // namespace tensmith::program
