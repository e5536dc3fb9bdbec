// Gives each saved find to the target that its folder is named for.
#include "tests/fuzz/Targets.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace tensmith::fuzz {
namespace {

namespace fs = std::filesystem;

TEST(Fuzzing, NoFindComesBack) {
  size_t replayed = 0;
  for (const fs::directory_entry &folder : fs::directory_iterator(FINDS_FOLDER)) {
    std::string name = folder.path().filename();
    const Target *target = std::ranges::find(kTargets, name, &Target::name);
    ASSERT_NE(target, std::end(kTargets)) << name;
    for (const fs::directory_entry &find : fs::directory_iterator(folder)) {
      std::ifstream file(find.path(), std::ios::binary);
      std::string bytes(std::istreambuf_iterator<char>(file), {});
      std::cout << find.path() << '\n' << std::flush;
      EXPECT_NO_THROW(target->attempt(bytes)) << find.path();
      ++replayed;
    }
  }
  EXPECT_GT(replayed, 0u);
}

} // namespace
} // namespace tensmith::fuzz
