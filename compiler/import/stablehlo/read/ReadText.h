#pragma once

#include "compiler/import/program/Program.h"

namespace tensmith::program {

/// Whether the file starts as MLIR's text does.
bool looksLikeText(std::string_view file);

/// The parts of `file` between `// -----` lines.
std::vector<std::string_view> splitPieces(std::string_view file);

/// Whether the text has an op or a type of StableHLO, CHLO or Shardy.
bool hasStablehloText(std::string_view text);

/// Reads `piece`, a part of `file`, in the pretty or the generic form. Throws CompileError.
Program readText(const std::string &path, std::string_view file, std::string_view piece);

} // namespace tensmith::program
