// A program against the C++ API of 0.1. It must never be edited.
#include "tensmith/builder.h"

#include <cmath>
#include <iostream>

static void require(bool holds, const char *what) {
  if (!holds)
    throw std::runtime_error(what);
}

/// The elements are the end of a .npy file.
static std::vector<float> readFloats(const std::filesystem::path &path, std::streamsize count) {
  std::vector<float> elements(count);
  std::ifstream(path, std::ios::binary)
      .seekg(-4 * count, std::ios::end)
      .read(reinterpret_cast<char *>(elements.data()), 4 * count);
  return elements;
}

static void runNetwork(const std::filesystem::path &folder) {
  std::vector<float> x = readFloats(folder / "input.npy", 40);
  std::vector<float> expected = readFloats(folder / "expected.npy", 64);
  auto check = [&](tensmith::Context context) {
    tensmith::Array result = context.invoke("main", {{x, {5, 8}}})[0];
    require(result.shape == std::vector<int64_t>{4, 16}, "the shape is wrong");
    require(std::ranges::equal(result.as<float>(), expected,
                               [](float a, float b) { return std::abs(a - b) < 1e-3f; }),
            "the elements are wrong");
  };
  check(tensmith::Context(tensmith::compile(folder / "network.onnx")));
  tensmith::ContextOptions options;
  options.device = "cpu";
  options.threads = 2;
  options.parameters.push_back({folder / "weights.safetensors", ""});
  check(tensmith::Context(tensmith::Module(folder / "weightless.tsm"), options).sibling());
}

static void keepState(const std::filesystem::path &folder) {
  tensmith::Context counter(tensmith::Module(folder / "counter.tsm"));
  std::vector<int32_t> step = {1, 20};
  counter.invoke("add", {{step, {2}}});
  require(counter.invoke("add", {{step, {2}}})[0].as<int32_t>()[1] == 40, "the state is lost");
}

static void buildLayer() {
  std::vector<float> weights = {1, 0, 0, 1, 1, -1}, rows = {1, 2, 3, 4, 5, 0};
  tensmith::ModelBuilder builder;
  builder.function("layer");
  tensmith::Value x = builder.input("x", TENSMITH_F32, {"batch", 3});
  builder.output("y", relu(matmul(x, builder.constant({weights, {3, 2}}))) * 2);
  builder.compile().save("layer.tsm");

  tensmith::Context context(tensmith::Module("layer.tsm"));
  tensmith::Array y = context.invoke("layer", {{rows, {2, 3}}})[0];
  require(std::ranges::equal(y.as<float>(), std::vector<float>{8, 0, 8, 10}), "the layer is wrong");
  try {
    context.invoke("layer", {{rows, {3, 2}}});
  } catch (const tensmith::Error &) {
    return;
  }
  require(false, "a wrong shape is accepted");
}

int main(int, char **words) {
  runNetwork(words[1]);
  keepState(words[1]);
  buildLayer();
  std::cout << "passed\n";
}
