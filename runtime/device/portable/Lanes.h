// The portable instructions that touch only registers. Each has a result for any bits.
//
// The loops take 16 bytes a step, which a compiler turns into its processor's vectors.
#pragma once

#include "format/PortableCode.h"
#include "runtime/base/Half.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>

namespace tensmith::runtime::portable {

using namespace tensmith::portable;

/// Element `index` of aligned memory that holds any type.
template <typename T>
T get(const std::byte *memory, size_t index = 0) {
  T value;
  std::memcpy(&value, std::assume_aligned<alignof(T)>(memory + index * sizeof value), sizeof value);
  return value;
}

template <typename T>
void put(std::byte *memory, size_t index, const T &value) {
  std::memcpy(std::assume_aligned<alignof(T)>(memory + index * sizeof value), &value, sizeof value);
}

/// An instruction, and the frame that it runs on. It is small enough to be passed in registers.
struct Instruction {
  const uint32_t *words;
  std::byte *frame;

  Head head() const { return std::bit_cast<Head>(*words); }
  size_t lanes() const { return head().lanes; }
  uint32_t word(size_t field) const { return words[1 + field]; }
  std::byte *operator[](size_t field) const { return frame + word(field); }
  template <Op op>
  const uint32_t *next() const {
    constexpr size_t kWords = wordsOf(op);
    return words + kWords;
  }

  /// Sets each lane of the first register from those of the others, and gives the next instruction.
  template <typename Result, typename... Operands>
  [[gnu::always_inline]] const uint32_t *each(auto function) const {
    constexpr size_t kStep = 16 / std::max({sizeof(Result), sizeof(Operands)...});
    run<Result, Operands...>(function, std::index_sequence_for<Operands...>(),
                             std::make_index_sequence<kStep>());
    return words + 2 + sizeof...(Operands);
  }

  template <typename Result, typename... Operands, size_t... n, size_t... step>
  [[gnu::always_inline]] void run(auto function, std::index_sequence<n...>,
                                  std::index_sequence<step...>) const {
    std::byte *result = (*this)[0];
    [[maybe_unused]] std::array<std::byte *, sizeof...(n)> operands = {(*this)[1 + n]...};
    auto at = [&]([[maybe_unused]] size_t lane) {
      return Result(function(get<Operands>(operands[n], lane)...));
    };
    size_t count = lanes();
    if (count == 1)
      return put(result, 0, at(0));
    for (size_t lane = 0; lane != count; lane += sizeof...(step))
      put(result + lane * sizeof(Result), 0, std::array{at(lane + step)...});
  }

  template <typename T>
  [[gnu::always_inline]] const uint32_t *binary(auto function) const {
    return each<T, T, T>(function);
  }

