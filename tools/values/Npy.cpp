#include "tools/values/Npy.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/TensorText.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace tensmith::tools {
namespace {

constexpr size_t kLongestHeaderBytes = 1 << 20;

/// NumPy's name for the type, without a byte order.
std::string typeCode(ElementType type) {
  // NumPy has no bf16; ml_dtypes saves it as two opaque bytes.
  if (type == ElementType::BF16)
    return "V2";
  char kind = isFloat(type) ? 'f' : isSigned(type) ? 'i' : isUnsigned(type) ? 'u' : 'b';
  return fmt::format("{}{}", kind, storageBytes(type));
}

ElementType parseTypeCode(std::string_view descr) {
  std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (size_t i = 0; i < kElementTypeCount; ++i)
    if (code == typeCode(static_cast<ElementType>(i)))
      return static_cast<ElementType>(i);
  if (code.starts_with('O'))
    fail("the array holds pickled Python objects; save an array of numbers");
  fail("NumPy type {} is not supported", quote(descr));
}

/// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class Header {
public:
  explicit Header(std::string literal) : text(std::move(literal)) {
    std::ranges::replace(text, '"', '\'');
  }

  std::string_view descr() const {
    if (valueOf("descr").starts_with('['))
      fail("the array has named fields; save one field as a plain array");
    return enclosed("descr", '\'', '\'');
  }

  bool isFortranOrder() const {
    std::string_view value = valueOf("fortran_order");
    if (!value.starts_with("True") && !value.starts_with("False"))
      failAt("fortran_order");
    return value.starts_with("True");
  }

  std::vector<int64_t> shape() const {
    std::vector<std::string_view> parts = split(enclosed("shape", '(', ')'), ",");
    if (parts.back().empty())
      parts.pop_back();
    std::vector<int64_t> shape;
    for (std::string_view part : parts) {
      // Python 2 wrote long integers as 3L.
      std::optional<int64_t> size = parseSize(part.substr(0, part.size() - part.ends_with('L')));
      if (!size)
        failAt("shape");
      shape.push_back(*size);
    }
    return shape;
  }

private:
  [[noreturn]] static void failAt(std::string_view key) {
    fail("the .npy header has no valid '{}'", key);
  }

  std::string_view valueOf(std::string_view key) const {
    size_t colon = text.find(':', text.find(fmt::format("'{}'", key)));
    if (colon == text.npos)
      failAt(key);
    return trim(std::string_view(text).substr(colon + 1));
  }

  std::string_view enclosed(std::string_view key, char open, char close) const {
    std::string_view value = valueOf(key);
    size_t end = value.find(close, 1);
    if (!value.starts_with(open) || end == value.npos)
      failAt(key);
    return value.substr(1, end - 1);
  }

  std::string text;
};

Header readHeader(const ByteSource &source) {
  std::string magic(kNpyMagic.size(), '\0');
  magic.resize(source(std::as_writable_bytes(std::span(magic))));
  if (magic.empty())
    fail("there is no array to read");
  if (magic != kNpyMagic)
    fail("not a .npy or .npz file; raw bytes need a type, as in 2x3xf32=@FILE");

  auto read = [&](void *data, size_t size) {
    if (source({static_cast<std::byte *>(data), size}) != size)
      fail("the .npy header is cut off");
  };
  uint8_t version[2];
  read(version, sizeof version);
  if (version[0] < 1 || version[0] > 3)
    fail(".npy version {}.{} is not supported", version[0], version[1]);
  uint32_t length = 0;
  read(&length, version[0] == 1 ? 2 : 4);
  if (length > kLongestHeaderBytes)
    fail("the .npy header claims to be {} long", formatBytes(length));
  std::string text(length, '\0');
  read(text.data(), length);
  return Header(std::move(text));
}

/// `columnMajor` holds its elements with the first axis varying fastest.
HostTensor toRowMajor(const HostTensor &columnMajor, bool isComplex) {
  HostTensor result(columnMajor.type());
  std::span shape(result.shape().data(), result.shape().size() - isComplex);
  size_t parts = isComplex ? 2 : 1;
  for (size_t index = 0; index < result.elementCount() / parts; ++index) {
    size_t from = 0;
    for (size_t rest = index, axis = shape.size(); axis-- > 0; rest /= shape[axis])
      from = from * shape[axis] + rest % shape[axis];
    std::memcpy(result.element(index * parts), columnMajor.element(from * parts),
                parts * storageBytes(result.elementType()));
  }
  return result;
}

} // namespace

NpyLayout readNpyLayout(const ByteSource &source) {
  Header header = readHeader(source);
  bool isFortranOrder = header.isFortranOrder();
  std::string_view descr = header.descr();
  bool isComplex = descr.ends_with("c8") || descr.ends_with("c16");
  TensorType type{parseTypeCode(!isComplex             ? descr
                                : descr.ends_with('8') ? "f4"
                                                       : "f8"),
                  header.shape()};
  if (isComplex)
    type.shape.push_back(2);
  return {type, isComplex, descr.starts_with('>'), isFortranOrder};
}

HostTensor readNpy(const ByteSource &source) {
  NpyLayout layout = readNpyLayout(source);
  HostTensor tensor(layout.type);
  if (size_t found = source(tensor.bytes()); found != tensor.bytes().size())
    fail("cut off: {} needs {} bytes, and only {} follow the header", formatType(tensor.type()),
         tensor.bytes().size(), found);

  if (layout.isBigEndian)
    for (size_t i = 0; i < tensor.elementCount(); ++i)
      std::reverse(tensor.element(i), tensor.element(i + 1));
  // NumPy takes any byte but 0 for true, and the arrays of Pillow's masks hold 255.
  if (tensor.elementType() == ElementType::Bool)
    for (std::byte &element : tensor.bytes())
      element = std::byte(element != std::byte{0});
  if (layout.isFortranOrder)
    return toRowMajor(tensor, layout.isComplex);
  return tensor;
}

std::string npyHeader(TensorType type, bool isComplex) {
  std::string code = typeCode(type.element);
  if (isComplex) {
    code = fmt::format("c{}", 2 * storageBytes(type.element));
    type.shape.pop_back();
  }
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 storageBytes(type.element) == 1 ? '|' : '<', code,
                                 fmt::join(type.shape, ", "), type.shape.size() == 1 ? "," : "");
  // Spaces and a newline pad the header, so that the data can be mapped aligned.
  constexpr size_t kAlignment = 64, kPrefixBytes = 10;
  text.append(kAlignment - 1 - (kPrefixBytes + text.size()) % kAlignment, ' ').push_back('\n');
  const std::string versionAndLength = {1, 0, char(text.size()), char(text.size() >> 8)};
  return std::string(kNpyMagic) + versionAndLength + text;
}

} // namespace tensmith::tools
