// Runs verified bytecode.
#pragma once

#include "format/Opcodes.h"
#include "runtime/vm/Context.h"

namespace tensmith::runtime {

/// One activation of one function.
class Interpreter {
public:
  /// Takes the function's arguments from `context.passed`, and leaves its results there.
  static Status call(Context &context, uint32_t function, size_t depth = 0);

private:
  using List = std::span<const uint32_t>;

  Interpreter(Context &context, size_t depth, const uint32_t *code);

  Status run();

  template <Operand kind>
  decltype(auto) read();
  /// Steps over the operands of `opcode`, and returns them as a tuple. Registers are references.
  template <Opcode opcode>
  auto operands();
  template <Opcode opcode, typename Operation>
  void binary(Operation operation);
  template <Opcode opcode>
  Status divide();

  Status pass(List intSources, List bufferSources);
  void receive(List intTargets, List bufferTargets, const Registers &values);
  Status gatherScalars(List sources);
  const char *string(uint32_t ordinal) const;

  Status multiply();
  Status callFunction();
  Status callImport();
  Status check();
  Status result();
  Status copy();
  Status load();
  Status launch();

  Context &context;
  size_t depth;
  int64_t *ints;
  Buffer *buffers;
  const uint32_t *code;
  const uint32_t *next;
};

} // namespace tensmith::runtime
