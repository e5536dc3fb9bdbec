// The flags that IREE's runtime tools share.
#pragma once

#include "tools/iree/Flags.h"
#include "tools/session/Session.h"

namespace tensmith::tools::iree {

std::vector<ParameterFile> takeParameterFiles(Flags &flags);
/// All but the model. A list of CPUs takes effect at once.
SessionOptions takeSessionFlags(Flags &flags);
/// The path of the last --module, which may import from those before it.
std::string takeModules(Flags &flags, SessionOptions &session);
/// Prints any list of drivers or devices that is asked for, and says whether there was one.
bool listDevices(Flags &flags);
/// For --print_statistics.
void printStatistics();

} // namespace tensmith::tools::iree
