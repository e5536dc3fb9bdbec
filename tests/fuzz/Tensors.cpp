#include "runtime/parameters/Readers.h"
#include "tests/fuzz/Targets.h"
#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/Npy.h"
#include "tools/values/ReadValues.h"
#include "tools/values/TensorText.h"

namespace tensmith::fuzz {
namespace {

using namespace runtime;

constexpr size_t kShownElements = 16;

/// The readers get the bytes themselves, since a sanitizer does not watch the end of a mapping.
void tryParameters(std::string_view bytes,
                   Status (*read)(const MappedParameters &, FileMetadata &)) {
  Parameters parameters;
  FileMetadata metadata;
  ParameterIndex index;
  if (!read({parameters, "", kNowhere, bytes}, metadata).ok() ||
      !index.build(parameters.all()).ok())
    return;
  touch(std::as_bytes(std::span(metadata.bytes)));
  for (const Parameter &parameter : parameters.all()) {
    for (std::string_view text : {parameter.name, parameter.externalPath, parameter.blob})
      touch(std::as_bytes(std::span(text)));
    touch(parameter.stored);
    if (!index.find("", parameter.name))
      std::abort();
    (void)checkParameter(parameter, ElementType::F32, parameter.dims, parameter.bytes);
  }
}

/// A few bytes can rightly ask for a large tensor, so a refusal for lack of memory is no find.
void tryTensors(const std::function<std::vector<tools::HostTensor>()> &read) {
  try {
    for (const tools::HostTensor &tensor : read())
      tools::formatTensor(tensor, kShownElements);
  } catch (const tools::Error &) {   // NOLINT(bugprone-empty-catch)
  } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch)
  }
}

} // namespace

void tryIrpa(std::string_view bytes) {
  if (bytes.starts_with("IRPA"))
    tryParameters(bytes, [](const auto &file, auto &) { return readIrpa(file); });
}

void trySafetensors(std::string_view bytes) {
  if (isSafetensors(bytes) || bytes.starts_with('{'))
    tryParameters(bytes, isSafetensors(bytes) ? readSafetensors : readShardIndex);
}

void tryGguf(std::string_view bytes) {
  if (bytes.starts_with("GGUF"))
    tryParameters(bytes, readGguf);
}

void tryNpy(std::string_view bytes) {
  tryTensors([&] {
    std::vector<tools::HostTensor> tensors;
    tensors.push_back(tools::readNpy([&](std::span<std::byte> wanted) {
      size_t count = bytes.copy(reinterpret_cast<char *>(wanted.data()), wanted.size());
      bytes.remove_prefix(count);
      return count;
    }));
    return tensors;
  });
}

/// A line is a value. The first byte picks the inputs' type.
void tryValues(std::string_view bytes) {
  // A path could name a file that never ends.
  if (bytes.empty() || bytes.find('/') != bytes.npos)
    return;
  auto type = ElementType(uint8_t(bytes[0]) % kElementTypeCount);
  const tools::Port ports[] = {{"x", type, {"2", "n"}}, {"f32", ElementType::F32, {}}};
  std::vector<std::string_view> lines = tools::split(bytes.substr(1), "\n");
  std::vector<std::string> values(lines.begin(), lines.end());
  tryTensors([&] { return tools::readInputs(values, ports, tools::MissingInputs::Generate); });
}

} // namespace tensmith::fuzz
