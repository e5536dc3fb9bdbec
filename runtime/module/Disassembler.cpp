#include "runtime/module/Disassembler.h"

#include "format/ElementType.h"
#include "format/Opcodes.h"

#include <iomanip>
#include <sstream>

namespace tensmith::runtime {
namespace {

void printOperand(std::ostream &out, const schema::Variant &variant, Operand kind,
                  std::span<const uint32_t> words) {
  switch (kind) {
  case Operand::Int:
    out << 'i' << words[0];
    break;
  case Operand::Buffer:
    out << 'b' << words[0];
    break;
  case Operand::Ints:
  case Operand::Buffers:
    out << '(';
    for (size_t i = 0; i < words.size(); ++i)
      out << (i ? ", " : "") << (kind == Operand::Ints ? 'i' : 'b') << words[i];
    out << ')';
    break;
  case Operand::Immediate:
    out << immediateAt(words.data());
    break;
  case Operand::Target:
    out << '^' << words[0];
    break;
  case Operand::Type:
    out << nameOf(static_cast<ElementType>(words[0]));
    break;
  case Operand::Function:
    out << '@' << variant.functions()->Get(words[0])->name()->string_view();
    break;
  case Operand::Import:
    out << '@' << variant.imports()->Get(words[0])->name()->string_view();
    break;
  case Operand::Kernel:
    out << '@' << variant.kernels()->Get(words[0])->string_view();
    break;
  case Operand::String:
    out << std::quoted(variant.strings()->Get(words[0])->string_view());
    break;
  case Operand::Constant:
  case Operand::Workspace:
  case Operand::Output:
  case Operand::Weight:
    out << '#' << words[0];
    break;
  case Operand::None:
    break;
  }
}

std::ostream &operator<<(std::ostream &out, const schema::Counts &counts) {
  return out << "(ints: " << counts.ints() << ", buffers: " << counts.buffers() << ')';
}

template <typename Callee>
void printHeading(std::ostream &out, const char *keyword, const Callee &callee) {
  out << keyword << " @" << callee.name()->string_view() << *callee.arguments() << " -> "
      << *callee.results() << '\n';
}

} // namespace

std::string disassemble(const schema::Variant &variant) {
  std::ostringstream out;
  for (const schema::Import *import : *variant.imports())
    printHeading(out, "import", *import);
  for (const schema::Function *function : *variant.functions()) {
    printHeading(out, "function", *function);
    std::span code(function->code()->data(), function->code()->size());
    for (size_t at = 0; auto instruction = decodeInstruction(code, at); at = instruction->end) {
      const OpcodeInfo &info = infoOf(instruction->opcode);
      out << std::setw(6) << at << "  " << info.name;
      for (size_t i = 0; i < info.operandCount(); ++i) {
        out << (i ? ", " : " ");
        printOperand(out, variant, info.operands[i], instruction->operands[i]);
      }
      out << '\n';
    }
  }
  return out.str();
}

} // namespace tensmith::runtime
