#include "compiler/plan/Storage.h"

#include "compiler/graph/Signature.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// A stretch of the arena that buffers take in turn. Sizes are symbolic, so that buffers cannot be
/// fitted into each other's gaps.
struct Slot {
  /// None is known to be below another.
  Exprs sizes;
  double typicalSize = 0;

  void fit(const Expr &bytes) {
    if (llvm::any_of(sizes, [&](const Expr &size) { return provablyNonNegative(size - bytes); }))
      return;
    std::erase_if(sizes, [&](const Expr &size) { return provablyNonNegative(bytes - size); });
    sizes.push_back(bytes);
    typicalSize = std::max(typicalSize, estimate(bytes));
  }

  Expr bytes(int64_t alignment) const {
    Expr largest = 0; // A tensor in a branch that is not taken may have a negative size.
    for (const Expr &size : sizes)
      largest = max(largest, size);
    return roundUp(largest, alignment);
  }
};

} // namespace

bool hasLateSize(Value tensor, unsigned symbolCount) {
  bool isLate = false;
  for (const Expr &dim : shapeOf(tensor))
    dim.walk([&](const Atom &atom) {
      isLate |= atom.kind == AtomKind::Symbol && atom.id >= symbolCount;
    });
  return isLate;
}

Storage::Storage(func::FuncOp function, const Launches &launches, int64_t alignment)
    : symbolCount(signatureOf(function).symbolNames.size()) {
  std::vector<Operation *> ops = graphOpsOf(function);
  for (Operation *op : ops)
    findSharing(op);
  Signature signature = signatureOf(function);
  ValueRange results = function.front().getTerminator()->getOperands();
  for (auto [result, port] : llvm::zip(results, signature.outputs))
    if (port.tiedInput && leaderOf(result) != function.getArgument(*port.tiedInput))
      sameAs[leaderOf(result)] = function.getArgument(*port.tiedInput);
  findLifetimes(ops, launches);
  for (auto [n, argument] : llvm::enumerate(function.getArguments()))
    usageOf(argument).buffer =
        signature.inputs[n].isGlobal
            ? Buffer{Buffer::Kind::Global, argument, unsigned(n)}
            : Buffer{Buffer::Kind::Argument, argument, publicNumberOf(signature.inputs, n)};
  for (auto [n, result] : llvm::enumerate(results))
    if (!signature.outputs[n].isGlobal)
      usageOf(result).buffer = {Buffer::Kind::Result, result, publicNumberOf(signature.outputs, n)};
  layOutArena(alignment);
}

Value Storage::wholeOf(Value tensor) const {
  for (auto found = containers.find(tensor); found != containers.end();
       found = containers.find(tensor))
    tensor = ConcatOp(found->second.first).getResult();
  return tensor;
}

Value Storage::leaderOf(Value tensor) const {
  tensor = wholeOf(tensor);
  while (Value earlier = sameAs.lookup(tensor))
    tensor = earlier;
  return tensor;
}

Storage::Usage &Storage::usageOf(Value tensor) { return usages[leaderOf(tensor)]; }

void Storage::findSharing(Operation *op) {
  auto unite = [&](ValueRange later, ValueRange earlier) {
    for (auto [a, b] : llvm::zip(later, earlier))
      if (isTensor(a) && leaderOf(a) != leaderOf(b))
        sameAs[leaderOf(a)] = leaderOf(b);
  };
  if (isa<RenameOp, ScatterOp>(op)) {
    unite(op->getResults(), op->getOperands());
  } else if (auto loop = dyn_cast<LoopLikeOpInterface>(op)) {
    unite(op->getResults(), loop.getInits());
    for (Region &region : op->getRegions())
      unite(region.getArguments().take_back(op->getNumResults()), loop.getInits());
  } else if (isa<scf::YieldOp>(op)) {
    unite(op->getOperands(), op->getParentOp()->getResults());
  } else if (auto concat = dyn_cast<ConcatOp>(op)) {
    Expr start = 0;
    for (Value piece : concat.getPieces()) {
      containers[piece] = {concat, start};
      start += shapeOf(piece)[concat.getAxis()];
    }
  }
}

