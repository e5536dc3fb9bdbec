// The primitive encodings of MLIR's bytecode. Every read is checked against the end.
#pragma once

#include "compiler/import/program/Program.h"

#include <bit>
#include <cstring>

namespace tensmith::program {

[[noreturn]] inline void failDamaged() { fail("the bytecode is damaged or cut short"); }

template <typename Table>
auto &checkedAt(Table &table, uint64_t index) {
  if (index >= std::size(table))
    failDamaged();
  return table[index];
}

struct ByteReader {
  std::string_view rest;

  std::string_view take(uint64_t size) {
    if (size > rest.size())
      failDamaged();
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }
  uint8_t byte() { return take(1)[0]; }

  /// The trailing zeros of the first byte count the bytes that follow.
  uint64_t number() {
    uint64_t value = 0;
    int extra = rest.empty() ? 0 : std::countr_zero(static_cast<uint8_t>(rest[0]));
    std::string_view bytes = take(extra + 1).substr(extra == 8);
    std::memcpy(&value, bytes.data(), bytes.size());
    return extra == 8 ? value : value >> (extra + 1);
  }
  int64_t signedNumber() {
    uint64_t zigzag = number();
    return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
  }
  std::pair<uint64_t, bool> numberAndFlag() {
    uint64_t both = number();
    return {both >> 1, both & 1};
  }
  /// Of items that follow, each of which takes a byte or more.
  size_t count() {
    uint64_t value = number();
    if (value > rest.size())
      failDamaged();
    return value;
  }
  std::string_view blob() { return take(number()); }

  /// A section's kind and contents.
  std::pair<uint8_t, std::string_view> section() {
    constexpr uint8_t kAligned = 0x80;
    constexpr char kPadding = '\xcb';
    uint8_t header = byte();
    uint64_t size = number();
    if (header & kAligned) {
      number();
      take(rest.find_first_not_of(kPadding));
    }
    return {header & ~kAligned, take(size)};
  }
};

} // namespace tensmith::program
