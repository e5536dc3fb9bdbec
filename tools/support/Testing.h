// Helpers for the unit tests of the tools.
#pragma once

#include "tools/support/Error.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace tensmith::tools {

/// Runs each test in an empty directory of its own.
class ScratchDirectory : public testing::Test {
protected:
  ScratchDirectory() {
    EXPECT_NE(::mkdtemp(directory.data()), nullptr);
    std::filesystem::current_path(directory);
  }
  ~ScratchDirectory() override {
    std::filesystem::current_path(previous);
    std::filesystem::remove_all(directory);
  }

  static void save(const std::string &path, const std::string &bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
  }
  static std::string load(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

private:
  std::filesystem::path previous = std::filesystem::current_path();
  std::string directory = testing::TempDir() + "tensmith-XXXXXX";
};

/// Whether `body` throws an Error that says `part`.
template <typename Body>
testing::AssertionResult failsWith(std::string_view part, Body &&body) {
  try {
    body();
  } catch (const Error &error) {
    return testing::AssertionResult(std::string_view(error.what()).find(part) != part.npos)
           << "the error is: " << error.what();
  }
  return testing::AssertionFailure() << "there is no error; expected: " << part;
}

} // namespace tensmith::tools
