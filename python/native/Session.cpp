#include "python/native/Session.h"

#include <pthread.h>
#include <utility>

namespace tensmith::python {
namespace {

/// How many forks lie between the process that imported the package and this one.
unsigned forkCount() {
  static unsigned count = 0;
  [[maybe_unused]] static int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

template <typename Create>
void checkWithoutGil(Create create) {
  tensmith_status *status = nullptr;
  {
    nb::gil_scoped_release released;
    status = create();
  }
  if (std::exception_ptr raised = Import::takeException()) {
    tensmith_status_free(status);
    std::rethrow_exception(raised);
  }
  check(status);
}

} // namespace

Module::Module(nb::ndarray<nb::ro, nb::c_contig> source) : bytes(std::move(source)) {
  tensmith_module *created = nullptr;
  check(tensmith_module_load_memory(bytes.data(), bytes.nbytes(), &created));
  handle.reset(created);
}

Device::Device(const char *name, size_t threads) {
  tensmith_device *created = nullptr;
  check(tensmith_device_create(name, threads, &created));
  handle.reset(created);
}

Device::Device(const Module &module, size_t threads) {
  tensmith_device *created = nullptr;
  check(tensmith_device_create_for(module.handle.get(), threads, &created));
  handle.reset(created);
}

Weights::Weights(const Module &loaded, const Device &opened, const nb::list &files,
                 bool isPortableOnly, uint64_t maxBytes, uint64_t maxSteps)
    : module(loaded.handle.get()), device(opened.handle.get()) {
  tensmith_parameters *given = nullptr;
  check(tensmith_parameters_create(&given));
  parameters.reset(given);
  for (nb::handle file : files)
    check(tensmith_parameters_add_file(given, nb::cast<const char *>(file[0]),
                                       nb::cast<nb::bytes>(file[1]).c_str()));
  tensmith_weights *created = nullptr;
  tensmith_limits limits{isPortableOnly, maxBytes, maxSteps};
  checkWithoutGil([&] {
    return tensmith_weights_create_with_limits(module, device, given, &limits, &created);
  });
  handle.reset(created);
}

Session::Session(const Weights &weights, const nb::dict &functions, bool mayLackRanks)
    : weights(weights), hasState(tensmith_module_has_state(weights.module) ||
                                 tensmith_module_has_collectives(weights.module)) {
  for (size_t n = 0; const char *name = tensmith_module_import(weights.module, n); ++n)
    if (functions.contains(name))
      imports.push_back({name, Import::call, &callables.emplace_back(name, functions[name])});
  if (tensmith_context *first =
          createContext(mayLackRanks && tensmith_module_has_collectives(weights.module))) {
    idle.push_back(first);
    chosenTarget = tensmith_context_target(first);
  }
}

tensmith_context *Session::createContext(bool mayLackRanks) {
  tensmith_context *created = nullptr;
  tensmith_context_options options{weights.handle.get(), imports.data(), imports.size()};
  checkWithoutGil([&] {
    tensmith_status *status =
        tensmith_context_create_with_options(module(), weights.device, &options, &created);
    if (mayLackRanks && tensmith_status_code(status) == TENSMITH_INVALID_ARGUMENT)
      tensmith_status_free(std::exchange(status, nullptr));
    return status;
  });
  if (!created)
    return nullptr;
  contexts.emplace_back(created, tensmith_context_free);
  // So that the end of a turn cannot fail.
  idle.reserve(contexts.size());
  return created;
}

Session::Turn::Turn(Session &session) : session(session) {
  if (session.idle.empty()) {
    context = session.createContext();
    return;
  }
  context = session.idle.back();
  if (!session.hasState) {
    session.idle.pop_back();
    return;
  }
  // Either would wait for ever.
  if (session.callers && session.forksBeforeCallers != forkCount())
    fail(errorType(), "the process forked during a call, which left the model's state half "
                      "updated; use new_context()");
  if (session.turnHolder == std::this_thread::get_id())
    fail(errorType(), "a model with state cannot be called from within its own call");
  session.forksBeforeCallers = forkCount();
  ++session.callers;
}

Session::Turn::~Turn() {
  if (lock)
    session.turnHolder = std::thread::id();
  if (session.hasState)
    --session.callers;
  else
    session.idle.push_back(context);
}

void Session::Turn::invoke(const tensmith_function &function,
                           std::span<const tensmith_tensor> inputs,
                           std::span<tensmith_output> outputs) {
  checkWithoutGil([&] {
    if (session.hasState) {
      lock = std::unique_lock(session.turn);
      session.turnHolder = std::this_thread::get_id();
    }
    return tensmith_context_invoke(context, &function, inputs.data(), inputs.size(), outputs.data(),
                                   outputs.size());
  });
}

} // namespace tensmith::python
