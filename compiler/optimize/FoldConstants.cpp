// Work on weights alone is moved to a function of its own, compiled like any other, and run here.
// If it needs a parameter, it is run when the module loads.
#include "compiler/base/CompileError.h"
#include "compiler/graph/External.h"
#include "compiler/graph/Inline.h"
#include "compiler/host/Host.h"
#include "compiler/optimize/Passes.h"
#include "compiler/parameters/Preparation.h"
#include "compiler/plan/Plan.h"
#include "compiler/target/Registry.h"
#include "format/KernelAbi.h"
#include "runtime/device/cpu/ElfImage.h"

#include "llvm/Support/Parallel.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

using Memory = std::shared_ptr<char>;

Memory allocate(int64_t bytes) {
  void *memory = std::aligned_alloc(kBufferAlignment, llvm::alignTo(bytes + 1, kBufferAlignment));
  if (!memory)
    throw CompileError(fmt::format("out of memory for {} bytes of weights", bytes));
  return {static_cast<char *>(memory), std::free};
}

enum class Time : uint8_t { Compile, Load };

/// The ops that need no input and no symbol, and nothing else that is unknown at `time`, in order.
llvm::SetVector<Operation *> findFoldable(func::FuncOp function, Time time) {
  // A result far larger than what it is made from is cheaper to compute than to store.
  constexpr double kAlwaysFits = 1 << 20, kMaxGrowth = 64;
  llvm::SetVector<Operation *> foldable;
  for (Operation *op : graphOpsOf(function)) {
    if (!isa<ComputeOp, ConcatOp>(op))
      continue;
    bool isKnown = true;
    double inputBytes = 0, resultBytes = 0;
    walkExprs(op, [&](const Expr &expr) { isKnown &= !expr.uses(AtomKind::Symbol); });
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands()) {
        if (op->isAncestor(operand.getParentBlock()->getParentOp()))
          continue;
        auto constant = operand.getDefiningOp<ConstantOp>();
        isKnown &= constant ? time == Time::Load || !isExternal(constant.getValue())
                            : foldable.contains(operand.getDefiningOp());
        inputBytes += estimate(typeOf(operand).getBytes());
      }
    });
    for (Value result : op->getResults())
      resultBytes += estimate(typeOf(result).getBytes());
    if (isKnown && resultBytes <= std::max(kAlwaysFits, kMaxGrowth * inputBytes))
      foldable.insert(op);
  }
  return foldable;
}

/// A function of no arguments that returns `results`.
func::FuncOp extract(ArrayRef<Operation *> ops, ValueRange results, ModuleOp module) {
  auto ir = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function = func::FuncOp::create(ir, "fold", ir.getFunctionType({}, results.getTypes()));
  ir.setInsertionPointToEnd(function.addEntryBlock());
  IRMapping copies;
  for (Operation *op : ops) {
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (operand.getDefiningOp<ConstantOp>() && !copies.contains(operand))
          ir.clone(*operand.getDefiningOp(), copies);
    });
    ir.clone(*op, copies);
  }
  func::ReturnOp::create(
      ir, llvm::map_to_vector(results, [&](Value result) { return copies.lookup(result); }));
  return function;
}

int64_t integerOf(Value value) { return cast<arith::ConstantIntOp>(value.getDefiningOp()).value(); }

/// With no symbol, a host program is a list of launches on fixed buffers. The VM is passed by
/// because it would need the weights copied into a module first.
class Runner {
public:
  Runner(Plan &plan, std::span<const std::byte> executable) {
    if (!image.load(executable).ok())
      throw CompileError("cannot load the kernels that prepare the weights");
    for (auto kernel : plan.kernels->getOps<func::FuncOp>())
      kernels.push_back(reinterpret_cast<CpuKernel>(image.findFunction(kernel.getName())));
  }

  void run(func::FuncOp program, ArrayRef<Memory> results) {
    Memory arena;
    for (Operation &op : program.front()) {
      if (auto constant = dyn_cast<host::ConstantOp>(op)) {
        buffers[constant] = const_cast<char *>(bytesOf(constant.getValue()).data());
      } else if (auto workspace = dyn_cast<host::WorkspaceOp>(op)) {
        arena = allocate(integerOf(workspace.getBytes()));
        buffers[workspace] = arena.get();
      } else if (auto result = dyn_cast<host::ResultOp>(op)) {
        buffers[result] = results[result.getIndex()].get();
      } else if (auto launch = dyn_cast<host::LaunchOp>(op)) {
        run(launch);
      }
    }
  }

private:
  void run(host::LaunchOp launch) {
    std::vector<void *> pointers;
    for (auto [buffer, offset] : llvm::zip(launch.getBuffers(), launch.getOffsets()))
      pointers.push_back(buffers.at(buffer) + integerOf(offset));
    int64_t tasks = integerOf(launch.getTasks());
    int64_t workers = std::min<int64_t>(tasks, llvm::parallel::strategy.compute_thread_count());
    std::vector<Memory> scratch;
    for (int64_t worker = 0; worker < workers; ++worker)
      std::fill_n(scratch.emplace_back(allocate(integerOf(launch.getScratchBytes()))).get(),
                  sizeof(int64_t), 0);
    CpuKernel kernel = kernels[launch.getKernel()];
    llvm::parallelFor(0, workers, [&](int64_t worker) {
      kernel(pointers.data(), nullptr, tasks * worker / workers, tasks * (worker + 1) / workers,
             scratch[worker].get());
    });
  }

  runtime::ElfImage image;
  std::vector<CpuKernel> kernels;
  DenseMap<Value, char *> buffers;
};

std::vector<Memory> evaluate(ModuleOp module, func::FuncOp function) {
  std::unique_ptr<Target> thisMachine = createTarget("cpu");
  lowerWeightWork(function, *thisMachine);
  std::unique_ptr<Backend> backend = std::move(thisMachine->createBackends().front());
  Plan planned = plan(module, *backend);
  std::vector<std::byte> executable = backend->link({});
  std::vector<Memory> results;
  for (Type type : function.getResultTypes())
    results.push_back(allocate(cast<graph::TensorType>(type).getBytes().constantTerm()));
  Runner(planned, executable).run(*planned.host->getOps<func::FuncOp>().begin(), results);
  return results;
}

void computeNow(func::FuncOp function, ArrayRef<Operation *> ops, ValueRange needed) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(function.getLoc());
  std::vector<Memory> results = evaluate(*module, extract(ops, needed, *module));
  for (auto [value, memory] : llvm::zip(needed, results)) {
    OpBuilder builder(value.getDefiningOp());
    graph::TensorType type = typeOf(value);
    value.replaceAllUsesWith(createConstant(builder, value.getLoc(), type,
                                            {memory.get(), size_t(type.getBytes().constantTerm())},
                                            memory));
  }
}

} // namespace

void lowerWeightWork(func::FuncOp function, const Target &target) {
  fuse(function);
  chooseLayouts(function);
  target.configure(function);
  insertCopies(function);
}

void foldConstants(func::FuncOp function) {
  for (Time time : {Time::Compile, Time::Load}) {
    llvm::SetVector<Operation *> foldable = findFoldable(function, time);
    Values needed;
    for (Operation *op : foldable)
      for (Value result : op->getResults())
        if (llvm::any_of(result.getUses(),
                         [&](OpOperand &use) { return !foldable.contains(consumerOf(use)); }))
          needed.push_back(result);
    if (needed.empty())
      continue;
    (time == Time::Compile ? computeNow : prepareAtLoad)(function, foldable.getArrayRef(), needed);
    eraseDeadOps(function);
  }
}

} // namespace tensmith
