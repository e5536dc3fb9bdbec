// tensmith._native. Its stubs are in python/tensmith/_native.pyi.
#include "python/native/Function.h"
#include "runtime/module/Module.h"

namespace tensmith::python {
namespace {

nb::list functionNames(const Module &module) {
  nb::list names;
  for (size_t n = 0; n < tensmith_module_function_count(module.handle.get()); ++n)
    names.append(tensmith_module_function(module.handle.get(), n)->name);
  return names;
}

/// Modules for which this is the same get the same device.
nb::frozenset needsOf(const Module &module) {
  nb::list needs;
  for (const schema::Variant *variant :
       *runtime::moduleOf(module.handle.get()).metadata().variants()) {
    needs.append(variant->device()->c_str());
    if (variant->device()->string_view() == "cpu")
      continue;
    needs.append(variant->target()->c_str());
    for (const flatbuffers::String *feature : *variant->features())
      needs.append(feature->c_str());
  }
  return nb::frozenset(needs);
}

/// A (name, type, shape) for each input, or for each output.
template <typename Number>
nb::tuple tupleOf(const Number *numbers, size_t count) {
  nb::list list;
  for (Number number : std::span(numbers, count))
    list.append(number);
  return nb::tuple(list);
}

template <auto infoAt, auto quantizationAt>
nb::list describe(const Function &function) {
  nb::list tensors;
  while (const tensmith_tensor_info *info = infoAt(&function.signature(), tensors.size())) {
    nb::list shape;
    for (const tensmith_dim &dim : std::span(info->dims, info->rank))
      dim.name ? shape.append(dim.name) : shape.append(dim.size);
    auto [count, axis, scales, zeroPoints] = quantizationAt(&function.signature(), tensors.size());
    tensors.append(
        nb::make_tuple(info->name, numpyNameOf(info->type).c_str(), nb::tuple(shape),
                       nb::make_tuple(tupleOf(scales, count), tupleOf(zeroPoints, count), axis)));
  }
  return tensors;
}

void define(nb::module_ &native) {
  // A model that is still alive at exit is no fault of the user's.
  nb::set_leak_warnings(false);
  native.attr("version") = tensmith_version();
  native.def("rank", tensmith_rank);

  nb::class_<Module>(native, "Module")
      .def(nb::init<nb::ndarray<nb::ro, nb::c_contig>>())
      .def_prop_ro("functions", functionNames)
      .def_prop_ro("needs", needsOf);
  nb::class_<Device>(native, "Device", nb::is_weak_referenceable())
      .def(nb::init<const char *, size_t>())
      .def(nb::init<const Module &, size_t>())
      .def_prop_ro("threads", [](const Device &device) {
        return tensmith_device_thread_count(device.handle.get());
      });
  nb::class_<Weights>(native, "Weights")
      .def(nb::init<const Module &, const Device &, const nb::list &, bool, uint64_t, uint64_t>(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>());
  nb::class_<Session>(native, "Session")
      .def(nb::init<const Weights &, const nb::dict &, bool>(), nb::keep_alive<1, 2>())
      .def_prop_ro("target", &Session::target)
      .def_prop_ro("is_stateful", &Session::isStateful);
  nb::class_<Function>(native, "Function")
      .def(nb::init<Session &, const char *>(), nb::keep_alive<1, 2>())
      .def("__call__", &Function::call)
      .def("_inputs", describe<tensmith_function_input, tensmith_function_input_quantization>)
      .def("_outputs", describe<tensmith_function_output, tensmith_function_output_quantization>);
}

} // namespace
} // namespace tensmith::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro's.
NB_MODULE(_native, native) { tensmith::python::define(native); }
