// The plugin "traced". Its target compiles kernels with Clang into a shared library, and its device
// runs them on the calling thread and prints each launch.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "tensmith/plugin.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *link_kernels(const tensmith_plugin_link *link) {
  char folder[] = "/tmp/traced-XXXXXX", text[256];
  if (!mkdtemp(folder))
    return "cannot make a folder";
  for (size_t n = 0; n < link->kernel_count; ++n) {
    snprintf(text, sizeof text, "%s/%zu.ll", folder, n);
    FILE *file = fopen(text, "w");
    if (!file || fputs(link->kernels[n], file) < 0 || fclose(file) != 0)
      return "cannot write a kernel";
  }
  snprintf(
      text, sizeof text,
      "cd %s && trap 'rm -r \"$PWD\"' 0 && clang-22 -w -O2 -fPIC -shared *.ll -lm && cat a.out",
      folder);
  FILE *library = popen(text, "r");
  for (size_t count; library && (count = fread(text, 1, sizeof text, library)) > 0;)
    link->write(link, text, count);
  return library && pclose(library) == 0 ? NULL : "clang-22 failed";
}

struct program {
  int file;
  void *library;
  /// The runtime keeps the strings, but not the array.
  const char *names[];
};

static void unload(void *loaded) {
  struct program *program = loaded;
  if (program->library)
    dlclose(program->library);
  close(program->file);
  free(program);
}

static const char *load(const tensmith_plugin_executable *executable, void **loaded) {
  size_t name_bytes = executable->kernel_count * sizeof(char *);
  struct program *program = calloc(1, sizeof *program + name_bytes);
  if (!program)
    return "out of memory";
  memcpy(program->names, executable->kernel_names, name_bytes);
  program->file = memfd_create("kernels", MFD_CLOEXEC);
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", program->file);
  if (write(program->file, executable->data, executable->bytes) == (ssize_t)executable->bytes)
    program->library = dlopen(path, RTLD_NOW);
  if (!program->library) {
    unload(program);
    return "cannot load the kernels";
  }
  *loaded = program;
  return NULL;
}

static const char *launch(void *loaded, const tensmith_plugin_launch *work) {
  struct program *program = loaded;
  tensmith_kernel *kernel = dlsym(program->library, program->names[work->kernel]);
  int64_t *scratch = aligned_alloc(64, work->scratch_bytes / 64 * 64 + 64);
  if (kernel && scratch) {
    printf("launching %s\n", program->names[work->kernel]);
    *scratch = 0;
    kernel(work->buffers, work->scalars, 0, work->tasks, scratch);
  }
  const char *error = kernel && scratch ? NULL : "no such kernel, or out of memory";
  free(scratch);
  return error;
}

static const tensmith_plugin_target kTarget = {16, 16, 32 << 10, 256 << 10, link_kernels};
static const tensmith_plugin_device kDevice = {load, launch, NULL, unload};
const tensmith_plugin tensmith_plugin_definition = {TENSMITH_PLUGIN_VERSION, &kTarget, &kDevice};
