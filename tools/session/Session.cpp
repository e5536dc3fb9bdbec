#include "tools/session/Session.h"

#include "runtime/module/Module.h"
#include "runtime/parameters/Parameters.h"
#include "tools/parameters/StoredValues.h"
#include "tools/support/Text.h"

#include <cstring>

namespace tensmith::tools {
namespace {

const char *nullIfEmpty(const std::string &text) { return text.empty() ? nullptr : text.c_str(); }

Port portOf(const tensmith_tensor_info *info, const schema::TensorInfo *stored) {
  Port port{info->name, static_cast<ElementType>(info->type)};
  for (const tensmith_dim &dim : std::span(info->dims, info->rank))
    port.dimensions.push_back(dim.size >= 0 ? std::to_string(dim.size) : dim.name ? dim.name : "?");
  port.modelType = flatbuffers::GetString(stored->model_type());
  port.isScalar = stored->is_scalar();
  if (stored->scales())
    port.quantization = {{stored->scales()->begin(), stored->scales()->end()},
                         {stored->zero_points()->begin(), stored->zero_points()->end()},
                         stored->quantized_axis()};
  return port;
}

std::vector<int64_t> shapeOf(const tensmith_tensor_info &info) {
  std::vector<int64_t> shape;
  for (const tensmith_dim &dim : std::span(info.dims, info.rank))
    shape.push_back(dim.size);
  return shape;
}

} // namespace

Signature signatureOf(const tensmith_function *function) {
  Signature signature{function->name};
  const schema::Signature &stored = *static_cast<const runtime::Signature *>(function)->metadata;
  for (size_t i = 0; i < function->input_count; ++i)
    signature.inputs.push_back(
        portOf(tensmith_function_input(function, i), stored.inputs()->Get(i)));
  for (size_t i = 0; i < function->output_count; ++i)
    signature.results.push_back(
        portOf(tensmith_function_output(function, i), stored.outputs()->Get(i)));
  return signature;
}

LoadedWeights::LoadedWeights(const LoadedModule &module, const SessionOptions &options)
    : limits(options.limits) {
  tensmith_parameters *newParameters = nullptr;
  check(tensmith_parameters_create(&newParameters));
  parameters.reset(newParameters);
  for (const ParameterFile &file : options.parameters)
    check(tensmith_parameters_add_file(newParameters, file.scope.c_str(), file.path.c_str()));
  auto takesInput = [&](const runtime::Signature &function) {
    return std::ranges::any_of(function.inputs(), [&](auto &input) { return findInput(input); });
  };
  const runtime::Module &loaded = runtime::moduleOf(module.get());
  suppliesInputs = !options.parameters.empty() && !options.allowsUnusedParameters &&
                   loaded.metadata().parameters()->size() == 0;
  if (suppliesInputs && std::ranges::none_of(loaded.signatures(), takesInput))
    fail("{}: its weights are embedded, so --parameters would be ignored; compile with "
         "--export-parameters",
         options.model.path);
  tensmith_device *newDevice = nullptr;
  // The module must not choose a driver, if its code is not trusted.
  check(options.device.empty() && !limits.portable_only
            ? tensmith_device_create_for(module.get(), options.threads, &newDevice)
            : tensmith_device_create(nullIfEmpty(options.device), options.threads, &newDevice));
  opened.reset(newDevice);
  withPlace(options.model.path, [&] { weights = prepareFor(module.get()); });
}

Handle<tensmith_weights> LoadedWeights::prepareFor(const tensmith_module *module) const {
  tensmith_weights *created = nullptr;
  check(tensmith_weights_create_with_limits(module, device(), parameters.get(), &limits, &created));
  return Handle<tensmith_weights>(created);
}

std::span<const std::string_view> LoadedWeights::files() const { return parameters->files(); }

const void *LoadedWeights::findInput(const tensmith_tensor_info &input) const {
  std::vector<int64_t> shape = shapeOf(input);
  auto found = std::ranges::find_if(parameters->all(), [&](const runtime::Parameter &parameter) {
    return parameter.scope.empty() && parameter.name == input.name;
  });
  if (!suppliesInputs || found == parameters->all().end() || std::ranges::count(shape, -1) > 0)
    return nullptr;
  if (found->isSplat)
    fail("{}: input {} cannot be a splat", found->path, quote(found->name));
  auto type = static_cast<ElementType>(input.type);
  uint64_t bytes = StoredShape{&runtime::storedTypeOf(type), shape}.bytes();
  check(checkParameter(*found, type, shape, bytes).release());
  return found->stored.data();
}

Session::Session(const SessionOptions &options, std::shared_ptr<const LoadedModule> loaded)
    : module(std::move(loaded)) {
  check(tensmith_module_find_function(module->get(), nullIfEmpty(options.function), &function));
  functionSignature = signatureOf(function);
  outputs.resize(function->output_count);

  weights.emplace(*module, options);
  mapInputs();
  importFiles.emplace(*weights, options.imports, options.model.compiler);
  withPlace(options.model.path,
            [&] { context = importFiles->createContext(module->get(), weights->get()); });
}

Session::~Session() { releaseResults(); }

void Session::setInputs(std::vector<HostTensor> tensors) {
  inputs = std::move(tensors);
  size_t next = 0;
  for (const HostTensor &input : inputs) {
    while (mappedShapes.contains(next))
      ++next;
    inputViews.at(next++) = {static_cast<tensmith_type>(input.elementType()), input.shape().size(),
                             input.shape().data(), input.bytes().data()};
  }
}

void Session::mapInputs() {
  inputViews.resize(function->input_count);
  for (size_t n = function->input_count; n-- > 0;) {
    const tensmith_tensor_info &input = *tensmith_function_input(function, n);
    if (const void *data = weights->findInput(input)) {
      const std::vector<int64_t> &shape = mappedShapes[n] = shapeOf(input);
      if (!runtime::isAligned(data, tensmith_type_size(input.type))) {
        std::span<std::byte> copy =
            alignedCopies.emplace_back(TensorType{static_cast<ElementType>(input.type), shape})
                .bytes();
        std::memcpy(copy.data(), data, copy.size());
        data = copy.data();
      }
      inputViews[n] = {input.type, input.rank, shape.data(), data};
      functionSignature.inputs.erase(functionSignature.inputs.begin() + std::ptrdiff_t(n));
    }
  }
}

void Session::invoke() {
  releaseResults();
  check(tensmith_context_invoke(context.get(), function, inputViews.data(), inputViews.size(),
                                outputs.data(), outputs.size()));
}

std::vector<tensmith_launch_event> Session::invokeProfiled() {
  using Launches = std::vector<tensmith_launch_event>;
  Launches launches;
  auto record = [](void *list, const tensmith_launch_event *launch) noexcept {
    static_cast<Launches *>(list)->push_back(*launch);
  };
  auto stop = [](tensmith_context *profiled) {
    tensmith_context_set_profiler(profiled, nullptr, nullptr);
  };
  std::unique_ptr<tensmith_context, decltype(stop)> stopOnExit(context.get());
  tensmith_context_set_profiler(context.get(), record, &launches);
  invoke();
  return launches;
}

std::vector<HostTensor> Session::results() const {
  std::vector<HostTensor> tensors;
  for (const tensmith_output &output : outputs) {
    const tensmith_tensor &view = output.tensor;
    HostTensor copy({static_cast<ElementType>(view.type), {view.dims, view.dims + view.rank}});
    if (copy.elementCount() > 0)
      std::memcpy(copy.bytes().data(), view.data, copy.bytes().size());
    tensors.push_back(std::move(copy));
  }
  return tensors;
}

void Session::releaseResults() {
  for (tensmith_output &output : outputs)
    tensmith_output_release(&output);
}

} // namespace tensmith::tools
