#include "compiler/firmware/Firmware.h"

#include "compiler/firmware/Steps.h"
#include "format/FileHeader.h"
#include "format/KernelAbi.h"
#include "runtime/vm/Footprint.h"

namespace tensmith::firmware {

void write(package::Package package, const CompileOptions &options, const ByteSink &sink) {
  std::vector<VariantCode> code;
  std::vector<std::optional<uint64_t>> tensorBytes;
  for (package::Variant &variant : package.variants) {
    code.push_back({std::exchange(variant.executable, {}), variant.kernelNames});
    tensorBytes.push_back(fixMemory(variant.host));
  }
  std::vector<std::byte> module;
  package::writeModule(package, [&](auto bytes) { llvm::append_range(module, bytes); });

  std::optional<uint64_t> arenaBytes;
  if (package.parameters.empty() && !llvm::is_contained(tensorBytes, std::nullopt)) {
    const schema::Module &metadata = *schema::GetModule(module.data() + sizeof(FileHeader));
    for (auto [n, bytes] : llvm::enumerate(tensorBytes)) {
      uint64_t tables = runtime::bookkeepingBytes(metadata, *metadata.variants()->Get(n));
      arenaBytes = std::max(arenaBytes.value_or(0), *bytes + tables + kBufferAlignment);
    }
  }

  llvm::StringRef name = llvm::StringRef(options.targets.front()).trim().split(':').second;
  const std::string &prefix = options.staticPrefix;
  options.exportStatic(writeObject(prefix, module, code, cpu::findProcessors(name.lower()).back()),
                       writeHeader(prefix, package, arenaBytes));
  sink(module);
}

} // namespace tensmith::firmware
