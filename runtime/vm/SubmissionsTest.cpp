#include "runtime/testing/TestModule.h"

#include <gmock/gmock.h>

#include <array>

namespace tensmith::test {
namespace {

using testing::HasSubstr;

struct Timeline {
  Timeline() { EXPECT_EQ(messageOf(tensmith_timeline_create(&handle)), ""); }
  Timeline(const Timeline &) = delete;
  ~Timeline() { tensmith_timeline_free(handle); }

  tensmith_fence at(uint64_t value) const { return {handle, value}; }
  std::string wait(uint64_t value, int64_t timeoutNs = -1) const {
    return messageOf(tensmith_fence_wait(at(value), timeoutNs));
  }

  tensmith_timeline *handle = nullptr;
};

/// A call of x + 2y.
struct Call {
  Call(const Ramp &x, const Ramp &y) : inputs{x, y} {}
  Call(const Call &) = delete;
  ~Call() { tensmith_output_release(&sum); }

  void submit(const Session &session, const std::vector<tensmith_fence> &waits,
              tensmith_fence signal) {
    const tensmith_function *main = tensmith_module_function(session.module, 0);
    EXPECT_EQ(messageOf(tensmith_context_submit(session.context, main, inputs.data(), 2, &sum, 1,
                                                waits.data(), waits.size(), signal)),
              "");
  }
  float at(size_t index) const { return static_cast<const float *>(sum.tensor.data)[index]; }

  std::array<tensmith_tensor, 2> inputs;
  tensmith_output sum{};
};

class Submissions : public testing::Test {
protected:
  Timeline gate, firstDone, secondDone;
  Ramp x{{3, 4}}, y{{3, 4}, 7};
  Call early{x, y}, late{x, y};
  Session first{serialize(sumModule())}, second{serialize(sumModule()), "cpu-sync"};
};

TEST_F(Submissions, AResultFeedsACallThatWasSubmittedBeforeIt) {
  std::vector<float> between(12);
  early.sum = {between.data(), between.size() * sizeof(float)};
  late.inputs[0].data = between.data();
  late.submit(second, {firstDone.at(1), gate.at(1)}, secondDone.at(5));
  early.submit(first, {gate.at(2)}, firstDone.at(1));
  tensmith_fence_signal(gate.at(1));
  EXPECT_EQ(secondDone.wait(5, 1'000'000), "the timeline is at 0, short of 5");
  x.values[11] = 100;
  tensmith_fence_signal(gate.at(3));
  ASSERT_EQ(secondDone.wait(4), "");
  EXPECT_EQ(late.at(11), 100 + 4 * y.values[11]);
}

TEST_F(Submissions, AContextKeepsTheirOrderAndRefusesOtherCallsMeanwhile) {
  early.submit(first, {gate.at(1)}, firstDone.at(1));
  late.submit(first, {}, secondDone.at(1));
  EXPECT_THAT(secondDone.wait(1, 1'000'000), HasSubstr("short of 1"));
  Call direct(x, y);
  EXPECT_THAT(first.invoke(direct.inputs, {&direct.sum, 1}), HasSubstr("unfinished submitted"));
  tensmith_fence_signal(gate.at(1));
  ASSERT_EQ(secondDone.wait(1), "");
  EXPECT_EQ(firstDone.wait(1, 0), "");
  EXPECT_EQ(first.invoke(direct.inputs, {&direct.sum, 1}), "");
}

TEST_F(Submissions, AFailureReachesAllThatWaitsForIt) {
  tensmith_fence_signal(firstDone.at(1));
  early.inputs[1].type = TENSMITH_I32;
  early.submit(first, {}, firstDone.at(2));
  late.submit(second, {firstDone.at(2)}, secondDone.at(1));
  EXPECT_EQ(secondDone.wait(1), R"(input "y": expected type f32, got i32)");
  EXPECT_EQ(late.sum.allocation, nullptr);
  tensmith_fence_signal(firstDone.at(3));
  EXPECT_EQ(firstDone.wait(1), "");
  EXPECT_THAT(firstDone.wait(3), HasSubstr("expected type"));
}

TEST_F(Submissions, NoCallRunsOnceItsFenceHasFailed) {
  early.inputs[1].type = TENSMITH_I32;
  early.submit(first, {}, firstDone.at(1));
  late.submit(first, {}, firstDone.at(2));
  EXPECT_THAT(firstDone.wait(2), HasSubstr("expected type"));
  Call direct(x, y);
  EXPECT_EQ(first.invoke(direct.inputs, {&direct.sum, 1}), "");
  EXPECT_EQ(late.sum.allocation, nullptr);
}

TEST_F(Submissions, AFailureDoesNotWaitForACallsOtherFences) {
  early.inputs[1].type = TENSMITH_I32;
  late.submit(second, {gate.at(1), firstDone.at(1)}, secondDone.at(1));
  early.submit(first, {}, firstDone.at(1));
  EXPECT_THAT(secondDone.wait(1), HasSubstr("expected type"));
}

TEST_F(Submissions, FreeingAContextFailsTheCallsThatWait) {
  early.submit(first, {gate.at(1)}, firstDone.at(1));
  tensmith_context_free(std::exchange(first.context, nullptr));
  EXPECT_EQ(firstDone.wait(1), "the context was freed before its call could start");
}

} // namespace
} // namespace tensmith::test