void Storage::findLifetimes(const std::vector<Operation *> &ops, const Launches &launches) {
  // The stages of a launch run together, and a loop or a branch lasts as long as its ops.
  DenseMap<Operation *, size_t> starts, ends;
  DenseSet<Value> internal;
  for (auto [time, op] : llvm::enumerate(ops)) {
    starts.try_emplace(op, time);
    for (ComputeOp stage : launches.lookup(op).stages) {
      starts[stage] = time;
      for (Value result : stage->getResults())
        if (launches.at(op).isInternal(result))
          internal.insert(result);
    }
    for (Operation *around = op; !isa<func::FuncOp>(around); around = around->getParentOp())
      ends[around] = starts[op];
  }

  for (Operation *op : ops) {
    for (Value tensor : op->getResults()) {
      if (!isTensor(tensor) || internal.contains(tensor))
        continue;
      Usage &usage = usageOf(tensor);
      usage.begin = std::min(usage.begin, starts[op]);
      usage.end = std::max(usage.end, ends[op]);
      for (Operation *user : tensor.getUsers())
        usage.end = std::max(usage.end, ends[op->getBlock()->findAncestorOpInBlock(*user)]);
      if (isa<ConstantOp>(op))
        usage.buffer = {Buffer::Kind::Constant, tensor};
      if (!isa<ComputeOp, ConcatOp, CallOp>(op) || isa<ScatterOp>(op) ||
          containers.contains(tensor))
        continue;
      Expr bytes = typeOf(tensor).getBytes();
      if (hasLateSize(tensor, symbolCount))
        usage.buffer.kind = Buffer::Kind::Late;
      usage.bytes = max(usage.bytes.value_or(bytes), bytes);
    }
  }
}

void Storage::layOutArena(int64_t alignment) {
  std::vector<Usage *> temporaries;
  unsigned workspaces = 1;
  for (Usage &usage : llvm::make_second_range(usages)) {
    if (usage.buffer.kind == Buffer::Kind::Arena)
      temporaries.push_back(&usage);
    else if (usage.buffer.kind == Buffer::Kind::Late)
      usage.buffer.number = workspaces++;
  }
  llvm::stable_sort(temporaries, [](Usage *a, Usage *b) { return a->begin < b->begin; });

  std::vector<Slot> slots;
  std::multimap<size_t, unsigned> busyUntil;
  // By typical size. Of equal ones the last was freed last, and is the likeliest to be in cache.
  std::multimap<double, unsigned> idle;
  for (Usage *usage : temporaries) {
    for (; !busyUntil.empty() && busyUntil.begin()->first < usage->begin;
         busyUntil.erase(busyUntil.begin()))
      idle.emplace(slots[busyUntil.begin()->second].typicalSize, busyUntil.begin()->second);
    Expr bytes = usage->bytes.value_or(0);
    unsigned &slot = usage->buffer.number;
    if (idle.empty()) {
      slot = slots.size();
      slots.emplace_back();
    } else {
      auto fitting = idle.lower_bound(estimate(bytes));
      auto chosen = std::prev(fitting == idle.end() ? fitting : idle.upper_bound(fitting->first));
      slot = chosen->second;
      idle.erase(chosen);
    }
    slots[slot].fit(bytes);
    busyUntil.emplace(usage->end, slot);
  }

  Exprs offsets;
  for (const Slot &slot : slots) {
    offsets.push_back(arena);
    arena += slot.bytes(alignment);
  }
  for (Usage *usage : temporaries)
    usage->buffer.offset = offsets[usage->buffer.number];
}

Place Storage::placeOf(Value tensor) const {
  Value whole = wholeOf(tensor);
  Place place{&usages.find(leaderOf(tensor))->second.buffer, whole, 0,
              rowMajorStrides(shapeOf(whole))};
  for (Value piece = tensor; piece != whole;) {
    auto [concat, start] = containers.at(piece);
    place.offsetBytes += start * place.strides[concat.getAxis()] * typeOf(tensor).getElementBytes();
    piece = concat;
  }
  return place;
}

} // namespace tensmith
