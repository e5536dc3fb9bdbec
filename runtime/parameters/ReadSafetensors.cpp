#include "runtime/parameters/Json.h"
#include "runtime/parameters/Readers.h"
#include "runtime/parameters/StoredTypes.h"

namespace tensmith::runtime {
namespace {

constexpr size_t kHeaderOffset = sizeof(uint64_t);

std::string_view viewOf(const Array<char> &text) { return {text.data(), text.size()}; }

Status readTensor(const MappedParameters &file, uint64_t dataOffset, JsonReader &json,
                  std::string_view name) {
  Array<char> type;
  Array<int64_t> dims, range;
  TENSMITH_TRY(json.object([&](std::string_view key) {
    if (key == "dtype")
      return json.string(type);
    return key == "shape"          ? json.sizes(dims)
           : key == "data_offsets" ? json.sizes(range)
                                   : json.skip();
  }));
  Parameter tensor{.scope = file.scope, .name = name, .path = file.path};
  // A type that is newer than this reader can still be read as bytes.
  tensor.type = findStoredType(&StoredType::safetensors, viewOf(type));
  if (range.size() != 2 || range[0] > range[1] ||
      (tensor.type && bytesOf(*tensor.type, dims) != uint64_t(range[1] - range[0])))
    return Status::error(kBadFile, "the data_offsets of \"%.*s\" do not fit its type and shape",
                         TENSMITH_TEXT(name));
  tensor.bytes = range[1] - range[0];
  if (tensor.type)
    tensor.dims = dims;
  TENSMITH_TRY(file.locate(tensor, dataOffset, range[0]));
  TENSMITH_TRY(file.parameters.keep(tensor.name));
  TENSMITH_TRY(file.parameters.keep(tensor.dims));
  return file.parameters.add(tensor);
}

Status readShard(const MappedParameters &index, std::string_view path, FileMetadata &metadata) {
  MappedParameters shard{index.parameters, index.scope};
  TENSMITH_TRY(shard.openBeside(index, path));
  Status status = isSafetensors(shard.bytes) ? readSafetensors(shard, metadata)
                                             : Status::error(kBadFile, "not a safetensors file");
  return std::move(status).in("%.*s", TENSMITH_TEXT(path));
}

} // namespace

/// The format has no magic, but no header is 4 GiB long.
bool isSafetensors(std::string_view bytes) {
  uint64_t headerBytes = 0;
  return readAt(bytes, 0, headerBytes) && headerBytes <= UINT32_MAX &&
         bytes.substr(kHeaderOffset).starts_with('{');
}

Status readSafetensors(const MappedParameters &file, FileMetadata &metadata) {
  metadata.format = ParameterFormat::Safetensors;
  uint64_t headerBytes = 0;
  if (!readAt(file.bytes, 0, headerBytes) ||
      !fitsWithin(kHeaderOffset, headerBytes, file.bytes.size()))
    return cutOff();
  JsonReader json(file.bytes.substr(kHeaderOffset, headerBytes));
  return json.object([&](std::string_view name) {
    if (name != "__metadata__")
      return readTensor(file, kHeaderOffset + headerBytes, json, name);
    std::string_view value = json.rest();
    TENSMITH_TRY(json.skip());
    metadata.bytes = value.substr(0, value.size() - json.rest().size());
    return Status();
  });
}

/// {"weight_map": {NAME: FILE, ...}}. Each file lists its own tensors again.
Status readShardIndex(const MappedParameters &file, FileMetadata &metadata) {
  JsonReader json(file.bytes);
  Array<Array<char>> shards;
  auto readEntry = [&](std::string_view) {
    Array<char> path;
    TENSMITH_TRY(json.string(path));
    if (std::ranges::count(shards, viewOf(path), viewOf) > 0)
      return Status();
    TENSMITH_TRY(readShard(file, viewOf(path), metadata));
    return shards.append(std::move(path));
  };
  TENSMITH_TRY(json.object([&](std::string_view key) {
    return key == "weight_map" ? json.object(readEntry) : json.skip();
  }));
  if (shards.size() == 0)
    return Status::error(kBadFile, "the file is JSON, but has no \"weight_map\" of shards");
  return {};
}

} // namespace tensmith::runtime
