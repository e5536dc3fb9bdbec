#include "tools/values/Npz.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/Npy.h"

#include <zip.h>

#include <algorithm>

namespace tensmith::tools {
namespace {

constexpr std::string_view kSuffix = ".npy";

size_t readEntry(zip_file_t *entry, std::span<std::byte> bytes) {
  // Older versions of libzip miscount when asked to decompress 4 GiB at once.
  constexpr size_t kPieceBytes = 1 << 20;
  size_t done = 0;
  while (done < bytes.size()) {
    zip_int64_t count = zip_fread(entry, &bytes[done], std::min(bytes.size() - done, kPieceBytes));
    if (count < 0)
      fail("the archive is damaged: {}", zip_file_strerror(entry));
    if (count == 0)
      break;
    done += count;
  }
  return done;
}

} // namespace

NpzReader::NpzReader(const std::string &path)
    : archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
  if (!archive)
    fail("the .npz archive is cut off or damaged, or is not a regular file");
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char *entry = zip_get_name(archive.get(), i, 0);
    if (std::string_view name = entry ? entry : ""; name.ends_with(kSuffix))
      arrayNames.emplace_back(name.substr(0, name.size() - kSuffix.size()));
  }
  if (arrayNames.empty())
    fail("the zip archive holds no NumPy array");
}

HostTensor NpzReader::read(const std::string &name) const {
  return withPlace("array " + quote(name), [&] {
    std::unique_ptr<zip_file_t, int (*)(zip_file_t *)> entry(
        zip_fopen(archive.get(), (name + std::string(kSuffix)).c_str(), 0), zip_fclose);
    if (!entry)
      fail("{}", zip_strerror(archive.get()));
    auto source = [&](std::span<std::byte> bytes) { return readEntry(entry.get(), bytes); };
    HostTensor tensor = readNpy(source);
    // The checksum is only compared on reading past the end.
    if (std::byte extra[1]; source(extra) != 0)
      fail("the archive is damaged: more bytes follow the array");
    return tensor;
  });
}

} // namespace tensmith::tools
