// Field numbers are those of onnx.proto.
#include "tools/iree/OnnxFile.h"

#include "runtime/base/Mapping.h"
#include "runtime/parameters/ParameterFile.h"
#include "tools/cli/FlagValues.h"
#include "tools/session/Handles.h"
#include "tools/support/OutputFile.h"
#include "tools/support/Text.h"

#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <deque>
#include <map>

namespace tensmith::tools::iree {
namespace {

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Tensor };

struct Nesting {
  Message outer;
  uint32_t field;
  Message inner;
};

/// Every way to a tensor.
constexpr Nesting kNestings[] = {
    {Message::Model, 7, Message::Graph},     {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},   {Message::Function, 11, Message::Attribute},
    {Message::Graph, 1, Message::Node},      {Message::Graph, 5, Message::Tensor},
    {Message::Node, 5, Message::Attribute},  {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},
};

constexpr uint32_t kModelGraph = 7, kModelNotes = 14, kGraphName = 2;
constexpr uint32_t kDims = 1, kDataType = 2, kRawData = 9, kExternalData = 13, kDataLocation = 14;
constexpr int kDeepest = 256;

/// By the number that the format gives each type. Zero where there is no fixed size.
constexpr uint8_t kElementBits[] = {0,  32,  8,  8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64,
                                    64, 128, 16, 8, 8,  8,  8,  4,  4, 4, 8,  2,  2};

struct Field {
  uint32_t number;
  /// With its key.
  std::string_view whole;
  /// The contents, if they have a length; or else the value, if it is a varint.
  std::optional<std::string_view> bytes;
  uint64_t integer = 0;
};

std::vector<Field> fieldsOf(std::string_view message) {
  std::vector<Field> fields;
  protozero::pbf_reader reader(message.data(), message.size());
  for (const char *begin = message.data(); reader.next(); begin = reader.data().data()) {
    Field &field = fields.emplace_back(Field{reader.tag()});
    if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      protozero::data_view view = reader.get_view();
      field.bytes.emplace(view.data(), view.size());
    } else if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      field.integer = reader.get_uint64();
    } else {
      reader.skip();
    }
    field.whole = {begin, reader.data().data()};
  }
  return fields;
}

std::string_view bytesOf(std::string_view message, uint32_t number) {
  std::string_view last;
  for (const Field &field : fieldsOf(message))
    if (field.number == number)
      last = field.bytes.value_or("");
  return last;
}

/// The pairs of key and value in a repeated field.
std::map<std::string_view, std::string_view> entriesOf(std::string_view message, uint32_t number) {
  std::map<std::string_view, std::string_view> entries;
  for (const Field &field : fieldsOf(message))
    if (field.number == number && field.bytes)
      entries[bytesOf(*field.bytes, 1)] = bytesOf(*field.bytes, 2);
  return entries;
}

std::string headerOf(uint32_t number, uint64_t length) {
  std::string header;
  for (uint64_t value : {uint64_t{number} << 3 | 2, length})
    protozero::add_varint_to_buffer(&header, value);
  return header;
}

std::string delimited(uint32_t number, std::string_view bytes) {
  return headerOf(number, bytes.size()).append(bytes);
}

std::string entry(uint32_t number, std::string_view key, std::string_view value) {
  return delimited(number, delimited(1, key) + delimited(2, value));
}

uint64_t sizeByShape(std::string_view tensor) {
  uint64_t bits = 1;
  auto multiply = [&](uint64_t factor) {
    if (__builtin_mul_overflow(bits, factor, &bits))
      fail("a tensor is too large");
  };
  for (const Field &field : fieldsOf(tensor)) {
    if (field.number == kDataType)
      multiply(field.integer < std::size(kElementBits) ? kElementBits[field.integer] : 0);
    else if (field.number == kDims && !field.bytes)
      multiply(field.integer);
    else if (field.number == kDims)
      for (const char *at = field.bytes->begin(); at != field.bytes->end();)
        multiply(protozero::decode_varint(&at, field.bytes->end()));
  }
  return bits / 8 + (bits % 8 != 0);
}

std::string_view mapInto(runtime::Mapping &mapping, const std::string &path) {
  if (mapping.bytes().empty())
    check(mapping.mapFile(path.c_str()).in("%s", path.c_str()).release());
  return {reinterpret_cast<const char *>(mapping.bytes().data()), mapping.bytes().size()};
}

/// Bytes to be written, which mostly still lie in the mapped files.
struct Pieces {
  std::vector<std::string_view> list;
  uint64_t size = 0;

  void add(std::string_view piece) {
    list.push_back(piece);
    size += piece.size();
  }
  void writeTo(OutputFile &file) const {
    file.requireRoom(size);
    for (std::string_view piece : list)
      file.write(piece);
  }
};

class Copier {
public:
  explicit Copier(const OnnxCopy &copy) : copy(copy) {}

