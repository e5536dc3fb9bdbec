// Lives a module's whole life over and over, and each time refuses one more of the runtime's
// requests for memory, mappings and threads. Each life must end in a status or the right result,
// with all given back. Prints how many requests a life makes.
//
//   starve MODULE DEVICE [PARAMETERS]

#include <tensmith/tensmith.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { kMostLive = 4096, kMostResultBytes = 4096 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long requests, firstRefused = -1, lastRefused = -1;
static void *live[kMostLive];

static void require(bool holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "with requests %ld to %ld refused: %s\n", firstRefused, lastRefused, what);
    exit(1);
  }
}

static bool refuses(void) {
  long number = __atomic_fetch_add(&requests, 1, __ATOMIC_SEQ_CST);
  errno = ENOMEM;
  return number >= firstRefused && number <= lastRefused;
}

static void replace(void *old, void *new) {
  pthread_mutex_lock(&mutex);
  for (int n = 0; n < kMostLive; ++n) {
    if (live[n] == old) {
      live[n] = new;
      break;
    }
  }
  pthread_mutex_unlock(&mutex);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names.
void *__real_aligned_alloc(size_t, size_t);
void __real_free(void *);
void *__real_mmap(void *, size_t, int, int, int, off_t);
int __real_munmap(void *, size_t);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
  void *memory = refuses() ? NULL : __real_aligned_alloc(alignment, bytes);
  replace(NULL, memory);
  return memory;
}

void __wrap_free(void *memory) {
  replace(memory, NULL);
  __real_free(memory);
}

void *__wrap_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset) {
  void *memory = refuses() ? MAP_FAILED : __real_mmap(at, bytes, protection, flags, file, offset);
  replace(NULL, memory == MAP_FAILED ? NULL : memory);
  return memory;
}

int __wrap_munmap(void *memory, size_t bytes) {
  replace(memory, NULL);
  return __real_munmap(memory, bytes);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
  return refuses() ? EAGAIN : __real_pthread_create(thread, attributes, start, argument);
}
// NOLINTEND(bugprone-reserved-identifier)

static bool ok(tensmith_status *status) {
  require(!status || tensmith_status_code(status) == TENSMITH_OUT_OF_RESOURCES,
          tensmith_status_message(status));
  tensmith_status_free(status);
  return !status;
}

/// The first life sets what is right.
static void checkResult(tensmith_output *output) {
  static char expected[kMostResultBytes];
  size_t bytes = tensmith_type_size(output->tensor.type);
  for (size_t axis = 0; axis < output->tensor.rank; ++axis)
    bytes *= output->tensor.dims[axis];
  require(bytes > 0 && bytes <= kMostResultBytes, "the result has an unexpected size");
  if (firstRefused < 0)
    memcpy(expected, output->tensor.data, bytes);
  require(memcmp(expected, output->tensor.data, bytes) == 0, "the result is wrong");
  tensmith_output_release(output);
}

static void call(tensmith_context *context, const tensmith_function *function) {
  static const int64_t dims[] = {3, 8};
  static const float data[24] = {1, -2, 3, 0.5f, [11] = 2, [23] = -1};
  tensmith_tensor input = {TENSMITH_F32, 2, dims, data};
  tensmith_output output = {0};
  // The second call shows that a failed one leaves the context fit for use.
  for (int turn = 0; turn < 2; ++turn)
    if (ok(tensmith_context_invoke(context, function, &input, 1, &output, 1)))
      checkResult(&output);
  tensmith_fence done = {NULL, 1};
  if (ok(tensmith_timeline_create(&done.timeline)) &&
      ok(tensmith_context_submit(context, function, &input, 1, &output, 1, NULL, 0, done)) &&
      ok(tensmith_fence_wait(done, -1)))
    checkResult(&output);
  tensmith_timeline_free(done.timeline);
}

static void liveOnce(char **words) {
  tensmith_module *module = NULL;
  tensmith_parameters *parameters = NULL;
  tensmith_device *device = NULL;
  tensmith_weights *weights = NULL;
  tensmith_context *context = NULL;
  requests = 0;
  if (ok(tensmith_module_load_file(words[1], &module)) &&
      ok(tensmith_parameters_create(&parameters)) &&
      (!words[3] || ok(tensmith_parameters_add_file(parameters, NULL, words[3]))) &&
      ok(tensmith_device_create(words[2], 3, &device)) &&
      ok(tensmith_weights_create(module, device, parameters, &weights)) &&
      ok(tensmith_context_create_with_weights(weights, &context)))
    call(context, tensmith_module_function(module, 0));
  tensmith_context_free(context);
  tensmith_weights_free(weights);
  tensmith_device_free(device);
  tensmith_parameters_free(parameters);
  tensmith_module_free(module);
  for (int n = 0; n < kMostLive; ++n)
    require(!live[n], "memory has leaked");
}

int main(int count, char **words) {
  require(count >= 3, "give a module and a device");
  liveOnce(words);
  long total = requests;
  for (firstRefused = 0; firstRefused < total; ++firstRefused) {
    lastRefused = firstRefused;
    liveOnce(words);
    lastRefused = 2 * total;
    liveOnce(words);
  }
  printf("%ld\n", total);
  return 0;
}
