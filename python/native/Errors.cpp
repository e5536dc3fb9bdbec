#include "python/native/Errors.h"

#include <memory>

namespace tensmith::python {

nb::object errorType() { return nb::module_::import_("tensmith._errors").attr("Error"); }

void fail(nb::handle type, const std::string &message) {
  // A message that was cut short may end within a character.
  nb::object text = nb::steal(PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  if (text)
    PyErr_SetObject(type.ptr(), text.ptr());
  throw nb::python_error();
}

void check(tensmith_status *status) {
  if (!status)
    return;
  std::unique_ptr<tensmith_status, decltype(&tensmith_status_free)> owner(status,
                                                                          tensmith_status_free);
  const char *message = tensmith_status_message(status);
  switch (tensmith_status_code(status)) {
  case TENSMITH_INVALID_ARGUMENT:
  case TENSMITH_CHECK_FAILED:
    fail(PyExc_ValueError, message);
  case TENSMITH_NOT_FOUND:
    fail(PyExc_LookupError, message);
  case TENSMITH_OUT_OF_RESOURCES:
    fail(PyExc_MemoryError, message);
  case TENSMITH_IO_ERROR:
    fail(PyExc_OSError, message);
  default:
    fail(errorType(), message);
  }
}

} // namespace tensmith::python
