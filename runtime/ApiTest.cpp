#include "runtime/testing/TestModule.h"

#include "tensmith/runtime.h"

#include <gmock/gmock.h>

#include <cstdio>
#include <fstream>
#include <thread>

namespace tensmith::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void expectSum(const tensmith_tensor &sum, const Ramp &x, const Ramp &y) {
  ASSERT_EQ(std::vector(sum.dims, sum.dims + sum.rank), x.dims);
  for (size_t i = 0; i < x.values.size(); ++i)
    ASSERT_EQ(static_cast<const float *>(sum.data)[i], x.values[i] + 2 * y.values[i]) << i;
}

void expectRuns(tensmith_module *module, tensmith_context *context, int64_t rows) {
  Ramp x({rows, 4}), y({rows, 4}, 7);
  tensmith_tensor inputs[] = {x, y};
  tensmith_output sum{};
  const tensmith_function *main = tensmith_module_function(module, 0);
  ASSERT_EQ(messageOf(tensmith_context_invoke(context, main, inputs, 2, &sum, 1)), "");
  expectSum(sum.tensor, x, y);
  tensmith_output_release(&sum);
}

std::string errorOf(std::vector<tensmith_tensor> inputs, tensmith_output output = {}) {
  Session session(serialize(sumModule()));
  std::string message = session.invoke(inputs, {&output, 1});
  EXPECT_EQ(output.allocation, nullptr);
  expectRuns(session.module, session.context, 3);
  return message;
}

