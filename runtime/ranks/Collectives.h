// One context's part in a job of several ranks.
#pragma once

#include "runtime/device/Device.h"

namespace tensmith::runtime {

/// Abstract, so that a runtime without this part refers to none of it.
class Collectives : public Allocated {
public:
  virtual ~Collectives() = default;

  virtual Status beginCall() = 0;
  /// `ordinal` is that of an import which is a Collective. The tensors are in the queue's memory.
  virtual Status call(uint32_t ordinal, std::span<const tensmith_tensor> inputs,
                      std::span<const tensmith_output> outputs) = 0;
  /// Between launches.
  virtual void progress() = 0;
  /// If the call has failed and there are other ranks, this ends the job.
  virtual Status endCall(Status ran) = 0;
};

/// Waits for every rank to do the same, and checks that they agree. `queue` must outlive the
/// result.
Status joinRanks(const Module &module, const schema::Variant &variant, Queue &queue,
                 std::unique_ptr<Collectives> &collectives);

} // namespace tensmith::runtime
