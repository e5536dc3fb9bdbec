#include "tools/values/ReadValues.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/Elements.h"
#include "tools/values/Npz.h"
#include "tools/values/TensorFile.h"
#include "tools/values/TensorText.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <random>

namespace tensmith::tools {
namespace {

bool isNumber(std::string_view text) {
  std::string copy(text);
  char *end = nullptr;
  (void)std::strtod(copy.c_str(), &end);
  return !copy.empty() && *end == '\0';
}

/// The text before the first "=", which is a type in a well-formed value.
std::string_view headOf(std::string_view text) { return trim(text.substr(0, text.find('='))); }

class ValueReader {
public:
  ValueReader(std::span<const Port> ports, std::string_view noun)
      : tensors(ports.size()), binder(ports, noun), ports(ports) {}

  void read(std::span<const std::string> values) {
    for (const std::string &value : values)
      readOne(value);
    for (auto &[path, file] : files)
      if (!file.isNpy() && !file.isNpz() && !file.atEnd())
        fmt::print(stderr, "warning: {} holds more bytes than were read; check the type\n", path);
  }

  std::vector<std::optional<HostTensor>> tensors;
  size_t ignoredCount = 0;
  PortBinder binder;

private:
  void readOne(std::string_view text) {
    auto [named, value] = binder.splitName(text);
    if (named && isType(ports[*named].name) && !isType(headOf(value)) && !isFileReference(value))
      fail("{0} is ambiguous, because {1} is named like a type; write {2}=TYPE=VALUES for it, and "
           "give the others by name",
           quote(trim(text)), binder.describe(*named), ports[*named].name);
    if (isFileReference(value))
      return readArrays(named, value);
    if (!named)
      refuseUnknownName(value);

    size_t port = binder.take(named);
    if (lowercase(value) == "(ignored)")
      ++ignoredCount;
    else
      tensors[port] = withPlace(binder.describe(port), [&, value = value] {
        return parseValue(value, ports[port].element);
      });
  }

  void refuseUnknownName(std::string_view value) const {
    std::string_view head = headOf(value);
    bool startsLikeShape = head.find_first_of("0123456789?&") == 0 && head.find('x') != head.npos;
    if (head.size() != value.size() && !isType(head) && !startsLikeShape)
      fail("{} is neither a name nor a type such as 2x3xf32; {}", quote(head),
           binder.describeAll());
  }

  HostTensor parseValue(std::string_view text, ElementType portElement) {
    std::string word = lowercase(text);
    if (text.empty())
      fail("the value is empty");
    if (text.starts_with('&') || word == "(null)")
      fail("a tensor is needed here, not {}", quote(text));
    if (isNumber(text) || word == "true" || word == "false")
      return parseElements({portElement}, text);

    size_t equals = text.find('=');
    if (equals == text.npos && (word.ends_with(".npy") || word.ends_with(".npz")))
      fail("to read a file, write @{}", text);
    if (auto parts = splitElements(text); !parts.empty() && std::ranges::all_of(parts, isNumber))
      fail("several numbers need a shape and a type in front, as in {}x{}=...", parts.size(),
           nameOf(portElement));

    TensorType type = parseType(headOf(text));
    std::string_view elements = equals == text.npos ? "" : trim(text.substr(equals + 1));
    if (!isFileReference(elements))
      return parseElements(type, elements);
    TensorFile &file = open(elements);
    if (file.isNpz() && lowercase(file.path()).ends_with(".npz"))
      fail("a .npz file has its own types; write @{} alone", file.path());
    if (!file.isNpy())
      return file.readRaw(type);
    HostTensor array = file.readArray();
    if (array.type() != type)
      fail("{} holds {}, not {}", file.path(), formatType(array.type()), formatType(type));
    return array;
  }

  void readArrays(std::optional<size_t> named, std::string_view reference) {
    TensorFile &file = open(reference);
    if (file.isNpz())
      return withPlace(file.path(), [&] { readArchive(named, NpzReader(file.path())); });
    if (!reference.starts_with('*'))
      return give(named, file.readArray());
    while (!file.atEnd())
      give(named, file.readArray());
  }

