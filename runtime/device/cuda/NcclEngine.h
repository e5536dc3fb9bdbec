// Collectives by NCCL, on a stream of their own beside the queue's.
#pragma once

#include "runtime/device/cuda/CudaQueue.h"
#include "runtime/job/Engine.h"

namespace tensmith::runtime::cuda {

/// `job` is null for a lone rank. Otherwise every rank must call this.
Status createNcclEngine(const Gpu &gpu, CudaQueue &queue, const Job *job,
                        std::span<const Team> teams, std::unique_ptr<Engine> &engine);

} // namespace tensmith::runtime::cuda
