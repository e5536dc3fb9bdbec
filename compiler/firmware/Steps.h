// The steps of firmware::write.
#pragma once

#include "compiler/package/Package.h"
#include "compiler/target/cpu/Processor.h"

#include <optional>

namespace tensmith::firmware {

/// Makes a host program ask each time for the most that it ever needs of a workspace or of scratch
/// memory, so that each is allocated once. Gives what those, its globals and its splats take of an
/// arena, or nothing if that depends on the inputs.
std::optional<uint64_t> fixMemory(mlir::ModuleOp host);

struct VariantCode {
  std::vector<std::byte> object;
  std::vector<std::string> kernelNames;
};

/// Its only global symbol is `PREFIX_model`, a tensmith_static_module.
std::vector<std::byte> writeObject(const std::string &prefix, std::span<const std::byte> module,
                                   std::span<const VariantCode> variants,
                                   const cpu::Processor &processor);

std::string writeHeader(const std::string &prefix, const package::Package &package,
                        std::optional<uint64_t> arenaBytes);

} // namespace tensmith::firmware
