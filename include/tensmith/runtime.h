// The C API with owners and exceptions. It needs only the runtime. See docs/cpp.md.
#pragma once

#include "tensmith/tensmith.h"
#include "tensmith/types.h"

#include <filesystem>
#include <fstream>
#include <memory>
#include <random>
#include <ranges>
#include <span>
#include <string>
#include <vector>

namespace tensmith::inline v1 {

template <typename T>
consteval tensmith_type tensorTypeOf() {
  using std::is_same_v;
  if constexpr (is_same_v<T, bool>)
    return TENSMITH_BOOL;
  else if constexpr (std::is_integral_v<T>)
    return tensmith_type((std::is_signed_v<T> ? TENSMITH_I8 : TENSMITH_U8) +
                         std::countr_zero(sizeof(T)));
  else if constexpr (is_same_v<T, F16> || is_same_v<T, BF16>)
    return is_same_v<T, F16> ? TENSMITH_F16 : TENSMITH_BF16;
  else {
    static_assert(is_same_v<T, float> || is_same_v<T, double>, "no tensor has such elements");
    return is_same_v<T, float> ? TENSMITH_F32 : TENSMITH_F64;
  }
}

namespace detail {

inline void check(tensmith_status *status) {
  if (std::unique_ptr<tensmith_status, void (*)(tensmith_status *)> owner{status,
                                                                          tensmith_status_free})
    throw Error(tensmith_status_message(status));
}

/// Calls `create`, whose last argument receives a handle.
template <typename T, typename Create, typename... Arguments>
std::shared_ptr<T> own(void (*free)(T *), Create create, Arguments... arguments) {
  T *handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, free};
}

} // namespace detail

/// Dense, row-major elements that it does not own.
struct TensorView {
  template <std::ranges::contiguous_range Elements>
  TensorView(const Elements &elements, std::vector<int64_t> sizes)
      : type(tensorTypeOf<std::ranges::range_value_t<Elements>>()), shape(std::move(sizes)),
        data(std::ranges::data(elements)), count(std::ranges::size(elements)) {}
  TensorView(const tensmith_tensor &tensor)
      : type(tensor.type), shape(tensor.dims, tensor.dims + tensor.rank), data(tensor.data),
        count(elementsIn(shape)) {}

  /// Throws unless T is the element type.
  template <typename T>
  std::span<const T> as() const {
    if (tensorTypeOf<T>() != type)
      throw Error(std::string("the tensor is ") + tensmith_type_name(type) + ", not " +
                  tensmith_type_name(tensorTypeOf<T>()));
    return {static_cast<const T *>(data), count};
  }

  /// SIZE_MAX for a shape that no tensor can have.
  static size_t elementsIn(const std::vector<int64_t> &shape) {
    size_t product = 1;
    for (int64_t size : shape)
      if (size < 0 || __builtin_mul_overflow(product, size, &product))
        return SIZE_MAX;
    return product;
  }

  tensmith_type type;
  std::vector<int64_t> shape;
  const void *data;
  size_t count;
};

/// A result. Copies share its elements, which outlive the context.
class Array : public TensorView {
  friend class Context;
  explicit Array(std::shared_ptr<const tensmith_output> output)
      : TensorView(output->tensor), owner(std::move(output)) {}

  std::shared_ptr<const tensmith_output> owner;
};

/// An element of a quantized tensor stands for (element - zero point) * scale.
struct TensorQuantization {
  /// One of each, or one for each index along `axis`; none if the tensor is not quantized.
  std::vector<float> scales;
  std::vector<int32_t> zeroPoints;
  size_t axis = 0;
};

/// A compiled model. Copies share it, and any number of threads may use it.
class Module {
public:
  /// Maps a .tsm file.
  explicit Module(const std::filesystem::path &file)
      : module(detail::own(tensmith_module_free, tensmith_module_load_file, file.c_str())) {}
  explicit Module(std::vector<std::byte> contents)
      : bytes(std::make_shared<std::vector<std::byte>>(std::move(contents))),
        module(detail::own(tensmith_module_free, tensmith_module_load_memory, bytes->data(),
                           bytes->size())) {}

  /// For the C API's functions, which tell its signatures.
  const tensmith_module *handle() const { return module.get(); }

  TensorQuantization inputQuantization(const std::string &function, size_t index) const {
    return copyOf(tensmith_function_input_quantization(find(function), index));
  }
  TensorQuantization outputQuantization(const std::string &function, size_t index) const {
    return copyOf(tensmith_function_output_quantization(find(function), index));
  }

