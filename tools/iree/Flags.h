// A command line as IREE's tools read it.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensmith::tools::iree {

using Words = std::vector<std::string>;
using Names = std::initializer_list<std::string_view>;

/// A tool takes the flags that it knows, by any of their names, and `finish` judges the rest.
class Flags {
public:
  /// Expands each --flagfile in place.
  explicit Flags(std::span<const std::string> words);

  /// Lets a value follow as the next word, as LLVM's tools do.
  void allowSeparateValues() { valuesMayFollow = true; }

  /// Makes flags of what "--PREFIX,a,b", "--PREFIX=a" and "--PREFIX a" pass on.
  void unwrap(Names prefixes);

  Words takeAll(Names names);
  /// The last that is given.
  std::optional<std::string> take(Names names);
  std::string takeRequired(Names names);
  bool takeSwitch(Names names, bool otherwise = false);
  /// In lower case. The first choice is the default.
  std::string takeChoice(std::string_view name, Names choices);
  /// The whole words of the flags whose names start so.
  Words takeWords(Names prefixes);

  /// Drops the flags whose names start so, with a warning.
  void ignore(Names prefixes);
  /// Fails on a flag that has one of these in its name, unless it is off.
  void refuse(Names parts, std::string_view reason);

  /// Fails on a flag that is left. Gives the file, if the tool takes one and there is one.
  std::optional<std::string> finish(bool takesFile = false);

private:
  struct Flag {
    std::string word;
    /// Without dashes, in lower case. Empty for a word that is not a flag.
    std::string name;
    std::optional<std::string> value;
    /// "FILE:LINE: ", if it comes from a file.
    std::string place;
    bool isTaken = false;

    bool isOn() const;
  };

  void add(std::string_view word, const std::string &place, int depth);
  void addFile(const std::string &path, const std::string &place, int depth);

  std::vector<Flag> flags;
  bool valuesMayFollow = false;
};

} // namespace tensmith::tools::iree
