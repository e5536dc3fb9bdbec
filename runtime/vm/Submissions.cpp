// Timelines, and the part of the C API that orders calls by them.
#include "runtime/vm/Submissions.h"

#include "runtime/base/Thread.h"
#include "runtime/vm/Context.h"

#include <cinttypes>
#include <condition_variable>
#include <mutex>
#include <unistd.h>

using namespace tensmith::runtime;

struct tensmith_timeline : Allocated {
  bool missed(uint64_t wanted) const { return value < wanted && !failure.ok(); }
  /// A failure is told only once no call can still be using the caller's memory.
  bool isSettledAt(uint64_t wanted) const {
    return value >= wanted || (missed(wanted) && unfinishedCalls == 0);
  }

  Status outcomeAt(uint64_t wanted) const {
    return value >= wanted ? Status() : Status::error(failure.code(), "%s", failure.message());
  }

  /// A failure is for good, so that no later value can pass for the one that was missed.
  void advance(uint64_t reached, Status outcome) {
    if (failure.ok() && outcome.ok())
      value = std::max(value, reached);
    else if (failure.ok())
      failure = std::move(outcome);
  }

  uint64_t value = 0;
  Status failure;
  /// Of those that signal it.
  size_t unfinishedCalls = 0;
};

namespace {

/// Guards all timelines and submissions, since a call may wait on many and be cancelled too.
struct Changes {
  std::mutex mutex;
  std::condition_variable signal;
};

/// Never destroyed, as a thread may be waiting when the process exits.
Changes &changes() {
  alignas(Changes) static std::byte storage[sizeof(Changes)];
  static auto *made = new (storage) Changes;
  return *made;
}

class SubmissionThread final : public Submissions {
public:
  struct Call : Allocated {
    const Signature *signature = nullptr;
    std::span<const tensmith_tensor> inputs;
    std::span<tensmith_output> outputs;
    Array<tensmith_fence> waits;
    tensmith_fence signal{};
    std::unique_ptr<Call> next;
  };

  explicit SubmissionThread(Context &context) : context(context) {}

  ~SubmissionThread() override {
    if (!process)
      return;
    {
      std::scoped_lock lock(changes().mutex);
      isStopping = true;
    }
    changes().signal.notify_all();
    pthread_join(thread, nullptr);
  }

  Status start() {
    auto run = [](void *self) -> void * {
      return static_cast<SubmissionThread *>(self)->serve(), nullptr;
    };
    if (startThread(thread, run, this) != 0)
      return Status::error(TENSMITH_OUT_OF_RESOURCES, "cannot start a thread");
    process = getpid();
    return {};
  }

  void add(std::unique_ptr<Call> call) {
    std::scoped_lock lock(changes().mutex);
    ++call->signal.timeline->unfinishedCalls;
    last = ((first ? last->next : first) = std::move(call)).get();
    changes().signal.notify_all();
  }

  bool isIdle() const override {
    std::scoped_lock lock(changes().mutex);
    return !first;
  }

  bool isInherited() const override { return process != getpid(); }

private:
  /// One of the first call's fences that will never be reached, or null.
  const tensmith_fence *missedFence() const {
    for (const tensmith_fence &fence : first->waits)
      if (fence.timeline->missed(fence.value))
        return &fence;
    return first->signal.timeline->missed(first->signal.value) ? &first->signal : nullptr;
  }

  bool canStart() const {
    auto isReached = [](const tensmith_fence &fence) {
      return fence.timeline->value >= fence.value;
    };
    return first && (missedFence() || std::ranges::all_of(first->waits, isReached));
  }

