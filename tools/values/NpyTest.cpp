// Files that NumPy itself wrote, .npz among them, are tested in tests/cli.
#include "tools/values/Npy.h"

#include "tools/support/Testing.h"
#include "tools/values/TensorText.h"

namespace tensmith::tools {
namespace {

using namespace std::string_literals;

std::string read(std::string_view file) {
  return formatTensor(readNpy([&](std::span<std::byte> bytes) {
    size_t count = file.copy(reinterpret_cast<char *>(bytes.data()), bytes.size());
    file.remove_prefix(count);
    return count;
  }));
}

std::string npy(std::string_view descr, std::string_view order, std::string_view shape,
                const std::string &data) {
  std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr, order, shape);
  return "\x93NUMPY\1\0"s + char(header.size()) + '\0' + header + data;
}

TEST(Npy, ReadsEveryLayout) {
  EXPECT_EQ(read(npy("'|i1'", "True", "(2, 3)", "\1\4\2\5\3\6")), "2x3xi8=[1 2 3][4 5 6]");
  EXPECT_EQ(read(npy("'>i2'", "False", "(2L,)", "\1\0\0\2"s)), "2xi16=256 2");
  EXPECT_EQ(read(npy("\"<V2\"", "False", "()", "\xC0\x3F")), "bf16=1.5");
  EXPECT_EQ(read(npy("'|b1'", "False", "(3,)", "\xFF\0\1"s)), "3xi1=01 00 01");
  EXPECT_EQ(read(npy("'<f4'", "True", "(0, 2)", "")), "0x2xf32=");
  EXPECT_EQ(read("\x93NUMPY\2\0\x30\0\0\0{'shape':(),'fortran_order':False,'descr':'|b1'}\1"s),
            "i1=01");
}

TEST(Npy, ReadsWhatItWrites) {
  for (size_t i = 0; i < kElementTypeCount; ++i) {
    HostTensor tensor = parseElements({static_cast<ElementType>(i), {3}}, "1 0 1");
    std::string file = npyHeader(tensor.type());
    EXPECT_EQ(file.size() % 64, 0u);
    file.append(reinterpret_cast<const char *>(tensor.bytes().data()), tensor.bytes().size());
    EXPECT_EQ(read(file), formatTensor(tensor));
  }
}

TEST(Npy, SaysWhatIsWrong) {
  const std::pair<std::string, const char *> cases[] = {
      {"1,2,3\n4,5,6\n", "not a .npy"},
      {"\x93NUMPY\4\0\0\0"s, "version 4.0"},
      {npy("'|O'", "False", "(1,)", ""), "pickled"},
      {npy("'<U3'", "False", "(1,)", ""), "\"<U3\" is not supported"},
      {npy("[('a', '<f4')]", "False", "(1,)", ""), "named fields"},
      {npy("'<f4'", "0", "(1,)", ""), "'fortran_order'"},
      {npy("'<f4'", "False", "(-1,)", ""), "'shape'"},
      {npy("'<f4'", "False", "(4294967296, 4294967296)", ""), "larger than"},
      {npy("'<f4'", "False", "(2,)", "1234"), "needs 8 bytes, and only 4"},
  };
  for (const auto &row : cases)
    EXPECT_TRUE(failsWith(row.second, [&] { read(row.first); }));

  std::string whole = npy("'<f4'", "False", "(1,)", "1234");
  for (size_t length = 0; length < whole.size(); ++length)
    EXPECT_THROW(read(whole.substr(0, length)), Error);
}

} // namespace
} // namespace tensmith::tools
