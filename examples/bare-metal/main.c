// Runs a model that is linked into flash, and prints its output and the memory that it took.

#include "board.h"
#include "network.h"

#ifndef NETWORK_ARENA_BYTES
#error "The model's sizes must be fixed, as by FLAGS=--shape=input=1x49x10x1"
#endif

static unsigned char arena[NETWORK_ARENA_BYTES];
static int8_t input[NETWORK_INPUT_0_BYTES], output[NETWORK_OUTPUT_0_BYTES];

static _Noreturn void fail(const char *message) {
  print("error: ");
  print(message);
  print("\n");
  stop(1);
}

static void check(tensmith_status *status) {
  if (status)
    fail(tensmith_status_message(status));
}

static void print_usage(const char *what, size_t used, size_t room) {
  print(what);
  print_number(used);
  print(" of ");
  print_number(room);
  print(" bytes\n");
}

int main(void) {
  tensmith_module *module;
  const tensmith_function *function;
  tensmith_device *device;
  tensmith_context *context;
  tensmith_arena_set(arena, sizeof arena);
  check(tensmith_module_load_static(&network_model, &module));
  check(tensmith_module_find_function(module, NULL, &function));
  check(tensmith_device_create("cpu-sync", 1, &device));
  check(tensmith_context_create(module, device, &context));

  enum { kMaxRank = 8 };
  const tensmith_tensor_info *info = tensmith_function_input(function, 0);
  if (info->rank > kMaxRank || tensmith_function_output(function, 0)->type != TENSMITH_I8)
    fail("this example is for a model with an int8 output, and at most 8 axes");
  int64_t dims[kMaxRank];
  for (size_t i = 0; i < info->rank; ++i)
    dims[i] = info->dims[i].size;
  if (!read_file("input.bin", input, sizeof input))
    fail("the input file does not have the size of the model's input");

  tensmith_tensor tensor = {TENSMITH_I8, info->rank, dims, input};
  tensmith_output result = {.storage = output, .storage_bytes = sizeof output};
  check(tensmith_context_invoke(context, function, &tensor, 1, &result, 1));

  print("output:");
  for (size_t i = 0; i < sizeof output; ++i) {
    print(" ");
    print_number(output[i]);
  }
  print_usage("\narena: ", tensmith_arena_peak(), sizeof arena);
  print_usage("stack: ", stack_peak(), stack_size());
  return 0;
}
