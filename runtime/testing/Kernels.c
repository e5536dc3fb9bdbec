// Kernels for the runtime's tests, linked as the compiler links its own.

#include <stdint.h>

/// Row by row, buffers[2] = buffers[0] + buffers[1], by way of scratch. A row is scalars[0] long.
void add_rows(void *const *buffers, const int64_t *scalars, int64_t begin, int64_t end,
              void *scratch) {
  const float *a = buffers[0], *b = buffers[1];
  float *sum = buffers[2];
  volatile float *row = scratch;
  int64_t width = scalars[0];
  for (int64_t task = begin; task < end; ++task) {
    for (int64_t i = 0; i < width; ++i)
      row[i] = a[task * width + i];
    for (int64_t i = 0; i < width; ++i)
      sum[task * width + i] = row[i] + b[task * width + i];
  }
}

void store_scalar(void *const *buffers, const int64_t *scalars, int64_t begin, int64_t end,
                  void *scratch) {
  (void)scratch;
  for (int64_t task = begin; task < end; ++task)
    ((int64_t *)buffers[0])[task] = scalars[0];
}

static const int first = 11, second = 22;
static const int *volatile table[] = {&first, &second};
static int calls;

/// Needs relocations, read-only data and zeroed data to be right.
int look_up(int index) { return *table[index] + 100 * calls++; }
