#include "tools/support/OutputFile.h"

#include "tools/support/MemoryFile.h"
#include "tools/support/Testing.h"

#include <csignal>

namespace tensmith::tools {
namespace {

namespace fs = std::filesystem;
using OutputFileTest = ScratchDirectory;

void writeWhole(const std::string &path, std::string_view text,
                OutputFile::Mode mode = OutputFile::Mode::Replace) {
  OutputFile file(path, mode);
  file.write(text);
  file.commit();
}

TEST_F(OutputFileTest, KeepsTheOldFileUntilCommitted) {
  save("f", "old");
  OutputFile("f").write("abandoned");
  EXPECT_EQ(load("f"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator("."), {}), 1);
  writeWhole("f", "new");
  EXPECT_EQ(load("f"), "new");
}

TEST_F(OutputFileTest, KeepsTheOldFileWhenKilled) {
  save("f", "old");
  auto writeAndDie = [] {
    OutputFile file("f");
    file.write("half");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(writeAndDie(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(load("f"), "old");
}

TEST_F(OutputFileTest, Appends) {
  writeWhole("f", "a", OutputFile::Mode::Append);
  writeWhole("f", "b", OutputFile::Mode::Append);
  EXPECT_EQ(load("f"), "ab");
}

TEST_F(OutputFileTest, KeepsLinksAndPermissions) {
  constexpr auto kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  save("f", "old");
  fs::permissions("f", kPrivate);
  fs::create_symlink("f", "link");
  writeWhole("link", "new");
  EXPECT_TRUE(fs::is_symlink("link"));
  EXPECT_EQ(load("f"), "new");
  EXPECT_EQ(fs::status("f").permissions(), kPrivate);
}

TEST_F(OutputFileTest, ContinuesAnOpenDescriptor) {
  MemoryFile file;
  writeWhole(file.path(), "a");
  writeWhole(file.path(), "b");
  EXPECT_EQ(load(file.path()), "ab");
}

TEST_F(OutputFileTest, NamesThePathAndTheCause) {
  EXPECT_TRUE(failsWith("no/f: cannot write: No such file", [] { writeWhole("no/f", "x"); }));
  EXPECT_TRUE(failsWith("Is a directory", [] { writeWhole(".", "x"); }));
}

} // namespace
} // namespace tensmith::tools
