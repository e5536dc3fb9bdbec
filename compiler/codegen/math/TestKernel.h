// Expands a snippet of IR, compiles it and runs it, for the tests.
#pragma once

#include <string>
#include <vector>

namespace tensmith {

class TestKernel {
public:
  /// `body` computes %r of type !R from %x and %y of type !T. These stand for `input` and `output`,
  /// or for vectors of them; !B stands for as many i1. Throws if the IR is invalid, or if the code
  /// calls anything outside itself.
  TestKernel(const std::string &body, const std::string &input, const std::string &output,
             unsigned lanes);

  template <typename Out, typename In>
  std::vector<Out> run(std::vector<In> x, std::vector<In> y) const {
    size_t count = x.size(), padded = count + lanes;
    x.resize(padded);
    y.resize(padded);
    std::vector<Out> result(padded);
    for (size_t i = 0; i < count; i += lanes)
      function(&x[i], &y[i], &result[i]);
    result.resize(count);
    return result;
  }

private:
  unsigned lanes;
  void (*function)(const void *, const void *, void *);
};

} // namespace tensmith
