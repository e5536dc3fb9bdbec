#include "compiler/target/portable/Frame.h"

namespace tensmith::portable {
namespace {

/// The first and the last instruction that need a register.
struct Life {
  int64_t first = INT64_MAX, last = -1;
};

std::vector<Life> findLives(const Assembler::Code &code, size_t count, unsigned argumentCount) {
  std::vector<Life> lives(count);
  std::fill_n(lives.begin(), argumentCount, Life{-1, int64_t(code.size())});
  // What a loop takes from outside must last through all its rounds.
  auto closeLoop = [&](int64_t start, int64_t end) {
    for (Life &life : lives)
      if (life.first < start && life.last >= start)
        life.last = std::max(life.last, end);
  };
  int64_t task = 0;
  for (int64_t at = 0; at < std::ssize(code); ++at) {
    for (auto [kind, field] : llvm::zip(fieldsOf(code[at].op), code[at].fields)) {
      if (isRegister(kind))
        lives[field] = {std::min(lives[field].first, at), std::max(lives[field].last, at)};
      else if (kind == Field::Target && field <= 0)
        closeLoop(at + field, at);
    }
    if (code[at].op == Op::End && task)
      closeLoop(task, at);
    else if (code[at].op == Op::End)
      task = at + 1;
  }
  return lives;
}

} // namespace

Frame layOutFrame(const Assembler::Code &code, llvm::ArrayRef<Register> registers,
                  unsigned argumentCount) {
  std::vector<Life> lives = findLives(code, registers.size(), argumentCount);
  Registers order(registers);
  std::ranges::stable_sort(order, {}, [&](Register value) { return lives[value.id].first; });

  struct Slot {
    uint32_t offset;
    int64_t takenUntil;
  };
  std::map<uint32_t, std::vector<Slot>> slotsBySize;
  Frame frame{std::vector<uint32_t>(registers.size())};
  for (Register value : order) {
    Life life = lives[value.id];
    if (life.last < 0)
      continue;
    uint32_t bytes = std::max(value.lanes * value.laneBytes, 8u);
    std::vector<Slot> &slots = slotsBySize[bytes];
    auto slot = llvm::find_if(slots, [&](Slot old) { return old.takenUntil < life.first; });
    if (slot == slots.end()) {
      constexpr uint32_t kVectorBytes = 16;
      uint32_t offset = llvm::alignTo(frame.bytes, std::min(bytes, kVectorBytes));
      slot = slots.insert(slot, {offset});
      frame.bytes = offset + bytes;
    }
    slot->takenUntil = life.last;
    frame.offsets[value.id] = slot->offset;
  }
  return frame;
}

} // namespace tensmith::portable