  /// The file appears whole or not at all.
  void save(const std::filesystem::path &file) const {
    std::filesystem::path draft = file.string() + "." + std::to_string(std::random_device()());
    std::ofstream stream(draft, std::ios::binary);
    size_t size = 0;
    const void *contents = tensmith_module_bytes(handle(), &size);
    stream.write(static_cast<const char *>(contents), std::streamsize(size));
    stream.close();
    std::error_code error(stream ? 0 : errno, std::generic_category()), ignored;
    if (stream)
      std::filesystem::rename(draft, file, error);
    if (!stream || error) {
      std::filesystem::remove(draft, ignored);
      throw Error("cannot write " + file.string() + ": " + error.message());
    }
  }

private:
  const tensmith_function *find(const std::string &function) const {
    const tensmith_function *found = nullptr;
    detail::check(tensmith_module_find_function(handle(), function.c_str(), &found));
    return found;
  }
  static TensorQuantization copyOf(const tensmith_quantization &given) {
    return {{given.scales, given.scales + given.count},
            {given.zero_points, given.zero_points + given.count},
            given.axis};
  }

  std::shared_ptr<const std::vector<std::byte>> bytes;
  std::shared_ptr<const tensmith_module> module;
};

struct ContextOptions {
  /// As `tensmith_device_create` takes them. An empty name means the best for the module.
  std::string device;
  size_t threads = 0;
  struct ParameterFile {
    std::string path, scope;
  };
  std::vector<ParameterFile> parameters;
  std::vector<tensmith_import> imports;
  tensmith_limits limits{};
};

/// A module on a device, with its state. One thread may use it at a time.
class Context {
public:
  explicit Context(Module loaded, const ContextOptions &options = {})
      : module(std::move(loaded)), imports(options.imports) {
    using detail::own;
    // The module must not choose a driver, if its code is not trusted.
    const char *name = options.device.empty() ? nullptr : options.device.c_str();
    device = !name && !options.limits.portable_only
                 ? own(tensmith_device_free, tensmith_device_create_for, module.handle(),
                       options.threads)
                 : own(tensmith_device_free, tensmith_device_create, name, options.threads);
    parameters = own(tensmith_parameters_free, tensmith_parameters_create);
    for (const auto &[path, scope] : options.parameters)
      detail::check(tensmith_parameters_add_file(parameters.get(), scope.c_str(), path.c_str()));
    weights = own(tensmith_weights_free, tensmith_weights_create_with_limits, module.handle(),
                  device.get(), parameters.get(), &options.limits);
    open();
  }
  Context(Context &&) = default;

  /// For another thread: it shares the weights and the device, and its state starts afresh.
  Context sibling() const {
    Context other(*this);
    other.open();
    return other;
  }

  std::vector<Array> invoke(const std::string &function, const std::vector<TensorView> &inputs) {
    const tensmith_function *found = nullptr;
    detail::check(tensmith_module_find_function(module.handle(), function.c_str(), &found));
    std::vector<tensmith_tensor> tensors;
    for (const TensorView &input : inputs) {
      const tensmith_tensor_info *info = tensmith_function_input(found, tensors.size());
      if (info && input.count != TensorView::elementsIn(input.shape))
        throw Error(std::string("input \"") + info->name + "\": its " +
                    std::to_string(input.count) + " elements do not make up its shape");
      tensors.push_back({input.type, input.shape.size(), input.shape.data(), input.data});
    }
    auto release = [](std::vector<tensmith_output> *outputs) {
      for (tensmith_output &output : *outputs)
        tensmith_output_release(&output);
      delete outputs;
    };
    std::shared_ptr<std::vector<tensmith_output>> outputs(
        new std::vector<tensmith_output>(found->output_count), release);
    detail::check(tensmith_context_invoke(context.get(), found, tensors.data(), tensors.size(),
                                          outputs->data(), outputs->size()));
    std::vector<Array> results;
    for (const tensmith_output &output : *outputs)
      results.push_back(Array({outputs, &output}));
    return results;
  }

  tensmith_context *handle() const { return context.get(); }

private:
  Context(const Context &) = default;

  void open() {
    tensmith_context_options options{weights.get(), imports.data(), imports.size()};
    context = detail::own(tensmith_context_free, tensmith_context_create_with_options,
                          module.handle(), device.get(), &options);
  }

  Module module;
  std::vector<tensmith_import> imports;
  std::shared_ptr<tensmith_device> device;
  std::shared_ptr<tensmith_parameters> parameters;
  std::shared_ptr<tensmith_weights> weights;
  std::shared_ptr<tensmith_context> context;
};

} // namespace tensmith::inline v1
