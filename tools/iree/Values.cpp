#include "tools/iree/Values.h"

#include "tools/parameters/Declarations.h"
#include "tools/support/Text.h"
#include "tools/values/ReadValues.h"
#include "tools/values/TensorText.h"

#include <algorithm>

namespace tensmith::tools::iree {
namespace {

/// Nothing if `text` is no type, which the reader of values then explains.
std::optional<StoredShape> shapeIn(std::string_view text) {
  try {
    return parseStoredShape(text);
  } catch (const Error &) {
    return std::nullopt;
  }
}

TensorType storageOf(const StoredShape &shape) {
  int bits = 8 * shape.element->blockBytes;
  if (shape.element->kind != StoredType::Complex)
    return {parseType(fmt::format("ui{}", bits)).element, shape.dims};
  TensorType parts{bits == 64 ? ElementType::F32 : ElementType::F64, shape.dims};
  parts.shape.push_back(2);
  return parts;
}

std::string translate(const std::string &text) {
  auto [head, rest] = splitAtEquals(text);
  std::optional<StoredShape> shape = shapeIn(head);
  if (!shape || elementTypeOf(*shape->element) || shape->element->blockElements > 1)
    return text;
  std::vector<std::string_view> elements = splitElements(rest);
  if (elements.empty() || isFileReference(rest))
    return fmt::format("{}={}", formatType(storageOf(*shape)), rest);

  HostTensor tensor(storageOf(*shape));
  size_t width = shape->element->blockBytes, count = tensor.bytes().size() / width;
  if (elements.size() != 1 && elements.size() != count)
    fail("{} has {}, but {} are given", head, countOf(count, "element"), elements.size());
  std::vector<std::byte> element;
  for (size_t n = 0; n < count; ++n) {
    if (n < elements.size())
      element = parseStoredElement(*shape->element, elements[n]);
    std::ranges::copy(element, &tensor.bytes()[n * width]);
  }
  return formatTensor(tensor);
}

bool isComplex(const Port &port) { return port.modelType == "complex" && !port.dimensions.empty(); }

/// The loader does not check the model's type, so it counts only if it has the tensor's size.
StoredShape shapeOf(const Port &port, const HostTensor &tensor) {
  StoredShape shape{runtime::findStoredType(&StoredType::name, port.modelType), tensor.shape()};
  if (isComplex(port)) {
    shape.element = runtime::findStoredType(
        &StoredType::name, tensor.elementType() == ElementType::F32 ? "cf64" : "cf128");
    shape.dims.pop_back();
  }
  if (shape.element && shape.element->blockElements == 1 &&
      runtime::bytesOf(*shape.element, shape.dims) == tensor.bytes().size())
    return shape;
  return {&runtime::storedTypeOf(tensor.elementType()), tensor.shape()};
}

/// Past the limit, IREE still prints every row's brackets. So do we, up to megabytes of them.
struct RowPrinter {
  const StoredType &type;
  const std::byte *next;
  size_t left;
  std::string text;

  void print(std::span<const int64_t> dims) {
    if (dims.size() > 1) {
      constexpr size_t kLongText = 1 << 24;
      bool showsNothing = left == 0 || std::ranges::count(dims, 0) > 0;
      for (int64_t n = 0; n < dims.front(); ++n) {
        if (showsNothing && text.size() > kLongText) {
          text += "...";
          break;
        }
        text += '[';
        print(dims.subspan(1));
        text += ']';
      }
      return;
    }
    size_t count = dims.empty() ? 1 : dims.front(), shown = std::min(count, left);
    for (size_t n = 0; n < shown; ++n, next += type.blockBytes)
      text.append(n > 0, ' ').append(formatStoredElement(type, next));
    left -= shown;
    if (shown < count)
      text += "...";
  }
};

} // namespace

Words translateValues(const Words &values) {
  Words translated;
  for (const std::string &value : values)
    if (!value.starts_with('&'))
      translated.push_back(withPlace(quote(value), [&] { return translate(value); }));
  return translated;
}

std::vector<HostTensor> readInputs(const Session &session, const Words &values) {
  Words translated = translateValues(values);
  for (std::string &value : translated)
    if (lowercase(value) == "(null)" || lowercase(value) == "(ignored)")
      value = "0";
  std::vector<Port> ports = session.signature().inputs;
  for (Port &port : ports)
    port.takesEitherSign = true;
  return tools::readInputs(translated, ports);
}

std::vector<Port> resultPorts(const Session &session) {
  std::vector<Port> ports = session.signature().results;
  for (Port &port : ports)
    port.savesAsComplex = isComplex(port);
  return ports;
}

std::string formatResult(const Port &port, const HostTensor &tensor, size_t mostElements) {
  StoredShape shape = shapeOf(port, tensor);
  const StoredType &type = *shape.element;
  if (port.isScalar && tensor.shape().empty()) {
    // IREE's registers have 32 or 64 bits.
    std::string number = type.kind == StoredType::Bool
                             ? std::to_string(int(tensor.bytes().front()))
                             : formatStoredElement(type, tensor.element(0));
    return fmt::format("{}{}={}", type.kind == StoredType::Float ? 'f' : 'i',
                       type.blockBytes == 8 ? 64 : 32, number);
  }
  RowPrinter printer{type, tensor.bytes().data(), mostElements};
  printer.print(shape.dims);
  return fmt::format("hal.buffer_view\n{}={}", formatType(shape), printer.text);
}

} // namespace tensmith::tools::iree
