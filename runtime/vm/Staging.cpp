#include "runtime/vm/Staging.h"

namespace tensmith::runtime {

Status Staging::stage(Buffer &buffer, Direction direction) {
  if (queue->sharesHostMemory())
    return {};
  TENSMITH_TRY(memory.initialize(*queue, std::max(slotCount, used + 1)));
  slotCount = std::max(slotCount, used + 1);
  Buffer standIn;
  TENSMITH_TRY(memory.get(used++, int64_t(buffer.bytes), standIn));
  TENSMITH_TRY(direction == In ? queue->upload(standIn.data, buffer.data, buffer.bytes)
                               : results.append({buffer, standIn.data}));
  buffer.data = standIn.data;
  return {};
}

Status Staging::sendResults() {
  for (const Result &result : results)
    TENSMITH_TRY(queue->download(result.host.data, result.standIn, result.host.bytes));
  return {};
}

void Staging::endCall() {
  used = 0;
  results.clear();
  memory.endCall();
}

} // namespace tensmith::runtime
