#include "runtime/device/cpu/Elf.h"
#include "runtime/testing/TestModule.h"

#include <gmock/gmock.h>

#include <filesystem>

namespace tensmith::test {
namespace {

using testing::HasSubstr;

std::vector<std::byte> loadedBy(const char *loader) {
  schema::ModuleT module = sumModule();
  module.variants[0]->loader = loader;
  return serialize(module);
}

TEST(Loaders, NameOneThatIsMissing) {
  EXPECT_THAT(Session(loadedBy("future")).error, HasSubstr("a runtime with the future loader"));
  EXPECT_THAT(Session(loadedBy("static")).error, HasSubstr("tensmith_module_load_static"));
}

TEST(Loaders, PassOverAnotherArchitecture) {
  schema::ModuleT module = sumModule();
  module.variants[0]->executable[offsetof(runtime::elf::Header, e_machine)] = EM_MIPS;
  module.variants[0]->target = "cpu:mips";
  EXPECT_THAT(Session(serialize(module)).error, HasSubstr("mips needs a CPU of another arch"));
  module.variants.push_back(std::move(sumModule().variants[0]));
  Session session(serialize(module));
  ASSERT_EQ(session.error, "");
  EXPECT_STREQ(tensmith_context_target(session.context), "cpu:test");
}

TEST(Loaders, ASystemLibraryHasAFileWhileItIsLoaded) {
  std::string folder = testing::TempDir() + "loaders-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  setenv("TMPDIR", folder.c_str(), 1);
  {
    Session session(loadedBy("system"));
    EXPECT_EQ(session.error, "");
    EXPECT_FALSE(std::filesystem::is_empty(folder));
  }
  EXPECT_EQ(rmdir(folder.c_str()), 0);
  EXPECT_THAT(Session(loadedBy("system")).error,
              HasSubstr("cannot write its library in " + folder));
  unsetenv("TMPDIR");
}

} // namespace
} // namespace tensmith::test
