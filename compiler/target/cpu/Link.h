#pragma once

#include "compiler/backend/Target.h"
#include "compiler/target/cpu/routines/Routines.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::cpu {

using Loader = CompileOptions::Loader;

/// Absolute only in a static object for a machine with no operating system.
Addressing addressingFor(const Processor &processor, Loader loader);

/// Lowers the templates' output, on all cores, into one ELF that needs no libc: a relocatable
/// object for the static loader, and otherwise a shared one.
std::vector<std::byte> compileAndLink(llvm::ArrayRef<mlir::OwningOpRef<mlir::ModuleOp>> modules,
                                      llvm::ArrayRef<std::string> userObjects,
                                      const Processor &processor, Loader loader,
                                      const Backend::Progress &progress);

/// Lowers one template's output to the text of an LLVM module that names no target.
std::string printLlvmIr(mlir::ModuleOp module, const Machine &machine);

} // namespace tensmith::cpu
