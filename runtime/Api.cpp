// The C API: handles, null checks, and nothing else.

#include "tensmith/tensmith.h"

#include "format/ElementType.h"
#include "runtime/base/Mapping.h"
#include "runtime/job/Launcher.h"
#include "runtime/vm/Context.h"
#include "runtime/vm/Weights.h"

using namespace tensmith;
using namespace tensmith::runtime;

struct tensmith_module : Module {
  /// Empty if the module came from memory.
  Mapping mapping;
};

struct tensmith_device : Allocated {
  std::unique_ptr<Device> device;
};

const Module &runtime::moduleOf(const tensmith_module *handle) { return *handle; }

namespace {

static_assert(TENSMITH_F64 == static_cast<int>(ElementType::F64) &&
              TENSMITH_F64 + 1 == kElementTypeCount);

bool isKnown(tensmith_type type) { return static_cast<size_t>(type) < kElementTypeCount; }

/// Sets `*handle` to a new object if `initialize` succeeds on it, and otherwise to null.
template <typename Handle, typename Initialize, typename... Arguments>
Status create(Handle **handle, Initialize initialize, Arguments &...arguments) {
  *handle = nullptr;
  std::unique_ptr<Handle> created;
  TENSMITH_TRY(make(created, arguments...));
  TENSMITH_TRY(initialize(*created));
  *handle = created.release();
  return {};
}

template <typename T>
const T *elementAt(std::span<const T> elements, size_t index) {
  return index < elements.size() ? &elements[index] : nullptr;
}

template <typename Tensors>
tensmith_quantization quantizationAt(const Tensors &tensors, size_t index) {
  const tensmith::schema::TensorInfo *tensor =
      index < tensors.size() ? tensors.Get(index) : nullptr;
  if (!tensor || !tensor->scales())
    return {};
  return {tensor->scales()->size(), tensor->quantized_axis(), tensor->scales()->data(),
          tensor->zero_points()->data()};
}

} // namespace

const char *tensmith_version(void) { return TENSMITH_VERSION; }

const char *tensmith_type_name(tensmith_type type) {
  return isKnown(type) ? kElementTypes[type].name.data() : nullptr;
}

size_t tensmith_type_size(tensmith_type type) {
  return isKnown(type) ? kElementTypes[type].storageBytes : 0;
}

tensmith_status *tensmith_module_load_file(const char *path, tensmith_module **module) {
  if (!path || !module)
    return nullArgument(__func__).release();
  auto load = [&](tensmith_module &created) {
    TENSMITH_TRY(created.mapping.mapFile(path));
    return created.load(created.mapping.bytes());
  };
  return create(module, load).in("%s", path).release();
}

tensmith_status *tensmith_module_load_memory(const void *data, size_t size,
                                             tensmith_module **module) {
  if ((!data && size) || !module)
    return nullArgument(__func__).release();
  std::span bytes(static_cast<const std::byte *>(data), size);
  return create(module, [&](Module &created) { return created.load(bytes); }).release();
}

tensmith_status *tensmith_module_load_static(const tensmith_static_module *linked,
                                             tensmith_module **module) {
  if (!linked || !module)
    return nullArgument(__func__).release();
  return create(module, [&](Module &created) { return created.load(*linked); }).release();
}

const void *tensmith_module_bytes(const tensmith_module *module, size_t *size) {
  *size = module->bytes().size();
  return module->bytes().data();
}

void tensmith_module_free(tensmith_module *module) { delete module; }

size_t tensmith_module_function_count(const tensmith_module *module) {
  return module->signatures().size();
}

const tensmith_function *tensmith_module_function(const tensmith_module *module, size_t index) {
  return elementAt(module->signatures(), index);
}

const tensmith_tensor_info *tensmith_function_input(const tensmith_function *function,
                                                    size_t index) {
  return elementAt(static_cast<const Signature *>(function)->inputs(), index);
}

const tensmith_tensor_info *tensmith_function_output(const tensmith_function *function,
                                                     size_t index) {
  return elementAt(static_cast<const Signature *>(function)->outputs(), index);
}

tensmith_quantization tensmith_function_input_quantization(const tensmith_function *function,
                                                           size_t index) {
  return quantizationAt(*static_cast<const Signature *>(function)->metadata->inputs(), index);
}

tensmith_quantization tensmith_function_output_quantization(const tensmith_function *function,
                                                            size_t index) {
  return quantizationAt(*static_cast<const Signature *>(function)->metadata->outputs(), index);
}

tensmith_status *tensmith_module_find_function(const tensmith_module *module, const char *name,
                                               const tensmith_function **function) {
  if (!module || !function)
    return nullArgument(__func__).release();
  const Signature *found = nullptr;
  Status status = module->findSignature(name, found);
  *function = found;
  return status.release();
}

const char *tensmith_module_import(const tensmith_module *module, size_t index) {
  return module->importName(index);
}

bool tensmith_module_has_state(const tensmith_module *module) { return module->hasState(); }

bool tensmith_module_has_collectives(const tensmith_module *module) {
  return hasCollectives(module->metadata());
}

size_t tensmith_rank(void) {
  if constexpr (kHasOs)
    return launchedRank().value_or(0);
  return 0;
}

