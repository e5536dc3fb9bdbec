#pragma once

#include "compiler/target/Target.h"
#include "compiler/target/cpu/routines/Routines.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::cpu {

/// Lowers the templates' output, on all cores, into ELF objects that need only each other.
std::vector<Object> compileKernels(llvm::ArrayRef<mlir::OwningOpRef<mlir::ModuleOp>> modules,
                                   const Processor &processor, Addressing addressing,
                                   const Backend::Progress &progress);

/// Links those into a position-independent ELF that needs no libc.
std::vector<std::byte> compileAndLink(llvm::ArrayRef<mlir::OwningOpRef<mlir::ModuleOp>> modules,
                                      llvm::ArrayRef<std::string> userObjects,
                                      const Processor &processor,
                                      const Backend::Progress &progress);

/// Lowers one template's output to the text of an LLVM module that names no target.
std::string printLlvmIr(mlir::ModuleOp module, const Machine &machine);

} // namespace tensmith::cpu
