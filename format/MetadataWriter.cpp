#include "format/MetadataWriter.h"

#include "format/FileHeader.h"
#include "format/KernelAbi.h"

#include <cstring>

namespace tensmith {

std::vector<std::byte> writeMetadata(const schema::ModuleT &module, uint64_t weightsBytes) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Module::Pack(builder, &module));

  FileHeader header;
  header.metadataBytes =
      builder.GetSize() + flatbuffers::PaddingBytes(builder.GetSize(), kBufferAlignment);
  header.weightsBytes = weightsBytes;

  std::vector<std::byte> bytes(sizeof header + header.metadataBytes);
  std::span metadata = std::span(bytes).subspan(sizeof header);
  std::memcpy(metadata.data(), builder.GetBufferPointer(), builder.GetSize());
  header.checksum = checksumOf(header, metadata);
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

} // namespace tensmith
