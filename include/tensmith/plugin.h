// What a plugin gives Tensmith: a target, a device or both. See docs/extending.md.
//
// A plugin is a shared library, tensmith-NAME.so, that defines `tensmith_plugin_definition`. It
// links against nothing of Tensmith's. Its functions return NULL, or else a message that stays
// valid until the thread's next call. Structs that Tensmith hands out may gain fields at their end.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENSMITH_PLUGIN_VERSION 1

/// Runs tasks [begin, end) of one launch. Tasks are independent, so a launch may be shared among
/// workers in any way. Each worker needs `scratch` of its own, aligned to 64 bytes, whose first
/// eight bytes are zero at the start of the launch.
typedef void tensmith_kernel(void *const *buffers, const int64_t *scalars, int64_t begin,
                             int64_t end, void *scratch);

/// Kernels to be made into one executable.
typedef struct tensmith_plugin_link {
  const char *options; ///< What follows the colon in `--target=NAME:OPTIONS`, or "".
  size_t kernel_count;
  /// Each is the text of an LLVM module with one `tensmith_kernel`, for a little-endian processor.
  const char *const *kernels;
  /// Appends to the executable.
  void (*write)(const struct tensmith_plugin_link *link, const void *data, size_t bytes);
} tensmith_plugin_link;

typedef struct tensmith_plugin_target {
  // The kernels are written for these.
  int64_t vector_bytes;       ///< 16, 32 or 64.
  int64_t vector_registers;   ///< 16 or 32.
  int64_t l1_bytes, l2_bytes; ///< Of one core's data: at least 16 KiB and 128 KiB.

  const char *(*link)(const tensmith_plugin_link *link);
} tensmith_plugin_target;

/// An executable that the plugin's target made.
typedef struct tensmith_plugin_executable {
  const void *data;
  size_t bytes;
  size_t kernel_count;
  /// The strings last until the program is unloaded.
  const char *const *kernel_names;
} tensmith_plugin_executable;

typedef struct tensmith_plugin_launch {
  size_t kernel; ///< An index into `kernel_names`.
  int64_t tasks;
  size_t scratch_bytes;
  size_t buffer_count;
  void *const *buffers; ///< In the host's memory.
  size_t scalar_count;
  const int64_t *scalars;
} tensmith_plugin_launch;

/// Each context loads a program of its own, which one thread uses at a time. Arguments last only
/// until the function returns.
typedef struct tensmith_plugin_device {
  const char *(*load)(const tensmith_plugin_executable *executable, void **program);
  /// Launches take effect in order.
  const char *(*launch)(void *program, const tensmith_plugin_launch *launch);
  /// Waits for all launches. NULL if `launch` does.
  const char *(*wait)(void *program);
  void (*unload)(void *program);
} tensmith_plugin_device;

typedef struct tensmith_plugin {
  uint32_t version; ///< TENSMITH_PLUGIN_VERSION.
  /// Either may be NULL.
  const tensmith_plugin_target *target;
  const tensmith_plugin_device *device;
} tensmith_plugin;

__attribute__((visibility("default"))) extern const tensmith_plugin tensmith_plugin_definition;

#ifdef __cplusplus
}
#endif
