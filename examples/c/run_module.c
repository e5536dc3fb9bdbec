// Loads a module, calls it on made-up inputs, and prints the start of each result.
//
//   build/bin/tensmith-c-example model.tsm

#include <tensmith/tensmith.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check(tensmith_status *status) {
  if (!status)
    return;
  fprintf(stderr, "error: %s\n", tensmith_status_message(status));
  tensmith_status_free(status);
  exit(1);
}

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) {
    perror("error");
    exit(1);
  }
  return memory;
}

/// Ones for f32 and zeros for other types, with 1 for each symbolic dimension.
static tensmith_tensor make_input(const tensmith_tensor_info *info) {
  int64_t *dims = allocate(info->rank, sizeof *dims);
  size_t count = 1;
  for (size_t i = 0; i < info->rank; ++i) {
    dims[i] = info->dims[i].size < 0 ? 1 : info->dims[i].size;
    count *= dims[i];
  }
  void *data = allocate(count, tensmith_type_size(info->type));
  for (size_t i = 0; i < count && info->type == TENSMITH_F32; ++i)
    ((float *)data)[i] = 1;
  return (tensmith_tensor){.type = info->type, .rank = info->rank, .dims = dims, .data = data};
}

static void print_result(const char *name, const tensmith_tensor *tensor) {
  size_t count = 1;
  printf("%s: %s[", name, tensmith_type_name(tensor->type));
  for (size_t i = 0; i < tensor->rank; ++i) {
    printf("%s%" PRId64, i ? ", " : "", tensor->dims[i]);
    count *= tensor->dims[i];
  }
  printf("]");
  for (size_t i = 0; i < count && i < 8 && tensor->type == TENSMITH_F32; ++i)
    printf("%s %g", i ? "" : " =", ((const float *)tensor->data)[i]);
  printf("\n");
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODULE.tsm\n", argv[0]);
    return 2;
  }
  tensmith_module *module;
  const tensmith_function *function;
  tensmith_device *device;
  tensmith_context *context;
  check(tensmith_module_load_file(argv[1], &module));
  check(tensmith_module_find_function(module, NULL, &function));
  check(tensmith_device_create("cpu", 0, &device));
  check(tensmith_context_create(module, device, &context));

  tensmith_tensor *inputs = allocate(function->input_count, sizeof *inputs);
  for (size_t i = 0; i < function->input_count; ++i)
    inputs[i] = make_input(tensmith_function_input(function, i));
  // All zeros asks the runtime to allocate the results.
  tensmith_output *outputs = allocate(function->output_count, sizeof *outputs);

  check(tensmith_context_invoke(context, function, inputs, function->input_count, outputs,
                                function->output_count));

  for (size_t i = 0; i < function->output_count; ++i) {
    print_result(tensmith_function_output(function, i)->name, &outputs[i].tensor);
    tensmith_output_release(&outputs[i]);
  }
  for (size_t i = 0; i < function->input_count; ++i) {
    free((void *)inputs[i].dims);
    free((void *)inputs[i].data);
  }
  free(outputs);
  free(inputs);
  tensmith_context_free(context);
  tensmith_device_free(device);
  tensmith_module_free(module);
  return 0;
}
