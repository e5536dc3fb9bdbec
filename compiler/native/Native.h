// MLIR functions on memrefs, as native code with MLIR's C ABI. They work on the caller's memory in
// the order written, so they take upstream's lowering and not the graph's. See docs/memrefs.md.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/native/Interface.h"

namespace tensmith::native {

struct Object {
  std::string bytes;
  std::vector<Function> functions;
};

/// `path` names `source`, which is text or bytecode, in errors. With `addsPackedEntries`, each
/// function `g` that the object exports gets a `void _mlir_g(void **)`. Throws CompileError.
Object compileObject(const std::string &path, std::string_view source, std::string_view target,
                     bool addsPackedEntries);

/// Writes the object or the header that `options` asks for.
void emitFile(const std::string &path, const CompileOptions &options, const ByteSink &sink);

} // namespace tensmith::native