  void serve() {
    std::unique_lock lock(changes().mutex);
    for (;;) {
      changes().signal.wait(lock, [&] { return isStopping || canStart(); });
      if (!first)
        return;
      const Call &call = *first;
      Status outcome;
      if (isStopping)
        outcome = Status::error(TENSMITH_INVALID_ARGUMENT,
                                "the context was freed before its call could start");
      else if (const tensmith_fence *fence = missedFence())
        outcome = context.refuse(fence->timeline->outcomeAt(fence->value));
      if (outcome.ok()) {
        lock.unlock();
        outcome = context.invokeSubmitted(*call.signature, call.inputs, call.outputs);
        lock.lock();
      }
      call.signal.timeline->advance(call.signal.value, std::move(outcome));
      --call.signal.timeline->unfinishedCalls;
      first = std::move(first->next);
      changes().signal.notify_all();
    }
  }

  Context &context;
  pthread_t thread{};
  pid_t process = 0;
  bool isStopping = false;
  /// The first is running, or waits for its fences.
  std::unique_ptr<Call> first;
  Call *last = nullptr;
};

Status submit(Context &context, std::unique_ptr<SubmissionThread::Call> call) {
  if (!context.submissions) {
    std::unique_ptr<SubmissionThread> created;
    TENSMITH_TRY(make(created, context));
    TENSMITH_TRY(created->start());
    context.submissions = std::move(created);
  }
  if (context.submissions->isInherited())
    return Status::error(TENSMITH_UNSUPPORTED,
                         "the context's thread stayed with the parent process");
  static_cast<SubmissionThread &>(*context.submissions).add(std::move(call));
  return {};
}

} // namespace

tensmith_status *tensmith_timeline_create(tensmith_timeline **timeline) {
  if (!timeline)
    return nullArgument(__func__).release();
  std::unique_ptr<tensmith_timeline> created;
  Status status = make(created);
  *timeline = created.release();
  return status.release();
}

void tensmith_timeline_free(tensmith_timeline *timeline) { delete timeline; }

void tensmith_fence_signal(tensmith_fence fence) {
  std::scoped_lock lock(changes().mutex);
  fence.timeline->advance(fence.value, {});
  changes().signal.notify_all();
}

tensmith_status *tensmith_fence_wait(tensmith_fence fence, int64_t timeout_ns) {
  if (!fence.timeline)
    return nullArgument(__func__).release();
  // The clock's reading plus this must not overflow.
  constexpr int64_t kLongestNs = INT64_MAX / 2;
  std::chrono::nanoseconds timeout(timeout_ns < 0 ? kLongestNs : std::min(timeout_ns, kLongestNs));
  std::unique_lock lock(changes().mutex);
  if (changes().signal.wait_for(lock, timeout,
                                [&] { return fence.timeline->isSettledAt(fence.value); }))
    return fence.timeline->outcomeAt(fence.value).release();
  return Status::error(TENSMITH_TIMED_OUT, "the timeline is at %" PRIu64 ", short of %" PRIu64,
                       fence.timeline->value, fence.value)
      .release();
}

tensmith_status *tensmith_context_submit(tensmith_context *context,
                                         const tensmith_function *function,
                                         const tensmith_tensor *inputs, size_t input_count,
                                         tensmith_output *outputs, size_t output_count,
                                         const tensmith_fence *waits, size_t wait_count,
                                         tensmith_fence signal) {
  if (!context || !function || (!inputs && input_count) || (!outputs && output_count) ||
      (!waits && wait_count) || !signal.timeline ||
      std::ranges::count(std::span(waits, wait_count), nullptr, &tensmith_fence::timeline) > 0)
    return nullArgument(__func__).release();
  auto enqueue = [&] {
    std::unique_ptr<SubmissionThread::Call> call;
    TENSMITH_TRY(make(call));
    call->signature = static_cast<const Signature *>(function);
    call->inputs = {inputs, input_count};
    call->outputs = {outputs, output_count};
    call->signal = signal;
    for (const tensmith_fence &fence : std::span(waits, wait_count))
      TENSMITH_TRY(call->waits.append(fence));
    return submit(*context, std::move(call));
  };
  return enqueue().release();
}
