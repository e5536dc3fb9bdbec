#include "compiler/import/onnx/Rules.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tensmith::onnx {
namespace {

TEST(OnnxRules, ManualListsExactlyTheSupportedOps) {
  std::ifstream manual(ONNX_MANUAL);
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
} // namespace tensmith::onnx
