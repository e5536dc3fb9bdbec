// `rotate`, as a native function: each row moves one place to the left.
#include "tensmith/tensmith.h"

const char *rotate(void *user, const tensmith_tensor *inputs, size_t input_count,
                   const tensmith_output *outputs, size_t output_count) {
  (void)user;
  if (input_count != 1 || output_count != 1 || inputs->type != TENSMITH_F32 || inputs->rank != 2 ||
      outputs->storage_bytes != sizeof(float) * inputs->dims[0] * inputs->dims[1])
    return "expected an f32 matrix, and one of the same size for the result";
  const float *x = inputs->data;
  float *y = outputs->storage;
  int64_t columns = inputs->dims[1];
  for (int64_t row = 0; row < inputs->dims[0]; ++row)
    for (int64_t column = 0; column < columns; ++column)
      y[row * columns + column] = x[row * columns + (column + 1) % columns];
  return NULL;
}