  template <typename T>
  [[gnu::always_inline]] const uint32_t *compare(auto holds) const {
    return each<int32_t, T, T>([&](T a, T b) { return -int32_t(holds(a, b)); });
  }
};

/// Out of line, as both sizes of element lead here.
[[gnu::noinline]] inline const uint32_t *convertHalf(Op op, Instruction it) {
  return op == Op::FromHalf ? it.each<uint32_t, uint32_t>(fromHalf)
                            : it.each<uint32_t, uint32_t>(toHalf);
}

/// IEEE's minimum: NaN wins, and -0 is less than 0. Where the two are equal or unordered, either
/// choice has a part of the answer's bits.
template <typename Bits, typename Float>
Bits minimumOf(Float a, Float b) {
  return std::bit_cast<Bits>(a < b ? a : b) | std::bit_cast<Bits>(b < a ? b : a);
}

/// Zero if it is out of range.
template <typename Integer, typename Float>
Integer truncated(Float x) {
  using Limits = std::numeric_limits<Integer>;
  constexpr Float kEnd = Float((Limits::max() >> 1) + 1) * 2;
  return Integer(x >= Float(Limits::min()) && x < kEnd ? x : 0);
}

/// Runs an instruction whose elements have the size of `Bits`, and gives the next one.
template <typename Bits>
[[gnu::always_inline]] inline const uint32_t *compute(Op op, Instruction it) {
  using enum Op;
  constexpr bool kIsWide = sizeof(Bits) == 8;
  constexpr Bits kLastBit = 8 * sizeof(Bits) - 1, kSign = Bits{1} << kLastBit;
  using Int = std::make_signed_t<Bits>;
  using Float = std::conditional_t<kIsWide, double, float>;
  std::identity same;
  switch (op) {
  case Set:
    put(it[0], 0, Bits(uint64_t{it.word(2)} << 32 | it.word(1)));
    return it.next<Set>();
  case Iota:
    return it.each<Bits>([lane = Bits{0}]() mutable { return lane++; });
  case Splat:
    it.each<Bits>([value = get<Bits>(it[1])] { return value; });
    return it.next<Splat>();
  case Move:
    return it.each<Bits, Bits>(same);
  case Select:
    return it.each<Bits, int32_t, Bits, Bits>(blend<Bits>);
  case Div:
    return it.binary<Int>([](Int a, Int b) {
      return b == -1 ? Int(0 - Bits(a)) : b == 0 ? 0 : a / b;
    });
  case DivUnsigned:
    return it.binary<Bits>([](Bits a, Bits b) { return b == 0 ? 0 : a / b; });
  case FMax:
    return it.each<Bits, Float, Float>(
        [](Float a, Float b) { return minimumOf<Bits>(-a, -b) ^ kSign; });
  case FMulAdd:
    return it.each<Float, Float, Float, Float>(
        [](double a, double b, double c) { return a * b + c; });
    // clang-format off
  case Add:                return it.binary<Bits>(std::plus());
  case Sub:                return it.binary<Bits>(std::minus());
  case Mul:                return it.binary<Bits>(std::multiplies());
  case Min:                return it.binary<Int>([](Int a, Int b) { return a < b ? a : b; });
  case Max:                return it.binary<Int>([](Int a, Int b) { return a < b ? b : a; });
  case And:                return it.binary<Bits>(std::bit_and());
  case Or:                 return it.binary<Bits>(std::bit_or());
  case Xor:                return it.binary<Bits>(std::bit_xor());
  case ShiftLeft:          return it.binary<Bits>([](Bits a, Bits b) { return a << (b & kLastBit); });
  case ShiftRight:         return it.binary<Int>([](Int a, Int b) { return a >> (b & kLastBit); });
  case ShiftRightUnsigned: return it.binary<Bits>([](Bits a, Bits b) { return a >> (b & kLastBit); });
  case Eq:                 return it.compare<Bits>(std::equal_to());
  case Lt:                 return it.compare<Int>(std::less());
  case LtUnsigned:         return it.compare<Bits>(std::less());
  case FAdd:               return it.binary<Float>(std::plus());
  case FSub:               return it.binary<Float>(std::minus());
  case FMul:               return it.binary<Float>(std::multiplies());
  case FDiv:               return it.binary<Float>(std::divides());
  case FMin:               return it.each<Bits, Float, Float>(minimumOf<Bits, Float>);
  case FSqrt:              return it.each<Float, Float>([](Float x) { return std::sqrt(x); });
  case FEq:                return it.compare<Float>(std::equal_to());
  case FLt:                return it.compare<Float>(std::less());
  case FLe:                return it.compare<Float>(std::less_equal());
  case Resize:             return it.each<std::conditional_t<kIsWide, int32_t, int64_t>, Int>(same);
  case FResize:            return it.each<std::conditional_t<kIsWide, float, double>, Float>(same);
  case ToFloat:            return it.each<Float, Int>(same);
  case UnsignedToFloat:    return it.each<Float, Bits>(same);
  case ToInteger:          return it.each<Int, Float>(truncated<Int, Float>);
  case ToUnsigned:         return it.each<Bits, Float>(truncated<Bits, Float>);
  // clang-format on
  default:
    return convertHalf(op, it);
  }
}

} // namespace tensmith::runtime::portable
