// The words and punctuation of MLIR's text. Every method first skips spaces and comments.
#pragma once

#include "compiler/import/program/Program.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tensmith::program {

class Scanner {
public:
  /// Reads `file` from `begin` on. Lines count from the start of `file`.
  Scanner(std::string_view file, size_t begin) : file(file), position(begin) {}

  /// Zero at the end.
  char peek();
  bool peek(std::string_view punctuation);
  bool accept(std::string_view punctuation);
  void expect(std::string_view punctuation);
  bool peekWord(std::string_view word);
  bool acceptWord(std::string_view word);
  void expectWord(std::string_view word);

  /// A keyword, an op's name, or what follows a `%`, `#` or `^`.
  std::string_view word();
  /// The text of an integer, a decimal or a hexadecimal number.
  std::string_view number();
  int64_t integer();
  /// What lies between the quotes, with escapes left as they are.
  std::string_view rawString();
  std::string string();
  /// A word or a string.
  std::string name() { return peek() == '"' ? string() : std::string(word()); }
  /// Passes from an opening bracket to its match.
  void skipBrackets();

  /// Calls `item` for each of the items, separated by commas, up to and including `close`.
  void list(std::string_view close, llvm::function_ref<void()> item);

  [[noreturn]] void failExpecting(std::string_view what);
  /// `:line:column` of what comes next.
  std::string place();

  std::string_view file;
  size_t position;

private:
  char at(size_t offset) const { return offset < file.size() ? file[offset] : '\0'; }
  std::string_view takeWhile(bool (*belongs)(char));

  /// Lines are counted as far as `counted`.
  size_t counted = 0, line = 1, lineStart = 0;
};

/// The value of an integer as `Scanner::number` gives it. It wraps into the negative from 2^63.
int64_t integerOf(std::string_view number);
double realOf(std::string_view number);

} // namespace tensmith::program
