#include "runtime/parameters/ParameterFile.h"

#include "format/Irpa.h"
#include "runtime/testing/TestModule.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace tensmith::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <typename... Fields>
std::string bytesOf(const Fields &...fields) {
  return (std::string(reinterpret_cast<const char *>(&fields), sizeof fields) + ...);
}

/// A header, a skipped entry and one entry of data, whose name and data are both `name`.
std::string irpaLink(char name, bool hasNext) {
  irpa::Header header{.nextHeader = hasNext ? 240u : 0,
                      .entryCount = 2,
                      .entries = {96, 140},
                      .metadata = {236, 1},
                      .storage = {236, 1}};
  irpa::DataEntry data{{sizeof data, irpa::EntryType::Data, 0, {0, 1}}, {0, 1}};
  return bytesOf(header, uint64_t{}, irpa::Entry{sizeof(irpa::Entry)}, uint32_t{}, data) +
         std::string(4, name);
}

std::string safetensors(const std::string &json, const std::string &data) {
  return bytesOf(uint64_t{json.size()}) + json + data;
}

std::string gguf() {
  std::string index = "GGUF" + bytesOf(3u, uint64_t{1}, uint64_t{1}, uint64_t{1}, 'k', 9u, 8u,
                                       uint64_t{1}, uint64_t{1}, 'v', uint64_t{1}, 'w', 2u,
                                       int64_t{3}, int64_t{2}, 24u, uint64_t{0});
  index.resize(runtime::roundUp(index.size(), 32));
  return index + "abcdef";
}

class ParameterFiles : public testing::Test {
protected:
  ~ParameterFiles() override { std::filesystem::remove(path); }

  std::string add(const std::string &bytes, runtime::Parameters &into) {
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
    return messageOf(addParameterFile(into, "", path).release());
  }

  static std::string contentsOf(const runtime::Parameter &parameter) {
    return {reinterpret_cast<const char *>(parameter.stored.data()), parameter.stored.size()};
  }

  std::string path = testing::TempDir() + "tensmith-parameters-" + std::to_string(getpid());
  runtime::Parameters parameters;
};

TEST_F(ParameterFiles, FollowsAChainOfArchives) {
  ASSERT_EQ(add(irpaLink('a', true) + irpaLink('b', false), parameters), "");
  ASSERT_EQ(parameters.all().size(), 2);
  EXPECT_EQ(parameters.all()[1].name, "b");
  EXPECT_EQ(parameters.all()[1].offset, 240 + 236);
  EXPECT_EQ(contentsOf(parameters.all()[1]), "b");
}

TEST_F(ParameterFiles, ReversesGgufShapes) {
  ASSERT_EQ(add(gguf(), parameters), "");
  EXPECT_THAT(parameters.all()[0].dims, ElementsAre(2, 3));
  EXPECT_EQ(contentsOf(parameters.all()[0]), "abcdef");
}

TEST_F(ParameterFiles, AddsNothingFromAFileThatFails) {
  EXPECT_THAT(add(irpaLink('a', true), parameters), HasSubstr("cut off"));
  EXPECT_TRUE(parameters.all().empty());
}

TEST_F(ParameterFiles, DamageIsRefusedOrStaysInsideTheFile) {
  std::string json = R"({"__metadata__":{"a":"b"},"\u00e9":)"
                     R"({"dtype":"U8","shape":[2],"data_offsets":[0,2]}})";
  for (const std::string &whole :
       {irpaLink('a', true) + irpaLink('b', false), gguf(), safetensors(json, "xy")}) {
    for (size_t at = 0; at < whole.size(); ++at) {
      auto with = [&](char byte) { return std::string(whole).replace(at, 1, 1, byte); };
      for (const std::string &damaged : {whole.substr(0, at), with('\xff'), with(1), with('\\')}) {
        runtime::Parameters found;
        add(damaged, found);
        for (const runtime::Parameter &parameter : found.all())
          if (!parameter.isSplat && parameter.bytes)
            ASSERT_EQ(contentsOf(parameter), damaged.substr(parameter.offset, parameter.bytes));
      }
    }
  }
}

TEST(Parameters, TheFirstOfANameInEachScopeCounts) {
  tensmith_parameters *parameters = nullptr;
  ASSERT_EQ(messageOf(tensmith_parameters_create(&parameters)), "");
  std::unique_ptr<tensmith_parameters> owner(parameters);
  for (auto [scope, size] : {std::pair("s", 1), {nullptr, 2}, {"", 3}})
    ASSERT_EQ(messageOf(tensmith_parameters_add_memory(parameters, scope, "w", "abc", size)), "");
  runtime::ParameterIndex index;
  ASSERT_TRUE(index.build(parameters->all()).ok());
  EXPECT_EQ(index.find("", "w")->bytes, 2);
  EXPECT_EQ(index.find("s", "w")->bytes, 1);
  EXPECT_EQ(index.find("t", "w"), nullptr);
}

} // namespace
} // namespace tensmith::test
