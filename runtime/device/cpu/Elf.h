// ELF as this machine has it.
#pragma once

#include "runtime/base/Status.h"

#include <cstddef>
#include <cstdint>
#include <elf.h>
#include <span>
#include <type_traits>

namespace tensmith::runtime::elf {

inline constexpr bool kIs64Bit = sizeof(void *) == 8;

using Header = std::conditional_t<kIs64Bit, Elf64_Ehdr, Elf32_Ehdr>;
using Segment = std::conditional_t<kIs64Bit, Elf64_Phdr, Elf32_Phdr>;
using Section = std::conditional_t<kIs64Bit, Elf64_Shdr, Elf32_Shdr>;
using Symbol = std::conditional_t<kIs64Bit, Elf64_Sym, Elf32_Sym>;
/// The first has its addend in the place that it relocates.
using Rel = std::conditional_t<kIs64Bit, Elf64_Rel, Elf32_Rel>;
using Rela = std::conditional_t<kIs64Bit, Elf64_Rela, Elf32_Rela>;

struct Architecture {
  uint16_t machine;
  uint32_t relativeRelocation;
};

// Not every C library's header has these numbers.
#if defined(__x86_64__)
inline constexpr Architecture kHost = {62, 8};
#elif defined(__i386__)
inline constexpr Architecture kHost = {3, 8};
#elif defined(__aarch64__)
inline constexpr Architecture kHost = {183, 1027};
#elif defined(__arm__)
inline constexpr Architecture kHost = {40, 23};
#elif defined(__riscv)
inline constexpr Architecture kHost = {243, 3};
#else
/// No file matches it, but static and portable modules still run.
inline constexpr Architecture kHost = {0, 0};
#endif
inline constexpr uint32_t kPackedRelocations = 19; // SHT_RELR

/// TENSMITH_UNSUPPORTED if `file` is an ELF that this program cannot call. Anything else passes.
Status checkArchitecture(std::span<const std::byte> file);

} // namespace tensmith::runtime::elf
