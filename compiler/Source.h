// A program that is being built, for callers that have no file to compile.
#pragma once

#include "compiler/Compiler.h"
#include "compiler/builder/BuilderState.h"

namespace tensmith {

class Source {
public:
  Source();

  /// Compiles the functions that have been ended, and leaves them as they are. Throws as
  /// `compileFile` does.
  void compile(const CompileOptions &options, const ByteSink &sink);

private:
  friend void compileFile(const std::string &, const CompileOptions &, const ByteSink &);

  mlir::MLIRContext context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Builder::State state;

public:
  Builder builder;
};

} // namespace tensmith
