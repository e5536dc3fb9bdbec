#include "compiler/target/gpu/LlvmWriter.h"

#include "compiler/codegen/gpu/Templates.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tensmith::gpu {
namespace {

constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;
/// That of Hopper's swizzled tiles.
constexpr uint64_t kSharedAlignment = 1024;

int64_t sizeOf(Type unit) {
  auto vector = dyn_cast<VectorType>(unit);
  return bytesOf(getElementTypeOrSelf(unit)) * (vector ? vector.getNumElements() : 1);
}

} // namespace

LlvmWriter::LlvmWriter(const Kernel &kernel)
    : ir(kernel.function->getLoc(), kernel.function->getContext()), i32(ir.getI32Type()),
      f32(ir.getF32Type()), kernel(kernel), module(ModuleOp::create(ir.getLoc())) {
  ir.getContext()->loadDialect<LLVM::LLVMDialect>();
  func::FuncOp source = kernel.function;
  ir.setInsertionPointToEnd(module->getBody());
  // An array of no size stands for what the launch provides.
  auto variable = LLVM::GlobalOp::create(ir, LLVM::LLVMArrayType::get(ir.getI8Type(), 0), false,
                                         LLVM::Linkage::External, "tiles", Attribute(),
                                         kSharedAlignment, kSharedSpace);
  function = LLVM::LLVMFuncOp::create(
      ir, source.getName(), LLVM::LLVMFunctionType::get(ir.getType<LLVM::LLVMVoidType>(), {}));
  Block *body = function.addEntryBlock(ir);
  ir.setInsertionPointToEnd(body);
  while (buffers.size() + kernel.rowBuffers < source.getNumArguments())
    buffers.push_back(
        body->addArgument(ir.getType<LLVM::LLVMPointerType>(kGlobalSpace), ir.getLoc()));
  while (constants.size() < kernel.symbols.size())
    constants.push_back(body->addArgument(i32, ir.getLoc()));
  shared = LLVM::AddressOfOp::create(ir, variable);
}

OwningOpRef<ModuleOp> LlvmWriter::write(const Machine &machine, Resources &resources) {
  constexpr size_t kMostArgumentBytes = 4096 - 512;
  resources = emitKernel(ir, kernel, machine, *this);
  if (8 * buffers.size() + 4 * constants.size() > kMostArgumentBytes)
    throw CompileError(
        fmt::format("{}a kernel has {} buffers and {} sizes, which take over {} bytes",
                    graph::errorPrefixOf(function.getLoc()), buffers.size(), constants.size(),
                    kMostArgumentBytes));
  // A kernel with no tasks never asks for its maps, but its launch passes them.
  if (!resources.tensorMaps.empty())
    tensorMapAddress(resources.tensorMaps.size() - 1);
  LLVM::ReturnOp::create(ir, ValueRange());
  function.setFunctionType(LLVM::LLVMFunctionType::get(
      ir.getType<LLVM::LLVMVoidType>(), llvm::to_vector(function.front().getArgumentTypes())));
  return std::move(module);
}

Value LlvmWriter::tensorMapAddress(unsigned n) {
  while (tensorMaps.size() <= n)
    tensorMaps.push_back(function.front().insertArgument(
        tensorMaps.size(), ir.getType<LLVM::LLVMPointerType>(), ir.getLoc()));
  return LLVM::PtrToIntOp::create(ir, ir.getI64Type(), tensorMaps[n]);
}

void LlvmWriter::makeCoherent(int buffer) {
  if (buffer == std::ssize(buffers))
    buffers.push_back(function.front().insertArgument(
        tensorMaps.size() + buffers.size(), ir.getType<LLVM::LLVMPointerType>(kGlobalSpace),
        ir.getLoc()));
}

Value LlvmWriter::pointerTo(int memory, Value index, int64_t unitBytes) {
  Value pointer = memory == kShared ? shared : buffers[memory];
  // A constant that is added after the widening becomes part of the instruction.
  Values terms = {index};
  if (auto sum = index.getDefiningOp<arith::AddIOp>(); sum && getConstantIntValue(sum.getRhs()))
    terms = sum.getOperands();
  for (Value term : terms)
    pointer = LLVM::GEPOp::create(
        ir, pointer.getType(), LLVM::LLVMArrayType::get(ir.getI8Type(), unitBytes), pointer, term);
  return pointer;
}

Value LlvmWriter::load(int memory, Value index, Type unit) {
  return LLVM::LoadOp::create(ir, unit, pointerTo(memory, index, sizeOf(unit)), sizeOf(unit));
}

void LlvmWriter::store(int memory, Value index, Value unit) {
  int64_t bytes = sizeOf(unit.getType());
  LLVM::StoreOp::create(ir, unit, pointerTo(memory, index, bytes), bytes);
}

void LlvmWriter::storeNarrow(int buffer, Value index, Value word, int64_t bytes) {
  store(buffer, index, arith::TruncIOp::create(ir, ir.getIntegerType(8 * bytes), word));
}

Value LlvmWriter::bitcast(Value value, Type type) {
  return LLVM::BitcastOp::create(ir, type, value);
}

Value LlvmWriter::sharedAddress(Value offset) {
  return arith::AddIOp::create(ir, LLVM::PtrToIntOp::create(ir, i32, shared), offset);
}

Value LlvmWriter::scaledSum(Value a, int64_t factor, Value b) {
  return arith::AddIOp::create(ir, arith::MulIOp::create(ir, a, number(factor)), b);
}

Value LlvmWriter::laneField(int64_t divisor, int64_t count) {
  return arith::RemUIOp::create(ir, arith::DivUIOp::create(ir, threadId(), number(divisor)),
                                number(count));
}

Value LlvmWriter::call(StringRef intrinsic, Type result, ValueRange operands) {
  StringAttr name = ir.getStringAttr(intrinsic);
  return (result ? LLVM::CallIntrinsicOp::create(ir, result, name, operands)
                 : LLVM::CallIntrinsicOp::create(ir, name, operands))
      .getResults();
}

Value LlvmWriter::vectorOf(ValueRange elements) {
  return vector::FromElementsOp::create(ir, VectorType::get(elements.size(), elements[0].getType()),
                                        elements);
}

Values LlvmWriter::elementsOf(Value vector) {
  return vector::ToElementsOp::create(ir, vector).getResults();
}

} // namespace tensmith::gpu
