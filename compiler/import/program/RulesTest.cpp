#include "compiler/import/program/Rules.h"

#include "compiler/import/linalg/read/ReadUpstream.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tensmith::program {
namespace {

constexpr std::string_view kStablehloDialects[] = {"stablehlo", "chlo", "sdy", "shape", "tf"};

/// A row for each dialect, and one for the targets of custom calls.
std::string tableOfOps(bool forStablehlo) {
  std::set<std::string> names;
  for (std::string_view name : supportedOps())
    names.emplace(name);
  for (const std::string &name : opsReadAsOthers())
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
  std::string table = "| Dialect | Ops |\n|---|---|\n";
  for (const auto &[label, ops] : rows)
    table += fmt::format("| {} |{} |\n", label, ops);
  return table;
}

void expectTable(const std::string &page, const std::string &table) {
  std::ifstream file(MANUAL_FOLDER + page);
  std::string manual(std::istreambuf_iterator<char>(file), {});
  EXPECT_TRUE(llvm::StringRef(manual).contains(table + "\n"))
      << "put this table in docs/" << page << ":\n"
      << table;
}

TEST(ProgramRules, ManualHasTheTableOfStablehloOps) {
  expectTable("stablehlo.md", tableOfOps(true));
}

TEST(ProgramRules, ManualHasTheTableOfOtherOps) {
  expectTable("tosa-and-linalg.md", tableOfOps(false));
}

} // namespace
} // namespace tensmith::program
