// The builder's and the C++ runtime's rules. tests/embedding checks each op's numbers.
#include "tensmith/builder.h"

#include <gmock/gmock.h>

#include <thread>

namespace tensmith {
namespace {

using testing::ElementsAre;

auto fails(const std::string &text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

template <typename T>
std::vector<T> elementsOf(const Array &array) {
  return {array.as<T>().begin(), array.as<T>().end()};
}

TEST(ModelBuilder, NamesAMistakeAndCarriesOn) {
  ModelBuilder builder;
  Value x = builder.input("x", TENSMITH_F32, {"n", 3});
  Value k = builder.input("k", TENSMITH_U8, {});
  Value w = builder.constant({std::array<float, 8>{}, {4, 2}});
  EXPECT_THAT([&] { matmul(x, w); }, fails(R"(function "main": matmul: )"));
  EXPECT_THAT([&] { x + k; }, fails("f32 and ui8"));
  EXPECT_THAT([&] { k + 256; }, fails("256 does not fit ui8"));
  EXPECT_THAT([&] { k * 0.5; }, fails("0.5 does not fit ui8"));
  EXPECT_THAT([&] { exp(k); }, fails("exp: "));
  EXPECT_THAT([&] { sum(x, {2}); }, fails("axis 2 is out of range"));
  EXPECT_THAT([&] { transpose(x, {0, -2}); }, fails("given twice"));
  EXPECT_THAT([&] { reshape(x, {"m", 3}); }, fails(R"(no input has a dimension named "m")"));
  EXPECT_THAT([&] { reshape(w, {-1, -1}); }, fails("negative"));
  EXPECT_THAT([&] { reshape(w, {3, -1}); }, fails("reshape: "));
  EXPECT_THAT([&] { maxPool(reshape(w, {1, 1, 8}), {2}, {.strides = {0}}); }, fails("strides"));
  EXPECT_THAT([&] { convolution(reshape(w, {1, 1, 8}), reshape(w, {4, 1, 2}), {}, 0); },
              fails("group"));
  EXPECT_THAT([&] { concatenate({}, 0); }, fails("needs a value"));
  EXPECT_THAT([&] { builder.input("x", TENSMITH_F32, {}); }, fails("taken"));
  EXPECT_THAT([&] { builder.input("y", TENSMITH_F32, {"m", -2}); }, fails("negative"));
  EXPECT_THAT([&] { builder.constant({std::array<float, 3>{}, {2, 2}}); }, fails("3 elements"));
  EXPECT_THAT([&] { x + ModelBuilder().input("x", TENSMITH_F32, {}); }, fails("another function"));

  builder.output("y", x + convert(k, TENSMITH_F32));
  auto results =
      Context(builder.compile())
          .invoke("main", {{std::array{1.f, 2.f, 3.f}, {1, 3}}, {std::array<uint8_t, 1>{200}, {}}});
  EXPECT_THAT(elementsOf<float>(results[0]), ElementsAre(201, 202, 203));
  EXPECT_THAT([&] { results[0].as<int32_t>(); }, fails("is f32, not i32"));
  EXPECT_THAT([&] { relu(x); }, fails("has ended"));
}

TEST(ModelBuilder, AveragesOfNarrowIntegersDoNotWrap) {
  ModelBuilder builder;
  Value x = builder.input("x", TENSMITH_U8, {1, 1, 2});
  builder.output("mean", mean(x, {2}));
  builder.output("pooled", averagePool(x, {2}));
  std::vector<uint8_t> bytes = {200, 100};
  auto results = Context(builder.compile()).invoke("main", {{bytes, {1, 1, 2}}});
  EXPECT_THAT(elementsOf<uint8_t>(results[0]), ElementsAre(150));
  EXPECT_THAT(elementsOf<uint8_t>(results[1]), ElementsAre(150));
}

TEST(ModelBuilder, FunctionsAreCalledByName) {
  ModelBuilder builder;
  for (int factor : {2, 3}) {
    builder.function("times" + std::to_string(factor));
    builder.output("y", builder.input("x", TENSMITH_I32, {"n"}) * factor);
  }
  EXPECT_THAT([&] { builder.function("times2"); }, fails("taken"));
  EXPECT_THAT([&] { builder.compile({.targets = {"gpu"}}); }, fails("unknown target"));
  std::string path = testing::TempDir() + "builder-test.tsm";
  builder.compile().save(path);
  Module mapped(path);
  std::filesystem::remove(path);
  mapped.save(path);
  Context context((Module(path)));
  std::filesystem::remove(path);

  std::vector<int32_t> x = {1, 2};
  Array doubled = context.invoke("times2", {{x, {2}}})[0];
  std::thread([&, other = context.sibling()]() mutable {
    EXPECT_THAT(elementsOf<int32_t>(other.invoke("times3", {doubled})[0]), ElementsAre(6, 12));
  }).join();
  EXPECT_THAT([&] { context.invoke("times4", {}); }, fails(R"(no function "times4")"));
  EXPECT_THAT([&] { context.invoke("times2", {{x, {3}}}); }, fails(R"(input "x": its 2 elements)"));
  EXPECT_THAT([&] { builder.compile().save("/nowhere/m.tsm"); }, fails("No such file"));
}

TEST(ModelBuilder, AnImportCannotReenterItsContext) {
  ModelBuilder builder;
  builder.call("again", {builder.input("x", TENSMITH_F32, {})}, {});
  static Context *running = nullptr;
  auto again = [](void *, const tensmith_tensor *inputs, size_t, const tensmith_output *,
                  size_t) -> const char * {
    EXPECT_THAT([&] { running->invoke("main", {*inputs}); }, fails("middle of another call"));
    return "refused";
  };
  Context context(builder.compile(), {.imports = {{"again", again}}});
  running = &context;
  EXPECT_THAT([&] { context.invoke("main", {{std::array{1.f}, {}}}); },
              fails(R"("again": refused)"));
}

} // namespace
} // namespace tensmith
