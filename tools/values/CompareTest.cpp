#include "tools/values/Compare.h"

#include "tools/values/TensorText.h"

#include <gtest/gtest.h>

namespace tensmith::tools {
namespace {

std::optional<std::string> compare(std::string_view type, std::string_view actual,
                                   std::string_view expected, Tolerance tolerance = {}) {
  return findMismatch(parseElements(parseType(type), actual),
                      parseElements(parseType(type), expected), tolerance);
}

TEST(Compare, ToleranceFollowsTypeAndMagnitude) {
  EXPECT_FALSE(compare("f32", "0.00009", "0"));
  EXPECT_TRUE(compare("f32", "0.0002", "0"));
  EXPECT_FALSE(compare("f16", "0.0009", "0"));
  EXPECT_FALSE(compare("bf16", "0.009", "0"));
  EXPECT_FALSE(compare("f32", "1000009", "1000000"));
  EXPECT_TRUE(compare("f32", "1000011", "1000000"));
  EXPECT_FALSE(compare("f32", "1.5", "1", {.absolute = 0.5}));
  EXPECT_TRUE(compare("i64", "9007199254740993", "9007199254740992", {.absolute = 5}));
}

TEST(Compare, OnlyTheSameSpecialValueMatches) {
  EXPECT_FALSE(compare("3xf32", "nan inf -0", "nan inf 0"));
  EXPECT_TRUE(compare("f32", "1", "inf"));
  EXPECT_TRUE(compare("f32", "-inf", "inf"));
  EXPECT_TRUE(compare("f32", "nan", "1"));
  EXPECT_TRUE(compare("f32", "1", "nan"));
}

TEST(Compare, PointsAtTheDifference) {
  EXPECT_EQ(compare("2x2xf32", "1 2.5 7 4", "1 2 3 4"),
            "2 of 4 elements differ; the worst is at [1, 0]: expected 3, got 7");
  EXPECT_EQ(
      findMismatch(parseElements(parseType("2xf32"), ""), parseElements(parseType("1x2xf32"), "")),
      "expected 1x2xf32, got 2xf32");
}

} // namespace
} // namespace tensmith::tools