  Pieces copyModel() {
    std::string_view bytes = open(copy.from), graph = bytesOf(bytes, kModelGraph);
    if (graph.empty())
      fail("the file is not an ONNX model");
    Pieces pieces = copyMessage(bytes, Message::Model, 0);
    pieces.add(keep(entry(kModelNotes, "tensmith.function", bytesOf(graph, kGraphName))));
    if (copy.parameterScope)
      pieces.add(keep(entry(kModelNotes, kParameterScopeNote, *copy.parameterScope)));
    return pieces;
  }

  void requireNotRead(const std::string &output) const {
    for (const auto &[path, mapping] : files)
      requireDifferentFiles(output, path);
  }

  /// If set, external tensors stay so, and are gathered in `data` for a file of this name.
  std::string dataName;
  Pieces data;

private:
  std::string_view keep(std::string bytes) { return written.emplace_back(std::move(bytes)); }

  std::string_view open(const std::string &path) { return mapInto(files[path], path); }

  Pieces copyMessage(std::string_view bytes, Message kind, int depth) {
    if (depth > kDeepest)
      fail("its graphs nest too deeply");
    if (kind == Message::Tensor)
      return copyTensor(bytes);
    Pieces pieces;
    for (const Field &field : fieldsOf(bytes)) {
      const Nesting *nesting = std::ranges::find_if(kNestings, [&](const Nesting &row) {
        return row.outer == kind && row.field == field.number;
      });
      Pieces inner;
      if (nesting != std::end(kNestings) && field.bytes)
        inner = copyMessage(*field.bytes, nesting->inner, depth + 1);
      if (!inner.list.empty())
        pieces.add(keep(headerOf(field.number, inner.size)));
      else
        pieces.add(field.whole);
      for (std::string_view piece : inner.list)
        pieces.add(piece);
    }
    return pieces;
  }

  Pieces copyTensor(std::string_view tensor) {
    std::vector<Field> fields = fieldsOf(tensor);
    bool isExternal = std::ranges::any_of(fields, [](const Field &field) {
      return field.number == kDataLocation && field.integer == 1;
    });
    Pieces pieces;
    for (const Field &field : fields)
      if (field.number != kExternalData && (field.number != kDataLocation || !dataName.empty()))
        pieces.add(field.whole);
    if (!isExternal)
      return pieces;
    std::string_view elements = externalElements(tensor);
    if (dataName.empty()) {
      pieces.add(keep(headerOf(kRawData, elements.size())));
      pieces.add(elements);
    } else {
      pieces.add(keep(entry(kExternalData, "location", dataName) +
                      entry(kExternalData, "offset", std::to_string(data.size)) +
                      entry(kExternalData, "length", std::to_string(elements.size()))));
      data.add(elements);
    }
    return pieces;
  }

  std::string_view externalElements(std::string_view tensor) {
    auto entries = entriesOf(tensor, kExternalData);
    std::string location(entries["location"]);
    std::ranges::replace(location, '\\', '/');
    if (!runtime::staysInFolder(location))
      fail("a tensor keeps its data at {}, which is not inside the model's folder",
           quote(location));
    auto number = [&](std::string_view key) -> uint64_t {
      std::string text(entries[key]);
      return text.empty() ? 0 : parseCount(fmt::format("a tensor's {}", key), text, 0, INT64_MAX);
    };
    uint64_t offset = number("offset"), length = number("length");
    if (length == 0)
      length = sizeByShape(tensor);
    std::string_view file = open(copy.dataFolder / location);
    if (offset + length > file.size())
      fail("a tensor needs {} bytes at offset {} of {}, which has only {}", length, offset,
           quote(location), file.size());
    return file.substr(offset, length);
  }

  const OnnxCopy &copy;
  std::map<std::string, runtime::Mapping> files;
  std::deque<std::string> written;
};

} // namespace

void writeOnnxCopy(const OnnxCopy &copy, const std::string &path) try {
  std::string dataPath = path + ".data";
  Copier copier(copy);
  Pieces model = withPlace(copy.from, [&] { return copier.copyModel(); });
  copier.requireNotRead(path);
  OutputFile file(path);
  if (model.size > INT32_MAX) {
    if (path.starts_with("/dev/") || path.starts_with("/proc/"))
      fail("{}: a model of more than 2 GiB must be beside its data, and go to a named file",
           copy.from);
    copier.requireNotRead(dataPath);
    copier.dataName = std::filesystem::path(dataPath).filename();
    model = copier.copyModel();
    OutputFile data(dataPath);
    copier.data.writeTo(data);
    data.commit();
  }
  model.writeTo(file);
  file.commit();
} catch (const protozero::exception &) {
  fail("{}: the file is not an ONNX model", copy.from);
}

std::optional<std::string> readOnnxNote(const std::string &path, std::string_view key) try {
  runtime::Mapping mapping;
  if (!std::filesystem::is_regular_file(path) || !mapping.mapFile(path.c_str()).ok())
    return std::nullopt;
  auto notes = entriesOf(mapInto(mapping, path), kModelNotes);
  return notes.contains(key) ? std::optional(std::string(notes[key])) : std::nullopt;
} catch (const protozero::exception &) {
  return std::nullopt;
}

} // namespace tensmith::tools::iree
