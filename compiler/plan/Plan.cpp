// Writes the host program.
#include "compiler/plan/Plan.h"

#include "compiler/base/CompileError.h"
#include "compiler/graph/IndexEmitter.h"
#include "compiler/graph/Signature.h"
#include "compiler/host/Host.h"
#include "compiler/plan/MemoryChecks.h"
#include "compiler/plan/Outline.h"
#include "compiler/plan/UserCalls.h"

#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// Equal kernels are translated once.
class KernelTable {
public:
  struct Entry {
    int64_t ordinal;
    Schedule schedule;
  };

  KernelTable(ModuleOp module, Backend &backend) : backend(backend), module(module) {}

  /// Takes the kernel's function.
  Entry add(Kernel kernel) {
    OwningOpRef<func::FuncOp> function(kernel.function);
    function.get()->setAttr("graph.row_buffers",
                            Builder(module).getI64IntegerAttr(kernel.rowBuffers));
    if (auto found = entries.find(*function); found != entries.end())
      return found->second;
    Entry entry{entries.size() + userKernels.size()};
    kernel.function = function->clone();
    kernel.function.setName(fmt::format("{}_{}", function->getName().str(), entry.ordinal));
    module.push_back(kernel.function);
    entry.schedule = backend.translate(kernel);
    entries[*function] = entry;
    unnamed.push_back(std::move(function));
    return entry;
  }

  /// The ordinal of a kernel that the user supplies.
  int64_t addUserKernel(StringRef name) {
    auto [entry, isNew] = userKernels.try_emplace(name, entries.size() + userKernels.size());
    if (isNew)
      declareFunction(module, name, {});
    return entry->second;
  }

  Backend &backend;

private:
  ModuleOp module;
  llvm::StringMap<int64_t> userKernels;
  std::vector<OwningOpRef<func::FuncOp>> unnamed;
  DenseMap<Operation *, Entry, EqualOps> entries;
};

/// For the profiler. A convolution by Winograd counts as the direct one would.
Expr flopsOf(ComputeOp op) {
  Expr results = product(op.getShape()), steps = results * product(op.getOver());
  if (isa<ContractOp>(op))
    return 2 * steps;
  if (isa<WinogradOp>(op))
    return 2 * 9 * results * op.getOver().front();
  if (isa<AttentionOp>(op))
    return 2 * (floorDiv(steps, op.getShape().back()) + results * op.getOver().front());
  auto isArithmetic = [](Operation &scalar) {
    return !isa<GraphDialect>(scalar.getDialect()) && !isa<arith::ConstantOp>(scalar);
  };
  return steps * (llvm::count_if(op->getRegion(0).front(), isArithmetic) + isa<ReduceOp>(op));
}

class FunctionPlanner {
public:
  FunctionPlanner(func::FuncOp function, KernelTable &kernels, const Conventions &conventions,
                  bool checksMemory)
      : function(function), signature(signatureOf(function)), kernels(kernels),
        conventions(conventions), launches(groupLaunches(function, conventions.rowStages)),
        storage(function, launches, conventions.alignment),
        ir(function.getLoc(), function.getContext()), indices(ir, IndexEmitter::Division::Signed) {
    if (checksMemory)
      checks.emplace(indices);
  }

  void emit(ModuleOp module) {
    size_t symbolCount = signature.symbolNames.size();
    SmallVector<Type> types(publicNumberOf(signature.inputs, signature.inputs.size()),
                            bufferType());
    types.append(symbolCount, ir.getI64Type());
    ir.setInsertionPointToEnd(module.getBody());
    entry =
        func::FuncOp::create(ir, function.getName(), ir.getFunctionType(types, {})).addEntryBlock();
    ir.setInsertionPointToEnd(entry);
    for (auto [symbol, value] : llvm::enumerate(entry->getArguments().take_back(symbolCount)))
      indices.bind(Expr::symbol(symbol), value);
    // Inputs that will be refused must not get as far as asking for an absurd arena.
    for (CheckOp check : function.getOps<CheckOp>()) {
      bool isEarly = true;
      walkExprs(check, [&](const Expr &expr) {
        expr.walk(
            [&](const Atom &atom) { isEarly &= !atom.isVariable() || atom.id < symbolCount; });
      });
      if (isEarly)
        emitCheck(check);
    }
    arena = host::WorkspaceOp::create(ir, bufferType(), 0, indices.valueOf(storage.arenaBytes()));
    if (checks)
      checks->poison(arena, storage.arenaBytes());
    emitDonations();
    emitBlock(function.front());
    func::ReturnOp::create(ir);
  }

