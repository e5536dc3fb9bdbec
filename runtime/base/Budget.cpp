#include "runtime/base/Budget.h"

#include <cinttypes>

namespace tensmith::runtime {

Status Budget::hold(uint64_t bytes) {
  if (limits.max_bytes && bytes > limits.max_bytes - heldBytes)
    return Status::error(TENSMITH_OVER_LIMIT,
                         "%" PRIu64 " more bytes would pass the limit of %" PRIu64, bytes,
                         limits.max_bytes);
  heldBytes += bytes;
  return {};
}

Status Budget::holdResult(uint64_t bytes) {
  TENSMITH_TRY(hold(bytes));
  resultBytes += bytes;
  return {};
}

Status Budget::outOfSteps() const {
  return Status::error(TENSMITH_OVER_LIMIT, "the call passes the limit of %" PRIu64 " steps",
                       limits.max_steps);
}

} // namespace tensmith::runtime
