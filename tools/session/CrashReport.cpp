#include "tools/session/CrashReport.h"

#include "tools/session/ShellText.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <random>

namespace tensmith::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSignals = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
constexpr int kInternalErrorStatus = 70;
constexpr uintmax_t kMostCopiedBytes = 256 << 20;

void put(int descriptor, std::initializer_list<std::string_view> pieces) {
  for (std::string_view piece : pieces)
    if (::write(descriptor, piece.data(), piece.size()) < 0)
      return;
}

/// A handler may not allocate, so all its text is made beforehand.
class CrashReport {
public:
  CrashReport(const std::string &modelPath, const CompileOptions &options)
      : model(modelPath), wholePath(shellWord(fs::absolute(modelPath).string())),
        command("#!/bin/sh\ncd \"$(dirname \"$0\")\" &&\n  tensmith compile -o /dev/null" +
                shellFlags(options)) {
    std::error_code error;
    folder = fs::temp_directory_path(error) /
             fmt::format("tensmith-crash-{:08x}", std::random_device()());
    isCopied = fs::file_size(modelPath, error) <= kMostCopiedBytes;
    current = this;
    // The crash may be for want of stack.
    stack_t stack{.ss_sp = handlerStack.data(), .ss_size = handlerStack.size()};
    ::sigaltstack(&stack, &previousStack);
    struct sigaction action{};
    action.sa_handler = [](int number) { current->finish(number); };
    action.sa_flags = SA_ONSTACK;
    for (size_t n = 0; n < kSignals.size(); ++n)
      ::sigaction(kSignals[n], &action, &previous[n]);
  }
  CrashReport(const CrashReport &) = delete;
  ~CrashReport() {
    for (size_t n = 0; n < kSignals.size(); ++n)
      ::sigaction(kSignals[n], &previous[n], nullptr);
    ::sigaltstack(&previousStack, nullptr);
  }

  void enter(std::string_view name) { stage[name.copy(stage, sizeof stage - 1)] = 0; }
  /// A copy would not find the files beside the model.
  void keepModelInPlace() { isCopied = false; }

private:
  bool save() const {
    constexpr int kNew = O_CREAT | O_EXCL | O_WRONLY;
    if (::mkdir(folder.c_str(), 0700) != 0)
      return false;
    int directory = ::open(folder.c_str(), O_DIRECTORY | O_RDONLY);
    put(::openat(directory, "reproduce.sh", kNew, 0700),
        {command, isCopied ? std::string_view(" model") : wholePath, "\n"});
    return !isCopied || ::sendfile(::openat(directory, "model", kNew, 0600),
                                   ::open(model.c_str(), O_RDONLY), nullptr, kMostCopiedBytes) >= 0;
  }

  [[noreturn]] void finish(int number) {
    while (hasCrashed.exchange(true))
      ::pause();
    bool isSaved = save();
    put(STDERR_FILENO, {"error: ", model, ": the compiler crashed (", ::sigdescr_np(number),
                        ") in the stage \"", stage, "\". This is a bug in Tensmith",
                        isSaved ? "; please report it with the folder " : "",
                        isSaved ? std::string_view(folder) : "", "\n"});
    ::_exit(kInternalErrorStatus);
  }

  static inline CrashReport *current = nullptr;
  std::string model, wholePath, command, folder;
  char stage[32] = "start";
  std::atomic<bool> isCopied, hasCrashed = false;
  std::vector<std::byte> handlerStack = std::vector<std::byte>(256 << 10);
  stack_t previousStack{};
  std::array<struct sigaction, kSignals.size()> previous{};
};

} // namespace

void compileReportingCrashes(Compiler compiler, const std::string &modelPath,
                             const CompileOptions &options, const ByteSink &sink) {
  CrashReport report(modelPath, options);
  CompileOptions watched = options;
  watched.progress = [&](std::string_view stage, size_t done, size_t total) {
    report.enter(stage);
    if (options.progress)
      options.progress(stage, done, total);
  };
  watched.onRead = [&](const std::string &path) {
    report.keepModelInPlace();
    options.onRead(path);
  };
  compiler(modelPath, watched, sink);
}

} // namespace tensmith::tools
