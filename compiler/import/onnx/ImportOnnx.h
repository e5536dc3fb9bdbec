#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/base/MappedFile.h"
#include "compiler/builder/Builder.h"

namespace tensmith::onnx {

/// Builds the model in `file` as the function "main". External data is found beside `path`.
void importOnnx(const std::string &path, const MappedFile &file, const CompileOptions &options,
                Builder &builder);

struct Model;
/// One that the main graph reads but does not define.
struct GivenValue {
  std::string_view name;
  std::function<Tensor()> build;
};
/// The same for a model that has been read. It points into what `file` owns.
void importParsed(const std::string &path, const MappedFile &file, const Model &model,
                  std::span<const GivenValue> given, const CompileOptions &options,
                  Builder &builder);

} // namespace tensmith::onnx
