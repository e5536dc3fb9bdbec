#include "tools/iree/Flags.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>

namespace tensmith::tools::iree {
namespace {

std::string_view unquoted(std::string_view text) {
  text = trim(text);
  bool isQuoted = text.size() >= 2 && text.find_first_of("\"'") == 0 && text.back() == text.front();
  return isQuoted ? text.substr(1, text.size() - 2) : text;
}

bool startsWithAny(std::string_view name, Names prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

} // namespace

bool Flags::Flag::isOn() const {
  std::string text = lowercase(value.value_or("true"));
  return text != "false" && text != "0" && !text.empty();
}

Flags::Flags(std::span<const std::string> words) {
  for (const std::string &word : words)
    if (!trim(word).empty())
      add(trim(word), "", 0);
}

void Flags::add(std::string_view word, const std::string &place, int depth) {
  Flag flag{.word = std::string(word), .place = place};
  if (size_t start = word.find_first_not_of('-'); start == 1 || start == 2) {
    size_t equals = word.find('=');
    flag.name = lowercase(trim(word.substr(0, equals).substr(start)));
    if (equals != word.npos)
      flag.value = unquoted(word.substr(equals + 1));
  }
  if (flag.name == "flagfile" && flag.value)
    return addFile(*flag.value, place, depth);
  flags.push_back(std::move(flag));
}

void Flags::addFile(const std::string &path, const std::string &place, int depth) {
  constexpr int kDeepest = 16;
  if (depth == kDeepest)
    fail("{}flag files are nested more than {} deep; does one name itself?", place, kDeepest);
  std::ifstream file(path);
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    std::string here = fmt::format("{}:{}: ", path, number);
    if (line.find('\0') != line.npos)
      fail("{}a flag file must be UTF-8 text", here);
    std::string_view text =
        trim(std::string_view(line).substr(line.starts_with("\xef\xbb\xbf") * 3));
    if (text.find('\r') != text.npos)
      fail("{}a flag file's lines must end in LF or CRLF", here);
    if (text.empty() || text.starts_with('#') || text.starts_with("//"))
      continue;
    if (text.ends_with('\\') || (text.starts_with('-') && text.find(" --") != text.npos))
      fail("{}a flag file has one flag on each line, and no backslashes", here);
    add(text, here, depth + 1);
  }
  if (!file.eof())
    fail("{}{}: cannot read: {}", place, path, std::strerror(errno));
}

void Flags::unwrap(Names prefixes) {
  for (const Flag &flag : std::exchange(flags, {})) {
    size_t start = flag.word.find_first_of(",=");
    if (!startsWithAny(flag.name, prefixes))
      flags.push_back(flag);
    else if (start != flag.word.npos)
      for (std::string_view word :
           split(std::string_view(flag.word).substr(start + 1), flag.word[start] == ',' ? "," : ""))
        add(word, flag.place, 0);
  }
}

Words Flags::takeAll(Names names) {
  Words values;
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    if (flag->isTaken || std::ranges::count(names, flag->name) == 0)
      continue;
    flag->isTaken = true;
    if (auto next = flag + 1;
        !flag->value && valuesMayFollow && next != flags.end() && next->name.empty()) {
      flag->value = next->word;
      next->isTaken = true;
    }
    if (!flag->value)
      fail("{0}{1} needs a value, as in {1}=VALUE", flag->place, flag->word);
    values.push_back(*flag->value);
  }
  return values;
}

std::optional<std::string> Flags::take(Names names) {
  Words values = takeAll(names);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::string Flags::takeRequired(Names names) {
  std::string value = take(names).value_or("");
  if (value.empty())
    fail("--{} is required", *names.begin());
  return value;
}

bool Flags::takeSwitch(Names names, bool otherwise) {
  for (Flag &flag : flags) {
    if (std::ranges::count(names, flag.name) == 0)
      continue;
    flag.isTaken = true;
    otherwise = flag.isOn();
    if (std::string text = lowercase(flag.value.value_or("1"));
        otherwise && text != "true" && text != "1")
      fail("{}--{} takes true or false, got {}", flag.place, flag.name, quote(text));
  }
  return otherwise;
}

std::string Flags::takeChoice(std::string_view name, Names choices) {
  std::string choice = lowercase(take({name}).value_or(std::string(*choices.begin())));
  if (std::ranges::count(choices, choice) == 0)
    fail("--{} takes one of {}; got {}", name, fmt::join(choices, ", "), quote(choice));
  return choice;
}

Words Flags::takeWords(Names prefixes) {
  Words words;
  for (Flag &flag : flags) {
    if (flag.isTaken || !startsWithAny(flag.name, prefixes))
      continue;
    flag.isTaken = true;
    words.push_back("--" + flag.name + (flag.value ? "=" + *flag.value : ""));
  }
  return words;
}

void Flags::ignore(Names prefixes) {
  for (const std::string &word : takeWords(prefixes))
    fmt::print(stderr, "warning: {} has no effect in Tensmith\n", word);
}

void Flags::refuse(Names parts, std::string_view reason) {
  for (Flag &flag : flags) {
    auto isInName = [&](std::string_view part) { return flag.name.find(part) != part.npos; };
    if (flag.isTaken || std::ranges::none_of(parts, isInName))
      continue;
    if (flag.isOn())
      fail("{}--{} is not supported: {}", flag.place, flag.name, reason);
    flag.isTaken = true;
  }
}

std::optional<std::string> Flags::finish(bool takesFile) {
  for (const Flag &flag : flags)
    if (!flag.isTaken && !flag.name.empty())
      fail(
          "{}{} is not a flag of this tool; they have the form --name=value, and --help lists them",
          flag.place, quote(flag.word));
  std::optional<std::string> file;
  for (const Flag &flag : flags) {
    if (flag.isTaken)
      continue;
    if (file || !takesFile)
      fail("{}{} is not expected; quote a value that has spaces", flag.place, quote(flag.word));
    file = flag.word;
  }
  return file;
}

} // namespace tensmith::tools::iree
