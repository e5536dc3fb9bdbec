#include "runtime/vm/Workspaces.h"

#include <cinttypes>

namespace tensmith::runtime {

Workspaces::~Workspaces() {
  for (const Slot &slot : slots)
    if (slot.memory.data)
      queue->free(slot.memory.data);
}

Status Workspaces::initialize(Queue &owner, size_t slotCount, Budget *limit) {
  queue = &owner;
  budget = limit;
  return slots.resize(slotCount);
}

Status Workspaces::get(size_t index, int64_t bytes, Buffer &buffer) {
  if (!std::in_range<size_t>(bytes))
    return Status::error(TENSMITH_CHECK_FAILED,
                         "these inputs give an impossible size: %" PRId64 " bytes", bytes);
  Slot &slot = slots[index];
  if (!slot.memory.data || std::cmp_greater(bytes, slot.memory.bytes))
    TENSMITH_TRY(grow(slot, bytes));
  slot.usedInCall = true;
  buffer = slot.memory;
  return {};
}

Status Workspaces::getZeroed(size_t index, int64_t bytes, Buffer &buffer) {
  size_t before = slots[index].memory.bytes;
  TENSMITH_TRY(get(index, bytes, buffer));
  return buffer.bytes == before ? Status() : queue->clear(buffer.data, buffer.bytes);
}

Status Workspaces::grow(Slot &slot, size_t bytes) {
  // Growing by half again bounds both the number of steps and the memory that is retired.
  bytes = std::max(bytes, slot.memory.bytes + slot.memory.bytes / 2);
  if (slot.usedInCall)
    TENSMITH_TRY(retired.append(slot.memory));
  else if (slot.memory.data)
    free(slot.memory);
  slot = {};
  if (budget)
    TENSMITH_TRY(budget->hold(bytes));
  std::byte *data = queue->allocate(bytes);
  if (!data && budget)
    budget->release(bytes);
  if (!data)
    return queue->sharesHostMemory()
               ? outOfMemory(bytes)
               : Status::error(TENSMITH_OUT_OF_RESOURCES,
                               "the device has no room for %zu bytes in one piece", bytes);
  slot.memory = {data, bytes};
  return budget && budget->hidesOldMemory() ? queue->clear(data, bytes) : Status();
}

void Workspaces::free(const Buffer &memory) {
  queue->free(memory.data);
  if (budget)
    budget->release(memory.bytes);
}

void Workspaces::endCall() {
  for (const Buffer &memory : retired)
    free(memory);
  retired.clear();
  for (Slot &slot : slots)
    slot.usedInCall = false;
}

} // namespace tensmith::runtime
