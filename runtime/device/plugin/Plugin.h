// Finds plugins, for the compiler too.
#pragma once

#include "runtime/base/Status.h"
#include "tensmith/plugin.h"

namespace tensmith::runtime {

/// Loads tensmith-NAME.so from the folders in TENSMITH_PLUGIN_PATH, for good. `plugin` is null if
/// none has it.
Status findPlugin(const char *name, const tensmith_plugin *&plugin);

} // namespace tensmith::runtime
