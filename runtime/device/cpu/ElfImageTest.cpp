#include "runtime/device/cpu/ElfImage.h"

#include "runtime/testing/TestModule.h"

#include <gtest/gtest.h>

namespace tensmith::runtime {
namespace {

Status loadAlone(std::span<const uint8_t> file) { return ElfImage().load(std::as_bytes(file)); }

TEST(ElfImage, RelocatesAndRunsFromAnyAlignment) {
  std::vector<uint8_t> file = test::kernelExecutable();
  file.insert(file.begin(), 0);
  ElfImage image;
  ASSERT_STREQ(image.load(std::as_bytes(std::span(file).subspan(1))).message(), "ok");
  auto *lookUp = reinterpret_cast<int (*)(int)>(image.findFunction("look_up"));
  ASSERT_NE(lookUp, nullptr);
  EXPECT_EQ(lookUp(1), 22);
  EXPECT_EQ(lookUp(0), 111);
  EXPECT_EQ(image.findFunction("look"), nullptr);
}

TEST(ElfImage, RefusesAnotherArchitecture) {
  std::vector<uint8_t> file = test::kernelExecutable();
  file[offsetof(elf::Header, e_machine)] = EM_MIPS;
  EXPECT_EQ(loadAlone(file).code(), TENSMITH_UNSUPPORTED);
}

TEST(ElfImage, SurvivesDamage) {
  std::vector<uint8_t> file = test::kernelExecutable();
  size_t refused = 0;
  for (size_t i = 0; i < file.size(); ++i) {
    ASSERT_EQ(loadAlone(std::span(file).first(i)).code(), TENSMITH_INVALID_MODULE) << i;
    file[i] ^= 0xff;
    refused += !loadAlone(file).ok();
    file[i] ^= 0xff;
  }
  EXPECT_GT(refused, 0u);
}

} // namespace
} // namespace tensmith::runtime
