// A program against the C API of 0.1. It must never be edited.
#include <tensmith/tensmith.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) REQUIRE((call) == NULL)

static const char *folder;

static const char *pathOf(const char *name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

/// The elements are the end of a .npy file.
static void readFloats(const char *name, float *elements, long count) {
  FILE *file = fopen(pathOf(name), "rb");
  REQUIRE(file && fseek(file, -4 * count, SEEK_END) == 0);
  REQUIRE(fread(elements, 4, count, file) == (size_t)count);
  fclose(file);
}

static float x[5 * 8], expected[4 * 16];
static const int64_t dims[] = {5, 8};
static const tensmith_tensor input = {.type = TENSMITH_F32, .rank = 2, .dims = dims, .data = x};

static void checkResult(tensmith_output *output) {
  REQUIRE(output->tensor.rank == 2 && output->tensor.dims[0] == 4 && output->tensor.dims[1] == 16);
  for (int n = 0; n < 4 * 16; ++n)
    REQUIRE(fabsf(((const float *)output->tensor.data)[n] - expected[n]) < 1e-3f);
  tensmith_output_release(output);
}

static void countLaunch(void *count, const tensmith_launch_event *event) {
  *(int *)count += event->end_ns >= event->start_ns && event->kernel_name && event->label;
}

static void countDevice(void *count, const tensmith_device_info *device) {
  *(int *)count += strcmp(device->name, "cpu-sync") == 0;
}

static void describeAndCall(void) {
  tensmith_module *module;
  OK(tensmith_module_load_file(pathOf("x86-64.tsm"), &module));
  const tensmith_function *function;
  OK(tensmith_module_find_function(module, NULL, &function));
  REQUIRE(tensmith_module_function_count(module) == 1 && strcmp(function->name, "main") == 0);
  REQUIRE(function->input_count == 1 && function->output_count == 1);
  const tensmith_tensor_info *info = tensmith_function_input(function, 0);
  REQUIRE(info->dims[0].size == -1 && strcmp(info->dims[0].name, "n") == 0);
  REQUIRE(strcmp(tensmith_type_name(info->type), "f32") == 0);
  REQUIRE(tensmith_type_size(info->type) == 4 && tensmith_function_output(function, 0)->donor < 0);
  REQUIRE(tensmith_function_input_quantization(function, 0).count == 0);
  REQUIRE(tensmith_function_output_quantization(function, 0).count == 0);
  REQUIRE(!tensmith_module_has_state(module) && !tensmith_module_has_collectives(module));
  REQUIRE(!tensmith_module_import(module, 0));

  tensmith_device *device;
  tensmith_context *context;
  OK(tensmith_device_create_for(module, 2, &device));
  OK(tensmith_context_create(module, device, &context));
  REQUIRE(tensmith_device_thread_count(device) == 2);
  REQUIRE(strstr(tensmith_context_target(context), "x86-64"));
  int launches = 0;
  tensmith_context_set_profiler(context, countLaunch, &launches);
  float storage[5 * 16];
  tensmith_output output = {.storage = storage, .storage_bytes = sizeof storage};
  OK(tensmith_context_invoke(context, function, &input, 1, &output, 1));
  REQUIRE(launches > 0 && output.tensor.data == storage);
  checkResult(&output);

  tensmith_status *status = tensmith_context_invoke(context, function, &input, 0, &output, 1);
  REQUIRE(tensmith_status_code(status) == TENSMITH_INVALID_ARGUMENT);
  REQUIRE(*tensmith_status_message(status));
  tensmith_status_free(status);

  tensmith_timeline *timeline;
  OK(tensmith_timeline_create(&timeline));
  tensmith_fence ready = {.timeline = timeline, .value = 1}, done = {timeline, 2};
  OK(tensmith_context_submit(context, function, &input, 1, &output, 1, &ready, 1, done));
  tensmith_fence_signal(ready);
  OK(tensmith_fence_wait(done, -1));
  checkResult(&output);
  tensmith_context_free(context);
  tensmith_timeline_free(timeline);
  tensmith_device_free(device);
  tensmith_module_free(module);
}

static void callWithParameters(tensmith_device *device) {
  tensmith_module *module;
  tensmith_parameters *parameters;
  tensmith_weights *weights;
  tensmith_context *context;
  OK(tensmith_module_load_file(pathOf("weightless.tsm"), &module));
  OK(tensmith_parameters_create(&parameters));
  OK(tensmith_parameters_add_file(parameters, NULL, pathOf("weights.irpa")));
  OK(tensmith_parameters_add_memory(parameters, "other", "unused", x, sizeof x));
  OK(tensmith_weights_create(module, device, parameters, &weights));
  OK(tensmith_context_create_with_weights(weights, &context));
  tensmith_output output = {0};
  OK(tensmith_context_invoke(context, tensmith_module_function(module, 0), &input, 1, &output, 1));
  checkResult(&output);
  tensmith_context_free(context);
  tensmith_weights_free(weights);
  tensmith_parameters_free(parameters);
  tensmith_module_free(module);
}

static void callUnderLimits(tensmith_device *device) {
  tensmith_module *file, *module;
  OK(tensmith_module_load_file(pathOf("portable.tsm"), &file));
  size_t size;
  const void *bytes = tensmith_module_bytes(file, &size);
  OK(tensmith_module_load_memory(bytes, size, &module));
  tensmith_limits limits = {.portable_only = true, .max_bytes = 1 << 20, .max_steps = 10};
  tensmith_context_options options = {.limits = &limits};
  tensmith_context *context;
  OK(tensmith_context_create_with_options(module, device, &options, &context));
  tensmith_output output = {0};
  tensmith_status *status =
      tensmith_context_invoke(context, tensmith_module_function(module, 0), &input, 1, &output, 1);
  REQUIRE(tensmith_status_code(status) == TENSMITH_OVER_LIMIT);
  tensmith_status_free(status);
  tensmith_context_free(context);
  tensmith_module_free(module);
  tensmith_module_free(file);
}

int main(int count, char **words) {
  REQUIRE(count == 2 && *tensmith_version() && tensmith_rank() == 0);
  folder = words[1];
  readFloats("input.npy", x, 5 * 8);
  readFloats("expected.npy", expected, 4 * 16);
  describeAndCall();

  int found = 0;
  tensmith_device_list(countDevice, &found);
  REQUIRE(found == 1);
  tensmith_device *device;
  OK(tensmith_device_create("cpu-sync", 0, &device));
  callWithParameters(device);
  callUnderLimits(device);
  tensmith_device_free(device);
  puts("passed");
  return 0;
}
