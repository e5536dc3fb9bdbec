// Assembles the code of one function.
#pragma once

#include "format/Opcodes.h"

#include <tuple>
#include <utility>
#include <vector>

namespace tensmith {

class BytecodeWriter {
public:
  /// A place in the code. It may be jumped to before it is bound.
  enum class Label : uint32_t {};

private:
  template <Operand kind>
  using ValueOf = std::conditional_t<
      isList(kind), std::vector<uint32_t>,
      std::conditional_t<kind == Operand::Immediate, int64_t,
                         std::conditional_t<kind == Operand::Target, Label, uint32_t>>>;

  template <Opcode opcode, size_t... i>
  static std::tuple<ValueOf<infoOf(opcode).operands[i]>...> operandsOf(std::index_sequence<i...>);

public:
  /// The tuple of C++ values that the opcode table calls for.
  template <Opcode opcode>
  using Operands =
      decltype(operandsOf<opcode>(std::make_index_sequence<infoOf(opcode).operandCount()>()));

  template <Opcode opcode>
  void emit(const Operands<opcode> &operands) {
    code.push_back(static_cast<uint32_t>(opcode));
    std::apply([&](const auto &...operand) { (append(operand), ...); }, operands);
  }

  Label newLabel() {
    labelOffsets.push_back(UINT32_MAX);
    return static_cast<Label>(labelOffsets.size() - 1);
  }

  /// Makes `label` stand for the next instruction.
  void bind(Label label) { labelOffsets[static_cast<size_t>(label)] = code.size(); }

  std::vector<uint32_t> finish() && {
    for (size_t at : fixUps)
      code[at] = labelOffsets[code[at]];
    return std::move(code);
  }

private:
  void append(uint32_t word) { code.push_back(word); }

  void append(int64_t immediate) {
    code.push_back(static_cast<uint32_t>(immediate));
    code.push_back(static_cast<uint32_t>(immediate >> 32));
  }

  void append(const std::vector<uint32_t> &registers) {
    code.push_back(registers.size());
    code.insert(code.end(), registers.begin(), registers.end());
  }

  void append(Label label) {
    fixUps.push_back(code.size());
    code.push_back(static_cast<uint32_t>(label));
  }

  std::vector<uint32_t> code;
  std::vector<uint32_t> labelOffsets;
  /// The words that still hold a label's number in place of its offset.
  std::vector<size_t> fixUps;
};

} // namespace tensmith
