#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/base/MappedFile.h"
#include "compiler/builder/Builder.h"

namespace tensmith::tflite {

bool isTflite(std::string_view bytes);

/// Builds a function for each of the model's signatures, or `main` if it has none.
void importTflite(const std::string &path, const MappedFile &file, const CompileOptions &options,
                  Builder &builder);

} // namespace tensmith::tflite
