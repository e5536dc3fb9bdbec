// The linker's --wrap sends every request for memory from the runtime's code through here.

#include "runtime/testing/TestModule.h"

#include <gtest/gtest.h>

#include <atomic>

static std::atomic<int> allocations;

#define COUNT_CALLS(name, parameters, arguments)                                                   \
  extern "C" void *__real_##name parameters;                                                       \
  extern "C" void *__wrap_##name parameters {                                                      \
    ++allocations;                                                                                 \
    return __real_##name arguments;                                                                \
  }
COUNT_CALLS(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
COUNT_CALLS(malloc, (size_t bytes), (bytes))
COUNT_CALLS(_Znwm, (size_t bytes), (bytes)) // operator new

namespace tensmith::test {
namespace {

TEST(Allocation, ASteadyCallAllocatesOnlyItsResults) {
  for (const char *device : {"cpu", "cpu-sync"}) {
    Session session(serialize(sumModule()), device);
    auto allocationsIn = [&](const Ramp &input, tensmith_output output) {
      tensmith_tensor inputs[] = {input, input};
      int before = allocations;
      std::string error = session.invoke(inputs, {&output, 1});
      int count = allocations - before;
      EXPECT_EQ(error, "");
      tensmith_output_release(&output);
      return count;
    };
    Ramp large({500, 4}), small({20, 4}), storage({500, 4});
    EXPECT_GT(allocationsIn(large, {}), 1);
    EXPECT_EQ(allocationsIn(large, {}), 1);
    EXPECT_EQ(allocationsIn(small, {}), 1);
    EXPECT_EQ(allocationsIn(large, {storage.values.data(), 500 * 16}), 0);
  }
}

} // namespace
} // namespace tensmith::test
