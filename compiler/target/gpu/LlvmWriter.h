// The primitives that NVIDIA's and AMD's kernels write alike, as ops of the LLVM dialect.
#pragma once

#include "compiler/codegen/gpu/KernelWriter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tensmith::gpu {

/// A kernel's arguments are its tensor maps, its buffers, any scratch memory, and its symbols.
class LlvmWriter : public Primitives {
public:
  explicit LlvmWriter(const Kernel &kernel);

  /// Runs the kernel's template. Call it once.
  mlir::OwningOpRef<mlir::ModuleOp> write(const Machine &machine, Resources &resources);

  bool launchesExactly(int64_t) const final { return true; }
  mlir::Value constant(unsigned n) final { return constants[n]; }
  mlir::Value load(int memory, mlir::Value index, mlir::Type unit) final;
  void store(int memory, mlir::Value index, mlir::Value unit) final;
  void storeNarrow(int buffer, mlir::Value index, mlir::Value word, int64_t bytes) final;
  void makeCoherent(int buffer) final;
  mlir::Value bitcast(mlir::Value value, mlir::Type type) final;
  mlir::Value sharedAddress(mlir::Value offset) final;
  mlir::Value tensorMapAddress(unsigned n) final;

protected:
  mlir::Value number(int64_t value) { return mlir::arith::ConstantIntOp::create(ir, value, 32); }
  /// `a * factor + b`.
  mlir::Value scaledSum(mlir::Value a, int64_t factor, mlir::Value b);
  /// `thread / divisor % count`.
  mlir::Value laneField(int64_t divisor, int64_t count);
  mlir::Value call(llvm::StringRef intrinsic, mlir::Type result, mlir::ValueRange operands = {});
  mlir::Value pointerTo(int memory, mlir::Value index, int64_t unitBytes);
  mlir::Value vectorOf(mlir::ValueRange elements);
  Values elementsOf(mlir::Value vector);

  mlir::ImplicitLocOpBuilder ir;
  mlir::Type i32, f32;

private:
  const Kernel &kernel;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::LLVM::LLVMFuncOp function;
  mlir::Value shared;
  Values tensorMaps, buffers, constants;
};

} // namespace tensmith::gpu
