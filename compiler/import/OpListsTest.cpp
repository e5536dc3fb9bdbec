// Checks the lists of ops in the manual and in the Python package against the importers' tables.
// With --update, rewrites them.
#include "compiler/import/linalg/read/ReadUpstream.h"
#include "compiler/import/onnx/contrib/Rules.h"
#include "compiler/import/program/Rules.h"
#include "compiler/import/tflite/Rules.h"
#include "compiler/import/torch/Rules.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tensmith {
namespace {

constexpr std::string_view kStablehloDialects[] = {"stablehlo", "chlo", "sdy", "shape", "tf"};

/// A row for each dialect, and one for the targets of custom calls.
std::string tableOfOps(bool forStablehlo) {
  std::set<std::string> names;
  for (std::string_view name : program::supportedOps())
    names.emplace(name);
  for (const std::string &name : program::opsReadAsOthers())
    names.insert(name);
  std::map<std::string, std::string> rows;
  for (llvm::StringRef name : names) {
    auto [dialect, op] = name.split('.');
    bool isCall = name.consume_front("@");
    if (forStablehlo ==
        (isCall || llvm::is_contained(kStablehloDialects, std::string_view(dialect))))
      rows[isCall ? "Custom calls" : fmt::format("`{}`", dialect)] +=
          fmt::format(" `{}`", isCall ? name : op);
  }
  std::string table;
  for (const auto &[label, ops] : rows)
    table += fmt::format("| {} |{} |\n", label, ops);
  return table;
}

std::string wrapped(const std::vector<std::string_view> &ops) {
  constexpr size_t kLineWidth = 100;
  std::string text, line;
  for (std::string_view op : ops) {
    if (line.size() + 1 + op.size() > kLineWidth)
      text += std::exchange(line, "") + "\n";
    line += fmt::format("{}{}", line.empty() ? "" : " ", op);
  }
  return text + line + "\n";
}

/// It lies in a page of the manual between `opening` and `closing`, after `heading`.
struct OpList {
  std::string page, heading, text, opening = "```\n", closing = "```";

  std::string path() const { return MANUAL_FOLDER + page; }
  std::string read() const {
    std::ifstream file(path());
    return {std::istreambuf_iterator<char>(file), {}};
  }
  std::string updated() const {
    std::string manual = read();
    size_t start = manual.find(opening, manual.find(heading));
    if (start == std::string::npos)
      throw std::runtime_error(fmt::format("{} has no list under {:?}", page, heading));
    start += opening.size();
    size_t end = manual.find("\n" + closing, start) + 1;
    return manual.replace(start, end - start, text);
  }
};

std::vector<OpList> opLists() {
  using onnx::contrib::supportedOps;
  std::string header = "| Dialect | Ops |\n|---|---|\n";
  return {
      {"onnx.md", "\n## Ops\n", wrapped(onnx::supportedOps())},
      {"onnx-runtime-ops.md", "\n## In `com.microsoft`\n", wrapped(supportedOps("com.microsoft"))},
      {"onnx-runtime-ops.md", "\n## In the default domain\n", wrapped(supportedOps(""))},
      {"tflite.md", "\n## Ops\n", wrapped(tflite::supportedOps())},
      {"pytorch.md", "\n## Ops\n", wrapped(torch::supportedAtenOps())},
      {"../python/tensmith/_aten_ops.py", "ATEN_OPS", wrapped(torch::supportedAtenOps()),
       "\"\"\"\n", "\"\"\""},
      {"stablehlo.md", header, tableOfOps(true), header, "\n"},
      {"tosa-and-linalg.md", header, tableOfOps(false), header, "\n"},
  };
}

TEST(OpLists, ManualListsExactlyTheSupportedOps) {
  for (const OpList &list : opLists())
    EXPECT_EQ(list.read(), list.updated()) << "`ninja -C build op-lists` rewrites " << list.page;
}

} // namespace
} // namespace tensmith

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc < 2 || std::string_view(argv[1]) != "--update")
    return RUN_ALL_TESTS();
  for (const tensmith::OpList &list : tensmith::opLists())
    if (std::string manual = list.updated(); (std::ofstream(list.path()) << manual).flush().fail())
      return 1;
  return 0;
}
