// Checks the manual's list of ops against the tables. With --update, rewrites it.
#include "compiler/import/onnx/Rules.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tensmith::onnx {
namespace {

constexpr size_t kLineWidth = 100;

std::string readManual() {
  std::ifstream file(ONNX_MANUAL);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// `manual` with `ops` in the first fenced block after `heading`.
std::string withList(std::string manual, std::string_view heading,
                     const std::vector<std::string_view> &ops) {
  std::string list, line;
  for (std::string_view op : ops) {
    if (line.size() + 1 + op.size() > kLineWidth)
      list += std::exchange(line, "") + "\n";
    line += fmt::format("{}{}", line.empty() ? "" : " ", op);
  }
  size_t start = manual.find("```\n", manual.find(heading));
  if (start == std::string::npos)
    throw std::runtime_error(fmt::format("the manual has no list under {:?}", heading));
  start += 4;
  return manual.replace(start, manual.find("```", start) - start, list + line + "\n");
}

std::string currentManual() { return withList(readManual(), "\n## Ops\n", supportedOps()); }

TEST(OnnxRules, ManualListsExactlyTheSupportedOps) {
  EXPECT_EQ(readManual(), currentManual()) << "`ninja -C build onnx-manual` rewrites the list";
}

} // namespace
} // namespace tensmith::onnx

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc < 2 || std::string_view(argv[1]) != "--update")
    return RUN_ALL_TESTS();
  std::string manual = tensmith::onnx::currentManual();
  return (std::ofstream(ONNX_MANUAL) << manual).flush().fail();
}
