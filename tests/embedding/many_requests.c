// many_requests MODULE PARAMETERS SECONDS: 64 threads call one module, each with a context of its
// own, and every result must have the bits of a lone call's. Prints the number of calls, and the
// resident bytes before the threads, after each has seen every size, and at the end.
#include "tensmith/tensmith.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 64, SIZES = 8, WIDTH = 512 };

static const tensmith_function *function;
static tensmith_weights *weights;
static float input[SIZES * WIDTH];
static tensmith_output expected[SIZES];
static pthread_barrier_t phase;
static time_t deadline;
static atomic_long calls;

static void check(tensmith_status *status) {
  if (status) {
    fprintf(stderr, "%s\n", tensmith_status_message(status));
    exit(1);
  }
}

static tensmith_output call(tensmith_context *context, int size) {
  const int64_t dims[] = {size + 1, WIDTH};
  tensmith_tensor rows = {TENSMITH_F32, 2, dims, input};
  tensmith_output result = {0};
  check(tensmith_context_invoke(context, function, &rows, 1, &result, 1));
  return result;
}

static void call_with_each_size(tensmith_context *context, int first) {
  for (int n = first; n < first + SIZES; ++n, ++calls) {
    int size = n % SIZES;
    tensmith_output result = call(context, size);
    if (memcmp(result.tensor.data, expected[size].tensor.data,
               sizeof(float) * WIDTH * (size + 1)) != 0) {
      fprintf(stderr, "the results for %d rows differ\n", size + 1);
      exit(1);
    }
    tensmith_output_release(&result);
  }
}

static void *serve(void *number) {
  tensmith_context *context;
  check(tensmith_context_create_with_weights(weights, &context));
  for (int turn = 0; turn < 2; ++turn) {
    do
      call_with_each_size(context, *(int *)number);
    while (turn == 1 && time(NULL) < deadline);
    // The memory is measured between these.
    pthread_barrier_wait(&phase);
    pthread_barrier_wait(&phase);
  }
  tensmith_context_free(context);
  return NULL;
}

static long resident_bytes(void) {
  char line[256] = {0};
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || !fgets(line, sizeof line, file))
    exit(1);
  fclose(file);
  return strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

int main(int argc, char **argv) {
  if (argc != 4)
    return 2;
  tensmith_module *module;
  tensmith_device *device;
  tensmith_parameters *parameters;
  tensmith_context *alone;
  check(tensmith_module_load_file(argv[1], &module));
  check(tensmith_module_find_function(module, NULL, &function));
  check(tensmith_device_create("cpu", 0, &device));
  check(tensmith_parameters_create(&parameters));
  check(tensmith_parameters_add_file(parameters, NULL, argv[2]));
  check(tensmith_weights_create(module, device, parameters, &weights));
  check(tensmith_context_create_with_weights(weights, &alone));
  for (int n = 0; n < SIZES * WIDTH; ++n)
    input[n] = (float)(n * 37 % 101) / 101;
  for (int size = 0; size < SIZES; ++size)
    expected[size] = call(alone, size);

  long resident[3] = {resident_bytes()};
  pthread_t threads[THREADS];
  int numbers[THREADS];
  pthread_barrier_init(&phase, NULL, THREADS + 1);
  for (int n = 0; n < THREADS; ++n) {
    numbers[n] = n;
    if (pthread_create(&threads[n], NULL, serve, &numbers[n]) != 0)
      return 1;
  }
  for (int turn = 1; turn <= 2; ++turn) {
    pthread_barrier_wait(&phase);
    resident[turn] = resident_bytes();
    deadline = time(NULL) + strtol(argv[3], NULL, 10);
    pthread_barrier_wait(&phase);
  }
  for (int n = 0; n < THREADS; ++n)
    pthread_join(threads[n], NULL);
  printf("%ld %ld %ld %ld\n", (long)calls, resident[0], resident[1], resident[2]);
}