  const Expr &arenaBytes() const { return storage.arenaBytes(); }

private:
  Type bufferType() { return host::BufferType::get(ir.getContext()); }

  Values valuesOf(const Exprs &exprs) {
    return llvm::map_to_vector(exprs, [&](const Expr &expr) { return indices.valueOf(expr); });
  }

  Value bufferOf(const Place &place) {
    const Buffer &buffer = *place.buffer;
    switch (buffer.kind) {
    case Buffer::Kind::Argument:
      return entry->getArgument(buffer.number);
    case Buffer::Kind::Global:
      return host::GlobalOp::create(ir, bufferType(), signature.inputs[buffer.number].name,
                                    indices.valueOf(typeOf(buffer.source).getBytes()));
    case Buffer::Kind::Constant:
      return host::ConstantOp::create(ir, bufferType(),
                                      buffer.source.getDefiningOp<ConstantOp>().getValue());
    case Buffer::Kind::Arena:
      return arena;
    case Buffer::Kind::Late:
      return host::WorkspaceOp::create(ir, bufferType(), buffer.number,
                                       indices.valueOf(typeOf(place.whole).getBytes()));
    case Buffer::Kind::Result:
      break;
    }
    Value &result = results[buffer.number];
    if (!result)
      result =
          host::ResultOp::create(ir, bufferType(), buffer.number, valuesOf(shapeOf(buffer.source)));
    return result;
  }

  Value offsetOf(const Place &place) {
    return indices.valueOf(place.buffer->offset + place.offsetBytes);
  }

  /// A donated input is used in its result's memory. Where they are the same, the copy is free.
  void emitDonations() {
    for (const Port &port : signature.outputs) {
      if (!port.tiedInput || port.isGlobal)
        continue;
      Value input = function.getArgument(*port.tiedInput), zero = indices.valueOf(0);
      Value result = bufferOf(storage.placeOf(input));
      host::CopyOp::create(ir,
                           entry->getArgument(publicNumberOf(signature.inputs, *port.tiedInput)),
                           zero, result, zero, indices.valueOf(typeOf(input).getBytes()));
    }
  }

  void emitCheck(CheckOp check) {
    if (!checked.insert(check).second)
      return;
    Value holds = indices.holds(check.getConditions());
    host::CheckOp::create(ir, holds, check.getMessage(), valuesOf(check.getValues()));
  }

  void requireIndexable(const Expr &count, Location location) {
    if (count.constant().value_or(INT64_MAX) <= conventions.mostElements)
      return;
    std::string limit = fmt::format(" elements are past this target's limit of {} for one kernel",
                                    conventions.mostElements);
    if (count.isConstant())
      throw CompileError(errorPrefixOf(location) + count.str() + limit);
    Value holds = indices.holds({conventions.mostElements - count});
    host::CheckOp::create(ir, holds, "{}" + limit, indices.valueOf(count));
  }

  /// A position such as `i * from / to` is small, but with 32 bits its dividend must be so too.
  void requireNarrowDividends(ComputeOp stage) {
    Exprs last = stage.getDomain().extents(), dividends;
    for (Expr &extent : last)
      extent = max(extent - 1, 0);
    for (ReadOp read : readsOf(stage))
      for (const Expr &expr : llvm::concat<const Expr>(read.getIndices(), read.getGuards()))
        expr.walk([&](const Atom &atom) {
          if ((atom.kind == AtomKind::Div || atom.kind == AtomKind::Mod) &&
              atom.lhs.uses(AtomKind::Index) && !atom.lhs.uses(AtomKind::Operand))
            if (Expr top = atom.lhs.substituteIndices(last); !llvm::is_contained(dividends, top))
              dividends.push_back(top);
        });
    for (const Expr &top : dividends) {
      constexpr const char *kMessage = "a position needs {}, which is past this target's 32 bits";
      if (!top.isConstant())
        host::CheckOp::create(ir, indices.holds({INT32_MAX - top}), kMessage, indices.valueOf(top));
      else if (top.constantTerm() > INT32_MAX)
        throw CompileError(errorPrefixOf(stage.getLoc()) + fmt::format(kMessage, top.str()));
    }
  }

