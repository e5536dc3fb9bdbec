#include "python/native/Arrays.h"

#include "format/ElementType.h"

#include <algorithm>

namespace tensmith::python {
namespace {

using Code = nb::dlpack::dtype_code;

nb::dlpack::dtype dlpackTypeOf(tensmith_type type) {
  auto element = static_cast<ElementType>(type);
  Code code = type == TENSMITH_BF16 ? Code::Bfloat
              : isFloat(element)    ? Code::Float
              : isSigned(element)   ? Code::Int
              : isUnsigned(element) ? Code::UInt
                                    : Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * storageBytes(element)), 1};
}

std::string nameOf(nb::dlpack::dtype type) {
  std::string bits = std::to_string(type.bits);
  switch (static_cast<Code>(type.code)) {
  case Code::Bool:
    return "bool";
  case Code::Int:
    return "int" + bits;
  case Code::UInt:
    return "uint" + bits;
  case Code::Float:
    return "float" + bits;
  case Code::Bfloat:
    return "bfloat" + bits;
  case Code::Complex:
    return "complex" + bits;
  default:
    return "another type of " + bits + " bits";
  }
}

std::string textOf(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t size : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

bool isDense(const Borrowed &array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= array.shape(axis))
    if (array.shape(axis) != 1 && array.stride(axis) != stride)
      return array.size() == 0;
  return true;
}

bool tryToBorrow(nb::handle value, bool isWritten, Borrowed &array) {
  if (!isWritten)
    return nb::try_cast(value, array, /*convert=*/false);
  nb::ndarray<> writable;
  if (!nb::try_cast(value, writable, /*convert=*/false))
    return false;
  array = Borrowed(writable);
  return true;
}

nb::object helper(const char *name) { return nb::module_::import_("tensmith._arrays").attr(name); }

/// NumPy can pass bfloat16 by no protocol, so it crosses as its bits.
tensmith_type carrierOf(tensmith_type type) { return type == TENSMITH_BF16 ? TENSMITH_U16 : type; }

} // namespace

std::string Port::prefix() const { return std::string(role) + " \"" + name + "\": "; }

std::string numpyNameOf(tensmith_type type) { return nameOf(dlpackTypeOf(type)); }

Borrowed borrow(nb::handle value, const Port &port) {
  Borrowed array;
  tensmith_type expected = port.type;
  if (!tryToBorrow(value, port.isWritten, array)) {
    nb::object adapted = helper("adapt")(value, numpyNameOf(port.type).c_str(), port.isWritten,
                                         port.prefix().c_str());
    expected = carrierOf(port.type);
    if (!tryToBorrow(adapted, port.isWritten, array))
      fail(PyExc_ValueError, port.prefix() + "its strides are not whole elements");
  }
  if (array.device_type() != nb::device::cpu::value && array.device_type() != port.gpu)
    fail(PyExc_ValueError, port.prefix() + "the array is not in the CPU's memory" +
                               (port.gpu ? ", nor in that of the model's GPU" : ""));
  if (array.dtype() != dlpackTypeOf(expected))
    fail(PyExc_TypeError,
         port.prefix() + "expected " + numpyNameOf(port.type) + ", got " + nameOf(array.dtype()));
  if (!isDense(array))
    fail(PyExc_ValueError, port.prefix() + "strides " + textOf({array.stride_ptr(), array.ndim()}) +
                               " are not row-major; see numpy.ascontiguousarray");
  return array;
}

void requireShape(const Borrowed &array, std::span<const int64_t> shape, const Port &port) {
  std::span given(array.shape_ptr(), array.ndim());
  if (!std::ranges::equal(given, shape))
    fail(PyExc_ValueError,
         port.prefix() + "expected shape " + textOf(shape) + ", got " + textOf(given));
}

nb::object toNumpy(const tensmith_tensor &tensor, nb::handle owner) {
  static_assert(sizeof(size_t) == sizeof(int64_t));
  nb::ndarray<nb::numpy> view(const_cast<void *>(tensor.data), tensor.rank,
                              reinterpret_cast<const size_t *>(tensor.dims), owner, nullptr,
                              dlpackTypeOf(carrierOf(tensor.type)));
  nb::object array = owner ? view.cast(nb::rv_policy::reference) : view.cast(nb::rv_policy::copy);
  // These arrive as `longlong`, which some libraries tell from NumPy's own `int64`.
  if (tensor.type == TENSMITH_I64 || tensor.type == TENSMITH_U64)
    return array.attr("view")(tensor.type == TENSMITH_I64 ? "int64" : "uint64");
  if (tensor.type != TENSMITH_BF16)
    return array;
  return array.attr("view")(helper("dtype_named")("bfloat16"));
}

nb::object toGpuArray(const tensmith_tensor &tensor, nb::handle owner, const Borrowed &neighbour) {
  nb::ndarray<nb::array_api> view(
      const_cast<void *>(tensor.data), tensor.rank, reinterpret_cast<const size_t *>(tensor.dims),
      owner, nullptr, dlpackTypeOf(tensor.type), neighbour.device_type(), neighbour.device_id());
  return view.cast(nb::rv_policy::reference);
}

} // namespace tensmith::python
