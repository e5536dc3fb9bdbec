#include "compiler/import/stablehlo/read/Scanner.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace tensmith::program {
namespace {

bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$'; }

} // namespace

char Scanner::peek() {
  while (true) {
    if (llvm::isSpace(at(position)))
      ++position;
    else if (at(position) == '/' && at(position + 1) == '/')
      position = std::min(file.find_first_of("\r\n", position), file.size());
    else
      return at(position);
  }
}

bool Scanner::peek(std::string_view punctuation) {
  return peek() == punctuation[0] && file.substr(position).starts_with(punctuation);
}

bool Scanner::accept(std::string_view punctuation) {
  bool found = peek(punctuation);
  position += found ? punctuation.size() : 0;
  return found;
}

void Scanner::expect(std::string_view punctuation) {
  if (!accept(punctuation))
    failExpecting(fmt::format("`{}`", punctuation));
}

bool Scanner::peekWord(std::string_view word) {
  return peek(word) && !isWordCharacter(at(position + word.size()));
}

bool Scanner::acceptWord(std::string_view word) { return peekWord(word) && accept(word); }

void Scanner::expectWord(std::string_view word) {
  if (!acceptWord(word))
    failExpecting(fmt::format("`{}`", word));
}

std::string_view Scanner::takeWhile(bool (*belongs)(char)) {
  size_t begin = position;
  while (belongs(at(position)))
    ++position;
  return file.substr(begin, position - begin);
}

std::string_view Scanner::word() {
  if (!isWordCharacter(peek()))
    failExpecting("a name");
  return takeWhile(isWordCharacter);
}

std::string_view Scanner::number() {
  bool negative = peek() == '-';
  size_t begin = position;
  if (!llvm::isDigit(at(position + negative)))
    failExpecting("a number");
  position += negative;
  if (accept("0x")) {
    takeWhile(llvm::isHexDigit);
  } else {
    takeWhile([](char c) { return llvm::isDigit(c) || c == '.'; });
    if (llvm::toLower(at(position)) == 'e') {
      position += at(position + 1) == '-' || at(position + 1) == '+' ? 2 : 1;
      takeWhile(llvm::isDigit);
    }
  }
  return file.substr(begin, position - begin);
}

int64_t Scanner::integer() { return integerOf(number()); }

std::string_view Scanner::rawString() {
  expect("\"");
  size_t begin = position, end = begin;
  for (; at(end) != '"'; end += at(end) == '\\' ? 2 : 1)
    if (end >= file.size())
      fail("the string has no end");
  position = end + 1;
  return file.substr(begin, end - begin);
}

std::string Scanner::string() {
  std::string_view raw = rawString();
  std::string text;
  for (size_t n = 0; n < raw.size(); ++n) {
    if (raw[n] != '\\') {
      text += raw[n];
      continue;
    }
    ++n;
    if (n + 1 < raw.size() && llvm::isHexDigit(raw[n]) && llvm::isHexDigit(raw[n + 1])) {
      text += static_cast<char>(llvm::hexFromNibbles(raw[n], raw[n + 1]));
      ++n;
    } else {
      text += raw[n] == 'n' ? '\n' : raw[n] == 't' ? '\t' : raw[n];
    }
  }
  return text;
}

void Scanner::skipBrackets() {
  int depth = 0;
  do {
    char next = peek();
    if (next == '\0')
      failExpecting("a closing bracket");
    if (next == '"') {
      rawString();
    } else if (!accept("->")) {
      depth += llvm::StringRef("<[({").contains(next) - llvm::StringRef(">])}").contains(next);
      ++position;
    }
  } while (depth > 0);
}

void Scanner::list(std::string_view close, llvm::function_ref<void()> item) {
  while (!accept(close)) {
    item();
    if (!accept(",") && !peek(close))
      failExpecting(fmt::format("`,` or `{}`", close));
  }
}

void Scanner::failExpecting(std::string_view what) {
  peek();
  if (position >= file.size())
    fail("expected {}, got the end of the program", what);
  std::string_view next = file.substr(position, 20);
  fail("expected {}, got {:?}", what, next.substr(0, next.find_first_of(" \r\n")));
}

std::string Scanner::place() {
  peek();
  if (position < counted)
    counted = lineStart = 0, line = 1;
  for (; counted < position; ++counted)
    if (at(counted) == '\n')
      ++line, lineStart = counted + 1;
  return fmt::format(":{}:{}", line, position - lineStart + 1);
}

int64_t integerOf(std::string_view number) {
  llvm::StringRef digits = number;
  bool negative = digits.consume_front("-");
  unsigned radix = digits.consume_front("0x") ? 16 : 10;
  uint64_t magnitude = 0;
  if (digits.getAsInteger(radix, magnitude))
    fail("expected an integer of at most 64 bits, got {}", number.substr(0, 30));
  return static_cast<int64_t>(negative ? -magnitude : magnitude);
}

double realOf(std::string_view number) {
  double value = 0;
  const char *end = number.data() + number.size();
  auto [stop, error] = std::from_chars(number.begin(), end, value);
  if ((error != std::errc() || stop != end) && llvm::StringRef(number).getAsDouble(value))
    fail("expected a number, got {}", number.substr(0, 30));
  return value;
}

} // namespace tensmith::program
