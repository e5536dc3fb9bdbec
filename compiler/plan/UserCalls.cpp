#include "compiler/plan/UserCalls.h"

#include "compiler/base/CompileError.h"
#include "compiler/host/Host.h"
#include "compiler/plan/Collectives.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

std::vector<graph::TensorType> typesOf(CallOp call) {
  std::vector<graph::TensorType> types;
  llvm::transform(call.getInputs(), std::back_inserter(types), typeOf);
  llvm::transform(call.getResults(), std::back_inserter(types), typeOf);
  return types;
}

} // namespace

func::FuncOp declareFunction(ModuleOp module, StringRef name, TypeRange arguments) {
  auto ir = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function = func::FuncOp::create(ir, name, ir.getFunctionType(arguments, {}));
  function.setPrivate();
  return function;
}

void emitUserLaunch(ImplicitLocOpBuilder &ir, IndexEmitter &indices, CallOp call,
                    ArrayRef<CallTensor> tensors, int64_t kernel, const UserLaunch &launch,
                    const Conventions &conventions) {
  std::vector<graph::TensorType> types = typesOf(call);
  auto bound = llvm::to_vector(llvm::seq(call.getInputs().size()));
  for (auto [n, tie] : llvm::enumerate(tiesOf(call))) {
    size_t result = call.getInputs().size() + n;
    if (tie < 0) {
      bound.push_back(result);
      continue;
    }
    host::CopyOp::create(ir, tensors[tie].buffer, tensors[tie].offsetBytes, tensors[result].buffer,
                         tensors[result].offsetBytes, indices.valueOf(types[tie].getBytes()));
    bound[tie] = result;
  }
  Values buffers, offsets, scalars;
  Exprs numbers = launch.scalars;
  Expr bytes;
  for (size_t n : bound) {
    buffers.push_back(tensors[n].buffer);
    offsets.push_back(tensors[n].offsetBytes);
    bytes += types[n].getBytes();
    if (conventions.bindsWholeBuffers)
      numbers.push_back(types[n].getBytes());
  }
  for (const Expr &number : llvm::concat<const Expr>(numbers, launch.lastScalars))
    scalars.push_back(indices.valueOf(number));
  Value zero = indices.valueOf(0), tasks = indices.valueOf(launch.tasks);
  host::LaunchOp::create(ir, kernel, tasks, zero, buffers, offsets, scalars, call.getCallee(), zero,
                         indices.valueOf(bytes));
}

// docs/module-format.md describes the integers.
void emitImport(ImplicitLocOpBuilder &ir, IndexEmitter &indices, CallOp call,
                ArrayRef<CallTensor> tensors) {
  if (call.getDispatch())
    throw CompileError(
        errorPrefixOf(call.getLoc()) +
        "a shader needs --target=vulkan or cuda, and no target that it has no file for");
  std::optional<Collective> collective = collectiveOf(call);
  // Its operands only keep their memory until now.
  if (collective && collective->kind == Collective::Wait)
    tensors = {};
  Values operands = {indices.valueOf(std::min(call.getInputs().size(), tensors.size()))};
  for (auto [tensor, type, element] : llvm::zip(tensors, typesOf(call), call.getTypes())) {
    Exprs shape = collective ? Exprs{type.getNumElements()} : type.getShape();
    operands.append({tensor.buffer, tensor.offsetBytes, indices.valueOf(element),
                     indices.valueOf(shape.size())});
    for (const Expr &dim : shape)
      operands.push_back(indices.valueOf(dim));
  }
  auto module = ir.getInsertionBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto import = module.lookupSymbol<func::FuncOp>(call.getCallee());
  if (!import)
    import = declareFunction(module, call.getCallee(), ValueRange(operands).getTypes());
  if (!llvm::equal(import.getArgumentTypes(), ValueRange(operands).getTypes()))
    throw CompileError(
        fmt::format("the calls of {:?} differ in their arguments", call.getCallee().str()));
  func::CallOp::create(ir, import, operands);
}

} // namespace tensmith
