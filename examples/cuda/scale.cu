// y = 2 x. The pointers are the inputs and then the results; the numbers their dimensions.
extern "C" __global__ __launch_bounds__(64) void scale(const float *x, float *y, unsigned count) {
  unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
  if (n < count)
    y[n] = 2 * x[n];
}
