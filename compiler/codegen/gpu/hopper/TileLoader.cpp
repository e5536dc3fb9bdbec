// A tensor map has three axes: a panel's row, its rows, and one whose stride is 16 bytes, which
// takes whatever else the address has. To permute lines, it has four axes for the rows and no last
// one.
#include "compiler/codegen/gpu/hopper/TileLoader.h"

#include "compiler/codegen/gpu/Ptx.h"

#include <fmt/format.h>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu::hopper {
namespace {

/// The last of some indices, as many as step through memory as one.
struct EvenRun {
  Expr extent = 1, stride;
  bool isWhole = true;
};

Exprs extentsAround(ReadOp read) {
  return cast<ComputeOp>(read->getParentOp()).getDomain().extents();
}

EvenRun evenRunOf(ReadOp read, const Order &axes) {
  Exprs extents = extentsAround(read);
  Expr address = addressOf(read);
  EvenRun run{.stride = address.strideOf(axes.back()).value_or(0)};
  for (unsigned axis : llvm::reverse(axes)) {
    run.isWhole = run.isWhole && address.strideOf(axis) == run.stride * run.extent;
    if (run.isWhole)
      run.extent *= extents[axis];
  }
  return run;
}

} // namespace

bool isBoxed(const DirectRead &operand, int64_t lines, int64_t depth) {
  ReadOp read = operand.read;
  auto fits = [&](const Order &axes, int64_t size) {
    EvenRun run = evenRunOf(read, axes);
    return run.stride != 0 && !run.stride.uses(AtomKind::Index) &&
           provablyNonNegative(run.stride) && (run.isWhole || isMultipleOf(run.extent, size));
  };
  // No term may mix the indices of the two sides.
  auto isMixed = [&](unsigned axis) {
    std::optional<Expr> stride = addressOf(read).strideOf(axis);
    return !stride || stride->uses(AtomKind::Index);
  };
  return read.getGuards().empty() && fits(operand.lines, lines) && fits(operand.depth, depth) &&
         llvm::none_of(llvm::concat<const unsigned>(operand.lines, operand.depth), isMixed);
}

TileLoader::TileLoader(KernelWriter &writer, const DirectRead &operand, int64_t lines,
                       int64_t depth, bool mayPermute, int64_t cluster)
    : writer(writer), operand(operand), extents(extentsAround(operand.read)), lines(lines),
      depth(depth), cluster(cluster) {
  permutes = mayPermute && operand.runsAlongDepth && lines % (Wgmma::kPermutedLines * cluster) == 0;
  if (isBoxed(operand, lines, depth))
    addMap();
  else
    this->cluster = 1;
}

void TileLoader::addMap() {
  ReadOp read = operand.read;
  EvenRun along = evenRunOf(read, operand.runsAlongDepth ? operand.depth : operand.lines);
  EvenRun across = evenRunOf(read, operand.runsAlongDepth ? operand.lines : operand.depth);
  Exprs zeroed = indexRange(extents.size());
  for (unsigned axis : llvm::concat<unsigned>(operand.lines, operand.depth))
    zeroed[axis] = 0;
  Expr rest = addressOf(read).substituteIndices(zeroed);
  permutes = permutes && along.isWhole && across.isWhole && !rest.uses(AtomKind::Index) &&
             isMultipleOf(across.extent, Wgmma::kPermutedLines);

  TensorMap described{writer.bufferOf(read.getTensor()).memory};
  auto addAxis = [&](int64_t box, const Expr &size, const Expr &stride) {
    described.box.push_back(box);
    llvm::append_values(writer.resources.schedule.constants, size, stride);
  };
  int64_t height = tileAt(0).height() / cluster;
  addAxis(kPanelWidth, along.extent, permutes ? rest : 0);
  if (permutes) {
    for (auto [size, step] : {std::pair(2, 1), {4, 8}, {4, 2}})
      addAxis(size, size, step * across.stride);
    addAxis(height / Wgmma::kPermutedLines, floorDiv(across.extent, Wgmma::kPermutedLines),
            Wgmma::kPermutedLines * across.stride);
  } else {
    addAxis(height, across.extent, across.stride);
    addAxis(1, ceilDiv(typeOf(read.getTensor()).getNumElements(), kQuadHalves), kQuadHalves);
  }
  map = writer.resources.tensorMaps.size();
  writer.resources.tensorMaps.push_back(described);
}

/// `line` or `d`, whichever is contiguous, counts runs of `length`.
Exprs TileLoader::indicesAt(const Exprs &others, const Expr &line, const Expr &d,
                            int64_t length) const {
  Exprs indices = others;
  for (auto [axes, position] : {std::pair(&operand.lines, &line), {&operand.depth, &d}}) {
    bool isAlong = (axes == &operand.depth) == operand.runsAlongDepth;
    Exprs own = indicesOfRun(*position, isAlong ? length : 1, pick(extents, *axes)).front();
    for (auto [axis, index] : llvm::zip(*axes, writer.domain.simplify(own)))
      indices[axis] = index;
  }
  return indices;
}

