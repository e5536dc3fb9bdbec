// A file spells a type or an attribute once, and a reader copies it for each use. A few that each
// use the one before twice would fill the memory.
#pragma once

#include "compiler/import/program/Program.h"

namespace tensmith::program {

/// Counts types and attributes with all their members, and keeps the total linear in the file.
class CopyBudget {
public:
  explicit CopyBudget(size_t fileBytes) : limit(kBase + kPerByte * fileBytes) {}

  void spend(size_t count) {
    total += count;
    if (total > limit)
      fail("the program's types and attributes expand to too many");
  }
  size_t spent() const { return total; }

private:
  static constexpr size_t kBase = size_t{1} << 18, kPerByte = 128;
  size_t limit, total = 0;
};

} // namespace tensmith::program
