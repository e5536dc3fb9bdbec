// Makes the network of the study `embedding` with the public builder, and prints the seconds that
// this and compiling take. Arguments: the module to write, the batch, and each layer's width. The
// weights and biases come on standard input.
#include "tensmith/builder.h"

#include <chrono>
#include <iostream>

int main(int argc, char **argv) {
  using namespace tensmith;
  auto start = std::chrono::steady_clock::now();
  ModelBuilder builder;
  auto read = [&](const Integers &shape) {
    std::vector<float> values(TensorView::elementsIn(shape));
    std::fread(values.data(), sizeof(float), values.size(), stdin);
    return builder.constant({values, shape});
  };
  Value x = builder.input("x", TENSMITH_F32, {std::stol(argv[2]), std::stol(argv[3])});
  for (int n = 4; n < argc; ++n) {
    x = matmul(x, read({std::stol(argv[n - 1]), std::stol(argv[n])}));
    x = x + read({std::stol(argv[n])});
    x = n + 1 < argc ? relu(x) : softmax(x);
  }
  builder.output("y", x);
  Module module = builder.compile();
  Context ready(module);
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  module.save(argv[1]);
}
