// Proves that every register lies in the frame, and that control stays on instructions. No value
// can make an instruction misbehave, so what is left for the interpreter is to check addresses.
#include "runtime/device/portable/Verifier.h"

#include "runtime/base/Memory.h"

#include <bit>
#include <cstring>

namespace tensmith::runtime::portable {
namespace {

Status invalid(const char *cause) { return Status::error(TENSMITH_INVALID_MODULE, "%s", cause); }

bool hasValidShape(Head head) {
  auto op = static_cast<Op>(head.opcode);
  bool isProduct = op == Op::MatMul || op == Op::FMatMul;
  bool isStrip = head.lanes && head.lanes % (isProduct ? kTileColumns : kLaneGroup) == 0;
  return ((head.lanes == 1 && !isProduct) || (isStrip && head.lanes <= kMaxLanes)) &&
         std::has_single_bit(head.elementBytes) && head.elementBytes <= 8 &&
         (head.elementBytes >= 4 || isAccess(op));
}

/// Marks where the task's instructions start, which is where a jump may go.
Status findTask(std::span<const uint32_t> code, Kernel &kernel, Array<bool> &isTarget) {
  Op op = Op::Set;
  for (size_t at = 0; at < code.size(); at += wordsOf(op)) {
    auto head = std::bit_cast<Head>(code[at]);
    op = static_cast<Op>(head.opcode);
    if (head.opcode >= kFields.size() || !hasValidShape(head) || wordsOf(op) > code.size() - at)
      return invalid("an instruction is unknown or cut off");
    isTarget[at] = kernel.task != 0;
    if (kernel.task)
      continue;
    // Its cost is then known, and need not be counted by each worker.
    if (!isArithmetic(op) && op != Op::End)
      return invalid("its setup does more than arithmetic");
    kernel.setupSteps += head.lanes;
    kernel.task = op == Op::End ? at + 1 : 0;
  }
  return op == Op::End && kernel.task < code.size() ? Status()
                                                    : invalid("control runs off its end");
}

} // namespace

Status verifyKernel(std::span<const uint32_t> &words, Kernel &kernel) {
  constexpr size_t kHeaderWords = sizeof(KernelHeader) / sizeof(uint32_t);
  kernel = {};
  KernelHeader &header = kernel.header;
  if (words.size() >= kHeaderWords)
    std::memcpy(&header, words.data(), sizeof header);
  if (!fitsWithin(kHeaderWords, header.codeWords, words.size()))
    return invalid("it is cut off");
  std::span code = words.subspan(kHeaderWords, header.codeWords);
  words = words.subspan(kHeaderWords + code.size());
  kernel.code = code.data();
  if (header.scalarCount >= header.frameBytes / sizeof(int64_t))
    return invalid("its frame has no room for its scalars");

  Array<bool> isTarget;
  TENSMITH_TRY(isTarget.resize(code.size()));
  TENSMITH_TRY(findTask(code, kernel, isTarget));
  auto isValid = [&](Field field, Head head, uint32_t word) {
    if (field == Field::Buffer)
      return word <= header.bufferCount;
    if (field == Field::Target)
      return word < code.size() && isTarget[word];
    uint32_t bytes = laneBytesOf(field, head);
    return field == Field::Word ||
           (word % bytes == 0 && fitsWithin(word, bytes * lanesOf(field, head), header.frameBytes));
  };
  for (size_t at = 0; at < code.size();) {
    auto head = std::bit_cast<Head>(code[at++]);
    for (const Field *field = kFields[head.opcode].data(); *field != Field::None; ++field, ++at)
      if (!isValid(*field, head, code[at]))
        return Status::error(TENSMITH_INVALID_MODULE, "word %zu is out of range", at);
  }
  return {};
}

} // namespace tensmith::runtime::portable
