// A small `tensmith run` for a machine that has nothing but the runtime and a C library.

#include "tools/mini/Npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char kUsage[] =
    "usage: tensmith-mini MODULE [--function=NAME] [--device=NAME] [--threads=N]\n"
    "         [--parameters=[SCOPE=]FILE]... [--import=MODULE]... [--min-time=SECONDS]\n"
    "         [--input=[NAME=]@FILE.npy]... [--output=@FILE.npy]...\n";

/// Each is a list of the values that the flag is given, ended by NULL.
typedef struct Flags {
  char **function, **device, **threads, **parameters, **imports, **inputs, **outputs, **min_time;
} Flags;

typedef struct Loaded {
  tensmith_module *module;
  tensmith_weights *weights;
  tensmith_context *context;
} Loaded;

static void require(const char *place, const char *fault) {
  if (fault) {
    fprintf(stderr, "error: %s%s%s\n", place, *place ? ": " : "", fault);
    exit(1);
  }
}

static void check(tensmith_status *status) {
  require("", status ? tensmith_status_message(status) : NULL);
}

static void require_usage(bool holds) {
  if (!holds) {
    fputs(kUsage, stderr);
    exit(2);
  }
}

/// Zeroed, with room for one more.
static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  require("", memory ? NULL : "out of memory");
  return memory;
}

static size_t count_of(char **list) {
  size_t count = 0;
  while (list[count])
    ++count;
  return count;
}

/// Moves the values of the words that start with `prefix` to a list of their own.
static char **take(char **words, const char *prefix) {
  char **values = allocate(count_of(words), sizeof *values), **value = values, **kept = words;
  for (; *words; ++words) {
    if (strncmp(*words, prefix, strlen(prefix)) == 0)
      *value++ = *words + strlen(prefix);
    else
      *kept++ = *words;
  }
  *kept = NULL;
  return values;
}

static const char *last(char **list) { return *list ? list[count_of(list) - 1] : NULL; }

/// Cuts "NAME=" from the start of `*text`, and gives the name, if there is one.
static const char *cut_name(char **text) {
  char *name = *text, *equals = strchr(name, '=');
  if (*name == '@' || !equals)
    return NULL;
  *equals = '\0';
  *text = equals + 1;
  return name;
}

static tensmith_device *open_device(const Flags *flags, const tensmith_module *module) {
  const char *count = *flags->threads ? last(flags->threads) : "0";
  require_usage(*count && strspn(count, "0123456789") == strlen(count));
  size_t threads = strtoul(count, NULL, 10);
  tensmith_device *device;
  check(*flags->device ? tensmith_device_create(last(flags->device), threads, &device)
                       : tensmith_device_create_for(module, threads, &device));
  return device;
}

static tensmith_parameters *open_parameters(char **files) {
  tensmith_parameters *parameters;
  check(tensmith_parameters_create(&parameters));
  for (; *files; ++files) {
    const char *scope = cut_name(files);
    check(tensmith_parameters_add_file(parameters, scope, *files));
  }
  return parameters;
}

/// A module may import the functions of those before it.
static void open_context(Loaded *all, size_t index, tensmith_device *device,
                         const tensmith_parameters *parameters) {
  size_t count = 0;
  for (size_t n = 0; n < index; ++n)
    count += tensmith_module_function_count(all[n].module);
  tensmith_import *imports = allocate(count, sizeof *imports), *next = imports;
  for (size_t n = 0; n < index; ++n) {
    for (size_t i = 0; i < tensmith_module_function_count(all[n].module); ++i) {
      const tensmith_function *function = tensmith_module_function(all[n].module, i);
      *next++ = (tensmith_import){function->name, .context = all[n].context, .function = function};
    }
  }
  Loaded *own = &all[index];
  check(tensmith_weights_create(own->module, device, parameters, &own->weights));
  tensmith_context_options options = {own->weights, imports, count};
  check(tensmith_context_create_with_options(own->module, device, &options, &own->context));
  free(imports);
}

static tensmith_tensor *read_inputs(char **values, const tensmith_function *function) {
  size_t count = function->input_count;
  require(function->name, count_of(values) == count ? NULL : "give one --input for each input");
  tensmith_tensor *inputs = allocate(count, sizeof *inputs);
  for (size_t n = 0; n < count; ++n) {
    const char *name = cut_name(&values[n]);
    size_t i = 0;
    while (i < count && (inputs[i].data ||
                         (name && strcmp(name, tensmith_function_input(function, i)->name) != 0)))
      ++i;
    if (name && i == count)
      require(name, "there is no such input, or it is given twice");
    require_usage(*values[n] == '@');
    require(values[n] + 1, read_npy(values[n] + 1, &inputs[i]));
  }
  return inputs;
}

static double seconds_now(void) {
#ifdef __unix__
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#else
  require("--min-time", "this machine has no clock");
  return 0;
#endif
}

static void call(const Flags *flags, const Loaded *loaded) {
  const tensmith_function *function;
  check(tensmith_module_find_function(loaded->module, last(flags->function), &function));
  size_t count = function->output_count;
  if (count_of(flags->outputs) > count)
    require(function->name, "--output is given more often than it has results");
  tensmith_tensor *inputs = read_inputs(flags->inputs, function);
  tensmith_output *outputs = allocate(count, sizeof *outputs);
  check(tensmith_context_invoke(loaded->context, function, inputs, function->input_count, outputs,
                                count));
  for (size_t n = 0; flags->outputs[n]; ++n)
    require(flags->outputs[n], write_npy(flags->outputs[n], &outputs[n].tensor));
  if (!*flags->min_time)
    return;

  char *end;
  double least = strtod(last(flags->min_time), &end), start = seconds_now(), elapsed, calls = 0;
  require_usage(!*end && least >= 0 && least < 1e9);
  do {
    for (size_t n = 0; n < count; ++n)
      tensmith_output_release(&outputs[n]);
    check(tensmith_context_invoke(loaded->context, function, inputs, function->input_count, outputs,
                                  count));
    ++calls;
    elapsed = seconds_now() - start;
  } while (elapsed < least);
  printf("%.9f\n", elapsed / calls);
}

int main(int argc, char **argv) {
  char **words = argv + (argc > 0);
  Flags flags = {take(words, "--function="),   take(words, "--device="),  take(words, "--threads="),
                 take(words, "--parameters="), take(words, "--import="),  take(words, "--input="),
                 take(words, "--output=@"),    take(words, "--min-time=")};
  require_usage(count_of(words) == 1 && **words != '-');

  size_t imported = count_of(flags.imports);
  Loaded *all = allocate(imported + 1, sizeof *all);
  for (size_t n = 0; n <= imported; ++n)
    check(tensmith_module_load_file(n < imported ? flags.imports[n] : *words, &all[n].module));
  tensmith_device *device = open_device(&flags, all[imported].module);
  tensmith_parameters *parameters = open_parameters(flags.parameters);
  for (size_t n = 0; n <= imported; ++n)
    open_context(all, n, device, parameters);
  call(&flags, &all[imported]);

  // These hold threads and files. The memory goes with the process.
  for (size_t n = imported + 1; n > 0; --n) {
    tensmith_context_free(all[n - 1].context);
    tensmith_weights_free(all[n - 1].weights);
  }
  tensmith_device_free(device);
  return 0;
}
