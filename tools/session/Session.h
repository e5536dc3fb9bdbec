// One function of a module, ready to be called on a device.
#pragma once

#include "tools/session/ImportFiles.h"
#include "tools/values/HostTensor.h"
#include "tools/values/Signature.h"

#include <map>
#include <span>
#include <string>
#include <vector>

namespace tensmith::tools {

struct SessionOptions {
  ModelOptions model;
  /// Empty leaves each of these two to the runtime.
  std::string function;
  std::string device;
  /// 0 is one for each core.
  size_t threads = 0;
  std::vector<ParameterFile> parameters;
  /// Modules and shared libraries. The first that has a function supplies it.
  std::vector<std::string> imports;
  /// Whether a module that has all its weights may be given some anyway.
  bool allowsUnusedParameters = false;
  tensmith_limits limits{};
};

/// A device, and a module's parameters made ready for it.
class LoadedWeights {
public:
  LoadedWeights(const LoadedModule &module, const SessionOptions &options);

  const tensmith_weights *get() const { return weights.get(); }
  std::span<const std::string_view> files() const;
  /// The unscoped parameter that is named as `input` is, where it lies in its file. Null if there
  /// is none, the input's shape is not fixed, or the module names parameters of its own.
  const void *findInput(const tensmith_tensor_info &input) const;
  tensmith_device *device() const { return opened.get(); }
  /// The same parameters on the same device, for another module.
  Handle<tensmith_weights> prepareFor(const tensmith_module *module) const;

private:
  tensmith_limits limits;
  bool suppliesInputs = false;
  Handle<tensmith_parameters> parameters;
  Handle<tensmith_device> opened;
  Handle<tensmith_weights> weights;
};

Signature signatureOf(const tensmith_function *function);

class Session {
public:
  explicit Session(const SessionOptions &options)
      : Session(options, std::make_shared<LoadedModule>(options.model)) {}
  Session(const SessionOptions &options, std::shared_ptr<const LoadedModule> loaded);
  ~Session();

  /// Without the inputs that the files of parameters supply.
  const Signature &signature() const { return functionSignature; }
  bool hasCollectives() const { return tensmith_module_has_collectives(module->get()); }
  size_t threadCount() const { return tensmith_device_thread_count(weights->device()); }
  std::string target() const { return tensmith_context_target(context.get()); }

  void setInputs(std::vector<HostTensor> tensors);
  /// Calls the function with the inputs last set. It adds nothing to the runtime's own cost.
  void invoke();
  /// Like `invoke`, and lists the call's launches.
  std::vector<tensmith_launch_event> invokeProfiled();
  /// Copies of the last call's results.
  std::vector<HostTensor> results() const;

private:
  void mapInputs();
  void releaseResults();

  std::shared_ptr<const LoadedModule> module;
  const tensmith_function *function = nullptr;
  Signature functionSignature;
  std::optional<LoadedWeights> weights;
  std::optional<ImportFiles> importFiles;
  Handle<tensmith_context> context;
  std::vector<HostTensor> inputs;
  std::vector<tensmith_tensor> inputViews;
  /// The shapes of the inputs that are mapped, by their number.
  std::map<size_t, std::vector<int64_t>> mappedShapes;
  /// Stand in for the mapped inputs that are not aligned to their elements.
  std::vector<HostTensor> alignedCopies;
  std::vector<tensmith_output> outputs;
};

} // namespace tensmith::tools
