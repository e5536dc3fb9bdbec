// Brings an operand's tiles to shared memory: by the copy engine (TMA) if they are boxes, and else
// by each of the producer's threads copying pieces, as for the windows of a convolution.
#pragma once

#include "compiler/codegen/gpu/hopper/Wgmma.h"

namespace tensmith::gpu::hopper {

/// Whether tiles of this size are boxes, which the copy engine can take.
bool isBoxed(const DirectRead &operand, int64_t lines, int64_t depth);

class TileLoader {
public:
  /// With a `cluster` of several, each workgroup fetches a share of a box for all of them.
  TileLoader(KernelWriter &writer, const DirectRead &operand, int64_t lines, int64_t depth,
             bool mayPermute = false, int64_t cluster = 1);

  bool usesEngine() const { return map.has_value(); }
  /// See Wgmma::permutedLine.
  bool isPermuted() const { return permutes; }
  SharedTile tileAt(const Expr &start) const {
    return {start, lines, depth, operand.runsAlongDepth};
  }

  /// A tile. `indices` are the op's, with zeros for those that the tile runs through.
  struct Place {
    Exprs indices;
    Expr firstLine, firstDepth;
  };
  /// For one thread. The barrier is told of the bytes as they come.
  void copyBox(const Place &place, const Expr &start, mlir::Value barrier, const Expr &rank);
  /// For one thread. It only warms the cache, so it needs no order with writes to the operand.
  void prefetchBox(const Place &place);
  void prefetchMap();
  /// For each `member` of a warpgroup.
  void gather(const Place &place, const Expr &start, const Expr &member);

private:
  Exprs indicesAt(const Exprs &others, const Expr &line, const Expr &d, int64_t length) const;
  Values coordinatesOf(const Place &place, const Expr &panel, const Expr &firstRow);
  void addMap();

  KernelWriter &writer;
  DirectRead operand;
  Exprs extents;
  int64_t lines, depth, cluster;
  bool permutes = false;
  std::optional<unsigned> map;
};

} // namespace tensmith::gpu::hopper
