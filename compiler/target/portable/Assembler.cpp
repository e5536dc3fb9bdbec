#include "compiler/target/portable/Assembler.h"

#include "compiler/base/CompileError.h"
#include "compiler/target/portable/Frame.h"

#include <bit>

using llvm::ArrayRef;
using llvm::function_ref;

namespace tensmith::portable {
namespace {

constexpr unsigned kSetup = 0, kTask = 1;

constexpr const char *kNames[] = {
#define TENSMITH_NAME(name, text, ...) text,
    TENSMITH_PORTABLE_OPCODES(TENSMITH_NAME)
#undef TENSMITH_NAME
};

Assembler::Instruction moveOf(Register target, Register source) {
  if (source.lanes > target.lanes)
    throw CompileError("internal error: a loop's value gains lanes");
  Op op = source.lanes == target.lanes ? Op::Move : Op::Splat;
  return {op, target.laneBytes, target.lanes, {target.id, source.id}};
}

Assembler::Instruction withPlace(Assembler::Instruction instruction, ArrayRef<Register> place) {
  for (Register field : place)
    instruction.fields.push_back(field.id);
  return instruction;
}

} // namespace

Assembler::Assembler(unsigned bufferCount, unsigned scalarCount)
    : header{.bufferCount = bufferCount, .scalarCount = scalarCount} {
  for (unsigned n = 0; n <= scalarCount; ++n)
    addRegister(1, 8, n == 0 ? kTask : kSetup);
}

Register Assembler::addRegister(uint32_t lanes, uint32_t laneBytes, unsigned depth) {
  depths.push_back(depth);
  return registers.emplace_back(registers.size(), lanes, laneBytes);
}

Register Assembler::compute(Instruction instruction, unsigned depth) {
  std::vector<int64_t> key = {std::bit_cast<uint32_t>(instruction.head()), instruction.skipped};
  llvm::append_range(key, instruction.fields);
  for (unsigned inner = depth; inner < blocks.size(); ++inner) {
    if (auto found = blocks[inner].computed.find(key); found != blocks[inner].computed.end())
      return found->second;
    if (blocks[inner].isBranch && depth != kSetup)
      depth = inner;
  }
  Field kind = fieldsOf(instruction.op).front();
  Register result = addRegister(instruction.lanes, laneBytesOf(kind, instruction.head()), depth);
  instruction.fields.insert(instruction.fields.begin(), result.id);
  blocks[depth].code.push_back(std::move(instruction));
  return blocks[depth].computed[key] = result;
}

Register Assembler::constant(int64_t bits, uint32_t laneBytes) {
  return compute({Op::Set, laneBytes, 1, {uint32_t(bits), laneBytes == 8 ? bits >> 32 : 0}},
                 kSetup);
}

Register Assembler::iota(uint32_t lanes) { return compute({Op::Iota, 8, lanes}, kSetup); }

Register Assembler::splat(Register value, uint32_t lanes) {
  return value.lanes == lanes
             ? value
             : compute({Op::Splat, value.laneBytes, lanes, {value.id}}, depthOf(value));
}

Register Assembler::slice(Register strip, uint32_t first, uint32_t lanes) {
  return compute({Op::Move, strip.laneBytes, lanes, {strip.id}, first * strip.laneBytes},
                 depthOf(strip));
}

Register Assembler::compute(Op op, ArrayRef<Register> operands) {
  Instruction instruction{op, operands.back().laneBytes,
                          std::ranges::max(operands, {}, &Register::lanes).lanes};
  unsigned depth = kSetup;
  for (Register operand : operands) {
    operand = splat(operand, instruction.lanes);
    instruction.fields.push_back(operand.id);
    depth = std::max(depth, depthOf(operand));
  }
  return compute(std::move(instruction), depth);
}

Register Assembler::load(Op op, uint32_t elementBytes, uint32_t lanes, uint32_t buffer,
                         ArrayRef<Register> place) {
  Register result = addRegister(lanes, std::max(elementBytes, 4u), blocks.size() - 1);
  append(withPlace({op, elementBytes, lanes, {result.id, buffer}}, place));
  return result;
}

void Assembler::store(Op op, uint32_t elementBytes, Register value, uint32_t buffer,
                      ArrayRef<Register> place) {
  append(withPlace({op, elementBytes, value.lanes, {value.id, buffer}}, place));
}

void Assembler::multiply(Op op, uint32_t elementBytes, uint32_t lanes, ArrayRef<Register> fields) {
  append(withPlace({op, elementBytes, lanes}, fields));
}

Assembler::Code Assembler::takeBlock() {
  Code code = std::move(blocks.back().code);
  blocks.pop_back();
  return code;
}

Registers Assembler::enterLoop(const Registers &initial) {
  Registers variables;
  for (Register value : initial) {
    variables.push_back(addRegister(value.lanes, value.laneBytes, blocks.size()));
    append(moveOf(variables.back(), value));
  }
  blocks.emplace_back();
  return variables;
}

void Assembler::assign(const Registers &variables, Registers values) {
  Code &code = blocks.back().code;
  // A sum is made in place, which saves a third of its loop.
  auto isLastComputed = [&](const auto &entry) {
    return entry.second.id == values[0].id && isArithmetic(code.back().op) &&
           code.back().fields.front() == values[0].id;
  };
  if (values.size() == 1 && values[0].lanes == variables[0].lanes &&
      llvm::any_of(blocks.back().computed, isLastComputed)) {
    code.back().fields.front() = variables[0].id;
    return;
  }
  for (Register &value : values) {
    if (!llvm::is_contained(llvm::map_range(variables, std::mem_fn(&Register::id)), value.id))
      continue;
    Register copy = addRegister(value.lanes, value.laneBytes, blocks.size() - 1);
    append(moveOf(copy, std::exchange(value, copy)));
  }
  for (auto [variable, value] : llvm::zip_equal(variables, values))
    append(moveOf(variable, value));
}

void Assembler::leaveLoop(const Registers &variables) {
  Code code = takeBlock();
  llvm::append_range(blocks.back().code, code);
  for (Register variable : variables)
    depths[variable.id] = blocks.size() - 1;
}

Registers Assembler::repeat(Register count, bool mayBeEmpty, const Registers &initial,
                            function_ref<Registers(Register, const Registers &)> body) {
  Register runs = mayBeEmpty ? compute(Op::Lt, {constant(0), count}) : count;
  Registers carried = initial;
  carried.push_back(constant(0));
  carried = enterLoop(carried);
  Register counter = carried.pop_back_val();
  assign(carried, body(counter, carried));
  auto length = int64_t(blocks.back().code.size());
  append({Op::Loop, 8, 1, {counter.id, count.id, -length}});
  if (mayBeEmpty)
    blocks.end()[-2].code.push_back({Op::JumpIfNone, 4, 1, {runs.id, length + 2}});
  leaveLoop(carried);
  return carried;
}

Registers Assembler::repeatWhile(const Registers &initial,
                                 function_ref<Register(const Registers &)> test,
                                 function_ref<Registers(const Registers &)> body) {
  Registers carried = enterLoop(initial);
  Register mask = test(carried);
  auto exit = int64_t(blocks.back().code.size());
  append({Op::JumpIfNone, 4, mask.lanes, {mask.id}});
  assign(carried, body(carried));
  auto length = int64_t(blocks.back().code.size());
  append({Op::Jump, 4, 1, {-length}});
  blocks.back().code[exit].fields.push_back(length + 1 - exit);
  leaveLoop(carried);
  return carried;
}

Registers Assembler::branch(Register mask, function_ref<Registers()> taken,
                            function_ref<Registers()> otherwise) {
  auto assemble = [&](function_ref<Registers()> body) {
    blocks.push_back({.isBranch = true});
    Registers values = body();
    return std::pair(values, takeBlock());
  };
  auto [ifTaken, first] = assemble(taken);
  auto [ifNot, second] = assemble(otherwise);
  Registers results;
  for (auto [a, b] : llvm::zip_equal(ifTaken, ifNot)) {
    results.push_back(addRegister(std::max(a.lanes, b.lanes), a.laneBytes, blocks.size() - 1));
    first.push_back(moveOf(results.back(), a));
    second.push_back(moveOf(results.back(), b));
  }
  first.push_back({Op::Jump, 4, 1, {int64_t(second.size()) + 1}});
  append({Op::JumpIfNone, 4, mask.lanes, {mask.id, int64_t(first.size()) + 1}});
  llvm::append_range(blocks.back().code, llvm::concat<Instruction>(first, second));
  return results;
}

void Assembler::finish(std::vector<uint32_t> &executable, llvm::raw_ostream &listing) && {
  Code code;
  for (Block &block : blocks) {
    llvm::append_range(code, block.code);
    code.push_back({Op::End, 4, 1});
  }
  Frame frame = layOutFrame(code, registers, 1 + header.scalarCount);
  std::vector<uint32_t> starts = {0};
  for (const Instruction &instruction : code)
    starts.push_back(starts.back() + wordsOf(instruction.op));
  header.codeWords = starts.back();
  header.frameBytes = frame.bytes;
  llvm::append_range(executable, std::bit_cast<std::array<uint32_t, 4>>(header));

  for (auto [position, instruction] : llvm::enumerate(code)) {
    executable.push_back(std::bit_cast<uint32_t>(instruction.head()));
    std::string_view name = kNames[size_t(instruction.op)];
    listing << fmt::format("//{:6}  {} {}x{}{}", starts[position], name, instruction.lanes,
                           name.starts_with('f') ? 'f' : 'i', 8 * instruction.elementBytes);
    for (auto [n, kind, field] :
         llvm::enumerate(ArrayRef(fieldsOf(instruction.op)).take_front(instruction.fields.size()),
                         instruction.fields)) {
      uint32_t word = isRegister(kind)        ? frame.offsets[field] + (n ? instruction.skipped : 0)
                      : kind == Field::Target ? starts[position + field]
                                              : field;
      executable.push_back(word);
      listing << (isRegister(kind) ? " r" : " ") << word;
    }
    listing << "\n";
  }
}

} // namespace tensmith::portable
