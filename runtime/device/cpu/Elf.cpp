#include "runtime/device/cpu/Elf.h"

#include <cstring>

namespace tensmith::runtime::elf {

Status checkArchitecture(std::span<const std::byte> file) {
  Header header;
  if (file.size() < sizeof header || std::memcmp(file.data(), ELFMAG, SELFMAG) != 0)
    return {};
  std::memcpy(&header, file.data(), sizeof header);
  if (header.e_machine != kHost.machine ||
      header.e_ident[EI_CLASS] != (kIs64Bit ? ELFCLASS64 : ELFCLASS32))
    return Status::error(TENSMITH_UNSUPPORTED, "needs a CPU of another architecture");
#if defined(__riscv_float_abi_single) || defined(__riscv_float_abi_double)
  // Code for a softer ABI would not preserve the float registers that this program counts on.
  constexpr uint32_t kFloatAbi = 6;
#ifdef __riscv_float_abi_double
  constexpr uint32_t kOwnFloatAbi = 4;
#else
  constexpr uint32_t kOwnFloatAbi = 2;
#endif
  if ((header.e_flags & kFloatAbi) < kOwnFloatAbi)
    return Status::error(TENSMITH_UNSUPPORTED, "needs a runtime with its floating-point ABI");
#endif
  return {};
}

} // namespace tensmith::runtime::elf
