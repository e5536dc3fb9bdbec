// Makes tensmith-mini run static objects. Each is linked by itself into a library, which is quicker
// than linking a program around it, and the library's path takes the place of the module's.

#include "tensmith/tensmith.h"

#include <dlfcn.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's --wrap asks for this name.
tensmith_status *__wrap_tensmith_module_load_file(const char *path, tensmith_module **module) {
  return tensmith_module_load_static(dlsym(dlopen(path, RTLD_NOW), "test_model"), module);
}
