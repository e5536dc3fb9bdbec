// The static loader's files: an object that holds a module and its kernels, and a header for it.
#pragma once

#include "compiler/package/Package.h"

namespace tensmith::firmware {

/// Each variant's executable is a relocatable object. Gives the object and the header to
/// `options.exportStatic`, and then the module, which has no kernels of its own, to `sink`.
void write(package::Package package, const CompileOptions &options, const ByteSink &sink);

} // namespace tensmith::firmware
