// Registers come in two kinds and start as zero or empty, so checking each instruction alone is
// enough: no value can be misread, whatever path leads to it.

#include "format/ElementType.h"
#include "format/Opcodes.h"
#include "runtime/base/Memory.h"
#include "runtime/module/Verifier.h"

namespace tensmith::runtime {
namespace {

constexpr tensmith_code kInvalid = TENSMITH_INVALID_MODULE;

/// Whether operands `first` and `first + 1` list as many integers and buffers as `counts` says.
bool passes(const Instruction &instruction, size_t first, const schema::Counts &counts) {
  return instruction.operands[first].size() == counts.ints() &&
         instruction.operands[first + 1].size() == counts.buffers();
}

template <typename Callee>
bool callMatches(const Instruction &call, const flatbuffers::Vector<Callee> &callees) {
  const auto &callee = *callees.Get(call.operands[2][0]);
  return passes(call, 0, *callee.results()) && passes(call, 3, *callee.arguments());
}

struct BytecodeVerifier {
  const schema::Module &module;
  const schema::Variant &variant;
  const schema::Function &function;
  std::span<const uint32_t> code{function.code()->data(), function.code()->size()};
  Array<bool> startsInstruction;

  Status verify() {
    TENSMITH_TRY(verifyRegisterCounts());
    TENSMITH_TRY(findInstructions());
    for (size_t at = 0; at < code.size();) {
      Instruction instruction = *decodeInstruction(code, at);
      std::string_view name = infoOf(instruction.opcode).name;
      TENSMITH_TRY(verifyOperands(instruction).in("word %zu (%.*s)", at, TENSMITH_TEXT(name)));
      at = instruction.end;
    }
    return {};
  }

  Status verifyRegisterCounts() const {
    // Other than an argument, a register that no word names only wastes memory.
    auto plausible = [&](uint32_t registers, uint32_t arguments) {
      return registers >= arguments && registers - arguments <= code.size();
    };
    if (!plausible(function.registers()->ints(), function.arguments()->ints()) ||
        !plausible(function.registers()->buffers(), function.arguments()->buffers()))
      return Status::error(kInvalid, "its register counts do not fit its arguments and code");
    return {};
  }

  Status findInstructions() {
    TENSMITH_TRY(startsInstruction.resize(code.size()));
    bool fallsThrough = true;
    for (size_t at = 0; at < code.size();) {
      std::optional<Instruction> instruction = decodeInstruction(code, at);
      if (!instruction)
        return Status::error(kInvalid, "word %zu: %s", at,
                             code[at] < kOpcodes.size() ? "the instruction is cut off"
                                                        : "unknown opcode");
      startsInstruction[at] = true;
      fallsThrough = instruction->opcode != Opcode::Return && instruction->opcode != Opcode::Jump;
      at = instruction->end;
    }
    return fallsThrough ? Status::error(kInvalid, "control runs off its end") : Status();
  }

  Status verifyOperands(const Instruction &instruction) const {
    const OpcodeInfo &info = infoOf(instruction.opcode);
    for (size_t i = 0; i < info.operandCount(); ++i)
      for (uint32_t word : instruction.operands[i])
        if (!exists(info.operands[i], word))
          return Status::error(kInvalid, "operand %zu is out of range", i);
    if (!listsMatch(instruction))
      return Status::error(kInvalid, "passes the wrong number of values");
    return {};
  }

  bool exists(Operand kind, uint32_t word) const {
    switch (kind) {
    case Operand::Int:
    case Operand::Ints:
      return word < function.registers()->ints();
    case Operand::Buffer:
    case Operand::Buffers:
      return word < function.registers()->buffers();
    case Operand::Target:
      return word < code.size() && startsInstruction[word];
    case Operand::Type:
      return word < kElementTypeCount && !isFloat(static_cast<ElementType>(word));
    case Operand::Function:
      return word < variant.functions()->size();
    case Operand::Import:
      return word < variant.imports()->size();
    case Operand::Constant:
      return word < module.constants()->size();
    case Operand::Kernel:
      return word < variant.kernels()->size();
    case Operand::String:
      return word < variant.strings()->size();
    case Operand::Workspace:
      return word < variant.workspace_count();
    case Operand::Weight:
      return word < variant.weights()->size();
    case Operand::Output: // Depends on which entry is running, so the call checks it.
    case Operand::Immediate:
    case Operand::None:
      return true;
    }
    return false;
  }

  bool listsMatch(const Instruction &instruction) const {
    switch (instruction.opcode) {
    case Opcode::Call:
      return callMatches(instruction, *variant.functions());
    case Opcode::CallImport:
      return callMatches(instruction, *variant.imports());
    case Opcode::Return:
      return passes(instruction, 0, *function.results());
    case Opcode::Launch: // One offset for each buffer.
      return instruction.operands[3].size() == instruction.operands[4].size();
    default:
      return true;
    }
  }
};

} // namespace

Status verifyBytecode(const schema::Module &module, const schema::Variant &variant,
                      const schema::Function &function) {
  return BytecodeVerifier{module, variant, function}.verify();
}

} // namespace tensmith::runtime