  /// The memory that a launch's tensors lie in, and which of those regions each is in.
  auto regionsOf(const Launch &launch, ValueRange tensors) {
    std::vector<MemoryChecks::Region> regions;
    DenseMap<const Buffer *, size_t> numbers;
    for (Value tensor : tensors) {
      Place place = storage.placeOf(tensor);
      if (numbers.try_emplace(place.buffer, regions.size()).second)
        regions.push_back({bufferOf(place), indices.valueOf(place.buffer->offset)});
      MemoryChecks::Region &region = regions[numbers[place.buffer]];
      auto producer = tensor.getDefiningOp<ComputeOp>();
      bool isWritten = llvm::is_contained(launch.stages, producer);
      region.bytes = max(region.bytes, typeOf(place.whole).getBytes());
      region.isWritten |= isWritten;
      // Earlier pieces of a concatenation are there already.
      region.hasContents |=
          !isWritten || isa<ScatterOp>(producer) || !writtenWholes.insert(place.whole).second;
    }
    return std::pair(regions, numbers);
  }

  void emitLaunch(const Launch &launch) {
    auto [kernel, tensors, shifts] = outline(launch, storage, conventions.bindsWholeBuffers);
    auto [ordinal, schedule] = kernels.add(kernel);
    requireIndexable(schedule.largestIndex, ComputeOp(launch.stages.front()).getLoc());
    Values buffers, offsets, scalars, extents;
    Expr flops, bytes, accesses;
    SmallVector<Location> places;
    for (ComputeOp stage : launch.stages) {
      if (conventions.mostElements <= INT32_MAX)
        requireNarrowDividends(stage);
      flops += flopsOf(stage);
      accesses += product(stage.getDomain().extents());
      places.push_back(stage.getLoc());
    }
    auto [regions, regionNumbers] = regionsOf(launch, checks ? tensors : Values());
    Values guarded = checks ? checks->copyIn(regions) : Values();
    int64_t guardBytes = checks ? MemoryChecks::kGuardBytes : 0;
    for (Value tensor : tensors) {
      Place place = storage.placeOf(tensor);
      if (conventions.bindsWholeBuffers) {
        place.offsetBytes = 0;
        extents.push_back(indices.valueOf(typeOf(place.whole).getBytes() + guardBytes));
      }
      buffers.push_back(checks ? guarded[regionNumbers[place.buffer]] : bufferOf(place));
      offsets.push_back(checks ? indices.valueOf(guardBytes + place.offsetBytes) : offsetOf(place));
      // A gather touches little of its table.
      bytes += std::ranges::min({typeOf(tensor).getNumElements(), accesses}, {}, estimate) *
               typeOf(tensor).getElementBytes();
    }
    Exprs constants;
    llvm::transform(kernel.symbols, std::back_inserter(constants), Expr::symbol);
    llvm::append_range(constants, schedule.constants);
    for (const Expr &constant : constants)
      scalars.push_back(indices.valueOf(constant.substitute([&](const Atom &atom) {
        return atom.kind == AtomKind::Symbol && atom.id >= kFirstShiftSymbol
                   ? std::optional(shifts[atom.id - kFirstShiftSymbol])
                   : std::nullopt;
      })));
    llvm::append_range(scalars, extents);
    Values sizes = valuesOf({schedule.tasks, schedule.scratchBytes, flops, bytes});
    std::string label = labelOf(ir.getFusedLoc(places));
    host::LaunchOp::create(ir, ordinal, sizes[0], sizes[1], buffers, offsets, scalars, label,
                           sizes[2], sizes[3]);
    if (checks)
      checks->copyOut(regions, guarded, label);
  }

  void emitCall(CallOp call) {
    std::vector<CallTensor> tensors;
    for (Value tensor : llvm::concat<Value>(Values(call.getInputs()), Values(call.getResults()))) {
      Place place = storage.placeOf(tensor);
      Value buffer = bufferOf(place);
      tensors.push_back({buffer, offsetOf(place)});
    }
    if (std::optional<UserLaunch> launch = kernels.backend.useKernel(call))
      emitUserLaunch(ir, indices, call, tensors, kernels.addUserKernel(launch->name), *launch,
                     conventions);
    else
      emitImport(ir, indices, call, tensors);
  }

  /// Tensors are in their buffers, so only integers pass between blocks.
  Values integersOf(ValueRange values) {
    Values kept;
    for (Value value : values)
      if (!isTensor(value))
        kept.push_back(integers.lookup(value));
    return kept;
  }

