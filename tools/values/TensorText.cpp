#include "tools/values/TensorText.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/Elements.h"

#include <algorithm>
#include <charconv>

namespace tensmith::tools {
namespace {

ElementType parseElementType(std::string_view text) {
  std::string name = lowercase(text);
  // Our iN is signed, so siN is the same type.
  if (name.starts_with("si"))
    name.erase(0, 1);
  std::string known;
  for (size_t i = 0; i < kElementTypeCount; ++i) {
    if (name == lowercase(kElementTypes[i].name))
      return static_cast<ElementType>(i);
    known += fmt::format(" {}", kElementTypes[i].name);
  }
  fail("{} is not an element type; the types are{}", quote(text), known);
}

/// How many of the bracketed axes (all but the outermost) start a new group at `index`.
size_t groupsStartingAt(const std::vector<int64_t> &shape, size_t index) {
  size_t groups = 0;
  for (size_t axis = shape.size(); axis > 1 && index % shape[axis - 1] == 0; --axis, ++groups)
    index /= shape[axis - 1];
  return groups;
}

} // namespace

std::optional<int64_t> parseSize(std::string_view text) {
  int64_t size = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0)
    return std::nullopt;
  return size;
}

TensorType parseType(std::string_view text) {
  std::vector<std::string_view> parts = split(text, "xX");
  TensorType type{parseElementType(parts.back())};
  parts.pop_back();
  for (std::string_view part : parts) {
    std::optional<int64_t> size = parseSize(part);
    if (!size)
      fail("{} in {} is not the size of a dimension", quote(part), quote(trim(text)));
    type.shape.push_back(*size);
  }
  return type;
}

bool isType(std::string_view text) {
  try {
    parseType(text);
    return true;
  } catch (const Error &) {
    return false;
  }
}

std::vector<std::string_view> splitElements(std::string_view text) {
  std::vector<std::string_view> elements = split(text, " \t\r\n,[]");
  std::erase(elements, "");
  return elements;
}

HostTensor parseElements(const TensorType &type, std::string_view text) {
  std::vector<std::string_view> elements = splitElements(text);
  if (elements.size() <= 1) {
    std::vector<std::byte> splat(storageBytes(type.element));
    if (!elements.empty())
      parseElement(type.element, elements.front(), splat.data());
    return filledWith(type, splat);
  }
  HostTensor tensor(type);
  // A wrong separator or a stray word also spoils the count, and is the better thing to name.
  for (size_t i = 0; i < std::min(elements.size(), tensor.elementCount()); ++i)
    parseElement(type.element, elements[i], tensor.element(i));
  if (elements.size() != tensor.elementCount())
    fail("{} has {}, but {} are given", formatType(type), countOf(tensor.elementCount(), "element"),
         elements.size());
  return tensor;
}

std::string formatTensor(const HostTensor &tensor, size_t mostElements) {
  std::string text = formatType(tensor.type()) + "=";
  size_t shown = std::min(tensor.elementCount(), mostElements);
  size_t open = 0;
  for (size_t i = 0; i < shown; ++i) {
    size_t opening = groupsStartingAt(tensor.shape(), i);
    size_t closing = groupsStartingAt(tensor.shape(), i + 1);
    if (opening == 0 && i > 0)
      text += ' ';
    text.append(opening, '[');
    text += formatElement(tensor.elementType(), tensor.element(i));
    text.append(closing, ']');
    open += opening - closing;
  }
  if (shown < tensor.elementCount())
    text.append("...").append(open, ']');
  return text;
}

} // namespace tensmith::tools
