#include "tools/values/ReadValues.h"

#include "tools/support/Testing.h"
#include "tools/values/Npy.h"
#include "tools/values/TensorText.h"

namespace tensmith::tools {
namespace {

using Values = std::vector<std::string>;

class ReadValues : public ScratchDirectory {
protected:
  std::string read(const Values &values, MissingInputs missing = MissingInputs::Refuse) {
    std::string text;
    for (const HostTensor &tensor : readInputs(values, ports, missing))
      text += formatTensor(tensor) + ";";
    return text;
  }
  testing::AssertionResult refuses(const Values &values, std::string_view part) {
    return failsWith(part, [&] { read(values); });
  }

  std::vector<Port> ports = {{"ids", ElementType::I32, {"n"}}, {"mask", ElementType::U8, {}}};
};

TEST_F(ReadValues, ByPositionOrByName) {
  const char *expected = "2xi32=1 2;ui8=3;";
  EXPECT_EQ(read({"2xi32=1 2", "3"}), expected);
  EXPECT_EQ(read({"mask=+3", "ids=2xi32=+1 +2"}), expected);
  EXPECT_EQ(read({" mask = UI8 = 3\r", "2xi32=1,2"}), expected);
}

TEST_F(ReadValues, NeedsEachInputOnce) {
  EXPECT_TRUE(refuses({"mask=1"}, "missing 1 input: ids: {n}xi32"));
  EXPECT_TRUE(refuses({"1", "2", "3"}, "too many values for 2 inputs"));
  EXPECT_TRUE(refuses({"mask=1", "mask=2"}, "input \"mask\" is given twice"));
  EXPECT_TRUE(refuses({"1xi32", "ids=1xi32"}, "by name and by position"));
  EXPECT_TRUE(refuses({"Mask=@m.npy"}, "\"Mask\" is neither a name nor a type"));
}

TEST_F(ReadValues, OddNames) {
  ports = {{"i32", ElementType::I32, {}}, {"a=b", ElementType::I32, {}}};
  EXPECT_EQ(read({"a=b=2", "i32=i32=1"}), "i32=1;i32=2;");
  EXPECT_TRUE(refuses({"i32=1", "i32=2"}, "ambiguous"));
}

TEST_F(ReadValues, ConvertsIntegersOnlyIfNoValueChanges) {
  EXPECT_EQ(read({"2xi64=-5 2147483647", "i1=1"}), "2xi32=-5 2147483647;ui8=1;");
  EXPECT_TRUE(refuses({"2xi64=0 2147483648", "1"},
                      "input \"ids\": cannot convert i64 to i32: element [1] is 2147483648"));
  EXPECT_EQ(read({"5xi8=-7", "0xi64=300"}), "5xi32=-7 -7 -7 -7 -7;0xui8=;");
  EXPECT_EQ(read({"3xi8=1 1 2", "1"}), "3xi32=1 1 2;ui8=1;");
  EXPECT_TRUE(refuses({"1xi32", "2x3xi16=256"}, "element [0, 0] is 256"));
  EXPECT_TRUE(refuses({"1xi32", "i8=-1"}, "cannot convert i8 to ui8"));
  EXPECT_TRUE(refuses({"2xf32", "1"}, "input \"ids\": expected {n}xi32, got 2xf32"));
}

TEST_F(ReadValues, FilesStartOrContinue) {
  save("raw", "\1\2\3");
  EXPECT_EQ(read({"2xi8=@raw", "i8=+raw"}), "2xi32=1 2;ui8=3;");
  EXPECT_TRUE(refuses({"4xi8=@raw"}, "raw: 4xi8 needs 4 bytes, and only 3"));

  save("a=b.npy",
       npyHeader({ElementType::I8, {2}}) + "\1\2" + npyHeader({ElementType::I8, {}}) + "\3");
  EXPECT_EQ(read({"@a=b.npy", "+a=b.npy"}), "2xi32=1 2;ui8=3;");
  EXPECT_EQ(read({"*a=b.npy"}), "2xi32=1 2;ui8=3;");
  EXPECT_EQ(read({"2xi8=@a=b.npy", "mask=@ a=b.npy\r"}), "2xi32=1 2;2xui8=1 2;");
  EXPECT_TRUE(refuses({"3xi8=@a=b.npy"}, "holds 2xi8, not 3xi8"));
  EXPECT_TRUE(refuses({"*a=b.npy", "+a=b.npy"}, "no array to read"));
}

TEST_F(ReadValues, SuggestsWhatWasMeant) {
  EXPECT_TRUE(refuses({"ids.npy"}, "write @ids.npy"));
  EXPECT_TRUE(refuses({"[1, 2]"}, "as in 2xi32="));
  EXPECT_TRUE(refuses({"@gone.npy"}, "gone.npy: cannot read: No such file"));
  EXPECT_TRUE(refuses({"@"}, "name is missing"));
  EXPECT_TRUE(refuses({"ids="}, "empty"));
}

TEST_F(ReadValues, GeneratesInputsOfFixedShape) {
  EXPECT_EQ(read({"1xi32=4"}, MissingInputs::Generate), "1xi32=4;ui8=0;");
  EXPECT_TRUE(failsWith("no fixed shape: ids", [&] { read({}, MissingInputs::Generate); }));
  ports = {{"x", ElementType::F32, {"4"}}};
  EXPECT_EQ(read({}, MissingInputs::Generate), read({}, MissingInputs::Generate));
  EXPECT_NE(read({}, MissingInputs::Generate), read({"4xf32"}));
}

TEST_F(ReadValues, ExpectedResultsCanBeSkipped) {
  for (const Values &values : {Values{"(ignored)", "1"}, Values{"mask=1"}}) {
    auto expected = readExpectedResults(values, ports);
    EXPECT_FALSE(expected[0]);
    EXPECT_TRUE(expected[1]);
  }
  EXPECT_TRUE(failsWith("1 expected value for 2 results",
                        [&] { readExpectedResults(Values{"1xi32"}, ports); }));
}

} // namespace
} // namespace tensmith::tools
