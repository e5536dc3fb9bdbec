#include "python/native/Import.h"

#include <cstring>

namespace tensmith::python {
namespace {

thread_local std::exception_ptr raised;

void run(const Import &import, std::span<const tensmith_tensor> inputs,
         std::span<const tensmith_output> outputs) {
  // Copies, as the callable may keep them or write to them.
  nb::list arguments;
  for (const tensmith_tensor &input : inputs)
    arguments.append(toNumpy(input, {}));
  nb::object returned = import.callable(*arguments);
  if (outputs.empty())
    return;
  nb::tuple results =
      nb::isinstance<nb::tuple>(returned) ? nb::tuple(returned) : nb::make_tuple(returned);
  if (results.size() != outputs.size())
    fail(PyExc_TypeError, "import \"" + std::string(import.name) + "\" must return " +
                              std::to_string(outputs.size()) + " arrays, got " +
                              std::to_string(results.size()));
  for (size_t n = 0; n < outputs.size(); ++n) {
    const tensmith_tensor &wanted = outputs[n].tensor;
    std::string role = "result " + std::to_string(n) + " of import";
    Port port{role.c_str(), import.name, wanted.type};
    Borrowed array =
        borrow(nb::module_::import_("tensmith._arrays").attr("dense")(results[n]), port);
    requireShape(array, {wanted.dims, wanted.rank}, port);
    if (outputs[n].storage_bytes > 0)
      std::memcpy(outputs[n].storage, array.data(), outputs[n].storage_bytes);
  }
}

} // namespace

const char *Import::call(void *user, const tensmith_tensor *inputs, size_t inputCount,
                         const tensmith_output *outputs, size_t outputCount) {
  nb::gil_scoped_acquire held;
  try {
    run(*static_cast<const Import *>(user), {inputs, inputCount}, {outputs, outputCount});
    return nullptr;
  } catch (...) {
    raised = std::current_exception();
    return "it raised an exception";
  }
}

std::exception_ptr Import::takeException() { return std::exchange(raised, nullptr); }

} // namespace tensmith::python
