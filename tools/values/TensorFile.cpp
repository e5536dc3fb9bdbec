#include "tools/values/TensorFile.h"

#include "tools/support/Error.h"
#include "tools/values/Npy.h"
#include "tools/values/Npz.h"

#include <cerrno>
#include <cstring>

namespace tensmith::tools {

TensorFile::TensorFile(std::string path)
    : filePath(std::move(path)), file(std::fopen(filePath.c_str(), "rb"), std::fclose),
      head(kNpyMagic.size(), '\0') {
  if (filePath.empty())
    fail("the file's name is missing");
  withPlace(filePath, [&] {
    if (!file)
      fail("cannot read: {}", std::strerror(errno));
    head.resize(readFromFile(head.data(), head.size()));
  });
}

bool TensorFile::isNpy() const { return head == kNpyMagic; }
bool TensorFile::isNpz() const { return head.starts_with(kNpzMagic); }

bool TensorFile::atEnd() {
  return headUsed == head.size() && std::ungetc(std::fgetc(file.get()), file.get()) == EOF;
}

HostTensor TensorFile::readArray() {
  return withPlace(filePath, [&] { return readNpy([&](auto bytes) { return read(bytes); }); });
}

HostTensor TensorFile::readRaw(const TensorType &type) {
  return withPlace(filePath, [&] {
    HostTensor tensor(type);
    if (size_t found = read(tensor.bytes()); found != tensor.bytes().size())
      fail("{} needs {} bytes, and only {} are there", formatType(type), tensor.bytes().size(),
           found);
    return tensor;
  });
}

size_t TensorFile::read(std::span<std::byte> bytes) {
  size_t fromHead = head.copy(reinterpret_cast<char *>(bytes.data()), bytes.size(), headUsed);
  headUsed += fromHead;
  return fromHead + readFromFile(bytes.data() + fromHead, bytes.size() - fromHead);
}

size_t TensorFile::readFromFile(void *data, size_t size) {
  size_t count = std::fread(data, 1, size, file.get());
  if (std::ferror(file.get()))
    fail("cannot read: {}", std::strerror(errno));
  return count;
}

} // namespace tensmith::tools
