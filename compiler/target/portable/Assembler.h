// Assembles one portable kernel from values that are set once.
//
// Arithmetic is emitted once for each distinct set of operands, in the outermost loop that has them
// all. So its callers need take no care to share a value or to keep it out of a loop.
#pragma once

#include "format/PortableCode.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <map>
#include <vector>

namespace tensmith::portable {

/// With one lane, it stands for the same value in all.
struct Register {
  uint32_t id;
  uint32_t lanes, laneBytes;
};
using Registers = llvm::SmallVector<Register, 4>;

class Assembler {
public:
  Assembler(unsigned bufferCount, unsigned scalarCount);

  Register task() const { return registers[0]; }
  Register scalar(unsigned position) const { return registers[1 + position]; }
  uint32_t scratchBuffer() const { return header.bufferCount; }
  /// How many loops lie around the place where it is set.
  unsigned depthOf(Register value) const { return depths[value.id]; }

  Register constant(int64_t bits, uint32_t laneBytes = 8);
  Register iota(uint32_t lanes);
  Register splat(Register value, uint32_t lanes);
  Register slice(Register strip, uint32_t first, uint32_t lanes);
  /// Its elements have the size of the last operand's.
  Register compute(Op op, llvm::ArrayRef<Register> operands);

  /// `place` has the fields that follow the buffer.
  Register load(Op op, uint32_t elementBytes, uint32_t lanes, uint32_t buffer,
                llvm::ArrayRef<Register> place);
  void store(Op op, uint32_t elementBytes, Register value, uint32_t buffer,
             llvm::ArrayRef<Register> place);
  void multiply(Op op, uint32_t elementBytes, uint32_t lanes, llvm::ArrayRef<Register> fields);

  // A value that a loop carries must keep the lanes that it starts with.

  Registers repeat(Register count, bool mayBeEmpty, const Registers &initial,
                   llvm::function_ref<Registers(Register counter, const Registers &)> body);
  /// Goes on while `test` holds in any lane.
  Registers repeatWhile(const Registers &initial,
                        llvm::function_ref<Register(const Registers &)> test,
                        llvm::function_ref<Registers(const Registers &)> body);
  /// Takes the first branch if `mask` holds in any lane.
  Registers branch(Register mask, llvm::function_ref<Registers()> taken,
                   llvm::function_ref<Registers()> otherwise);

  /// Appends the kernel to an executable, and lists its instructions.
  void finish(std::vector<uint32_t> &executable, llvm::raw_ostream &listing) &&;

  struct Instruction {
    Op op;
    uint32_t elementBytes, lanes;
    /// A register is its id, and a target is counted in instructions from this one.
    llvm::SmallVector<int64_t, 6> fields;
    /// The bytes that a move passes over at the start of its source.
    uint32_t skipped = 0;

    Head head() const { return {uint8_t(op), uint8_t(elementBytes), uint16_t(lanes)}; }
  };
  using Code = std::vector<Instruction>;

private:
  struct Block {
    Code code;
    /// Work is not moved out of a branch, which may be there to save it.
    bool isBranch = false;
    std::map<std::vector<int64_t>, Register> computed;
  };

  Register addRegister(uint32_t lanes, uint32_t laneBytes, unsigned depth);
  /// `instruction` lacks its first field.
  Register compute(Instruction instruction, unsigned depth);
  void append(Instruction instruction) { blocks.back().code.push_back(std::move(instruction)); }
  Code takeBlock();

  /// Opens a loop's block, with variables that start as `initial`.
  Registers enterLoop(const Registers &initial);
  void assign(const Registers &variables, Registers values);
  void leaveLoop(const Registers &variables);

  KernelHeader header;
  std::vector<Register> registers;
  std::vector<unsigned> depths;
  /// The setup, the task, and each loop or branch that is open.
  std::vector<Block> blocks{2};
};

} // namespace tensmith::portable
