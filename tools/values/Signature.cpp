#include "tools/values/Signature.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/TensorText.h"

namespace tensmith::tools {

std::string formatType(const Port &port) {
  std::string text;
  for (const std::string &dimension : port.dimensions)
    text += parseSize(dimension) || dimension == "?" ? dimension + "x" : "{" + dimension + "}x";
  return text.append(nameOf(port.element));
}

std::string formatPorts(std::span<const Port> ports) {
  constexpr size_t kMostListed = 12;
  std::string text;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (i == kMostListed)
      return fmt::format("{} and {} more", text, ports.size() - i);
    text += fmt::format("{}{}: {}", i ? ", " : "", ports[i].name, formatType(ports[i]));
  }
  return text;
}

std::optional<std::vector<int64_t>> staticShape(const Port &port) {
  std::vector<int64_t> shape;
  for (const std::string &dimension : port.dimensions) {
    std::optional<int64_t> size = parseSize(dimension);
    if (!size)
      return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

PortBinder::Spelling PortBinder::splitName(std::string_view text) const {
  // A name may itself hold "=", so the longest one wins.
  Spelling spelling{std::nullopt, trim(text)};
  for (size_t equals = text.find('='); equals != text.npos; equals = text.find('=', equals + 1))
    if (std::optional<size_t> port = find(trim(text.substr(0, equals))))
      spelling = {port, trim(text.substr(equals + 1))};
  return spelling;
}

std::optional<size_t> PortBinder::find(std::string_view name) const {
  for (size_t i = 0; i < ports.size(); ++i)
    if (ports[i].name == name)
      return i;
  return std::nullopt;
}

size_t PortBinder::take(std::optional<size_t> named) {
  if (!named && position == ports.size())
    fail("too many values for {}; {}", countOf(ports.size(), noun), describeAll());
  size_t port = named.value_or(position);
  if (taken[port])
    fail("{} is given twice{}", describe(port),
         named && port >= position ? "" : ", by name and by position");
  taken[port] = true;
  ++(named ? namedCount : position);
  return port;
}

std::string PortBinder::describe(size_t port) const {
  return fmt::format("{} {}", noun, quote(ports[port].name));
}

std::string PortBinder::describeAll() const {
  if (ports.empty())
    return fmt::format("there are no {}s", noun);
  return fmt::format("the {}{} {}", noun, ports.size() == 1 ? " is" : "s are", formatPorts(ports));
}

} // namespace tensmith::tools
