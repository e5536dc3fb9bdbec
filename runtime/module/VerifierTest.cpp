#include "format/ElementType.h"
#include "format/FileHeader.h"
#include "runtime/module/Module.h"
#include "runtime/testing/TestModule.h"

#include <gmock/gmock.h>

#include <functional>

namespace tensmith::test {
namespace {

using enum Opcode;
using testing::HasSubstr;

std::string loadError(std::span<const std::byte> file) {
  return messageOf(runtime::Module().load(file).release());
}

std::string loadError(std::string_view text) { return loadError(std::as_bytes(std::span(text))); }

std::string errorAfter(const std::function<void(schema::ModuleT &)> &change) {
  schema::ModuleT module = sumModule();
  change(module);
  return loadError(serialize(module));
}

/// Either an opcode or an operand.
struct Word {
  Word(auto value) : value(static_cast<uint32_t>(value)) {}
  operator uint32_t() const { return value; }
  uint32_t value;
};

/// For a function with one integer register and two buffer registers.
std::string codeError(std::vector<Word> code) {
  return errorAfter([&](schema::ModuleT &module) {
    schema::FunctionT &main = *module.variants[0]->functions[0];
    main.code.assign(code.begin(), code.end());
    *main.registers = *main.arguments;
  });
}

TEST(Verifier, SaysWhatAFileIs) {
  EXPECT_EQ(loadError(""), "not a Tensmith module: it is empty");
  EXPECT_EQ(loadError("hello"), "not a Tensmith module");
  EXPECT_THAT(loadError("version https://git-lfs.github.com/spec/v1"), HasSubstr("Git LFS"));
  EXPECT_THAT(loadError("<!DOCTYPE html>"), HasSubstr("HTML"));
  EXPECT_THAT(loadError("\x08\x07\x12\x07pytorch"), HasSubstr("ONNX"));
  EXPECT_THAT(loadError("\x89TSM\n\x1a\n"), HasSubstr("line ends"));
}

TEST(Verifier, RefusesEveryCutAndEveryChangedByte) {
  std::vector<std::byte> file = serialize(sumModule());
  ASSERT_EQ(loadError(file), "");
  for (size_t i = 1; i < file.size(); ++i)
    ASSERT_THAT(loadError(std::span(file).first(i)), HasSubstr("cut off")) << i;
  for (std::byte &byte : file) {
    byte ^= std::byte{0x10};
    ASSERT_NE(loadError(file), "") << &byte - file.data();
    byte ^= std::byte{0x10};
  }
  file.emplace_back();
  EXPECT_THAT(loadError(file), HasSubstr("too long"));
  file[offsetof(FileHeader, version)] = std::byte{99};
  EXPECT_THAT(loadError(file), HasSubstr("format version 99"));
}

TEST(Verifier, SurvivesDamageBehindARightChecksum) {
  schema::ModuleT module = sumModule();
  module.variants[0]->executable.clear();
  const std::vector<std::byte> original = serialize(module);
  size_t refused = 0;
  for (size_t i = sizeof(FileHeader); i < original.size(); ++i) {
    for (int flip : {0x01, 0x04, 0x80}) {
      std::vector<std::byte> file = original;
      file[i] ^= std::byte(flip);
      auto &header = *reinterpret_cast<FileHeader *>(file.data());
      header.checksum = checksumOf(header, std::span(file).subspan(sizeof header));
      refused += !loadError(file).empty();
    }
  }
  EXPECT_GT(refused, original.size());
}

TEST(Verifier, RefusesBadTables) {
  EXPECT_THAT(errorAfter([](auto &m) { m.variants.clear(); }), HasSubstr("no variant"));
  EXPECT_THAT(errorAfter([](auto &m) { m.variants[0]->entries = {1}; }), HasSubstr("no function"));
  EXPECT_THAT(errorAfter([](auto &m) { m.signatures[0]->inputs.pop_back(); }),
              HasSubstr("no function"));
  EXPECT_THAT(errorAfter([](auto &m) { m.signatures[0]->inputs[0]->type = 200; }),
              HasSubstr("unknown element type"));
  EXPECT_THAT(errorAfter([](auto &m) { m.signatures[0]->inputs[0]->dims[0]->symbol = 1; }),
              HasSubstr("neither a size nor a symbol"));
  EXPECT_EQ(errorAfter([](auto &m) { m.signatures[0]->outputs[0]->donor = 1; }), "");
  EXPECT_THAT(errorAfter([](auto &m) { m.signatures[0]->outputs[0]->donor = 2; }),
              HasSubstr("\"sum\": its donor is no input"));
  auto scaledAlong = [](uint32_t axis) {
    return errorAfter([&](schema::ModuleT &module) {
      schema::TensorInfoT &input = *module.signatures[0]->inputs[0];
      input.scales.assign(4, 0.5f);
      input.zero_points.resize(4);
      input.quantized_axis = axis;
    });
  };
  EXPECT_EQ(scaledAlong(1), "");
  EXPECT_THAT(scaledAlong(2), HasSubstr("an axis that it lacks"));
  EXPECT_THAT(errorAfter([](auto &m) { m.constants.emplace_back(0, 4, 4, 0); }),
              HasSubstr("outside the weights"));
  EXPECT_THAT(errorAfter([](auto &m) { m.constants.emplace_back(0, 0, 4, 0); }),
              HasSubstr("pattern"));
  EXPECT_THAT(errorAfter([](auto &m) { *m.variants[0]->functions[0]->registers = {1u << 31, 4}; }),
              HasSubstr("register counts"));
}

TEST(Verifier, RefusesBadCode) {
  EXPECT_EQ(codeError({Move, 0, 0, Return, 0, 0}), "");
  EXPECT_EQ(codeError({Move, 0, 1, Return, 0, 0}),
            R"(the module is malformed: variant cpu:test: function "main": word 0 (move): )"
            "operand 1 is out of range");
  EXPECT_THAT(codeError({}), HasSubstr("runs off"));
  EXPECT_THAT(codeError({JumpIfZero, 0, 0}), HasSubstr("runs off"));
  EXPECT_THAT(codeError({9999}), HasSubstr("unknown opcode"));
  EXPECT_THAT(codeError({Set, 0, 0}), HasSubstr("cut off"));
  EXPECT_THAT(codeError({Return, -1, 0}), HasSubstr("cut off"));

  const std::vector<Word> outOfRange[] = {
      {Jump, 1},
      {Jump, 100},
      {MoveBuffer, 2, 0},
      {GetConstant, 0, 0},
      {GetWorkspace, 0, 1, 0},
      {Check, 0, 2, 0},
      {Load, 0, ElementType::F32, 0, 0},
      {Call, 0, 0, 1, 0, 0},
      {CallImport, 0, 0, 0, 0, 0},
      {Launch, 1, 0, 0, 0, 0, 0, 0, 0, 0},
  };
  const std::vector<Word> wrongCount[] = {
      {Return, 1, 0, 0}, {Call, 0, 0, 0, 0, 0}, {Launch, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}};
  auto withReturn = [](std::vector<Word> code) {
    code.insert(code.end(), {Return, 0, 0});
    return code;
  };
  for (const auto &code : outOfRange)
    EXPECT_THAT(codeError(withReturn(code)), HasSubstr("out of range")) << code[0].value;
  for (const auto &code : wrongCount)
    EXPECT_THAT(codeError(withReturn(code)), HasSubstr("wrong number")) << code[0].value;
}

} // namespace
} // namespace tensmith::test
