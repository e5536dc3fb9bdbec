#version 450
// y = 2 x. The bindings are the inputs and then the results; the push constants their dimensions.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint count; };

void main() {
  uint n = gl_GlobalInvocationID.x;
  if (n < count)
    y[n] = 2 * x[n];
}
