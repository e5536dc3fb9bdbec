#include "runtime/parameters/Readers.h"
#include "runtime/parameters/StoredTypes.h"

#include <bit>
#include <cinttypes>

namespace tensmith::runtime {
namespace {

class GgufReader {
public:
  explicit GgufReader(const MappedParameters &file) : file(file) {}

  Status readFile(FileMetadata &metadata) {
    metadata.format = ParameterFormat::Gguf;
    uint32_t magic = 0, version = 0;
    uint64_t tensorCount = 0;
    TENSMITH_TRY(read(magic, version, tensorCount, metadata.count));
    if (version != 2 && version != 3)
      return Status::error(TENSMITH_UNSUPPORTED, "%s GGUF files are not supported",
                           version > UINT16_MAX ? "big-endian"
                           : version < 2        ? "version 1"
                                                : "these newer");
    size_t start = position;
    for (uint64_t n = 0; n < metadata.count; ++n)
      TENSMITH_TRY(readKeyAndValue(metadata));
    metadata.bytes = file.bytes.substr(start, position - start);

    // Offsets count from the end of the records.
    Array<Parameter> tensors;
    for (uint64_t n = 0; n < tensorCount; ++n)
      TENSMITH_TRY(readTensor(tensors));
    for (Parameter &tensor : tensors) {
      TENSMITH_TRY(file.locate(tensor, roundUp(position, metadata.alignment), tensor.offset));
      TENSMITH_TRY(file.parameters.add(tensor));
    }
    return {};
  }

private:
  static constexpr uint32_t kU32 = 4, kString = 8, kArray = 9;
  /// By the number of a value's type.
  static constexpr uint8_t kValueBytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

  template <typename... Numbers>
  Status read(Numbers &...numbers) {
    auto readOne = [&](auto &number) {
      return readAt(file.bytes, std::exchange(position, position + sizeof number), number);
    };
    return (readOne(numbers) && ...) ? Status() : cutOff();
  }

  Status skip(uint64_t count, size_t bytesEach) {
    if (count > (file.bytes.size() - position) / bytesEach)
      return cutOff();
    position += count * bytesEach;
    return {};
  }

  Status readString(std::string_view &text) {
    uint64_t length = 0;
    TENSMITH_TRY(read(length));
    text = file.bytes.substr(position, length);
    return skip(length, 1);
  }

  Status skipValues(uint32_t type, uint64_t count, int depth = 0) {
    constexpr int kDeepest = 16;
    if (depth == kDeepest)
      return Status::error(kBadFile, "its metadata is nested more than %d deep", kDeepest);
    if (type >= std::size(kValueBytes))
      return Status::error(kBadFile, "its metadata has a value of an unknown type");
    if (type != kString && type != kArray)
      return skip(count, kValueBytes[type]);
    for (uint64_t n = 0; n < count; ++n) {
      uint32_t memberType = 0;
      uint64_t length = 0;
      TENSMITH_TRY(type == kString ? read(length) : read(memberType, length));
      TENSMITH_TRY(skipValues(memberType, length, depth + 1));
    }
    return {};
  }

  Status readKeyAndValue(FileMetadata &metadata) {
    std::string_view key;
    uint32_t type = 0;
    TENSMITH_TRY(readString(key));
    TENSMITH_TRY(read(type));
    if (key != "general.alignment")
      return skipValues(type, 1);
    TENSMITH_TRY(read(metadata.alignment));
    if (type != kU32 || !std::has_single_bit(metadata.alignment))
      return Status::error(kBadFile, "its general.alignment is not a power of two");
    return {};
  }

  Status readTensor(Array<Parameter> &tensors) {
    Parameter tensor{.scope = file.scope, .path = file.path};
    uint32_t rank = 0, type = 0;
    TENSMITH_TRY(readString(tensor.name));
    TENSMITH_TRY(read(rank));
    Array<int64_t> dims;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      TENSMITH_TRY(dims.append(0));
      TENSMITH_TRY(read(dims[axis]));
    }
    std::ranges::reverse(dims);
    TENSMITH_TRY(read(type, tensor.offset));

    auto found = std::ranges::find(storedTypes(), int64_t{type}, &StoredType::gguf);
    if (found == storedTypes().end())
      return Status::error(TENSMITH_UNSUPPORTED, "tensor \"%.*s\" has the unknown type %" PRIu32,
                           TENSMITH_TEXT(tensor.name), type);
    std::optional<uint64_t> bytes = bytesOf(*found, dims);
    if (!bytes)
      return Status::error(kBadFile, "tensor \"%.*s\" has an impossible shape for type %s",
                           TENSMITH_TEXT(tensor.name), found->name);
    tensor.type = &*found;
    tensor.bytes = *bytes;
    tensor.dims = dims;
    TENSMITH_TRY(file.parameters.keep(tensor.dims));
    return tensors.append(tensor);
  }

  const MappedParameters &file;
  size_t position = 0;
};

} // namespace

Status readGguf(const MappedParameters &file, FileMetadata &metadata) {
  return GgufReader(file).readFile(metadata);
}

} // namespace tensmith::runtime
