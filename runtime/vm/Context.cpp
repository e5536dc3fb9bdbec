#include "runtime/vm/Context.h"

#include "runtime/vm/Interpreter.h"
#include "runtime/vm/Weights.h"

namespace tensmith::runtime {

Status Context::initialize(Device &device, std::span<const tensmith_import> given) {
  TENSMITH_TRY(open(device));
  if (weights.size() != chosen->weights()->size())
    return Status::error(TENSMITH_NOT_FOUND,
                         "the module keeps its weights outside, and no parameters are given");
  return imports.resolve(*chosen, given);
}

Status Context::open(Device &device) {
  TENSMITH_TRY(chooseVariant(device));
  TENSMITH_TRY(splats.resize(module.metadata().constants()->size()));
  return workspaces.initialize(*queue, chosen->workspace_count());
}

Status Context::chooseVariant(Device &device) {
  Message refusals;
  for (const schema::Variant *candidate : *module.metadata().variants()) {
    const char *target = candidate->target()->c_str();
    Status status = device.createQueue(*candidate, queue);
    if (status.code() != TENSMITH_UNSUPPORTED) {
      chosen = candidate;
      return std::move(status).in("variant %s", target);
    }
    refusals.append("%s%s %s", *refusals.str() ? "; " : "", target, status.message());
  }
  return Status::error(TENSMITH_UNSUPPORTED, "this machine cannot run the module: %s",
                       refusals.str());
}

Status Context::invoke(const Signature &signature, std::span<const tensmith_tensor> inputs,
                       std::span<tensmith_output> outputs) {
  std::span known = module.signatures();
  if (signature.index >= known.size() || &known[signature.index] != &signature)
    return Status::error(TENSMITH_INVALID_ARGUMENT, "function \"%s\" belongs to another module",
                         signature.name);
  if (isInCall)
    return Status::error(TENSMITH_INVALID_ARGUMENT, "the context is in the middle of another call");
  TENSMITH_TRY(arguments.bind(signature, inputs, outputs, passed));
  isInCall = true;
  Status ran = run(chosen->entries()->Get(signature.index));
  isInCall = false;
  return arguments.finish(std::move(ran));
}

Status Context::prepare(std::span<const Buffer> table) {
  weights = table;
  return chosen->prepare() < 0 ? Status() : run(chosen->prepare());
}

Status Context::run(uint32_t function) {
  Status ran = Interpreter::call(*this, function);
  // Even after a failure, queued work may be using the caller's memory.
  Status waited = queue->wait();
  workspaces.endCall();
  return ran.ok() ? std::move(waited) : std::move(ran);
}

Status Context::getConstant(uint32_t ordinal, Buffer &buffer) {
  const schema::Constant &constant = *module.metadata().constants()->Get(ordinal);
  std::span stored = module.storedBytes(constant);
  if (stored.size() == constant.bytes()) {
    buffer = {const_cast<std::byte *>(stored.data()), stored.size()};
    return {};
  }
  Array<std::byte> &splat = splats[ordinal];
  if (splat.size() == 0) {
    TENSMITH_TRY(splat.resize(constant.bytes()));
    fillWithPattern(splat, stored);
  }
  buffer = {splat.data(), splat.size()};
  return {};
}

} // namespace tensmith::runtime
