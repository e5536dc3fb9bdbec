// The templates' primitives, as AMD's instructions.
#pragma once

#include "compiler/target/gpu/LlvmWriter.h"

namespace tensmith::rocm {

/// CDNA chips have waves of 64 and MFMA instructions; RDNA3 has waves of 32 and WMMA.
class AmdWriter final : public gpu::LlvmWriter {
public:
  AmdWriter(const Kernel &kernel, int64_t waveSize) : LlvmWriter(kernel), waveSize(waveSize) {}

  mlir::Value threadId() override { return call("llvm.amdgcn.workitem.id.x", i32); }
  mlir::Value groupId() override { return call("llvm.amdgcn.workgroup.id.x", i32); }
  void barrier() override;
  mlir::Value shuffle(mlir::Value word, int64_t mask) override;

  mlir::Value zeroMatrix() override;
  mlir::Value loadMatrix(gpu::MatrixRole role, mlir::Type element, mlir::Value start, int64_t pitch,
                         bool isRowMajor) override;
  mlir::Value multiplyMatrices(mlir::Type element, mlir::Value left, mlir::Value right,
                               mlir::Value sum) override;
  void storeMatrix(mlir::Value sum, mlir::Value start, int64_t pitch) override;

private:
  bool isCdna() const { return waveSize == 64; }

  int64_t waveSize;
};

} // namespace tensmith::rocm