  void readArchive(std::optional<size_t> named, const NpzReader &archive) {
    const std::vector<std::string> &names = archive.names();
    bool anyMatched = false;
    for (const std::string &name : names)
      if (std::optional<size_t> port = binder.find(name); port && (!named || port == named)) {
        give(port, archive.read(name));
        anyMatched = true;
      }
    if (anyMatched)
      return;

    // np.savez calls the arrays that have no name arr_0, arr_1 and so on.
    auto isUnnamed = [](const std::string &name) { return name.starts_with("arr_"); };
    std::span listed(names.data(), std::min<size_t>(names.size(), 12));
    if (names.size() > 1 && (named || !std::ranges::all_of(names, isUnnamed)))
      fail("its arrays are named {}{}, but {}", fmt::join(listed, ", "),
           listed.size() < names.size() ? fmt::format(" and {} more", names.size() - listed.size())
                                        : "",
           named ? "it is given for " + binder.describe(*named) : binder.describeAll());
    for (const std::string &name : names)
      give(named, archive.read(name));
  }

  void give(std::optional<size_t> named, HostTensor tensor) {
    tensors[binder.take(named)] = std::move(tensor);
  }

  /// "@" starts at the beginning; "+" and "*" go on where the last read of that file stopped.
  TensorFile &open(std::string_view reference) {
    std::string path(trim(reference.substr(1)));
    if (reference.starts_with('@'))
      files.erase(path);
    return files.try_emplace(path, path).first->second;
  }

  std::span<const Port> ports;
  std::map<std::string, TensorFile> files;
};

HostTensor withElementTypeOf(const Port &port, HostTensor tensor) {
  if (tensor.elementType() == port.element)
    return tensor;
  if (isFloat(tensor.elementType()) || isFloat(port.element))
    fail("expected {}, got {}", formatType(port), formatType(tensor.type()));
  if (!port.takesEitherSign || storageBytes(tensor.elementType()) != storageBytes(port.element) ||
      port.element == ElementType::Bool)
    return convertIntegers(tensor, port.element);
  HostTensor sameBits({port.element, tensor.shape()});
  std::ranges::copy(tensor.bytes(), sameBits.bytes().begin());
  return sameBits;
}

HostTensor generate(const TensorType &type, size_t seed) {
  // Zero is a valid index, token and mask for any model.
  if (!isFloat(type.element))
    return parseElements(type, "0");
  HostTensor tensor(type);
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (size_t i = 0; i < tensor.elementCount(); ++i)
    storeFloat(type.element, uniform(random), tensor.element(i));
  return tensor;
}

} // namespace

bool isFileReference(std::string_view text) {
  return text.find_first_of("@+*") == 0 && !isNumber(splitElements(text).front());
}

std::vector<HostTensor> readInputs(std::span<const std::string> values,
                                   std::span<const Port> inputs, MissingInputs missing) {
  ValueReader reader(inputs, "input");
  reader.read(values);

  std::vector<HostTensor> tensors;
  std::vector<Port> absent;
  for (size_t i = 0; i < inputs.size(); ++i)
    withPlace(reader.binder.describe(i), [&] {
      std::optional<std::vector<int64_t>> shape = staticShape(inputs[i]);
      if (reader.tensors[i])
        tensors.push_back(withElementTypeOf(inputs[i], std::move(*reader.tensors[i])));
      else if (shape && missing == MissingInputs::Generate)
        tensors.push_back(generate({inputs[i].element, *shape}, i));
      else
        absent.push_back(inputs[i]);
    });
  if (!absent.empty())
    fail("missing {}{}: {}\ngive each with --input, as a file (@FILE.npy) or a value (2x3xf32=0.5)",
         countOf(absent.size(), "input"),
         missing == MissingInputs::Generate ? " of no fixed shape" : "", formatPorts(absent));
  return tensors;
}

std::vector<std::optional<HostTensor>> readExpectedResults(std::span<const std::string> values,
                                                           std::span<const Port> results) {
  ValueReader reader(results, "result");
  reader.read(values);
  size_t given = reader.ignoredCount +
                 std::ranges::count_if(reader.tensors, &std::optional<HostTensor>::has_value);
  if (!values.empty() && !reader.binder.anyNamed() && given != results.size())
    fail("{} for {}; give one each, with (ignored) to skip one, or give them by name; {}",
         countOf(given, "expected value"), countOf(results.size(), "result"),
         reader.binder.describeAll());
  return std::move(reader.tensors);
}

} // namespace tensmith::tools
