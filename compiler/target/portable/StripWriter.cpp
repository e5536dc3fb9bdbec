#include "compiler/target/portable/StripWriter.h"

#include "compiler/codegen/LoopWriter.h"
#include "compiler/target/portable/Arithmetic.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::portable {

StripWriter::StripWriter(const Kernel &kernel)
    : code(func::FuncOp(kernel.function).getNumArguments() - kernel.rowBuffers,
           kernel.symbols.size()) {
  for (auto [position, symbol] : llvm::enumerate(kernel.symbols))
    symbols[symbol] = code.scalar(position);
  for (BlockArgument argument : func::FuncOp(kernel.function).getArguments()) {
    graph::TensorType type = typeOf(argument);
    buffers[argument] = argument.getArgNumber() < code.scratchBuffer()
                            ? Array{argument.getArgNumber(), type.getElementType()}
                            : allocate(type.getElementType(), type.getNumElements());
  }
}

//===- Loops ----------------------------------------------------------------------------------===//

void StripWriter::forEachTask(const Exprs &counts, function_ref<void(const Exprs &)> body) {
  schedule.tasks = product(counts);
  if (schedule.tasks != 0)
    body(split(let(code.task(), schedule.tasks), counts));
}

Registers StripWriter::loop(const Expr &count, const Registers &initial, Body body) {
  Expr extent = domain.simplify(count);
  if (extent.constant().value_or(1) <= 0)
    return initial;
  if (extent == 1)
    return body(0, initial);
  unsigned outer = domain.size();
  Registers results = code.repeat(valueOf(extent), !domain.provesNonNegative(extent - 1), initial,
                                  [&](Register counter, const Registers &carried) {
                                    return body(let(counter, extent), carried);
                                  });
  domain.truncate(outer);
  counters.truncate(outer);
  return results;
}

void StripWriter::loop(const Expr &count, function_ref<void(const Expr &)> body) {
  loop(count, {}, [&](const Expr &index, const Registers &) {
    body(index);
    return Registers();
  });
}

void StripWriter::loops(const Exprs &counts, function_ref<void(const Exprs &)> body) {
  if (counts.empty())
    return body({});
  loops({counts.begin(), counts.end() - 1}, [&](Exprs indices) {
    loop(counts.back(), [&](const Expr &index) {
      indices.push_back(index);
      body(indices);
    });
  });
}

Expr StripWriter::let(Register value, const Expr &bound) {
  counters.push_back(value);
  return domain.add(bound);
}

Exprs StripWriter::split(const Expr &position, const Exprs &shape) {
  Exprs indices = delinearize(position, shape);
  for (auto [index, extent] : llvm::zip(indices, shape))
    index = extent == 1 ? 0 : let(valueOf(index), extent);
  return indices;
}

void StripWriter::withStrip(const Expr &number, const Expr &extent, uint32_t width,
                            function_ref<void(const Expr &)> body) {
  if (width == 1)
    return body(number);
  unsigned lane = domain.size();
  llvm::SaveAndRestore<std::optional<Strip>> current(strip, Strip{lane, width});
  Expr first = number * width;
  body(first + let(code.iota(width), domain.simplify(min(width, extent - first))));
  domain.truncate(lane);
  counters.truncate(lane);
}

Register StripWriter::activeLanes() {
  return code.compute(Op::Lt, {counters[strip->index], valueOf(domain.extents()[strip->index])});
}

Register StripWriter::whereActive(Register value, Register otherwise) {
  bool isFull = !strip || domain.extents()[strip->index] == strip->width;
  return isFull ? value : code.compute(Op::Select, {activeLanes(), value, otherwise});
}

//===- Index expressions ----------------------------------------------------------------------===//

/// Scalars go first, and of those the outermost, so that the least is left for each lane to do.
Register StripWriter::fold(Op op, Registers values) {
  std::ranges::stable_sort(
      values, {}, [&](Register value) { return std::pair(value.lanes, code.depthOf(value)); });
  Register result = values.front();
  for (Register value : llvm::drop_begin(values))
    result = code.compute(op, {result, value});
  return result;
}

