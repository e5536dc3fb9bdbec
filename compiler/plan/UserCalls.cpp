#include "compiler/plan/UserCalls.h"

#include "compiler/CompileError.h"
#include "compiler/host/Host.h"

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

/// One for each row of the results.
Expr tasksOf(CallOp call) {
  auto rowsOf = [](Value result) { return shapeOf(result).empty() ? 1 : shapeOf(result).front(); };
  if (!llvm::all_equal(llvm::map_to_vector(call.getResults(), rowsOf)))
    throw CompileError(fmt::format("the results of kernel {:?} must share their first dimension",
                                   call.getCallee().str()));
  return call.getResults().empty() ? 1 : rowsOf(call.getResult(0));
}

void emitLaunch(ImplicitLocOpBuilder &ir, IndexEmitter &indices, CallOp call,
                ArrayRef<CallTensor> tensors, int64_t kernel) {
  Values buffers, offsets, dims;
  Expr bytes;
  for (auto [tensor, type] : llvm::zip(tensors, typesOf(call))) {
    buffers.push_back(tensor.buffer);
    offsets.push_back(tensor.offsetBytes);
    for (const Expr &dim : type.getShape())
      dims.push_back(indices.valueOf(dim));
    bytes += type.getBytes();
  }
  Value zero = indices.valueOf(0), tasks = indices.valueOf(tasksOf(call));
  host::LaunchOp::create(ir, kernel, tasks, zero, buffers, offsets, dims, call.getCallee(), zero,
                         indices.valueOf(bytes));
}

/// docs/module-format.md describes the integers.
void emitImport(ImplicitLocOpBuilder &ir, IndexEmitter &indices, CallOp call,
                ArrayRef<CallTensor> tensors) {
  Values operands = {indices.valueOf(call.getInputs().size())};
  for (auto [tensor, type, element] : llvm::zip(tensors, typesOf(call), call.getTypes())) {
    operands.append({tensor.buffer, tensor.offsetBytes, indices.valueOf(element),
                     indices.valueOf(type.getShape().size())});
    for (const Expr &dim : type.getShape())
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

} // namespace

func::FuncOp declareFunction(ModuleOp module, StringRef name, TypeRange arguments) {
  auto ir = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function = func::FuncOp::create(ir, name, ir.getFunctionType(arguments, {}));
  function.setPrivate();
  return function;
}

void emitUserCall(ImplicitLocOpBuilder &ir, IndexEmitter &indices, CallOp call,
                  ArrayRef<CallTensor> tensors, std::optional<int64_t> kernel) {
  kernel ? emitLaunch(ir, indices, call, tensors, *kernel) : emitImport(ir, indices, call, tensors);
}

} // namespace tensmith
