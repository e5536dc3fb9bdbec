#include "compiler/import/program/Rules.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tensmith::program {
namespace {

/// A row for each dialect, and one for the targets of custom calls.
std::string tableOfOps() {
  std::map<std::string, std::string> rows;
  for (llvm::StringRef name : supportedOps()) {
    auto [dialect, op] = name.split('.');
    bool isCall = name.consume_front("@");
    rows[isCall ? "Custom calls" : fmt::format("`{}`", dialect)] +=
        fmt::format(" `{}`", isCall ? name : op);
  }
  std::string table = "| Dialect | Ops |\n|---|---|\n";
  for (const auto &[label, ops] : rows)
    table += fmt::format("| {} |{} |\n", label, ops);
  return table;
}

TEST(StablehloRules, ManualHasTheTableOfOps) {
  std::ifstream file(STABLEHLO_MANUAL);
  std::string manual(std::istreambuf_iterator<char>(file), {});
  EXPECT_TRUE(llvm::StringRef(manual).contains(tableOfOps() + "\n"))
      << "put this table in " STABLEHLO_MANUAL ":\n"
      << tableOfOps();
}

} // namespace
} // namespace tensmith::program
