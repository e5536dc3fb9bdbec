#pragma once

#include "compiler/Compiler.h"
#include "compiler/MappedFile.h"
#include "compiler/builder/Builder.h"

namespace tensmith::onnx {

/// Builds the model in `file` as the function "main". External data is found beside `path`.
void importOnnx(const std::string &path, const MappedFile &file, const CompileOptions &options,
                Builder &builder);

} // namespace tensmith::onnx
