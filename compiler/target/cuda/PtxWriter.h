// The templates' primitives, as NVIDIA's instructions.
#pragma once

#include "compiler/target/cuda/Chip.h"
#include "compiler/target/gpu/LlvmWriter.h"

namespace tensmith::cuda {

class PtxWriter final : public gpu::LlvmWriter {
public:
  PtxWriter(const Kernel &kernel, const Chip &chip) : LlvmWriter(kernel), chip(chip) {}

  mlir::Value threadId() override { return call("llvm.nvvm.read.ptx.sreg.tid.x", i32); }
  mlir::Value groupId() override { return call("llvm.nvvm.read.ptx.sreg.ctaid.x", i32); }
  void barrier() override;
  mlir::Value shuffle(mlir::Value word, int64_t mask) override;

  mlir::Value zeroMatrix() override;
  mlir::Value loadMatrix(gpu::MatrixRole role, mlir::Type element, mlir::Value start, int64_t pitch,
                         bool isRowMajor) override;
  mlir::Value multiplyMatrices(mlir::Type element, mlir::Value left, mlir::Value right,
                               mlir::Value sum) override;
  void storeMatrix(mlir::Value sum, mlir::Value start, int64_t pitch) override;

  void awaitEarlierLaunches() override;
  void startCopy(mlir::Value target, int buffer, mlir::Value source, mlir::Value isValid) override;
  void endBatchOfCopies() override;
  void awaitCopies(int64_t batches) override;

private:
  mlir::Value loadTf32(bool isLeft, mlir::Value start, int64_t pitch, bool isDepthLast);
  mlir::Value addressOfQuad(mlir::Value quad);

  const Chip &chip;
};

} // namespace tensmith::cuda
