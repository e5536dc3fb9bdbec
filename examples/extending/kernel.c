// `rotate`, as a kernel inside the module. The thread pool shares out its rows.
#include <stdint.h>

void rotate(void *const *buffers, const int64_t *dims, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const float *x = buffers[0];
  float *y = buffers[1];
  int64_t columns = dims[1];
  for (int64_t row = begin; row < end; ++row)
    for (int64_t column = 0; column < columns; ++column)
      y[row * columns + column] = x[row * columns + (column + 1) % columns];
}
