#include "compiler/codegen/gpu/hopper/Wgmma.h"

#include "compiler/codegen/gpu/Ptx.h"

#include <fmt/format.h>

using namespace mlir;

namespace tensmith::gpu::hopper {

// In units of 16 bytes, the low word has the start, and from bit 16 the distance between panels.
// The high word has that between groups of eight rows, and the kind of swizzle.
Value Wgmma::describe(const SharedTile &tile, const Expr &firstLine, int64_t depth) {
  constexpr int64_t kHighWord = 8 * kPanelRowBytes / kQuadBytes | 1 << 30, kStartMask = 0x3fff;
  ImplicitLocOpBuilder &ir = writer.ir;
  Expr along = tile.runsAlongDepth ? Expr(depth) : firstLine;
  Expr row = tile.runsAlongDepth ? firstLine : Expr(depth);
  Expr byte = tile.start + floorDiv(along, kPanelWidth) * tile.panelBytes() + row * kPanelRowBytes +
              2 * mod(along, kPanelWidth);
  Value base = writer.binary<arith::AndIOp>(
      writer.binary<arith::ShRUIOp>(writer.primitives.sharedAddress(writer.valueOf(0)),
                                    writer.valueOf(4)),
      writer.valueOf(kStartMask));
  int64_t leading = tile.runsAlongDepth ? 1 : tile.panelBytes() / kQuadBytes;
  Expr offset = writer.domain.simplify(floorDiv(byte, kQuadBytes)) + (leading << 16);
  Value low = writer.binary<arith::AddIOp>(base, writer.valueOf(offset));
  return writer.binary<arith::OrIOp>(arith::ExtUIOp::create(ir, ir.getI64Type(), low),
                                     arith::ConstantIntOp::create(ir, kHighWord << 32, 64));
}

/// Each of `lefts` is a descriptor, or four registers, for one step of kDepth.
Values Wgmma::issue(const std::vector<Values> &lefts, bool isLeftTransposed,
                    const SharedTile &right, ValueRange sums) {
  size_t count = right.lines * kRows / kWarpgroup;
  Ptx ptx{.text = std::exchange(isInBatch, true) ? "" : "wgmma.fence.sync.aligned;",
          .updated = sums};
  ptx.results.resize(sums.empty() ? count : 0, writer.ir.getF32Type());
  for (auto [step, left] : llvm::enumerate(lefts)) {
    size_t next = count + ptx.inputs.size();
    bool isShared = left.size() == 1;
    ptx.text +=
        fmt::format("\n\twgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, {3}, ${4}, "
                    "{5:d}, 1, 1, {6}{7:d};",
                    right.lines, element.isF16() ? "f16" : "bf16", ptxRegisters(0, count),
                    isShared ? fmt::format("${}", next) : ptxRegisters(next, left.size()),
                    next + left.size(), step > 0 || !sums.empty(),
                    isShared ? fmt::format("{:d}, ", isLeftTransposed) : "", !right.runsAlongDepth);
    llvm::append_range(ptx.inputs, left);
    ptx.inputs.push_back(describe(right, 0, int64_t(step) * kDepth));
  }
  return emitPtx(writer.ir, ptx);
}

Values Wgmma::multiply(const SharedTile &left, const Expr &firstRow, const SharedTile &right,
                       int64_t depth, ValueRange sums) {
  std::vector<Values> lefts;
  for (int64_t done = 0; done < depth; done += kDepth)
    lefts.push_back({describe(left, firstRow, done)});
  return issue(lefts, !left.runsAlongDepth, right, sums);
}

Values Wgmma::multiply(ValueRange left, const SharedTile &right, ValueRange sums) {
  constexpr size_t kValuesPerStep = kRows * kDepth / kWarpgroup;
  std::vector<Values> lefts;
  for (; !left.empty(); left = left.drop_front(kValuesPerStep)) {
    Values halves;
    for (Value value : left.take_front(kValuesPerStep))
      halves.push_back(arith::TruncFOp::create(writer.ir, element, value));
    lefts.push_back(writer.toWords(halves, 2));
  }
  return issue(lefts, false, right, sums);
}

void Wgmma::commit() {
  isInBatch = false;
  emitPtx(writer.ir, {"wgmma.commit_group.sync.aligned;"});
}

Values Wgmma::await(int64_t unfinished, ValueRange sums) {
  return emitPtx(writer.ir, {.text = fmt::format("wgmma.wait_group.sync.aligned {};", unfinished),
                             .updated = sums});
}

Expr Wgmma::rowOf(const Expr &member, int64_t n) {
  return floorDiv(member, kWarp) * 16 + floorDiv(mod(member, kWarp), 4) + n / 2 % 2 * 8;
}

Expr Wgmma::columnOf(const Expr &member, int64_t n) {
  return n / 4 * 8 + mod(member, 4) * 2 + n % 2;
}

Expr Wgmma::permutedLine(const Expr &row) {
  return floorDiv(row, kPermutedLines) * kPermutedLines + mod(floorDiv(row, 2), 4) * 8 +
         mod(floorDiv(row, 8), 4) * 2 + mod(row, 2);
}

std::vector<ResultRun> Wgmma::runsOf(const Expr &member, ValueRange sums, int64_t length,
                                     bool isPermuted) {
  std::vector<ResultRun> runs;
  for (int64_t first = 0; first < std::ssize(sums); first += 2 * length) {
    for (int64_t n : {first, first + 2}) {
      Values values;
      for (int64_t pair = 0; pair < length / 2; ++pair)
        llvm::append_range(values, sums.slice(n + 4 * pair, 2));
      runs.push_back({rowOf(member, n), first / 4 * 8 + mod(member, 4) * length, values});
    }
  }
  // Four threads' pairs are a square, which two exchanges transpose.
  for (int64_t mask = 1; mask < length / 2 && !isPermuted; mask *= 2) {
    Value isUpper = writer.holds({mod(floorDiv(member, mask), 2) - 1});
    for (ResultRun &run : runs) {
      for (int64_t n = 0; n < length; ++n) {
        if (n & 2 * mask)
          continue;
        Value &low = run.values[n], &high = run.values[n + 2 * mask];
        Value received = writer.shuffle(writer.select(isUpper, low, high), mask);
        low = writer.select(isUpper, received, low);
        high = writer.select(isUpper, high, received);
      }
    }
  }
  return runs;
}

std::vector<ResultRun> Wgmma::rowsOf(const Expr &member, ValueRange sums, const Array &room) {
  constexpr int64_t kWarpRows = 16;
  Expr lane = mod(member, kWarp), warp = floorDiv(member, kWarp);
  std::vector<ResultRun> runs;
  for (int64_t first = 0; first < std::ssize(sums); first += kWarpRows) {
    std::vector<Access> scattered, inRows;
    for (int64_t n = 0; n < kWarpRows; ++n) {
      scattered.push_back({rowOf(member, n) * kExchangePitch + columnOf(member, n)});
      inRows.push_back({(warp * kWarpRows + n) * kExchangePitch + lane});
    }
    writer.store(room, scattered, sums.slice(first, kWarpRows));
    emitPtx(writer.ir, {"bar.warp.sync -1;"});
    for (auto [n, value] : llvm::enumerate(writer.load(room, inRows)))
      runs.push_back({warp * kWarpRows + int64_t(n), 2 * first + lane, {value}});
    emitPtx(writer.ir, {"bar.warp.sync -1;"});
  }
  return runs;
}

} // namespace tensmith::gpu::hopper
