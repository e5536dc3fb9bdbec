#include "runtime/vm/Context.h"

#include "runtime/vm/Interpreter.h"
#include "runtime/vm/Weights.h"

namespace tensmith::runtime {

Status Context::initialize(Device &device, std::span<const tensmith_import> given) {
  TENSMITH_TRY(open(device));
  if (weights.size() != chosen->weights()->size())
    return Status::error(TENSMITH_NOT_FOUND,
                         "the module keeps its weights outside, and no parameters are given");
  if (kHasMpi && budget.limits.portable_only && hasCollectives(module.metadata()))
    return Status::error(TENSMITH_UNSUPPORTED,
                         "a module that is not trusted may not have collectives");
  return imports.resolve(module, *chosen, given, *queue);
}

Status Context::open(Device &device) {
  owner = &device;
  TENSMITH_TRY(chooseVariant(module.metadata(), device, chosen, budget.limits.portable_only));
  TENSMITH_TRY(
      device.createQueue(module, *chosen, queue).in("variant %s", chosen->target()->c_str()));
  TENSMITH_TRY(splats.resize(module.metadata().constants()->size()));
  TENSMITH_TRY(placedConstants.resize(splats.size()));
  TENSMITH_TRY(placedWeights.resize(chosen->weights()->size()));
  staging.initialize(*queue);
  return workspaces.initialize(*queue, chosen->workspace_count(), &budget);
}

Status Context::invoke(const Signature &signature, std::span<const tensmith_tensor> inputs,
                       std::span<tensmith_output> outputs) {
  if (kHasThreads && submissions && !submissions->isIdle())
    return Status::error(TENSMITH_INVALID_ARGUMENT, "the context has unfinished submitted calls");
  return invokeSubmitted(signature, inputs, outputs);
}

Status Context::invokeSubmitted(const Signature &signature, std::span<const tensmith_tensor> inputs,
                                std::span<tensmith_output> outputs) {
  std::span known = module.signatures();
  if (signature.index >= known.size() || &known[signature.index] != &signature)
    return Status::error(TENSMITH_INVALID_ARGUMENT, "function \"%s\" belongs to another module",
                         signature.name);
  if (isInCall)
    return Status::error(TENSMITH_INVALID_ARGUMENT, "the context is in the middle of another call");
  if (Status bound = arguments.bind(signature, inputs, outputs, passed); !bound.ok())
    return refuse(std::move(bound));
  isInCall = true;
  Status ran = run(chosen->entries()->Get(signature.index));
  isInCall = false;
  return arguments.finish(std::move(ran));
}

Status Context::refuse(Status cause) {
  Collectives *collectives = imports.collectives();
  return collectives ? collectives->endCall(std::move(cause)) : std::move(cause);
}

Status Context::prepare(std::span<const Buffer> table) {
  weights = table;
  isPreparing = true;
  return run(chosen->prepare());
}

Status Context::run(uint32_t function) {
  budget.startCall();
  Collectives *collectives = imports.collectives();
  if (collectives)
    TENSMITH_TRY(collectives->beginCall());
  Status ran = [&] {
    for (size_t n = 0; n < passed.buffers.size(); ++n)
      TENSMITH_TRY(staging.stage(passed.buffers[n], Staging::In).in("input %zu", n));
    TENSMITH_TRY(Interpreter::call(*this, function));
    return staging.sendResults();
  }();
  if (collectives)
    ran = collectives->endCall(std::move(ran));
  // Even after a failure, queued work may be using the caller's memory.
  Status waited = queue->wait();
  if (collectives && !waited.ok())
    waited = collectives->endCall(std::move(waited));
  workspaces.endCall();
  staging.endCall();
  return ran.ok() ? std::move(waited) : std::move(ran);
}

Status Context::getConstant(uint32_t ordinal, Buffer &buffer) {
  buffer = placedConstants[ordinal];
  if (buffer.data)
    return {};
  const schema::Constant &constant = *module.metadata().constants()->Get(ordinal);
  std::span stored = module.storedBytes(constant);
  buffer = {const_cast<std::byte *>(stored.data()), stored.size()};
  if (stored.size() != constant.bytes()) {
    Array<std::byte> &splat = splats[ordinal];
    TENSMITH_TRY(budget.hold(constant.bytes()));
    TENSMITH_TRY(splat.resize(constant.bytes()));
    fillWithPattern(splat, stored);
    buffer = {splat.data(), splat.size()};
  }
  TENSMITH_TRY(queue->mirror(buffer));
  buffer.isReadOnly = true;
  placedConstants[ordinal] = buffer;
  return {};
}

Status Context::getWeight(uint32_t ordinal, Buffer &buffer) {
  buffer = placedWeights[ordinal];
  if (buffer.data)
    return {};
  buffer = weights[ordinal];
  bool isWritten = isPreparing && chosen->weights()->Get(ordinal)->parameter() < 0;
  TENSMITH_TRY(isWritten ? staging.stage(buffer, Staging::Out) : queue->mirror(buffer));
  buffer.isReadOnly = !isWritten;
  placedWeights[ordinal] = buffer;
  return {};
}

} // namespace tensmith::runtime
