#include "compiler/import/stablehlo/read/ReadText.h"

#include "compiler/base/CompileError.h"
#include "compiler/import/stablehlo/read/OpParser.h"

#include "llvm/ADT/StringExtras.h"

namespace tensmith::program {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

} // namespace

bool looksLikeText(std::string_view file) {
  Scanner scanner(file, file.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (scanner.accept("#") || scanner.accept("!"))
    return llvm::isAlpha(scanner.peek()) && !scanner.word().empty() && scanner.peek() == '=';
  scanner.accept("\"");
  return scanner.peekWord("module") || scanner.peek("builtin.") || scanner.peek("func.") ||
         scanner.peek("util.") || scanner.peek("ml_program.") || scanner.peek("tosa.");
}

bool hasStablehloText(std::string_view text) {
  for (std::string_view dialect : {"stablehlo.", "chlo.", "sdy."})
    for (size_t at = text.find(dialect); at != text.npos; at = text.find(dialect, at + 1)) {
      llvm::StringRef line =
          llvm::StringRef(text.substr(0, at)).substr(text.find_last_of("\r\n", at) + 1);
      llvm::StringRef before = line.rtrim("\" \t");
      if (!line.contains("//") &&
          (before.empty() || llvm::StringRef("={!").contains(before.back())))
        return true;
    }
  return false;
}

std::vector<std::string_view> splitPieces(std::string_view file) {
  constexpr std::string_view kSeparator = "\n// -----";
  if (file.starts_with(kByteOrderMark))
    file.remove_prefix(kByteOrderMark.size());
  std::vector<std::string_view> pieces;
  for (size_t end = file.find(kSeparator); end != file.npos; end = file.find(kSeparator)) {
    pieces.push_back(file.substr(0, end));
    file.remove_prefix(end + 1);
  }
  pieces.push_back(file);
  return pieces;
}

Program readText(const std::string &path, std::string_view file, std::string_view piece) {
  size_t begin = piece.data() - file.data();
  OpParser parser(file.substr(0, begin + piece.size()), begin);
  try {
    return parser.program();
  } catch (const Invalid &error) {
    throw CompileError(fmt::format("{}{}: {}", path, parser.place(), error.what()));
  }
}

} // namespace tensmith::program
