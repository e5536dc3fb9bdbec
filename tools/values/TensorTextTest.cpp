#include "tools/values/TensorText.h"

#include "tools/support/Testing.h"
#include "tools/values/Elements.h"

#include <bit>
#include <cmath>

namespace tensmith::tools {
namespace {

std::string reprint(std::string_view type, std::string_view elements, size_t most = SIZE_MAX) {
  return formatTensor(parseElements(parseType(type), elements), most);
}

uint16_t bitsOf(ElementType type, std::string_view text) {
  uint16_t bits = 0;
  parseElement(type, text, reinterpret_cast<std::byte *>(&bits));
  return bits;
}

TEST(TensorText, BracketsAllButTheOutermostAxis) {
  EXPECT_EQ(reprint("f32", "4"), "f32=4");
  EXPECT_EQ(reprint("3xf32", "0.1 -inf nan"), "3xf32=0.1 -inf nan");
  EXPECT_EQ(reprint("2x2xi32", "[1 2][3,4]"), "2x2xi32=[1 2][3 4]");
  EXPECT_EQ(reprint("2x2x1xui8", "1 2 3 4"), "2x2x1xui8=[[1][2]][[3][4]]");
  EXPECT_EQ(reprint("0x3xf32", ""), "0x3xf32=");
  EXPECT_EQ(reprint("2x3xi8", "7", 4), "2x3xi8=[7 7 7][7...]");
}

TEST(TensorText, ReadsWhatPeopleType) {
  EXPECT_EQ(reprint(" 2 X 2 x SI32 ", "\t[[1, +2],\r\n [0x10, -010]]\r"), "2x2xi32=[1 2][16 -8]");
  EXPECT_EQ(reprint("2xBF16", ""), "2xbf16=0 0");
  EXPECT_EQ(reprint("4xi1", "01 00 True 0"), "4xi1=01 00 01 00");
  EXPECT_EQ(reprint("f64", "-1.0000000000000002"), "f64=-1.0000000000000002");
  EXPECT_EQ(reprint("i64", "-9223372036854775808"), "i64=-9223372036854775808");
  EXPECT_EQ(reprint("ui64", "18446744073709551615"), "ui64=18446744073709551615");
}

TEST(TensorText, SaysWhatIsWrong) {
  const char *cases[][3] = {
      {"2x2xf32", "1 2 3", "has 4 elements, but 3"},
      {"2xfloat", "1", "not an element type"},
      {"?xf32", "1", "not the size"},
      {"-2xf32", "1", "not the size"},
      {"4294967296x4294967296xf32", "", "larger than this machine"},
      {"i32", "1.5", "not an integer"},
      {"i32", "09", "octal"},
      {"f32", "1;2", "not a number"},
      {"i8", "128", "out of range"},
      {"ui8", "-1", "out of range"},
      {"ui64", "\f-1", "out of range"},
      {"i1", "2", "out of range"},
      {"ui64", "18446744073709551616", "out of range"},
      {"f16", "65520", "out of range"},
      {"f32", "1e39", "out of range"},
  };
  for (const char **row : cases)
    EXPECT_TRUE(failsWith(row[2], [&] { reprint(row[0], row[1]); }));
}

TEST(TensorText, RoundsHalvesToNearestEven) {
  EXPECT_EQ(bitsOf(ElementType::F16, "1"), 0x3C00);
  EXPECT_EQ(bitsOf(ElementType::F16, "2049"), 0x6800);
  EXPECT_EQ(bitsOf(ElementType::F16, "2051"), 0x6802);
  EXPECT_EQ(bitsOf(ElementType::F16, "65519"), 0x7BFF);
  EXPECT_EQ(bitsOf(ElementType::F16, "-6e-8"), 0x8001);
  EXPECT_EQ(bitsOf(ElementType::BF16, "-1.1"), 0xBF8D);
}

TEST(TensorText, EveryHalfSurvivesPrinting) {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const auto *element = reinterpret_cast<const std::byte *>(&bits);
    for (ElementType type : {ElementType::F16, ElementType::BF16})
      if (!std::isnan(loadFloat(type, element))) {
        ASSERT_EQ(bitsOf(type, formatElement(type, element)), bits);
      }
    if (float wide = std::bit_cast<float>(bits << 16); !std::isnan(wide)) {
      ASSERT_EQ(loadFloat(ElementType::BF16, element), wide);
    }
  }
}

} // namespace
} // namespace tensmith::tools
