// Saves a module with a result for each op of the public builder, which test_builder.py checks.
#include "tensmith/builder.h"

int main(int, char **argv) {
  using namespace tensmith;
  ModelBuilder builder;
  Value x = builder.input("x", TENSMITH_F32, {"batch", 4, 6, 6});
  Value w = builder.input("w", TENSMITH_F32, {6, 2, 3, 3});
  Value row = builder.constant({std::array{1.f, 2.f, 3.f, 4.f, 5.f, 6.f}, {6}});
  Value positions = builder.constant({std::array<int64_t, 3>{5, 0, -2}, {3}});
  const std::pair<const char *, Value> results[] = {
      {"arithmetic", (x + row) * 2 - 1.5 / row - -x},
      {"bounds", minimum(maximum(x, -0.5), row / 6)},
      {"where", where(less(x, 0), row, 7) + convert(equal(row, 2), TENSMITH_F32)},
      {"integers", convert(x * 10, TENSMITH_I32) / 3},
      {"powers", pow(abs(x), 1.5) + sqrt(exp(x)) + log(row)},
      {"waves", sin(x) + 2 * cos(x) + 3 * tanh(x)},
      {"erf", erf(x)},
      {"relu", relu(x)},
      {"sigmoid", sigmoid(x)},
      {"gelu", gelu(x)},
      {"matmul", matmul(x, x)},
      {"einsum", einsum("bchw,w->hcb", {x, row})},
      {"convolution", convolution(x, w, {{2, 1}, {1, 2}, {1, 2}}, 2)},
      {"maxPool", maxPool(x, {3, 2}, {.strides = {2, 2}, .padding = {1, 0}})},
      {"averagePool", averagePool(x, {3, 3}, {.padding = {1, 1}})},
      {"sum", sum(x, {-1, 1})},
      {"mean", mean(x, {0})},
      {"max", max(x, {2})},
      {"argMax", argMax(x, 1)},
      {"softmax", softmax(x, 1)},
      {"layerNorm", layerNorm(x)},
      {"reshape", reshape(x, {8, "batch", -1})},
      {"reshapeBack",
       reshape(reshape(concatenate({x, x}, 0), {-1}), concatenate({x, x}, 0).shape())},
      {"transpose", transpose(x, {3, 0, 2, 1})},
      {"slice", slice(slice(x, 0, -2, INT64_MAX), -1, 1, -2)},
      {"concatenate", concatenate({x, exp(x)}, -2)},
      {"gather", gather(x, positions, 2)},
  };
  for (const auto &[name, value] : results)
    builder.output(name, value);
  builder.compile().save(argv[1]);
}
