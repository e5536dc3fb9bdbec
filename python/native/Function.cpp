#include "python/native/Function.h"

#include <algorithm>

namespace tensmith::python {
namespace {

/// The values that a call gives for a function's inputs, or for its outputs.
class Slots {
public:
  enum Kind : bool { Inputs, Outputs };

  Slots(const tensmith_function &function, Kind kind, int gpu)
      : function(function), kind(kind), gpu(gpu),
        values(kind == Inputs ? function.input_count : function.output_count) {}

  size_t size() const { return values.size(); }
  /// Null if none was given.
  nb::handle operator[](size_t index) const { return values[index]; }

  const tensmith_tensor_info &info(size_t index) const {
    return *(kind == Inputs ? tensmith_function_input : tensmith_function_output)(&function, index);
  }
  Port port(size_t index) const { return {role(), info(index).name, info(index).type, kind, gpu}; }

  void fill(const nb::tuple &given) {
    if (given.size() > size() || (kind == Outputs && given.size() < size()))
      refuse("got " + std::to_string(given.size()) + " " + role() + "s");
    for (size_t index = 0; index < given.size(); ++index)
      values[index] = given[index];
  }

  void fill(nb::handle key, nb::handle value) {
    nb::str name(key);
    for (size_t index = 0; index < size(); ++index) {
      if (std::string_view(name.c_str()) != info(index).name)
        continue;
      if (values[index])
        fail(PyExc_TypeError, port(index).prefix() + "it is given twice");
      values[index] = nb::borrow(value);
      return;
    }
    refuse(std::string("there is no ") + role() + " \"" + name.c_str() + "\"");
  }

  void fillFromMapping(nb::handle mapping) {
    for (nb::handle key : mapping.attr("keys")())
      fill(key, mapping[key]);
  }

  [[noreturn]] void refuse(const std::string &cause) const {
    std::string names;
    for (size_t index = 0; index < size(); ++index)
      names += std::string(index ? ", " : "") + info(index).name;
    fail(PyExc_TypeError,
         cause + "; the " + role() + "s of \"" + function.name + "\" are (" + names + ")");
  }

private:
  const char *role() const { return kind == Inputs ? "input" : "output"; }

  const tensmith_function &function;
  Kind kind;
  int gpu;
  std::vector<nb::object> values;
};

/// As `dict(value)` tells. A tokenizer's result is a mapping, but no dict.
bool isMapping(nb::handle value) {
  return PyDict_Check(value.ptr()) ||
         (!PyObject_CheckBuffer(value.ptr()) && nb::hasattr(value, "keys"));
}

void fillOutputs(Slots &outputs, nb::handle out) {
  if (isMapping(out))
    outputs.fillFromMapping(out);
  else if (PyTuple_Check(out.ptr()) || PyList_Check(out.ptr()))
    outputs.fill(nb::tuple(out));
  else if (!out.is_none())
    outputs.fill(nb::make_tuple(out));
}

/// Frees the results that nothing has taken.
struct Results : std::vector<tensmith_output> {
  using vector::vector;
  Results(const Results &) = delete;
  ~Results() {
    for (tensmith_output &output : *this)
      tensmith_output_release(&output);
  }
};

nb::object take(tensmith_output &output, const Borrowed *onGpu) {
  nb::capsule owner(output.allocation, [](void *allocation) noexcept {
    tensmith_output released{.allocation = allocation};
    tensmith_output_release(&released);
  });
  output.allocation = nullptr;
  return onGpu ? toGpuArray(output.tensor, owner, *onGpu) : toNumpy(output.tensor, owner);
}

/// A shape that is known before the call is checked then, so that a refused call changes nothing.
void requireStaticShape(const Borrowed &array, const tensmith_tensor_info &info, const Port &port) {
  std::vector<int64_t> shape;
  for (const tensmith_dim &dim : std::span(info.dims, info.rank))
    shape.push_back(dim.size);
  if (std::ranges::count(shape, -1) == 0)
    requireShape(array, shape, port);
}

} // namespace

Function::Function(Session &session, const char *name) : session(session) {
  tensmith_status *status =
      tensmith_module_find_function(session.module(), *name ? name : nullptr, &function);
  *name ? check(status) : tensmith_status_free(status);
}

const tensmith_function &Function::signature() const {
  const tensmith_function *found = function;
  if (!found)
    check(tensmith_module_find_function(session.module(), nullptr, &found));
  return *found;
}

nb::object Function::call(const nb::args &positional, const nb::kwargs &named) const {
  const tensmith_function &called = signature();
  std::string_view target = session.target();
  int gpu = target.starts_with("cuda:")   ? nb::device::cuda::value
            : target.starts_with("rocm:") ? nb::device::rocm::value
                                          : 0;
  Slots inputs(called, Slots::Inputs, gpu), outputs(called, Slots::Outputs, gpu);
  if (positional.size() == 1 && isMapping(positional[0]))
    inputs.fillFromMapping(positional[0]);
  else
    inputs.fill(positional);
  for (auto [key, value] : named)
    PyUnicode_CompareWithASCIIString(key.ptr(), "out") == 0 ? fillOutputs(outputs, value)
                                                            : inputs.fill(key, value);

  std::vector<Borrowed> read(inputs.size()), written(outputs.size());
  std::vector<tensmith_tensor> tensors(inputs.size());
  // Results stay on the GPU if any input came from there.
  const Borrowed *onGpu = nullptr;
  for (size_t n = 0; n < inputs.size(); ++n) {
    if (!inputs[n])
      inputs.refuse(inputs.port(n).prefix() + "it is missing");
    read[n] = borrow(inputs[n], inputs.port(n));
    tensors[n] = {inputs.info(n).type, read[n].ndim(), read[n].shape_ptr(), read[n].data()};
    if (read[n].device_type() == gpu)
      onGpu = &read[n];
  }
  Results results(outputs.size());
  for (size_t n = 0; n < outputs.size(); ++n) {
    results[n].on_device = onGpu != nullptr;
    if (!outputs[n] || outputs[n].is_none())
      continue;
    written[n] = borrow(outputs[n], outputs.port(n));
    requireStaticShape(written[n], outputs.info(n), outputs.port(n));
    results[n] = {const_cast<void *>(written[n].data()), written[n].nbytes()};
  }

  {
    Session::Turn turn(session);
    turn.invoke(called, tensors, results);
    for (size_t n = 0; n < outputs.size(); ++n)
      if (written[n].is_valid())
        requireShape(written[n], {results[n].tensor.dims, results[n].tensor.rank}, outputs.port(n));
  }

  auto result = [&](size_t n) {
    return written[n].is_valid() ? nb::borrow(outputs[n]) : take(results[n], onGpu);
  };
  if (outputs.size() == 1)
    return result(0);
  nb::list all;
  for (size_t n = 0; n < outputs.size(); ++n)
    all.append(result(n));
  return nb::tuple(all);
}

} // namespace tensmith::python
