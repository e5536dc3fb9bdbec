#include "compiler/import/tflite/Rules.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tensmith::tflite {
namespace {

TEST(TfliteRules, ManualListsExactlyTheSupportedOps) {
  std::ifstream manual(TFLITE_MANUAL);
  std::string line;
  while (std::getline(manual, line) && line != "## Ops") {
  }
  while (std::getline(manual, line) && line != "```") {
  }
  std::vector<std::string> listed;
  for (std::string word; manual >> word && word != "```";)
    listed.push_back(word);
  std::vector<std::string_view> supported = supportedOps();
  EXPECT_EQ(fmt::to_string(fmt::join(listed, " ")), fmt::to_string(fmt::join(supported, " ")));
}

} // namespace
} // namespace tensmith::tflite
