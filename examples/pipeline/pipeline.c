// Runs a model's front on the CPU and its back on a Vulkan device. While one works on a batch, the
// other takes the next.
#include "tensmith/tensmith.h"

#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 3 };

typedef struct Stage {
  tensmith_module *module;
  tensmith_device *device;
  tensmith_context *context;
  const tensmith_function *function;
  /// Counts the finished batches.
  tensmith_timeline *done;
  tensmith_output results[BATCHES];
} Stage;

static void check(tensmith_status *status) {
  if (status) {
    fprintf(stderr, "%s\n", tensmith_status_message(status));
    exit(1);
  }
}

static Stage open_stage(const char *path, const char *device) {
  Stage stage = {0};
  check(tensmith_module_load_file(path, &stage.module));
  check(tensmith_module_find_function(stage.module, NULL, &stage.function));
  check(tensmith_device_create(device, 0, &stage.device));
  check(tensmith_context_create(stage.module, stage.device, &stage.context));
  check(tensmith_timeline_create(&stage.done));
  return stage;
}

static void close_stage(Stage *stage) {
  tensmith_context_free(stage->context);
  for (int n = 0; n < BATCHES; ++n)
    tensmith_output_release(&stage->results[n]);
  tensmith_timeline_free(stage->done);
  tensmith_device_free(stage->device);
  tensmith_module_free(stage->module);
}

static void submit(Stage *stage, int batch, const tensmith_tensor *input,
                   tensmith_timeline *source) {
  tensmith_fence ready = {source, batch + 1}, finished = {stage->done, batch + 1};
  check(tensmith_context_submit(stage->context, stage->function, input, 1, &stage->results[batch],
                                1, &ready, 1, finished));
}

int main(void) {
  Stage front = open_stage("front.tsm", "cpu"), back = open_stage("back.tsm", "vulkan");
  tensmith_timeline *arrived;
  check(tensmith_timeline_create(&arrived));

  // All the work is submitted before any of its data exists.
  float rows[BATCHES][2];
  const int64_t dims[] = {1, 2};
  tensmith_tensor inputs[BATCHES];
  for (int n = 0; n < BATCHES; ++n) {
    inputs[n] = (tensmith_tensor){TENSMITH_F32, 2, dims, rows[n]};
    submit(&front, n, &inputs[n], arrived);
    submit(&back, n, &front.results[n].tensor, front.done);
  }
  for (int n = 0; n < BATCHES; ++n) {
    rows[n][0] = (float)n;
    rows[n][1] = 1;
    tensmith_fence_signal((tensmith_fence){arrived, n + 1});
  }

  check(tensmith_fence_wait((tensmith_fence){back.done, BATCHES}, -1));
  for (int n = 0; n < BATCHES; ++n)
    printf("batch %d: %g\n", n, *(const float *)back.results[n].tensor.data);
  close_stage(&back);
  close_stage(&front);
  tensmith_timeline_free(arrived);
}
