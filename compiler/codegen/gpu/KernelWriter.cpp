#include "compiler/codegen/gpu/KernelWriter.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {

KernelWriter::KernelWriter(ImplicitLocOpBuilder &ir, const Kernel &kernel, const Machine &machine,
                           Primitives &primitives)
    : LoopWriter(ir, 32), machine(machine), primitives(primitives) {
  func::FuncOp source = kernel.function;
  scratchBuffer = int(source.getNumArguments() - kernel.rowBuffers);
  for (auto [position, symbol] : llvm::enumerate(kernel.symbols))
    bind(Expr::symbol(symbol), primitives.constant(position));
  Expr &largest = resources.schedule.largestIndex;
  for (BlockArgument argument : source.getArguments().take_front(scratchBuffer)) {
    Type element = typeOf(argument).getElementType();
    int number = int(argument.getArgNumber());
    bool isReadOnly = llvm::none_of(argument.getUsers(), llvm::IsaPred<WriteOp>);
    buffers[argument] = {number, element, bytesOf(element), 0, isReadOnly};
    largest = max(largest, typeOf(argument).getNumElements());
  }
  for (ComputeOp op : source.getOps<ComputeOp>())
    largest = max(largest, isa<AttentionOp>(op) ? op.getOver().front() : product(op.getOver()));
}

void KernelWriter::forEachGroup(int64_t threads, const Exprs &counts,
                                function_ref<void(const Exprs &)> body) {
  Expr groups = resources.schedule.tasks = product(counts);
  resources.threads = threads;
  if (groups == 0)
    return;
  primitives.awaitEarlierLaunches();
  thread = threads == 1 ? Expr(0) : let(primitives.threadId(), threads);
  Value id = primitives.groupId();
  auto emit = [&] {
    Exprs coordinates = delinearize(groups == 1 ? Expr(0) : let(id, groups), counts);
    for (auto [coordinate, count] : llvm::zip(coordinates, counts))
      coordinate = let(coordinate, count);
    body(coordinates);
    return Values();
  };
  if (groups.isConstant() && primitives.launchesExactly(groups.constantTerm()))
    emit();
  else
    branch(binary<arith::CmpIOp>(id, valueOf(groups), arith::CmpIPredicate::slt), emit,
           [] { return Values(); });
}

Array KernelWriter::allocateShared(Type element, int64_t count, bool isPacked) {
  int64_t bytes = std::max(bytesOf(element), isPacked ? 1 : kWordBytes);
  Array array{kShared, element, bytes, sharedTop / bytes};
  sharedTop += int64_t(llvm::alignTo(count * bytes, kQuadBytes));
  resources.sharedBytes = std::max(resources.sharedBytes, sharedTop);
  return array;
}

Array KernelWriter::allocateScratch(Type element, const Expr &count) {
  int64_t bytes = std::max(bytesOf(element), kWordBytes);
  Schedule &schedule = resources.schedule;
  Array array{scratchBuffer, element, bytes, floorDiv(schedule.scratchBytes, bytes)};
  schedule.scratchBytes += roundUp(count * bytes, kQuadBytes);
  schedule.largestIndex = max(schedule.largestIndex, floorDiv(schedule.scratchBytes, kWordBytes));
  resources.hasScratch = true;
  primitives.makeCoherent(scratchBuffer);
  return array;
}

Values KernelWriter::combineInTeams(Values values, int64_t team, Combiner combine) {
  constexpr int64_t kMostReads = 16;
  // So many neighbours already hold the same values.
  int64_t done = 1;
  for (; done < std::min(team, machine.subgroupSize); done *= 2)
    values = combine(
        values, llvm::map_to_vector(values, [&](Value value) { return shuffle(value, done); }));
  while (done < team) {
    int64_t count = std::min(team / done, kMostReads);
    std::vector<Access> theirs;
    for (int64_t n = 0; n < count; ++n)
      theirs.push_back({floorDiv(thread, done * count) * count + n});
    SmallVector<Array> arrays;
    for (Value value : values) {
      arrays.push_back(allocateShared(value.getType(), resources.threads / done));
      store(value, arrays.back(), floorDiv(thread, done), {-mod(thread, done)});
    }
    primitives.barrier();
    std::vector<Values> members(count);
    for (const Array &array : arrays)
      for (auto [member, value] : llvm::zip(members, load(array, theirs)))
        member.push_back(value);
    values = members.front();
    for (const Values &member : llvm::drop_begin(members))
      values = combine(values, member);
    done *= count;
  }
  return values;
}

Value KernelWriter::constant(Type type, double value) {
  return arith::ConstantOp::create(ir, isa<FloatType>(type)
                                           ? TypedAttr(ir.getFloatAttr(type, value))
                                           : ir.getIntegerAttr(type, int64_t(value)));
}

Values KernelWriter::selectEach(const Exprs &guards, ValueRange values, ValueRange otherwise) {
  Value condition = holds(domain.simplifyGuards(guards));
  Values chosen;
  for (auto [value, other] : llvm::zip(values, otherwise))
    chosen.push_back(select(condition, value, other));
  return chosen;
}

Expr KernelWriter::operandFor(Value value) {
  Expr variable = Expr::operand(operandCount++);
  bind(variable, value);
  return variable;
}

bool isMultipleOf(const Expr &expr, int64_t factor) {
  return expr.constantTerm() % factor == 0 && llvm::all_of(expr.terms(), [&](const Term &term) {
           return term.coefficient % factor == 0;
         });
}

std::vector<Exprs> indicesOfRun(const Expr &run, int64_t count, const Exprs &shape) {
  std::vector<Exprs> all;
  if (shape.empty() || !isMultipleOf(shape.back(), count)) {
    for (int64_t n = 0; n < count; ++n)
      all.push_back(delinearize(run * count + n, shape));
    return all;
  }
  Exprs runs = shape;
  runs.back() = floorDiv(runs.back(), count);
  all.assign(count, delinearize(run, runs));
  for (auto [n, indices] : llvm::enumerate(all))
    indices.back() = indices.back() * count + int64_t(n);
  return all;
}

int64_t runLengthFor(ComputeOp op, unsigned axis, const Machine &machine) {
  struct Stream {
    int64_t elements, bytes;
  };
  SmallVector<Stream> streams;
  op->walk([&](IndexedOp access) {
    if (!isa<ReadOp, WriteOp>(access) || access.getIndices().front().strideOf(axis) != Expr(1))
      return;
    graph::TensorType type = typeOf(access->getOperand(isa<WriteOp>(access)));
    streams.push_back({typical(type.getNumElements()), type.getElementBytes()});
  });
  if (streams.empty())
    return 1;
  // A bias has no say. The narrowest type should still fill a word.
  int64_t most = std::ranges::max(streams, {}, &Stream::elements).elements;
  llvm::erase_if(streams, [&](const Stream &stream) { return 4 * stream.elements < most; });
  auto [narrowest, widest] = std::ranges::minmax(streams, {}, &Stream::bytes);
  constexpr int64_t kLongest = 8;
  int64_t length = std::clamp(machine.accessBytes / widest.bytes,
                              std::max<int64_t>(kWordBytes / narrowest.bytes, 1), kLongest);
  while (!isMultipleOf(op.getDomain().extents()[axis], length))
    length /= 2;
  return length;
}

} // namespace tensmith::gpu