tensmith_status *tensmith_device_create(const char *name, size_t threads,
                                        tensmith_device **device) {
  if (!device)
    return nullArgument(__func__).release();
  auto open = [&](tensmith_device &created) { return createDevice(name, threads, created.device); };
  return create(device, open).release();
}

tensmith_status *tensmith_device_create_for(const tensmith_module *module, size_t threads,
                                            tensmith_device **device) {
  if (!module || !device)
    return nullArgument(__func__).release();
  auto open = [&](tensmith_device &created) {
    return createDeviceFor(module->metadata(), threads, created.device);
  };
  return create(device, open).release();
}

void tensmith_device_list(DeviceVisitor visit, void *user) { listDevices(visit, user); }

size_t tensmith_device_thread_count(const tensmith_device *device) {
  return device->device->threadCount();
}

void tensmith_device_free(tensmith_device *device) {
  if (device && !device->device->isInherited())
    delete device;
}

tensmith_status *tensmith_parameters_create(tensmith_parameters **parameters) {
  if (!parameters)
    return nullArgument(__func__).release();
  return create(parameters, [](Parameters &) { return Status(); }).release();
}

tensmith_status *tensmith_parameters_add_memory(tensmith_parameters *parameters, const char *scope,
                                                const char *name, const void *data, size_t size) {
  if (!parameters || !name || (!data && size))
    return nullArgument(__func__).release();
  Parameter parameter{scope ? scope : "", name, size, {static_cast<const std::byte *>(data), size}};
  auto add = [&] {
    TENSMITH_TRY(parameters->keep(parameter.scope));
    TENSMITH_TRY(parameters->keep(parameter.name));
    return parameters->add(parameter);
  };
  return add().release();
}

void tensmith_parameters_free(tensmith_parameters *parameters) { delete parameters; }

tensmith_status *tensmith_weights_create(const tensmith_module *module, tensmith_device *device,
                                         const tensmith_parameters *parameters,
                                         tensmith_weights **weights) {
  return tensmith_weights_create_with_limits(module, device, parameters, nullptr, weights);
}

tensmith_status *tensmith_weights_create_with_limits(const tensmith_module *module,
                                                     tensmith_device *device,
                                                     const tensmith_parameters *parameters,
                                                     const tensmith_limits *limits,
                                                     tensmith_weights **weights) {
  if (!module || !device || !parameters || !weights)
    return nullArgument(__func__).release();
  auto load = [&](Weights &created) { return created.load(parameters->all()); };
  return create(weights, load, *module, *device->device, limits).release();
}

void tensmith_weights_free(tensmith_weights *weights) { delete weights; }

tensmith_status *tensmith_context_create(const tensmith_module *module, tensmith_device *device,
                                         tensmith_context **context) {
  if (!module || !device || !context)
    return nullArgument(__func__).release();
  auto initialize = [&](Context &created) { return created.initialize(*device->device); };
  return create(context, initialize, *module).release();
}

tensmith_status *tensmith_context_create_with_weights(const tensmith_weights *weights,
                                                      tensmith_context **context) {
  if (!weights || !context)
    return nullArgument(__func__).release();
  auto initialize = [&](Context &created) {
    created.setLimits(&weights->limits());
    created.setWeights(weights->buffers());
    return created.initialize(weights->device);
  };
  return create(context, initialize, weights->module).release();
}

tensmith_status *tensmith_context_create_with_options(const tensmith_module *module,
                                                      tensmith_device *device,
                                                      const tensmith_context_options *options,
                                                      tensmith_context **context) {
  if (!module || !device || !options || !context || (!options->imports && options->import_count))
    return nullArgument(__func__).release();
  auto initialize = [&](Context &created) {
    const Weights *weights = options->weights;
    created.setLimits(options->limits || !weights ? options->limits : &weights->limits());
    if (weights) {
      if (&weights->module != module || &weights->device != device->device.get())
        return Status::error(TENSMITH_INVALID_ARGUMENT,
                             "the weights were made for another module or device");
      created.setWeights(weights->buffers());
    }
    TENSMITH_TRY(created.initialize(*device->device, {options->imports, options->import_count}));
    if (weights && &weights->variant() != &created.variant())
      return Status::error(TENSMITH_INVALID_ARGUMENT,
                           "the weights were made for %s; make them with the context's limits",
                           weights->variant().target()->c_str());
    return Status();
  };
  return create(context, initialize, *module).release();
}

const char *tensmith_context_target(const tensmith_context *context) {
  return context->variant().target()->c_str();
}

void tensmith_context_free(tensmith_context *context) {
  if (context && !context->isInherited())
    delete context;
}

void tensmith_output_release(tensmith_output *output) {
  if (!output)
    return;
  releaseResult(std::exchange(output->allocation, nullptr));
  output->tensor = {};
}

tensmith_status *tensmith_context_invoke(tensmith_context *context,
                                         const tensmith_function *function,
                                         const tensmith_tensor *inputs, size_t input_count,
                                         tensmith_output *outputs, size_t output_count) {
  if (!context || !function || (!inputs && input_count) || (!outputs && output_count))
    return nullArgument(__func__).release();
  const auto &signature = *static_cast<const Signature *>(function);
  return context->invoke(signature, {inputs, input_count}, {outputs, output_count}).release();
}

void tensmith_context_set_profiler(tensmith_context *context, tensmith_profiler profiler,
                                   void *user) {
  context->setProfiler(profiler, user);
}
