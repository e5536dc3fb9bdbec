#include "compiler/import/onnx/contrib/Rules.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tensmith::onnx::contrib {
namespace {

/// The words of the first code block after `heading`.
std::string listedUnder(std::string_view heading) {
  std::ifstream manual(MANUAL);
  std::string line;
  for (std::string_view wanted : {heading, std::string_view("```")})
    while (std::getline(manual, line) && line != wanted) {
    }
  std::vector<std::string> words;
  for (std::string word; manual >> word && word != "```";)
    words.push_back(word);
  return fmt::to_string(fmt::join(words, " "));
}

std::string supportedIn(Name domain) {
  return fmt::to_string(fmt::join(supportedOps(domain), " "));
}

TEST(ContribRules, ManualListsExactlyTheSupportedOps) {
  EXPECT_EQ(listedUnder("## In `com.microsoft`"), supportedIn("com.microsoft"));
  EXPECT_EQ(listedUnder("## In the default domain"), supportedIn(""));
}

} // namespace
} // namespace tensmith::onnx::contrib
