#include "compiler/plan/MemoryChecks.h"

#include "compiler/host/Host.h"

using namespace mlir;

namespace tensmith {
namespace {

/// They differ, or a kernel that copied one guard into another would change nothing.
constexpr int64_t kReadPoison = 0x7ff9'7ff9'7ff9'7ff9, kWrittenPoison = 0x7ffa'7ffa'7ffa'7ffa;
constexpr int64_t kWordBytes = sizeof(int64_t), kPoisonBytes = 1 << 16;
/// The part of a guard that is checked: a vector's worth. Each word of it is a wait for a GPU.
constexpr int64_t kCheckedBytes = 64;
/// Past the workspaces of any function.
constexpr int64_t kFirstSlot = 1 << 30;

} // namespace

void MemoryChecks::poison(Value buffer, const Expr &bytes, bool isWritten) {
  auto words = RankedTensorType::get({kPoisonBytes / kWordBytes}, ir.getI64Type());
  Value source = host::ConstantOp::create(
      ir, buffer.getType(),
      DenseElementsAttr::get(words, isWritten ? kWrittenPoison : kReadPoison));
  Value zero = indices.valueOf(0), end = indices.valueOf(bytes),
        step = indices.valueOf(kPoisonBytes);
  auto loop = scf::ForOp::create(ir, zero, end, step);
  auto body = ImplicitLocOpBuilder::atBlockTerminator(ir.getLoc(), loop.getBody());
  Value left = arith::SubIOp::create(body, end, loop.getInductionVar());
  host::CopyOp::create(body, source, zero, buffer, loop.getInductionVar(),
                       arith::MinSIOp::create(body, left, step));
}

Values MemoryChecks::copyIn(std::span<const Region> regions) {
  Values copies;
  for (const Region &region : regions) {
    Expr room = region.bytes + 2 * kGuardBytes;
    Value copy = host::WorkspaceOp::create(ir, region.buffer.getType(), kFirstSlot + copies.size(),
                                           indices.valueOf(room));
    poison(copy, room, region.isWritten);
    if (region.hasContents)
      host::CopyOp::create(ir, region.buffer, region.offset, copy, indices.valueOf(kGuardBytes),
                           indices.valueOf(region.bytes));
    copies.push_back(copy);
  }
  return copies;
}

void MemoryChecks::copyOut(std::span<const Region> regions, ValueRange copies, std::string label) {
  // Braces would be taken for a place to put a value.
  std::erase_if(label, [](char c) { return c == '{' || c == '}'; });
  for (auto [region, copy] : llvm::zip(regions, copies)) {
    if (!region.isWritten)
      continue;
    checkGuard(copy, kGuardBytes - kCheckedBytes,
               fmt::format("the kernel of {:?} wrote before the start of its result", label));
    checkGuard(copy, kGuardBytes + region.bytes,
               fmt::format("the kernel of {:?} wrote past the end of its result", label));
    host::CopyOp::create(ir, copy, indices.valueOf(kGuardBytes), region.buffer, region.offset,
                         indices.valueOf(region.bytes));
  }
}

void MemoryChecks::checkGuard(Value buffer, const Expr &start, const std::string &message) {
  // After an odd number of bytes, the words start in the middle of the pattern.
  Value isOdd = indices.holds({mod(start, 2) - 1});
  Value expected = arith::SelectOp::create(
      ir, isOdd, indices.valueOf(int64_t(llvm::rotr<uint64_t>(kWrittenPoison, 8))),
      indices.valueOf(kWrittenPoison));
  for (int64_t offset = 0; offset < kCheckedBytes; offset += kWordBytes) {
    Value word = host::LoadOp::create(ir, ir.getI64Type(), buffer, indices.valueOf(start + offset),
                                      ir.getI64Type());
    host::CheckOp::create(ir, arith::CmpIOp::create(ir, arith::CmpIPredicate::eq, word, expected),
                          message, ValueRange());
  }
}

} // namespace tensmith
