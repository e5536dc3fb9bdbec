// The vocabulary of the portable templates: tasks, loops, strips, memory and regions.
//
// As in LoopWriter, counters are indices of one growing Domain, so a guard that the loops ensure
// costs nothing. One index at a time may count the lanes of a strip. What depends on it is a strip,
// and the rest stays scalar.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/target/portable/Assembler.h"

namespace tensmith::portable {

/// Elements in one of the kernel's buffers.
struct Array {
  uint32_t buffer;
  mlir::Type element;
  Expr start;

  Array operator+(const Expr &offset) const { return {buffer, element, start + offset}; }
};

class StripWriter {
public:
  explicit StripWriter(const Kernel &kernel);

  /// Declares the kernel's tasks, and writes the one at hand. The last count runs fastest.
  void forEachTask(const Exprs &counts, llvm::function_ref<void(const Exprs &)> body);
  using Body = llvm::function_ref<Registers(const Expr &, const Registers &carried)>;
  Registers loop(const Expr &count, const Registers &initial, Body body);
  void loop(const Expr &count, llvm::function_ref<void(const Expr &)> body);
  /// Nested loops, the first outermost.
  void loops(const Exprs &counts, llvm::function_ref<void(const Exprs &)> body);
  /// A new index for a value known to be in `[0, bound)`. It lasts as long as the loop around it.
  Expr let(Register value, const Expr &bound);
  /// New indices for a row-major position in `shape`.
  Exprs split(const Expr &position, const Exprs &shape);

  /// Gives `body` the positions in strip `number` of `[0, extent)`. Lanes past the end touch no
  /// memory, and their values are meaningless.
  void withStrip(const Expr &number, const Expr &extent, uint32_t width,
                 llvm::function_ref<void(const Expr &position)> body);
  /// `value`, or `otherwise` in the lanes past the end.
  Register whereActive(Register value, Register otherwise);

  Register valueOf(const Expr &expr);
  /// A mask: whether no guard is negative.
  Register holds(const Exprs &guards);

  /// From the worker's scratch memory. `count` uses no index.
  Array allocate(mlir::Type element, const Expr &count);
  Register load(const Array &array, const Exprs &guards = {});
  void store(Register value, const Array &array, const Exprs &guards = {});
  /// `result` = `lhs` * `rhs`, which have kTileRows x `depth` and `depth` x `width` elements.
  void multiply(const Array &result, const Array &lhs, const Array &rhs, const Expr &depth,
                uint32_t width);

  /// Emits the ops of `region` at `indices`, and gives what it yields.
  Registers evaluate(mlir::Region &region, const Exprs &indices, const Registers &arguments = {});

  Assembler code;
  Schedule schedule;

private:
  struct Strip {
    unsigned index;
    uint32_t width;
  };
  /// Where the lanes of an access lie, as the last fields of its instruction.
  struct Place {
    bool isStrided;
    Registers fields;
  };
  using Known = llvm::DenseMap<mlir::Value, Register>;

  Register valueOf(const Atom &atom);
  Register fold(Op op, Registers values);
  bool varies(const Expr &expr) const;
  /// The first lane's value and the step to the next lane's, if all steps are equal.
  std::optional<std::pair<Expr, Expr>> asProgression(const Expr &expr) const;
  Register activeLanes();
  Place place(const Expr &address, const Exprs &guards, uint32_t lanes);

  Registers evaluate(mlir::Block &block, const Exprs &indices, const Registers &arguments,
                     Known &known);
  Registers evaluate(graph::IndexedOp op, const Exprs &indices, const Known &known);

  Domain domain;
  /// The values of an expression's variables.
  Registers counters, operands;
  llvm::DenseMap<unsigned, Register> symbols;
  llvm::DenseMap<mlir::Value, Array> buffers;
  std::optional<Strip> strip;
};

} // namespace tensmith::portable
