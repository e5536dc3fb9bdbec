#include "compiler/codegen/gpu/Ptx.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <fmt/format.h>

using namespace mlir;

namespace tensmith::gpu {
namespace {

std::string constraintOf(Type type) {
  return type.isF32() ? "f" : type.isInteger(1) ? "b" : type.isInteger(64) ? "l" : "r";
}

} // namespace

Values emitPtx(ImplicitLocOpBuilder &ir, const Ptx &ptx) {
  SmallVector<Type> types = ptx.results;
  llvm::append_range(types, ValueRange(ptx.updated).getTypes());
  SmallVector<std::string> constraints;
  for (Type type : types)
    constraints.push_back("=" + constraintOf(type));
  for (Value input : ptx.inputs)
    constraints.push_back(constraintOf(input.getType()));
  for (size_t n = ptx.results.size(); n < types.size(); ++n)
    constraints.push_back(std::to_string(n));
  Values operands = ptx.inputs;
  llvm::append_range(operands, ptx.updated);

  SmallVector<Type> whole = types;
  if (types.size() > 1)
    whole = {LLVM::LLVMStructType::getLiteral(ir.getContext(), types)};
  auto op = LLVM::InlineAsmOp::create(ir, whole, operands, ptx.text, llvm::join(constraints, ","),
                                      !ptx.isPure, /*is_align_stack=*/false,
                                      LLVM::TailCallKind::None, nullptr, nullptr);
  if (types.size() <= 1)
    return op->getResults();
  Values results;
  for (int64_t n = 0; n < std::ssize(types); ++n)
    results.push_back(LLVM::ExtractValueOp::create(ir, op.getRes(), n));
  return results;
}

std::string ptxRegisters(size_t first, size_t count) {
  return fmt::format("{{${}}}", fmt::join(llvm::seq(first, first + count), ", $"));
}

} // namespace tensmith::gpu