Register StripWriter::valueOf(const Expr &expr) {
  Expr simple = domain.simplify(expr);
  Registers terms;
  if (simple.isConstant() || simple.constantTerm() != 0)
    terms.push_back(code.constant(simple.constantTerm()));
  for (const Term &term : simple.terms()) {
    Registers factors;
    if (term.coefficient != 1)
      factors.push_back(code.constant(term.coefficient));
    for (const Atom &atom : term.factors)
      factors.push_back(valueOf(atom));
    terms.push_back(fold(Op::Mul, factors));
  }
  return fold(Op::Add, terms);
}

Register StripWriter::valueOf(const Atom &atom) {
  if (atom.isVariable())
    return atom.kind == AtomKind::Symbol  ? symbols.at(atom.id)
           : atom.kind == AtomKind::Index ? counters[atom.id]
                                          : operands[atom.id];
  auto emit = [&](Op op, auto... values) { return code.compute(op, {values...}); };
  Register a = valueOf(atom.lhs), b = valueOf(atom.rhs);
  if (atom.kind == AtomKind::Min || atom.kind == AtomKind::Max)
    return emit(atom.kind == AtomKind::Min ? Op::Min : Op::Max, a, b);
  if (atom.kind == AtomKind::Broadcast)
    return emit(Op::Select, emit(Op::Eq, a, valueOf(1)), b, a);

  bool isQuotient = atom.kind == AtomKind::Div;
  if (int64_t divisor = atom.rhs.constant().value_or(0); llvm::isPowerOf2_64(divisor))
    return isQuotient ? emit(Op::ShiftRight, a, valueOf(llvm::Log2_64(divisor)))
                      : emit(Op::And, a, valueOf(divisor - 1));
  Register quotient = emit(Op::Div, a, b);
  auto remainder = [&] { return emit(Op::Sub, a, emit(Op::Mul, quotient, b)); };
  // The instruction truncates, and a negative remainder's sign bits are the -1 that floors it.
  if (!domain.provesNonNegative(atom.lhs))
    quotient = emit(Op::Add, quotient, emit(Op::ShiftRight, remainder(), valueOf(63)));
  return isQuotient ? quotient : remainder();
}

Register StripWriter::holds(const Exprs &guards) {
  Registers masks;
  for (const Expr &guard : domain.simplifyGuards(guards))
    masks.push_back(code.compute(
        Op::Lt, {valueOf(~guard.constantTerm()), valueOf(guard - guard.constantTerm())}));
  return masks.empty() ? code.constant(-1, 4) : fold(Op::And, masks);
}

//===- Memory ---------------------------------------------------------------------------------===//

bool StripWriter::varies(const Expr &expr) const {
  bool found = false;
  expr.walk([&](const Atom &atom) {
    if (atom.kind == AtomKind::Index || atom.kind == AtomKind::Operand)
      found |= (atom.kind == AtomKind::Index ? counters : operands)[atom.id].lanes > 1;
  });
  return found;
}

std::optional<std::pair<Expr, Expr>> StripWriter::asProgression(const Expr &expr) const {
  if (!varies(expr))
    return std::pair(expr, Expr(0));
  std::optional<Expr> step = expr.strideOf(strip->index);
  Expr first = expr.substitute(AtomKind::Index, strip->index, 0);
  return step && !varies(*step) && !varies(first) ? std::optional(std::pair(first, *step))
                                                  : std::nullopt;
}

StripWriter::Place StripWriter::place(const Expr &address, const Exprs &guards, uint32_t lanes) {
  auto progression = asProgression(address);
  // A guard that steps evenly through the lanes cuts off one end of the strip.
  Expr first = 0, end = lanes == 1 ? 1 : domain.extents()[strip->index];
  Exprs uniform;
  for (const Expr &guard : guards) {
    auto line = guard.uses(AtomKind::Operand) ? std::nullopt : asProgression(guard);
    if (!varies(guard))
      uniform.push_back(guard);
    else if (!line || !line->second.isConstant())
      progression.reset();
    else if (line->second.constantTerm() > 0)
      first = max(first, ceilDiv(-line->first, line->second));
    else
      end = min(end, floorDiv(line->first, -line->second) + 1);
  }
  if (!progression) {
    Register mask = whereActive(holds(guards), code.constant(0, 4));
    return {false, {code.splat(valueOf(address), lanes), code.splat(mask, lanes)}};
  }
  Register last = valueOf(end);
  if (!uniform.empty())
    last = code.compute(Op::Select, {holds(uniform), last, valueOf(0)});
  return {true, {valueOf(progression->first), valueOf(progression->second), valueOf(first), last}};
}

