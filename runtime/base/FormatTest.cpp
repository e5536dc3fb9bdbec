#include "runtime/base/Format.h"

#include "runtime/base/Status.h"

#include <gtest/gtest.h>

#include <cinttypes>

namespace tensmith::runtime {
namespace {

TENSMITH_PRINTF(1) void expectAsTheLibrary(const char *format, ...) {
  for (size_t room : {1, 7, 200}) {
    char ours[200], theirs[200];
    va_list arguments;
    va_start(arguments, format);
    int length = formatText(ours, room, format, arguments);
    EXPECT_EQ(length, std::vsnprintf(theirs, room, format, arguments));
    va_end(arguments);
    EXPECT_STREQ(ours, theirs);
  }
}

TEST(Format, MatchesTheLibrary) {
  expectAsTheLibrary("100%% of \"%s\", %.*s and %c", "all", 4, "some more", 'x');
  expectAsTheLibrary("%d %d %u %x %05d", 0, INT_MIN, UINT_MAX, 0xbeefu, -42);
  expectAsTheLibrary("%zu %td %lld", SIZE_MAX, PTRDIFF_MIN, LLONG_MAX);
  expectAsTheLibrary("%" PRId64 " %" PRIu64 " %016" PRIx64, INT64_MIN, UINT64_MAX, uint64_t{255});
}

} // namespace
} // namespace tensmith::runtime
