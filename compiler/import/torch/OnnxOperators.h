// What IREE's and torch-mlir's importers make of an ONNX model: a `torch.operator "onnx.Name"` for
// each node. It is turned back into a model, for the ONNX importer.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/builder/Builder.h"
#include "compiler/import/program/Program.h"

namespace tensmith::torch {

bool hasOnnxOperators(const program::Program &program);
void importOnnxOperators(const std::string &path, program::Program program,
                         const CompileOptions &options, Builder &builder);

} // namespace tensmith::torch