TEST(Api, RunsChangingShapesOnEachDevice) {
  for (const char *device : {"cpu", "cpu-sync"}) {
    Session session(serialize(sumModule()), device);
    ASSERT_EQ(session.error, "");
    for (int64_t rows : {1, 0, 37, 100'000, 2})
      expectRuns(session.module, session.context, rows);
  }
}

TEST(Api, DescribesTheSignature) {
  Session session(serialize(sumModule()));
  const tensmith_function *main = nullptr;
  ASSERT_EQ(messageOf(tensmith_module_find_function(session.module, nullptr, &main)), "");
  EXPECT_EQ(main->input_count, 2u);
  EXPECT_EQ(tensmith_function_input(main, 2), nullptr);
  EXPECT_STREQ(tensmith_function_output(main, 0)->name, "sum");
  const tensmith_tensor_info &y = *tensmith_function_input(main, 1);
  ASSERT_EQ(y.rank, 2u);
  EXPECT_STREQ(y.dims[0].name, "rows");
  EXPECT_EQ(y.dims[0].size, -1);
  EXPECT_EQ(y.dims[1].name, nullptr);
  EXPECT_EQ(y.dims[1].size, 4);
  EXPECT_EQ(messageOf(tensmith_module_find_function(session.module, "forward", &main)),
            R"(no function "forward"; the module has "main")");
}

TEST(Api, GivesScalesAndZeroPoints) {
  schema::ModuleT module = sumModule();
  schema::TensorInfoT &y = *module.signatures[0]->inputs[1];
  y.scales = {0.5, 0.25, 1, 2};
  y.zero_points = {-3, 0, 1, 2};
  y.quantized_axis = 1;
  Session session(serialize(module));
  const tensmith_function *main = tensmith_module_function(session.module, 0);
  tensmith_quantization given = tensmith_function_input_quantization(main, 1);
  EXPECT_THAT(std::vector(given.scales, given.scales + given.count), ElementsAre(0.5, 0.25, 1, 2));
  EXPECT_EQ(given.zero_points[0], -3);
  EXPECT_EQ(given.axis, 1u);
  EXPECT_EQ(tensmith_function_input_quantization(main, 0).count, 0u);
  EXPECT_EQ(tensmith_function_output_quantization(main, 1).count, 0u);
  Module fromCpp(serialize(module));
  EXPECT_EQ(fromCpp.inputQuantization("main", 1).scales, y.scales);
  EXPECT_EQ(fromCpp.inputQuantization("main", 1).zeroPoints, y.zero_points);
  EXPECT_TRUE(fromCpp.outputQuantization("main", 0).scales.empty());
  y.zero_points.pop_back();
  EXPECT_THAT(Session(serialize(module)).error, HasSubstr("a scale has no zero point"));
}

TEST(Api, NamesTheInputThatIsWrong) {
  Ramp good({3, 4});
  EXPECT_EQ(errorOf({good}), R"(function "main" has 2 inputs (x, y), got 1)");
  EXPECT_EQ(errorOf({good, Ramp({12})}), R"(input "y": expected shape [rows, 4], got [12])");
  EXPECT_EQ(errorOf({Ramp({3, 5}), good}), R"(input "x": expected shape [rows, 4], got [3, 5])");
  EXPECT_EQ(errorOf({good, Ramp({2, 4})}),
            R"(input "y": dimension 0 (rows) is 2, but input "x" has rows = 3)");

  const float *data = good.values.data();
  int64_t fine[] = {3, 4}, negative[] = {-1, 4}, huge[] = {int64_t{1} << 62, 4};
  EXPECT_EQ(errorOf({good, {TENSMITH_I32, 2, fine, data}}),
            R"(input "y": expected type f32, got i32)");
  EXPECT_THAT(errorOf({{TENSMITH_F32, 2, negative, data}, good}), HasSubstr("got [-1, 4]"));
  EXPECT_THAT(errorOf({{TENSMITH_F32, 2, huge, data}, good}), HasSubstr("too large"));
  EXPECT_THAT(errorOf({{TENSMITH_F32, 2, fine, nullptr}, good}), HasSubstr("data is null"));
  EXPECT_THAT(errorOf({{TENSMITH_F32, 2, fine, reinterpret_cast<const char *>(data) + 1}, good}),
              HasSubstr("not aligned"));
}

TEST(Api, WritesIntoTheCallersStorage) {
  Ramp x({3, 4}), y({3, 4}, 5);
  float storage[12];
  tensmith_output sum{storage, sizeof storage};
  Session session(serialize(sumModule()));
  ASSERT_EQ(session.invoke({{x, y}}, {&sum, 1}), "");
  EXPECT_EQ(sum.tensor.data, storage);
  expectSum(sum.tensor, x, y);

  EXPECT_EQ(errorOf({x, y}, {storage, 44}),
            R"(output "sum": shape [3, 4] needs 48 bytes, but its storage has 44)");
  EXPECT_EQ(errorOf({x, y}, {y.values.data(), 48}),
            R"(output "sum": its storage overlaps input "y")");
}

TEST(Api, ResultsOutliveTheContextAndAreNeverOverwritten) {
  Ramp x({3, 4});
  tensmith_output sum{};
  {
    Session session(serialize(sumModule()));
    ASSERT_EQ(session.invoke({{x, x}}, {&sum, 1}), "");
    EXPECT_THAT(session.invoke({{x, x}}, {&sum, 1}), HasSubstr("still holds a result"));
  }
  expectSum(sum.tensor, x, x);
  tensmith_output_release(&sum);
}

TEST(Api, ProfilesEachLaunch) {
  Session session(serialize(sumModule()));
  std::vector<tensmith_launch_event> events;
  auto record = [](void *user, const tensmith_launch_event *event) {
    static_cast<decltype(events) *>(user)->push_back(*event);
  };
  tensmith_context_set_profiler(session.context, record, &events);
  expectRuns(session.module, session.context, 5);
  ASSERT_EQ(events.size(), 2u);
  EXPECT_STREQ(events[1].kernel_name, "add_rows");
  EXPECT_STREQ(events[1].label, "second");
  EXPECT_THAT((std::array{events[0].tasks, events[0].flops, events[0].bytes}),
              ElementsAre(5, 4, 80));
  EXPECT_LE(events[0].start_ns, events[0].end_ns);
  EXPECT_LE(events[0].end_ns, events[1].start_ns);
}

TEST(Api, TakesTheFirstVariantThatRuns) {
  schema::ModuleT module = sumModule();
  module.variants[0]->features = {"warp-drive"};
  EXPECT_EQ(Session(serialize(module)).error,
            "this machine cannot run the module: cpu:test needs the CPU feature warp-drive");

  module.variants.emplace_back(std::move(sumModule().variants[0]))->device = "vulkan";
  module.variants.emplace_back(std::move(sumModule().variants[0]))->target = "cpu:plain";
  module.variants.emplace_back(std::move(sumModule().variants[0]));
  EXPECT_STREQ(tensmith_context_target(Session(serialize(module)).context), "cpu:plain");
}

TEST(Api, NamesWhatIsMissing) {
  schema::ModuleT module = sumModule();
  EXPECT_THAT(Session(serialize(module), "gpu").error,
              HasSubstr(R"(unknown device "gpu"; the devices are cpu, cpu-sync)"));
  module.variants[0]->kernels = {"absent"};
  EXPECT_THAT(Session(serialize(module)).error, HasSubstr(R"(no kernel "absent")"));

  tensmith_module *loaded = nullptr;
  EXPECT_EQ(messageOf(tensmith_module_load_file("absent.tsm", &loaded)),
            "absent.tsm: No such file or directory");
  EXPECT_EQ(messageOf(tensmith_module_load_file(".", &loaded)), ".: is a directory");
}

TEST(Api, ContextsShareAModuleAndAPool) {
  Session session(serialize(sumModule()));
  std::vector<std::jthread> threads;
  for (int64_t rows = 50; rows < 56; ++rows) {
    threads.emplace_back([&, rows] {
      tensmith_context *context = nullptr;
      ASSERT_EQ(messageOf(tensmith_context_create(session.module, session.device, &context)), "");
      for (int i = 0; i < 200; ++i)
        expectRuns(session.module, context, rows);
      tensmith_context_free(context);
    });
  }
}

TEST(Api, TheExampleRunsAFile) {
  std::string path = testing::TempDir() + "sum" + std::to_string(getpid()) + ".tsm";
  std::vector<std::byte> file = serialize(sumModule());
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<char *>(file.data()), file.size());
  FILE *example = popen(("'" TENSMITH_C_EXAMPLE "' '" + path + "'").c_str(), "r");
  char line[100] = "";
  EXPECT_NE(std::fgets(line, sizeof line, example), nullptr);
  EXPECT_EQ(pclose(example), 0);
  std::remove(path.c_str());
  EXPECT_STREQ(line, "sum: f32[1, 4] = 3 3 3 3\n");
}

} // namespace
} // namespace tensmith::test