  void emitBody(Block &source, Block &target) {
    OpBuilder::InsertionGuard position(ir);
    IndexEmitter::Scope scope(indices);
    ir.setInsertionPointToEnd(&target);
    emitBlock(source);
    if (auto condition = dyn_cast<scf::ConditionOp>(source.back()))
      scf::ConditionOp::create(ir, integers.lookup(condition.getCondition()), ValueRange());
    else
      scf::YieldOp::create(ir, integersOf(source.back().getOperands()));
  }

  void emitControlFlow(Operation *op) {
    OperationState state(op->getLoc(), op->getName(), integersOf(op->getOperands()), {});
    Values sizes = llvm::filter_to_vector(ValueRange(op->getResults()), std::not_fn(isTensor));
    state.addTypes(ValueRange(sizes).getTypes());
    for (Region &region : op->getRegions()) {
      Block &block = state.addRegion()->emplaceBlock();
      for (Value argument : region.getArguments())
        if (!isTensor(argument))
          integers.map(argument, block.addArgument(argument.getType(), op->getLoc()));
    }
    Operation *copy = ir.create(state);
    for (auto [source, target] : llvm::zip(op->getRegions(), copy->getRegions()))
      emitBody(source.front(), target.front());
    integers.map(sizes, copy->getResults());
  }

  void emitBlock(Block &block) {
    // A loop that takes its steps in pairs binds its counter twice.
    auto first = dyn_cast<BindOp>(block.front());
    std::optional<IndexEmitter::Scope> step;
    for (Operation &op : block.without_terminator()) {
      if (auto launch = launches.find(&op); launch != launches.end()) {
        emitLaunch(launch->second);
      } else if (auto check = dyn_cast<CheckOp>(op)) {
        emitCheck(check);
      } else if (auto call = dyn_cast<CallOp>(op)) {
        emitCall(call);
      } else if (auto index = dyn_cast<IndexOp>(op)) {
        integers.map(index, indices.valueOf(index.getIndices().front()));
      } else if (auto holds = dyn_cast<HoldsOp>(op)) {
        integers.map(holds, indices.holds(holds.getGuards()));
      } else if (auto bind = dyn_cast<BindOp>(op)) {
        if (first && bind.getSymbol() == first.getSymbol())
          step.emplace(indices);
        indices.bind(Expr::symbol(bind.getSymbol()), integers.lookup(bind.getValue()));
      } else if (auto readBack = dyn_cast<ReadBackOp>(op)) {
        Place place = storage.placeOf(readBack.getTensor());
        Value buffer = bufferOf(place);
        integers.map(readBack, host::LoadOp::create(ir, ir.getI64Type(), buffer, offsetOf(place),
                                                    ir.getI64Type())
                                   .getResult());
      } else if (isa<scf::SCFDialect>(op.getDialect())) {
        emitControlFlow(&op);
      }
    }
  }

  func::FuncOp function;
  Signature signature;
  KernelTable &kernels;
  Conventions conventions;
  Launches launches;
  Storage storage;
  ImplicitLocOpBuilder ir;
  IndexEmitter indices;
  Block *entry = nullptr;
  Value arena;
  DenseMap<unsigned, Value> results;
  DenseSet<Operation *> checked;
  IRMapping integers;
  std::optional<MemoryChecks> checks;
  DenseSet<Value> writtenWholes;
};

} // namespace

Plan plan(ModuleOp module, Backend &backend, bool checksMemory) {
  module.getContext()->loadDialect<host::HostDialect, cf::ControlFlowDialect>();
  Plan result{ModuleOp::create(module.getLoc()), ModuleOp::create(module.getLoc())};
  KernelTable kernels(*result.kernels, backend);
  double largest = -1;
  for (auto function : module.getOps<func::FuncOp>()) {
    FunctionPlanner planner(function, kernels, backend.conventions(), checksMemory);
    planner.emit(*result.host);
    if (estimate(planner.arenaBytes()) > largest) {
      largest = estimate(planner.arenaBytes());
      result.arenaSize = planner.arenaBytes().str(signatureOf(function).symbolNames);
    }
  }
  PassManager passes(module.getContext());
  passes.addPass(createSCFToControlFlowPass());
  if (failed(passes.run(*result.host)))
    throw CompileError("internal error: the host program is invalid");
  return result;
}

} // namespace tensmith
