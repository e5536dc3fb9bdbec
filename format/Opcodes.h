// The VM's instructions. This table drives the writer, verifier, interpreter and disassembler.
//
// Code is 32-bit words: an opcode, then its operands, with results first. Modules store an opcode
// as its row's number, so rows are only ever appended.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <string_view>

namespace tensmith {

enum class Operand : uint8_t {
  None,
  Int,       ///< An integer register.
  Buffer,    ///< A buffer register.
  Ints,      ///< A count, then that many integer registers.
  Buffers,   ///< A count, then that many buffer registers.
  Immediate, ///< A 64-bit value, low word first.
  Target,    ///< The word offset of an instruction in the same function.
  Type,      ///< An ElementType that is no float.
  // Ordinals in the tables of the same name.
  Function,
  Import,
  Constant,
  Kernel,
  String,
  Workspace,
  Output,
  Weight,
};

// clang-format off
#define TENSMITH_OPCODES(X)                                                                        \
  X(Set,          "set",           Int, Immediate)                                                 \
  X(Move,         "move",          Int, Int)                                                       \
  X(MoveBuffer,   "move_buffer",   Buffer, Buffer)                                                 \
  X(Add,          "add",           Int, Int, Int)                                                  \
  X(Sub,          "sub",           Int, Int, Int)                                                  \
  X(Mul,          "mul",           Int, Int, Int)                                                  \
  X(Div,          "div",           Int, Int, Int)                                                  \
  X(FloorDiv,     "floor_div",     Int, Int, Int)                                                  \
  X(Rem,          "rem",           Int, Int, Int)                                                  \
  X(Min,          "min",           Int, Int, Int)                                                  \
  X(Max,          "max",           Int, Int, Int)                                                  \
  X(And,          "and",           Int, Int, Int)                                                  \
  X(Or,           "or",            Int, Int, Int)                                                  \
  X(Xor,          "xor",           Int, Int, Int)                                                  \
  X(Eq,           "eq",            Int, Int, Int)                                                  \
  X(Ne,           "ne",            Int, Int, Int)                                                  \
  X(Lt,           "lt",            Int, Int, Int)                                                  \
  X(Le,           "le",            Int, Int, Int)                                                  \
  X(LtUnsigned,   "lt_unsigned",   Int, Int, Int)                                                  \
  X(LeUnsigned,   "le_unsigned",   Int, Int, Int)                                                  \
  X(Select,       "select",        Int, Int, Int, Int)                                             \
  X(SelectBuffer, "select_buffer", Buffer, Int, Buffer, Buffer)                                    \
  X(Jump,         "jump",          Target)                                                         \
  X(JumpIfZero,   "jump_if_zero",  Int, Target)                                                    \
  X(Call,         "call",          Ints, Buffers, Function, Ints, Buffers)                         \
  X(CallImport,   "call_import",   Ints, Buffers, Import, Ints, Buffers)                           \
  X(Return,       "return",        Ints, Buffers)                                                  \
  X(Check,        "check",         Int, String, Ints)                                              \
  X(GetConstant,  "constant",      Buffer, Constant)                                               \
  X(GetWorkspace, "workspace",     Buffer, Workspace, Int)                                         \
  X(GetResult,    "result",        Buffer, Output, Ints)                                           \
  X(Copy,         "copy",          Buffer, Int, Buffer, Int, Int)                                  \
  X(Load,         "load",          Int, Type, Buffer, Int)                                         \
  X(Launch,       "launch",        Kernel, Int, Int, Buffers, Ints, Ints, String, Int, Int)     \
  X(GetGlobal,    "global",        Buffer, Workspace, Int)                                         \
  X(GetWeight,    "weight",        Buffer, Weight)
// clang-format on

enum class Opcode : uint32_t {
#define TENSMITH_ENUMERATOR(name, ...) name,
  TENSMITH_OPCODES(TENSMITH_ENUMERATOR)
#undef TENSMITH_ENUMERATOR
};

inline constexpr size_t kMaxOperands = 9;

struct OpcodeInfo {
  std::string_view name;
  std::array<Operand, kMaxOperands> operands;

  constexpr size_t operandCount() const {
    size_t count = 0;
    while (count < kMaxOperands && operands[count] != Operand::None)
      ++count;
    return count;
  }
};

inline constexpr auto kOpcodes = [] {
  using enum Operand;
#define TENSMITH_ROW(name, text, ...) OpcodeInfo{text, {__VA_ARGS__}},
  return std::array{TENSMITH_OPCODES(TENSMITH_ROW)};
#undef TENSMITH_ROW
}();

constexpr const OpcodeInfo &infoOf(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }
constexpr bool isList(Operand kind) { return kind == Operand::Ints || kind == Operand::Buffers; }

constexpr int64_t immediateAt(const uint32_t *words) {
  return static_cast<int64_t>(uint64_t{words[1]} << 32 | words[0]);
}

struct Instruction {
  Opcode opcode;
  /// Each operand's words, less the count of a list.
  std::array<std::span<const uint32_t>, kMaxOperands> operands;
  /// Where the next instruction starts.
  size_t end;
};

/// The instruction at word `at`, unless its opcode is unknown or it runs past the end of `code`.
constexpr std::optional<Instruction> decodeInstruction(std::span<const uint32_t> code, size_t at) {
  if (at >= code.size() || code[at] >= kOpcodes.size())
    return std::nullopt;
  Instruction instruction{static_cast<Opcode>(code[at++])};
  const OpcodeInfo &info = infoOf(instruction.opcode);
  for (size_t i = 0; i < info.operandCount(); ++i) {
    size_t words = info.operands[i] == Operand::Immediate ? 2 : 1;
    if (isList(info.operands[i]) && at < code.size())
      words = code[at++];
    if (words > code.size() - at)
      return std::nullopt;
    instruction.operands[i] = code.subspan(at, words);
    at += words;
  }
  instruction.end = at;
  return instruction;
}

} // namespace tensmith
