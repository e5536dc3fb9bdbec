// Upstream publishes each portable artifact with the text that it was made from. A Python test
// unpacks them and names their folder.
#include "compiler/import/stablehlo/read/ReadBytecode.h"

#include "compiler/base/CompileError.h"
#include "compiler/import/program/Rules.h"
#include "compiler/import/stablehlo/read/ReadText.h"

#include "llvm/ADT/StringExtras.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <set>

namespace tensmith::program {
namespace {

/// Hints that no rule reads, and that the reader of bytecode passes over.
const std::set<std::string> kUnread = {"algorithm",
                                       "api_version",
                                       "function_type",
                                       "has_side_effect",
                                       "indices_are_sorted",
                                       "is_stable",
                                       "known_expanding_dimensions",
                                       "known_nonexpanding_dimensions",
                                       "operand_layouts",
                                       "output_operand_aliases",
                                       "precision_config",
                                       "result_accuracy",
                                       "result_layouts",
                                       "result_tilings",
                                       "unique_indices",
                                       "version"};

std::string describe(const Type &type) {
  std::string text =
      fmt::format("{} {} {}", int(type.kind), fmt::join(type.shape, "x"), type.element.str());
  if (const QuantizedType *q = type.element.quantized.get())
    text += fmt::format(" {} {} {} {} {}", fmt::join(q->scales, ","), fmt::join(q->zeroPoints, ","),
                        q->axis.value_or(-1), q->lowest, q->highest);
  for (const Type &member : type.members)
    text += "(" + describe(member) + ")";
  return text;
}

/// A list and a constant with the same numbers read the same.
std::string describe(const Attribute &attribute) {
  std::string text;
  if (const auto *integer = attribute.as<int64_t>())
    text = fmt::format("{} ", *integer);
  if (const auto *real = attribute.as<double>())
    text = fmt::format("{} ", float(*real));
  if (const auto *name = attribute.as<std::string>())
    text = *name + " ";
  if (const auto *members = attribute.as<AttributeList>())
    for (const Attribute &member : *members)
      text += describe(member);
  if (const auto *entries = attribute.as<Attributes>())
    for (const std::string &key : std::set(entries->keys().begin(), entries->keys().end()))
      text += key + "=" + describe(*entries->find(key));
  if (const auto *elements = attribute.as<Elements>())
    for (int64_t n = 0; n < elements->type.elementCount(); ++n)
      text += fmt::format("{} ", elements->bitsAt(n));
  return text;
}

class Comparison {
public:
  void compare(const Region &decoded, const Region &written) {
    compare(decoded.arguments, written.arguments);
    ASSERT_EQ(decoded.ops.size(), written.ops.size());
    for (auto [a, b] : llvm::zip(decoded.ops, written.ops))
      compare(a, b);
  }

private:
  void compare(const std::vector<Definition> &decoded, const std::vector<Definition> &written) {
    ASSERT_EQ(decoded.size(), written.size());
    for (auto [a, b] : llvm::zip(decoded, written)) {
      EXPECT_EQ(describe(a.type), describe(b.type));
      twins[a.id] = b.id;
    }
  }

  void compare(const Op &decoded, const Op &written) {
    EXPECT_TRUE(decoded.name == written.name || (decoded.isReturn() && written.isReturn()))
        << decoded.name;
    EXPECT_TRUE(std::ranges::equal(decoded.operands, written.operands, {},
                                   [&](ValueId id) { return twins[id]; }));
    compare(decoded.results, written.results);
    // The artifact also spells out the defaults. Ops without a rule have no attributes decoded.
    for (const std::string &key : written.attributes.keys()) {
      const Attribute *found = decoded.attributes.find(key);
      if (!kUnread.contains(key) &&
          (isSupported(written.name) || written.name == "stablehlo.custom_call") &&
          written.name != "stablehlo.map")
        EXPECT_EQ(found ? describe(*found) : "absent", describe(*written.attributes.find(key)))
            << written.name << " " << key;
    }
    ASSERT_EQ(decoded.regions.size(), written.regions.size());
    for (auto [a, b] : llvm::zip(decoded.regions, written.regions))
      compare(a, b);
  }

  std::map<ValueId, ValueId> twins;
};

/// One function at a time, since a few have types that the reader of text refuses.
void expectSameFunctions(const std::string &path) {
  Program decoded = readBytecode(mapFile(path + ".bc"));
  MappedFile text = mapFile(path);
  size_t compared = 0;
  for (size_t begin = text.bytes.find("\nfunc.func"), end = 0; begin != std::string::npos;
       begin = end) {
    end = text.bytes.find("\nfunc.func", begin + 1);
    try {
      Program written = readText(path, text.bytes, text.bytes.substr(begin, end - begin));
      for (const Function &function : written.functions) {
        SCOPED_TRACE(path + " @" + function.name);
        Comparison().compare(decoded.function(function.name).body, function.body);
        ++compared;
      }
    } catch (const CompileError &error) {
      EXPECT_TRUE(llvm::StringRef(error.what()).contains("is not supported")) << error.what();
    }
  }
  EXPECT_GE(compared, decoded.functions.size() * 0.95) << path;
  fmt::print("{}: {} of {} functions compared\n", path, compared, decoded.functions.size());
}

TEST(ReadBytecode, ArtifactsEqualTheirText) {
  const char *folder = std::getenv("VHLO_ARTIFACTS");
  if (!folder)
    GTEST_SKIP() << "tests/stablehlo runs this, with the outside test data";
  for (const auto &entry : std::filesystem::directory_iterator(folder))
    if (entry.path().extension() == ".mlir")
      expectSameFunctions(entry.path());
}

} // namespace
} // namespace tensmith::program
