// Each parser of ours, as a function of bytes. Refusing them is fine; anything else is a find.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tensmith::fuzz {

void tryModule(std::string_view bytes);
void tryElf(std::string_view bytes);
void tryIrpa(std::string_view bytes);
void trySafetensors(std::string_view bytes);
void tryGguf(std::string_view bytes);
void tryNpy(std::string_view bytes);
void tryValues(std::string_view bytes);
void tryOnnx(std::string_view bytes);
void tryTflite(std::string_view bytes);
void tryStablehlo(std::string_view bytes);

/// One function's bytecode or the portable kernels, by `choice`. Empty unless the module is valid.
std::span<uint8_t> findCode(std::span<uint8_t> module, unsigned choice);

struct Target {
  std::string_view name;
  void (*attempt)(std::string_view bytes);
};

inline constexpr Target kTargets[] = {
    {"module", tryModule},
    // It differs in what is mutated.
    {"bytecode", tryModule},
    {"elf", tryElf},
    {"irpa", tryIrpa},
    {"safetensors", trySafetensors},
    {"gguf", tryGguf},
    {"npy", tryNpy},
    {"values", tryValues},
    {"onnx", tryOnnx},
    {"tflite", tryTflite},
    {"stablehlo", tryStablehlo},
};

/// What an input is said to be called, so that the files that it names are not found.
inline constexpr const char *kNowhere = "/nonexistent/input";

/// Reads every byte, for the sanitizer to check.
inline void touch(std::span<const std::byte> bytes) {
  for (const volatile std::byte &each : bytes)
    (void)std::byte(each);
}

} // namespace tensmith::fuzz
