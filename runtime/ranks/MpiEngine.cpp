#include "runtime/ranks/MpiEngine.h"

#include "runtime/device/Device.h"
#include "runtime/job/Job.h"

#include <climits>
#include <cstring>

namespace tensmith::runtime {

MpiEngine::MpiEngine(const Job &job, Queue &queue) : job(job), mpi(job.mpi), queue(queue) {}

Status MpiEngine::Transfers::add(Transfer *&transfer) {
  TENSMITH_TRY(all.resize(std::max(all.size(), end + 1)));
  transfer = &all[end++];
  transfer->destinations.clear();
  return {};
}

Status MpiEngine::start(const Route &route, std::span<const tensmith_tensor> inputs,
                        std::span<const tensmith_output> outputs) {
  tensmith_type type = inputs.empty() ? outputs[0].tensor.type : inputs[0].type;
  size_t elementBytes = tensmith_type_size(type), sentCount = 0, receivedCount = 0;
  for (const tensmith_tensor &input : inputs)
    sentCount += elementCountOf(input);
  for (const tensmith_output &output : outputs)
    receivedCount += elementCountOf(output.tensor);
  if (std::max(sentCount, receivedCount) > INT_MAX)
    return Status::error(TENSMITH_UNSUPPORTED, "%zu elements are more than MPI can count",
                         std::max(sentCount, receivedCount));
  bool isSend = route.kind == Collective::Send;
  if (isSend && route.target < 0)
    return {};
  if (isSend)
    retireSends();
  Transfer *transfer = nullptr;
  TENSMITH_TRY((isSend ? sends : transfers).add(transfer));

  const void *sent = inputs.empty() ? nullptr : inputs[0].data;
  void *received = outputs.empty() ? nullptr : outputs[0].storage;
  // A send is copied, so that it never holds up a rank whose peer has not come to receive it.
  if (!queue.sharesHostMemory() || inputs.size() > 1 || isSend) {
    TENSMITH_TRY(transfer->sent.reserve(sentCount * elementBytes + 1));
    TENSMITH_TRY(transfer->received.reserve(receivedCount * elementBytes + 1));
    std::byte *next = transfer->sent.data();
    for (const tensmith_tensor &input : inputs)
      if (size_t bytes = elementCountOf(input) * elementBytes)
        TENSMITH_TRY(queue.download(std::exchange(next, next + bytes), input.data, bytes));
    for (const tensmith_output &output : outputs)
      if (output.storage_bytes > 0 && !(route.hasPairs() && route.source < 0))
        TENSMITH_TRY(transfer->destinations.append(
            {static_cast<std::byte *>(output.storage), output.storage_bytes}));
    sent = transfer->sent.data();
    received = transfer->received.data();
  }
  TENSMITH_TRY(queue.wait());
  if (sentCount + receivedCount > 0)
    post(route, type, sent, int(sentCount), received, int(receivedCount), transfer->requests);
  return {};
}

void MpiEngine::post(const Route &route, tensmith_type type, const void *sent, int sentCount,
                     void *received, int receivedCount, Mpi::Handle *requests) const {
  size_t elementBytes = tensmith_type_size(type);
  // Unsigned sums wrap around, and have the bits of signed ones.
  Mpi::Handle element = type == TENSMITH_F32   ? mpi.f32
                        : type == TENSMITH_F64 ? mpi.f64
                        : elementBytes == 8    ? mpi.u64
                        : elementBytes == 4    ? mpi.u32
                        : elementBytes == 2    ? mpi.u16
                                               : mpi.u8;
  Mpi::Handle sum = type == TENSMITH_F16    ? job.sumF16
                    : type == TENSMITH_BF16 ? job.sumBF16
                                            : mpi.sum;
  const Team &team = *route.team;
  Mpi::Handle among = team.communicator;
  int share = sentCount / team.size, tag = route.kind == Collective::Permute ? 0 : route.number + 1;
  switch (route.kind) {
  case Collective::AllSum:
    return mpi.allReduce(sent, received, sentCount, element, sum, among, requests);
  case Collective::SumScatter:
    return mpi.reduceScatter(sent, received, share, element, sum, among, requests);
  case Collective::AllGather:
    return mpi.allGather(sent, sentCount, element, received, sentCount, element, among, requests);
  case Collective::AllToAll:
    return mpi.allToAll(sent, share, element, received, share, element, among, requests);
  case Collective::Broadcast:
    if (team.position == route.source)
      std::memcpy(received, sent, sentCount * elementBytes);
    return mpi.broadcast(received, receivedCount, element, route.source, among, requests);
  default:
    if (receivedCount > 0 && route.source >= 0)
      mpi.receive(received, receivedCount, element, route.source, tag, among, &requests[0]);
    if (sentCount > 0 && route.target >= 0)
      mpi.send(sent, sentCount, element, route.target, tag, among, &requests[1]);
  }
}

MpiEngine::Transfer &MpiEngine::finishOldestOf(Transfers &list) const {
  Transfer &transfer = list.all[list.first++];
  if (list.first == list.end)
    list.first = list.end = 0;
  for (Mpi::Handle &request : transfer.requests) {
    if (request)
      mpi.wait(&request, mpi.noStatus);
    request = 0;
  }
  return transfer;
}

Status MpiEngine::finishOldest() {
  const Transfer &transfer = finishOldestOf(transfers);
  const std::byte *next = transfer.received.data();
  for (std::span destination : transfer.destinations)
    TENSMITH_TRY(queue.upload(destination.data(), std::exchange(next, next + destination.size()),
                              destination.size()));
  return {};
}

void MpiEngine::progress() {
  // One test advances them all.
  for (const Transfers *list : {&transfers, &sends})
    for (Transfer &transfer : list->unfinished())
      for (Mpi::Handle &request : transfer.requests) {
        if (request && !mpi.isDone(request))
          return;
        request = 0;
      }
}

void MpiEngine::retireSends() {
  while (sends.end > 0) {
    Mpi::Handle &request = sends.unfinished().front().requests[1];
    if (request && !mpi.isDone(request))
      return;
    request = 0;
    // Only the first place is sure to be used again soon.
    if (Transfer &done = finishOldestOf(sends); &done != sends.all.data())
      Array<std::byte> freed(std::move(done.sent));
  }
}

void MpiEngine::finishSends() {
  while (sends.end > 0)
    finishOldestOf(sends);
}

} // namespace tensmith::runtime