Values TileLoader::coordinatesOf(const Place &place, const Expr &panel, const Expr &firstRow) {
  // Gives the position within the even run, and that of the run's start.
  auto split = [&](const Order &axes, const Expr &position) -> std::pair<Expr, Expr> {
    EvenRun run = evenRunOf(operand.read, axes);
    if (run.isWhole)
      return {position, 0};
    // A tile past the end, as the last of a cluster's may be, repeats the last run.
    Expr runs = floorDiv(product(pick(extents, axes)), run.extent);
    return {mod(position, run.extent),
            writer.let(min(floorDiv(position, run.extent), runs - 1), runs) * run.extent};
  };
  auto [line, lineStart] = split(operand.lines, place.firstLine);
  auto [d, depthStart] = split(operand.depth, place.firstDepth);
  Expr along = (operand.runsAlongDepth ? d : line) + panel * kPanelWidth;
  Expr across = (operand.runsAlongDepth ? line : d) + firstRow;
  Expr rest =
      addressOf(operand.read).substituteIndices(indicesAt(place.indices, lineStart, depthStart, 1));
  Exprs coordinates = permutes ? Exprs{along, 0, 0, 0, floorDiv(across, Wgmma::kPermutedLines)}
                               : Exprs{along, across, floorDiv(rest, kQuadHalves)};
  return llvm::map_to_vector(writer.domain.simplify(coordinates),
                             [&](const Expr &coordinate) { return writer.valueOf(coordinate); });
}

void TileLoader::copyBox(const Place &place, const Expr &start, Value barrier, const Expr &rank) {
  SharedTile tile = tileAt(start);
  Expr firstRow = cluster > 1 ? rank * (tile.height() / cluster) : 0;
  for (int64_t panel = 0; panel < tile.panels(); ++panel) {
    Values coordinates = coordinatesOf(place, panel, firstRow);
    Expr target = start + panel * tile.panelBytes() + firstRow * kPanelRowBytes;
    Values fixed = {writer.primitives.sharedAddress(writer.valueOf(target)),
                    writer.primitives.tensorMapAddress(*map), barrier};
    emitPtx(writer.ir,
            {fmt::format("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::"
                         "bytes{} [$0], [$1, {}], [$2]{};",
                         coordinates.size(), cluster > 1 ? ".multicast::cluster" : "",
                         ptxRegisters(fixed.size(), coordinates.size()),
                         cluster > 1 ? fmt::format(", {}", (1 << cluster) - 1) : ""),
             joined(fixed, coordinates)});
  }
}

void TileLoader::prefetchBox(const Place &place) {
  for (int64_t panel = 0; panel < tileAt(0).panels(); ++panel) {
    Values coordinates = coordinatesOf(place, panel, 0);
    emitPtx(writer.ir, {fmt::format("cp.async.bulk.prefetch.tensor.{}d.L2.global [$0, {}];",
                                    coordinates.size(), ptxRegisters(1, coordinates.size())),
                        joined(writer.primitives.tensorMapAddress(*map), coordinates)});
  }
}

void TileLoader::prefetchMap() {
  emitPtx(writer.ir, {"prefetch.tensormap [$0];", {writer.primitives.tensorMapAddress(*map)}});
}

// Eight threads take a row of a panel, and so a thread keeps its place in the swizzle.
void TileLoader::gather(const Place &place, const Expr &start, const Expr &member) {
  constexpr int64_t kPieces = kPanelRowBytes / kQuadBytes, kRowsAtOnce = kWarpgroup / kPieces;
  SharedTile tile = tileAt(start);
  Expr piece = mod(member, kPieces), firstRow = floorDiv(member, kPieces);
  Expr swizzled = writer.let(
      writer.binary<arith::XOrIOp>(writer.valueOf(piece), writer.valueOf(mod(firstRow, kPieces))),
      kPieces);
  int64_t lineRun = operand.runsAlongDepth ? 1 : kQuadHalves, depthRun = kQuadHalves / lineRun;
  Expr lineCount = floorDiv(product(pick(extents, operand.lines)), lineRun);
  Expr depthCount = floorDiv(product(pick(extents, operand.depth)), depthRun);
  // What depends on the lines alone is named first, which lets it leave a loop over the depth.
  auto positionsOf = [&](const Expr &first, int64_t size, int64_t run) {
    Exprs positions;
    for (int64_t n = 0; n < (run > 1 ? size / kPanelWidth : size / kRowsAtOnce); ++n)
      positions.push_back(run > 1 ? n * kPieces + piece : n * kRowsAtOnce + firstRow);
    for (Expr &position : positions)
      position =
          floorDiv(first, run) +
          (permutes && &first == &place.firstLine ? Wgmma::permutedLine(position) : position);
    return positions;
  };
  Exprs ownLines = positionsOf(place.firstLine, lines, lineRun);
  // Lines past the end are never stored, so they may as well repeat the last.
  for (Expr &line : ownLines)
    line = writer.let(min(line, lineCount - 1), lineCount);
  for (auto [k, position] : llvm::enumerate(positionsOf(place.firstDepth, depth, depthRun))) {
    Expr d = writer.let(position, kMostElements);
    for (auto [n, line] : llvm::enumerate(ownLines)) {
      auto [panel, rows] = operand.runsAlongDepth ? std::pair<int64_t, int64_t>(k, n)
                                                  : std::pair<int64_t, int64_t>(n, k);
      Expr target = start + panel * tile.panelBytes() +
                    (rows * kRowsAtOnce + firstRow) * kPanelRowBytes + swizzled * kQuadBytes;
      writer.startCopy(target, operand.read, indicesAt(place.indices, line, d, kQuadHalves),
                       {depthCount - 1 - position});
    }
  }
}

} // namespace tensmith::gpu::hopper
