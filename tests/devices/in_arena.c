// In place of the bare-metal example's main.c: calls each function a few times, in turn and on
// zeros, with no more memory than the header gives. A failure's message must fit there too.

#include "board.h"
#include "network.h"

#include <string.h>

enum { kMostTensors = 24, kMostBytes = 1024, kMaxRank = 8 };

static unsigned char arena[NETWORK_ARENA_BYTES + 1];
static int64_t zeros[kMostBytes / 8], results[kMostTensors][kMostBytes / 8];

static void check(tensmith_status *status) {
  if (status) {
    print(tensmith_status_message(status));
    stop(1);
  }
}

static void call(tensmith_context *context, const tensmith_function *function) {
  static tensmith_tensor inputs[kMostTensors];
  static tensmith_output outputs[kMostTensors];
  static int64_t dims[kMostTensors][kMaxRank];
  size_t count = function->input_count;
  for (size_t n = 0; n < count; ++n) {
    const tensmith_tensor_info *info = tensmith_function_input(function, n);
    for (size_t i = 0; i < info->rank; ++i)
      dims[n][i] = info->dims[i].size;
    inputs[n] = (tensmith_tensor){info->type, info->rank, dims[n], zeros};
  }
  for (size_t n = 0; n < function->output_count; ++n)
    outputs[n] = (tensmith_output){.storage = results[n], .storage_bytes = kMostBytes};
  check(tensmith_context_invoke(context, function, inputs, count, outputs, function->output_count));
  tensmith_status *refusal = tensmith_context_invoke(context, function, inputs, count, outputs, 0);
  if (!strstr(tensmith_status_message(refusal), "got 0"))
    stop(1);
  tensmith_status_free(refusal);
}

int main(void) {
  tensmith_module *module;
  tensmith_device *device;
  tensmith_context *context;
  tensmith_arena_set(arena + 1, NETWORK_ARENA_BYTES);
  check(tensmith_module_load_static(&network_model, &module));
  check(tensmith_device_create(NULL, 0, &device));
  check(tensmith_context_create(module, device, &context));
  size_t count = tensmith_module_function_count(module);
  for (size_t n = 0; n < 3 * count; ++n)
    call(context, tensmith_module_function(module, n % count));
  print("arena: ");
  print_number((long)tensmith_arena_peak());

  // With too little, the first step already says so.
  tensmith_arena_set(arena, 64);
  return tensmith_status_code(tensmith_module_load_static(&network_model, &module)) !=
         TENSMITH_OUT_OF_RESOURCES;
}
