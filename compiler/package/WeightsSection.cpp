#include "compiler/package/WeightsSection.h"

#include "format/FileHeader.h"
#include "format/KernelAbi.h"

#include "llvm/ADT/iterator_range.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace tensmith::package {

uint32_t WeightsSection::add(std::span<const std::byte> stored, uint64_t bytes) {
  auto [address, isNewAddress] = blobByAddress.try_emplace({stored.data(), stored.size()});
  if (isNewAddress)
    address->second = findOrAddBlob(stored);
  auto [ordinal, isNew] = ordinalByBlobAndSize.try_emplace({address->second, bytes}, table.size());
  if (isNew) {
    const Blob &blob = blobs[address->second];
    table.emplace_back(blob.offset, stored.size(), bytes, blob.checksum);
  }
  return ordinal->second;
}

size_t WeightsSection::findOrAddBlob(std::span<const std::byte> data) {
  uint64_t checksum = checksumOf(data);
  for (auto [_, index] : llvm::make_range(blobsByChecksum.equal_range(checksum))) {
    std::span other = blobs[index].data;
    if (other.size() == data.size() &&
        (data.empty() || std::memcmp(other.data(), data.data(), data.size()) == 0))
      return index;
  }
  blobsByChecksum.emplace(checksum, blobs.size());
  blobs.push_back({data, llvm::alignTo(end, kBufferAlignment), checksum});
  end = blobs.back().offset + data.size();
  return blobs.size() - 1;
}

void WeightsSection::write(const ByteSink &sink) const {
  static constexpr std::byte kPadding[kBufferAlignment] = {};
  uint64_t written = 0;
  for (const Blob &blob : blobs) {
    if (blob.offset > written)
      sink(std::span(kPadding, blob.offset - written));
    if (!blob.data.empty())
      sink(blob.data);
    written = blob.offset + blob.data.size();
  }
}

} // namespace tensmith::package
