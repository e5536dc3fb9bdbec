#include "runtime/vm/Staging.h"

namespace tensmith::runtime {

Status Staging::stage(Buffer &buffer, Direction direction) {
  if (queue->sharesHostMemory())
    return {};
  // The widest access of a kernel.
  constexpr size_t kAlignment = 16;
  bool isOnDevice = false;
  TENSMITH_TRY(queue->locate(buffer.data, isOnDevice));
  if (isOnDevice && isAligned(buffer.data, kAlignment))
    return {};
  TENSMITH_TRY(memory.initialize(*queue, std::max(slotCount, used + 1)));
  slotCount = std::max(slotCount, used + 1);
  Buffer standIn;
  TENSMITH_TRY(memory.get(used++, int64_t(buffer.bytes), standIn));
  TENSMITH_TRY(direction == Out ? results.append({buffer, standIn.data, isOnDevice})
               : isOnDevice     ? queue->copy(standIn.data, buffer.data, buffer.bytes)
                                : queue->upload(standIn.data, buffer.data, buffer.bytes));
  buffer.data = standIn.data;
  return {};
}

Status Staging::sendResults() {
  for (const auto &[target, standIn, isOnDevice] : results)
    TENSMITH_TRY(isOnDevice ? queue->copy(target.data, standIn, target.bytes)
                            : queue->download(target.data, standIn, target.bytes));
  return {};
}

void Staging::endCall() {
  used = 0;
  results.clear();
  memory.endCall();
}

} // namespace tensmith::runtime