Array StripWriter::allocate(Type element, const Expr &count) {
  Expr offset = schedule.scratchBytes;
  schedule.scratchBytes += roundUp(count * bytesOf(element), int64_t(kBufferAlignment));
  return {code.scratchBuffer(), element, floorDiv(offset, bytesOf(element))};
}

Register StripWriter::load(const Array &array, const Exprs &guards) {
  Expr address = domain.simplify(array.start);
  Exprs open = domain.simplifyGuards(guards);
  bool isStrip = varies(address) || llvm::any_of(open, [&](auto &guard) { return varies(guard); });
  uint32_t lanes = isStrip ? strip->width : 1;
  auto [isStrided, fields] = place(address, open, lanes);
  Register value = code.load(isStrided ? Op::Load : Op::Gather, bytesOf(array.element), lanes,
                             array.buffer, fields);
  return array.element.isInteger(1) ? code.compute(Op::LtUnsigned, {code.constant(0, 4), value})
                                    : value;
}

void StripWriter::store(Register value, const Array &array, const Exprs &guards) {
  if (array.element.isInteger(1))
    value = code.compute(Op::And, {value, code.constant(1, 4)});
  uint32_t lanes = strip ? strip->width : 1;
  auto [isStrided, fields] =
      place(domain.simplify(array.start), domain.simplifyGuards(guards), lanes);
  code.store(isStrided ? Op::Store : Op::Scatter, bytesOf(array.element), code.splat(value, lanes),
             array.buffer, fields);
}

void StripWriter::multiply(const Array &result, const Array &lhs, const Array &rhs,
                           const Expr &depth, uint32_t width) {
  code.multiply(isa<FloatType>(result.element) ? Op::FMatMul : Op::MatMul, bytesOf(result.element),
                width,
                {valueOf(result.start), valueOf(lhs.start), valueOf(rhs.start), valueOf(depth)});
}

//===- Regions --------------------------------------------------------------------------------===//

Registers StripWriter::evaluate(Region &region, const Exprs &indices, const Registers &arguments) {
  Known known;
  return evaluate(region.front(), indices, arguments, known);
}

Registers StripWriter::evaluate(Block &block, const Exprs &indices, const Registers &arguments,
                                Known &known) {
  auto note = [&](ValueRange values, const Registers &registers) {
    for (auto [value, held] : llvm::zip(values, registers))
      known[value] = held;
  };
  auto operandsOf = [&](Operation &op) {
    return llvm::map_to_vector<4>(op.getOperands(), [&](Value value) { return known.at(value); });
  };
  auto enter = [&](Region &region) {
    return [&](const Registers &passed = {}) {
      return evaluate(region.front(), indices, passed, known);
    };
  };
  note(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator()) {
    // Only the math library branches and loops, and it keeps right the lanes that need not.
    if (auto indexed = dyn_cast<IndexedOp>(op))
      note(op.getResults(), evaluate(indexed, indices, known));
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      note(op.getResults(), code.branch(operandsOf(op).front(), enter(branch.getThenRegion()),
                                        enter(branch.getElseRegion())));
    else if (auto loop = dyn_cast<scf::WhileOp>(op))
      note(op.getResults(),
           code.repeatWhile(
               operandsOf(op), [&](auto &state) { return enter(loop.getBefore())(state).front(); },
               enter(loop.getAfter())));
    else
      note(op.getResults(), emitArithmetic(code, op, operandsOf(op)));
  }
  return operandsOf(block.back());
}

Registers StripWriter::evaluate(IndexedOp op, const Exprs &indices, const Known &known) {
  operands = llvm::map_to_vector<4>(op.getDynamic(), [&](Value value) { return known.at(value); });
  Exprs guards;
  for (const Expr &guard : op.getGuards())
    guards.push_back(guard.substituteIndices(indices));
  if (isa<HoldsOp>(op))
    return {holds(guards)};
  Expr address = op.getIndices().front().substituteIndices(indices);
  if (auto read = dyn_cast<ReadOp>(*op))
    return {load(buffers.at(read.getTensor()) + address, guards)};
  if (auto write = dyn_cast<WriteOp>(*op)) {
    store(known.at(write.getValue()), buffers.at(write.getTensor()) + address, guards);
    return {};
  }
  return {valueOf(address)};
}

} // namespace tensmith::portable
