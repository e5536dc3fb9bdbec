// A module on a device, and the contexts that its calls run in.
#pragma once

#include "python/native/Import.h"

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tensmith::python {

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T *)>;

struct Module {
  /// Borrows an object with the buffer protocol.
  explicit Module(nb::ndarray<nb::ro, nb::c_contig> bytes);

  nb::ndarray<nb::ro, nb::c_contig> bytes;
  Handle<tensmith_module> handle{nullptr, tensmith_module_free};
};

struct Device {
  Device(const char *name, size_t threads);
  /// The best that can run `module`.
  Device(const Module &module, size_t threads);

  Handle<tensmith_device> handle{nullptr, tensmith_device_free};
};

struct Weights {
  /// `module` and `device` must outlive this. `files` has (scope, path) pairs. The rest are
  /// the limits of every context.
  Weights(const Module &module, const Device &device, const nb::list &files, bool isPortableOnly,
          uint64_t maxBytes, uint64_t maxSteps);

  const tensmith_module *module;
  tensmith_device *device;
  Handle<tensmith_parameters> parameters{nullptr, tensmith_parameters_free};
  Handle<tensmith_weights> handle{nullptr, tensmith_weights_free};
};

/// A module without state gets a context for each call in progress. One with state has a single
/// context, in which calls take turns; so has one with collectives, as ranks make contexts
/// together. The GIL guards the members.
class Session {
public:
  /// `weights` must outlive this. `functions` maps the names of imports to callables. With
  /// `mayLackRanks`, a job of the wrong size fails each call instead, so that one process can
  /// compile for many.
  Session(const Weights &weights, const nb::dict &functions, bool mayLackRanks);

  const tensmith_module *module() const { return weights.module; }
  const char *target() const { return chosenTarget; }
  bool isStateful() const { return hasState; }

  /// The use of a context, for as long as this lives.
  class Turn {
  public:
    explicit Turn(Session &session);
    Turn(const Turn &) = delete;
    ~Turn();

    /// Releases the GIL meanwhile.
    void invoke(const tensmith_function &function, std::span<const tensmith_tensor> inputs,
                std::span<tensmith_output> outputs);

  private:
    Session &session;
    tensmith_context *context;
    std::unique_lock<std::mutex> lock;
  };

private:
  /// Null if it `mayLackRanks`, and does.
  tensmith_context *createContext(bool mayLackRanks = false);

  const Weights &weights;
  std::deque<Import> callables;
  std::vector<tensmith_import> imports;
  bool hasState;
  const char *chosenTarget = "";
  std::vector<Handle<tensmith_context>> contexts;
  std::vector<tensmith_context *> idle;

  // For a module with state.
  std::mutex turn;
  std::atomic<std::thread::id> turnHolder;
  size_t callers = 0;
  unsigned forksBeforeCallers = 0;
};

} // namespace tensmith::python
