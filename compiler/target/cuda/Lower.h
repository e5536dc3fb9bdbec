// From a translated kernel to PTX, and on to a cubin.
#pragma once

#include "compiler/codegen/gpu/KernelWriter.h"
#include "compiler/target/cuda/Chip.h"
#include "compiler/target/lower/Linker.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::cuda {

/// After `prepareForLlvm`. Empty after a diagnostic.
std::string lowerToPtx(mlir::ModuleOp module, const gpu::Resources &resources, const Chip &chip);

/// The CUDA toolkit's `ptxas`, which the driver has a copy of for when a machine has not.
class Assembler {
public:
  /// Looks on the PATH, in CUDA_HOME and in /usr/local/cuda, for one that knows the chip.
  explicit Assembler(const Chip &chip);

  /// Empty if there is none. Threads may call this with different names. Throws CompileError.
  std::vector<uint8_t> assemble(const std::string &name, const std::string &ptx) const;

private:
  bool run(const std::string &name, const std::string &ptx) const;

  std::string program, target;
  TemporaryDirectory directory;
};

} // namespace tensmith::cuda
