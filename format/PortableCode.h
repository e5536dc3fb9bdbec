// The executable of the portable target. This table drives its writer, verifier and interpreter.
// See docs/module-format.md.
//
// An instruction works on a strip of lanes at once, so that one dispatch serves many elements. Its
// registers are byte offsets in a frame, and have no types: any bits are valid for any instruction.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tensmith::portable {

/// Of the target, and of its loader.
inline constexpr std::string_view kName = "portable";

/// Each kernel is this, and then its code. The code up to the first `end` is its setup, which a
/// worker runs once in a launch; the rest runs for each task.
struct KernelHeader {
  uint32_t codeWords;
  uint32_t frameBytes;
  /// Those of a launch. One buffer more, the last, is the worker's scratch memory.
  uint32_t bufferCount;
  /// The frame starts with the task's number and then these, as 64-bit integers.
  uint32_t scalarCount;
};

/// A strip has one lane, or a multiple of this many.
inline constexpr uint32_t kLaneGroup = 4;
inline constexpr uint32_t kMaxLanes = 1024;

/// A matrix product gives this many rows, whose lanes are a multiple of kTileColumns.
inline constexpr uint32_t kTileRows = 4, kTileColumns = 8;

/// The first word of an instruction. Each of its fields follows as one word, any result first.
struct Head {
  uint8_t opcode;
  /// 4 or 8. In memory an element may also have 1 or 2, and is then sign-extended to 4 in a lane.
  uint8_t elementBytes;
  uint16_t lanes;
};

enum class Field : uint8_t {
  None,
  // Registers.
  Value,   ///< An element in each lane.
  Other,   ///< The same, with 8 bytes for 4 and 4 for 8.
  Mask,    ///< 32 bits in each lane: all ones, or zeros.
  Indices, ///< A 64-bit integer in each lane.
  One,     ///< One element.
  Index,   ///< One 64-bit integer.
  // Numbers.
  Buffer,
  Target, ///< The word offset of an instruction of the task.
  Word,
};

/// Modules store an opcode as its row's number, so rows are only ever appended.
// clang-format off
#define TENSMITH_PORTABLE_OPCODES(X)                                                               \
  X(End,                "end",                  None)                                              \
  X(Jump,               "jump",                 Target)                                            \
  X(JumpIfNone,         "jump_if_none",         Mask, Target)                                      \
  X(Loop,               "loop",                 Index, Index, Target)                              \
  X(Load,               "load",                 Value, Buffer, Index, Index, Index, Index)         \
  X(Store,              "store",                Value, Buffer, Index, Index, Index, Index)         \
  X(Gather,             "gather",               Value, Buffer, Indices, Mask)                      \
  X(Scatter,            "scatter",              Value, Buffer, Indices, Mask)                      \
  X(MatMul,             "matmul",               Index, Index, Index, Index)                        \
  X(FMatMul,            "fmatmul",              Index, Index, Index, Index)                        \
  X(Set,                "set",                  One, Word, Word)                                   \
  X(Iota,               "iota",                 Value)                                             \
  X(Splat,              "splat",                Value, One)                                        \
  X(Move,               "move",                 Value, Value)                                      \
  X(Select,             "select",               Value, Mask, Value, Value)                         \
  X(Add,                "add",                  Value, Value, Value)                               \
  X(Sub,                "sub",                  Value, Value, Value)                               \
  X(Mul,                "mul",                  Value, Value, Value)                               \
  X(Div,                "div",                  Value, Value, Value)                               \
  X(DivUnsigned,        "div_unsigned",         Value, Value, Value)                               \
  X(Min,                "min",                  Value, Value, Value)                               \
  X(Max,                "max",                  Value, Value, Value)                               \
  X(And,                "and",                  Value, Value, Value)                               \
  X(Or,                 "or",                   Value, Value, Value)                               \
  X(Xor,                "xor",                  Value, Value, Value)                               \
  X(ShiftLeft,          "shift_left",           Value, Value, Value)                               \
  X(ShiftRight,         "shift_right",          Value, Value, Value)                               \
  X(ShiftRightUnsigned, "shift_right_unsigned", Value, Value, Value)                               \
  X(Eq,                 "eq",                   Mask, Value, Value)                                \
  X(Lt,                 "lt",                   Mask, Value, Value)                                \
  X(LtUnsigned,         "lt_unsigned",          Mask, Value, Value)                                \
  X(FAdd,               "fadd",                 Value, Value, Value)                               \
  X(FSub,               "fsub",                 Value, Value, Value)                               \
  X(FMul,               "fmul",                 Value, Value, Value)                               \
  X(FDiv,               "fdiv",                 Value, Value, Value)                               \
  X(FMin,               "fmin",                 Value, Value, Value)                               \
  X(FMax,               "fmax",                 Value, Value, Value)                               \
  X(FSqrt,              "fsqrt",                Value, Value)                                      \
  X(FMulAdd,            "fmul_add",             Value, Value, Value, Value)                        \
  X(FEq,                "feq",                  Mask, Value, Value)                                \
  X(FLt,                "flt",                  Mask, Value, Value)                                \
  X(FLe,                "fle",                  Mask, Value, Value)                                \
  X(Resize,             "resize",               Other, Value)                                      \
  X(FResize,            "fresize",              Other, Value)                                      \
  X(ToFloat,            "to_float",             Value, Value)                                      \
  X(UnsignedToFloat,    "unsigned_to_float",    Value, Value)                                      \
  X(ToInteger,          "to_integer",           Value, Value)                                      \
  X(ToUnsigned,         "to_unsigned",          Value, Value)                                      \
  X(FromHalf,           "from_half",            Mask, Mask)                                        \
  X(ToHalf,             "to_half",              Mask, Mask)
// clang-format on

enum class Op : uint8_t {
#define TENSMITH_ENUMERATOR(name, ...) name,
  TENSMITH_PORTABLE_OPCODES(TENSMITH_ENUMERATOR)
#undef TENSMITH_ENUMERATOR
};

/// By opcode. Each list ends at its first None.
inline constexpr auto kFields = [] {
  using enum Field;
#define TENSMITH_ROW(name, text, ...) std::array<Field, 7>{__VA_ARGS__},
  return std::array{TENSMITH_PORTABLE_OPCODES(TENSMITH_ROW)};
#undef TENSMITH_ROW
}();

constexpr const auto &fieldsOf(Op op) { return kFields[static_cast<size_t>(op)]; }

/// With its head.
constexpr size_t wordsOf(Op op) {
  size_t count = 0;
  while (fieldsOf(op)[count] != Field::None)
    ++count;
  return 1 + count;
}

constexpr bool isRegister(Field field) { return field != Field::None && field < Field::Buffer; }
constexpr bool isAccess(Op op) { return op >= Op::Load && op <= Op::Scatter; }
/// Whether all that it does is to set its first register from the others.
constexpr bool isArithmetic(Op op) { return op >= Op::Set; }

constexpr uint32_t lanesOf(Field field, Head head) {
  return field == Field::One || field == Field::Index ? 1 : head.lanes;
}

constexpr uint32_t laneBytesOf(Field field, Head head) {
  bool isWide = head.elementBytes == 8;
  if (field == Field::Value || field == Field::One)
    return isWide ? 8 : 4;
  return field == Field::Mask || (field == Field::Other && isWide) ? 4 : 8;
}

} // namespace tensmith::portable
