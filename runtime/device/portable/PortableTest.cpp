// Modules that no compiler would write, against the verifier, the interpreter and the limits.
#include "format/PortableCode.h"
#include "runtime/testing/TestModule.h"

#include <gmock/gmock.h>

#include <bit>
#include <random>

namespace tensmith::test {
namespace {

using namespace portable;
using testing::Each;
using testing::HasSubstr;
using Words = std::vector<uint32_t>;

constexpr tensmith_limits kLimits{true, 1 << 20, 100'000};
constexpr uint32_t kFrameBytes = 512;
/// Registers. Those up to kFour are arguments.
enum : uint32_t { kTask = 0, kFour = 8, kZero = 16, kOne = 24, kOffset = 32, kA = 64, kB = 128 };

Words instruction(Op op, uint16_t lanes, uint8_t elementBytes, Words fields = {}) {
  fields.insert(fields.begin(), std::bit_cast<uint32_t>(Head{uint8_t(op), elementBytes, lanes}));
  return fields;
}

Words set(uint32_t target, int64_t value) {
  return instruction(Op::Set, 1, 8, {target, uint32_t(value), uint32_t(value >> 32)});
}

/// Of the four floats at kOffset.
Words row(Op op, uint32_t value, uint32_t buffer, uint32_t stride = kOne) {
  return instruction(op, 4, 4, {value, buffer, kOffset, stride, kZero, kFour});
}

const Words kEnd = instruction(Op::End, 1, 4);
constexpr uint32_t kTaskStart = 9;

/// `sumModule`, with a kernel that has this task.
schema::ModuleT moduleWith(const std::vector<Words> &task) {
  Words words = {0, kFrameBytes, 3, 1};
  for (const auto &part : {{set(kZero, 0), set(kOne, 1), kEnd}, task, {kEnd}})
    for (const Words &each : part)
      words.insert(words.end(), each.begin(), each.end());
  words[0] = words.size() - 4;
  schema::ModuleT module = sumModule();
  schema::VariantT &variant = *module.variants[0];
  variant.target = variant.loader = kName;
  const auto *bytes = reinterpret_cast<const uint8_t *>(words.data());
  variant.executable.assign(bytes, bytes + words.size() * sizeof(uint32_t));
  return module;
}

schema::ModuleT portableSum() {
  return moduleWith({instruction(Op::Mul, 1, 8, {kOffset, kTask, kFour}), row(Op::Load, kA, 0),
                     row(Op::Load, kB, 1), instruction(Op::FAdd, 4, 4, {kA, kA, kB}),
                     row(Op::Store, kA, 2)});
}

// The host program's registers, as `sumModule` counts them.
enum : uint32_t { rows, zero, four, number };
enum : uint32_t { x, y, arena, sum };

/// A module whose program is what `write` emits between its result and its return.
schema::ModuleT hostProgram(const std::function<void(BytecodeWriter &)> &write) {
  BytecodeWriter code;
  code.emit<Opcode::Set>({four, 4});
  code.emit<Opcode::GetResult>({sum, 0, {rows, four}});
  write(code);
  code.emit<Opcode::Return>({});
  schema::ModuleT module = portableSum();
  module.variants[0]->functions[0]->code = std::move(code).finish();
  return module;
}

struct Outcome {
  std::string error;
  std::vector<float> result;
};

/// Whatever happens, the inputs must stay as they are.
Outcome call(const schema::ModuleT &module, tensmith_limits limits = kLimits, int64_t count = 3,
             const char *device = "cpu") {
  Session session(serialize(module), device, &limits);
  Ramp first({count, 4}), second({count, 4}, 7);
  tensmith_tensor inputs[] = {first, second};
  tensmith_output output{};
  Outcome outcome{session.invoke(inputs, {&output, 1})};
  EXPECT_EQ(first.values, Ramp({count, 4}).values);
  EXPECT_EQ(second.values, Ramp({count, 4}, 7).values);
  if (const auto *data = static_cast<const float *>(output.tensor.data))
    outcome.result.assign(data, data + 4 * output.tensor.dims[0]);
  tensmith_output_release(&output);
  return outcome;
}

TEST(Portable, RunsOnEachDriver) {
  for (const char *device : {"cpu", "cpu-sync"}) {
    auto [error, result] = call(portableSum(), kLimits, 1000, device);
    ASSERT_EQ(error, "");
    for (size_t n = 0; n < 4000; ++n)
      ASSERT_EQ(result[n], 3 * n + 14);
  }
}

TEST(Portable, RefusesMalformedKernels) {
  const std::pair<Words, const char *> cases[] = {
      {instruction(Op(200), 1, 4), "unknown"},
      {instruction(Op::Move, 0, 4, {kA, kB}), "unknown"},
      {instruction(Op::Move, 6, 4, {kA, kB}), "unknown"},
      {instruction(Op::Move, 4, 2, {kA, kB}), "unknown"},
      {instruction(Op::FMatMul, 4, 4, {kZero, kZero, kZero, kZero}), "unknown"},
      {instruction(Op::Load, 4, 4), "cut off"},
      {instruction(Op::Move, 1, 4, {kA}), "runs off its end"},
      {instruction(Op::Move, 4, 4, {kA, kFrameBytes - 12}), "out of range"},
      {instruction(Op::Move, 4, 8, {kA + 4, kB}), "out of range"},
      {instruction(Op::Resize, 4, 4, {kFrameBytes - 16, kB}), "out of range"},
      {row(Op::Load, kA, 4), "out of range"},
      {instruction(Op::Jump, 1, 4, {0}), "out of range"},
      {instruction(Op::Jump, 1, 4, {kTaskStart + 1}), "out of range"},
  };
  for (const auto &[words, cause] : cases)
    EXPECT_THAT(call(moduleWith({words})).error, HasSubstr(cause));
}

TEST(Portable, ChecksEveryAccess) {
  auto errorAt = [](int64_t offset, const Words &access, int64_t other = 0) {
    return call(moduleWith({set(kOffset, offset), set(kB, other), access})).error;
  };
  Words gather = instruction(Op::Gather, 1, 4, {kA, 1, kOffset, kOne});
  EXPECT_EQ(errorAt(8, row(Op::Load, kA, 1)), "");
  EXPECT_EQ(errorAt(11, gather), "");
  EXPECT_EQ(errorAt(0, row(Op::Store, kA, 3)), "");
  for (const std::string &error : {
           errorAt(9, row(Op::Load, kA, 1)),
           errorAt(-1, row(Op::Load, kA, 1)),
           errorAt(int64_t{1} << 62, row(Op::Load, kA, 1)),
           errorAt(0, row(Op::Load, kA, 1, kB), 4),
           errorAt(2, row(Op::Load, kA, 1, kB), -1),
           errorAt(12, gather),
           errorAt(9, row(Op::Store, kA, 2)),
           errorAt(1, row(Op::Store, kA, 3)),
           errorAt(0, row(Op::Store, kA, 1)),
           errorAt(0, instruction(Op::FMatMul, 8, 4, {kZero, kZero, kZero, kOne})),
       })
    EXPECT_THAT(error, HasSubstr("outside its buffers"));
}

TEST(Portable, ChecksTheHostProgramToo) {
  auto errorAt = [](int64_t offset) {
    return call(hostProgram([&](BytecodeWriter &code) {
             code.emit<Opcode::Set>({number, offset});
             code.emit<Opcode::Launch>(
                 {0, rows, zero, {x, y, sum}, {zero, zero, number}, {four}, 0, zero, zero});
           }))
        .error;
  };
  EXPECT_EQ(errorAt(0), "");
  for (int64_t offset : {int64_t{-4}, int64_t{1}, int64_t{4}, int64_t{1} << 32, INT64_MIN})
    EXPECT_THAT(errorAt(offset), HasSubstr("outside its buffers"));
  auto overwritesInput = [](BytecodeWriter &code) {
    code.emit<Opcode::Copy>({x, zero, y, zero, four});
  };
  EXPECT_THAT(call(hostProgram(overwritesInput)).error, HasSubstr("read-only"));
  auto passesTooLittle = [](BytecodeWriter &code) {
    code.emit<Opcode::Launch>({0, rows, zero, {x}, {zero}, {four}, 0, zero, zero});
  };
  EXPECT_THAT(call(hostProgram(passesTooLittle)).error, HasSubstr("does not fit its kernel"));
}

TEST(Limits, RefuseNativeCode) {
  schema::ModuleT module = sumModule();
  EXPECT_THAT(call(module).error, HasSubstr("native code"));
  module.variants[0]->target = kName;
  EXPECT_THAT(call(module).error, HasSubstr("native code"));
  module.variants.push_back(std::move(portableSum().variants[0]));
  EXPECT_EQ(call(module).error, "");
}

TEST(Limits, EndEveryLoop) {
  auto spins = [](BytecodeWriter &code) {
    BytecodeWriter::Label start = code.newLabel();
    code.bind(start);
    code.emit<Opcode::Jump>({start});
  };
  auto launchesEndlessly = [](BytecodeWriter &code) {
    code.emit<Opcode::Set>({number, INT64_MAX});
    code.emit<Opcode::Launch>(
        {0, number, zero, {x, y, sum}, {zero, zero, zero}, {zero}, 0, zero, zero});
  };
  for (const auto &module : {hostProgram(spins), hostProgram(launchesEndlessly),
                             moduleWith({instruction(Op::Jump, 1, 4, {kTaskStart})})})
    EXPECT_THAT(call(module).error, HasSubstr("limit of 100000 steps"));
}

TEST(Limits, CountTheSameStepsOnEachDriver) {
  auto leastSteps = [](const char *device) {
    uint32_t tooFew = 0;
    for (uint32_t more = 1 << 16; more; more /= 2)
      if (!call(portableSum(), {true, 0, tooFew + more}, 1000, device).error.empty())
        tooFew += more;
    return tooFew + 1;
  };
  uint32_t inlined = leastSteps("cpu-sync");
  // Two launches, of 1000 tasks, of four instructions on four lanes and two on one.
  EXPECT_NEAR(inlined, 36'000, 100);
  EXPECT_EQ(leastSteps("cpu"), inlined);
}

TEST(Limits, CapEachKindOfMemory) {
  auto asksFor = [](bool scratch) {
    return hostProgram([=](BytecodeWriter &code) {
      code.emit<Opcode::Set>({number, 2 << 20});
      if (scratch)
        code.emit<Opcode::Launch>(
            {0, rows, number, {x, y, sum}, {zero, zero, zero}, {four}, 0, zero, zero});
      else
        code.emit<Opcode::GetWorkspace>({arena, 0, number});
    });
  };
  schema::ModuleT recurses =
      hostProgram([](BytecodeWriter &code) { code.emit<Opcode::Call>({{}, {}, 1, {}, {}}); });
  auto &functions = recurses.variants[0]->functions;
  schema::FunctionT &callee = *functions.emplace_back(new schema::FunctionT);
  BytecodeWriter code;
  for (int n = 0; n < 200; ++n)
    code.emit<Opcode::Call>({{}, {}, 1, {}, {}});
  code.emit<Opcode::Return>({});
  callee.name = "deep";
  callee.code = std::move(code).finish();
  callee.arguments = std::make_unique<schema::Counts>();
  callee.results = std::make_unique<schema::Counts>();
  callee.registers = std::make_unique<schema::Counts>(1000, 0);

  constexpr tensmith_limits kMegabyte{true, 1 << 20};
  for (const auto &module : {asksFor(false), asksFor(true), std::move(recurses)})
    EXPECT_THAT(call(module, kMegabyte).error, HasSubstr("limit of 1048576"));
  schema::ModuleT onlyResult = hostProgram([](BytecodeWriter &) {});
  EXPECT_EQ(call(onlyResult, kMegabyte, 60'000).error, "");
  EXPECT_THAT(call(onlyResult, kMegabyte, 70'000).error, HasSubstr("limit of 1048576"));
}

TEST(Limits, HideWhatTheHeapHeld) {
  auto copiesArena = [](BytecodeWriter &code) {
    code.emit<Opcode::Set>({number, 1600});
    code.emit<Opcode::GetWorkspace>({arena, 0, number});
    code.emit<Opcode::Copy>({sum, zero, arena, zero, number});
  };
  // This leaves numbers in the memory that the next call gets.
  ASSERT_EQ(call(portableSum(), kLimits, 200).error, "");
  auto [error, result] = call(hostProgram(copiesArena), kLimits, 200);
  EXPECT_EQ(error, "");
  EXPECT_THAT(result, Each(0.0f));
}

/// Valid code on awkward numbers. With sanitizers, these also show that all of it is defined.
struct RandomCode : testing::Test {
  int64_t pick(auto... choices) {
    return std::array<int64_t, sizeof...(choices)>{choices...}[random() % sizeof...(choices)];
  }
  int64_t awkward() { return pick(0, 1, -1, 3, 4, 12, 48, 64, INT32_MIN, INT64_MIN, INT64_MAX); }

  void run(const schema::ModuleT &module, const char *device) {
    std::string error = call(module, {true, 1 << 20, 2000}, 3, device).error;
    finished += error.empty();
    faulted += error.find("outside") != error.npos;
  }

  std::mt19937 random{1};
  size_t finished = 0, faulted = 0;
};

TEST_F(RandomCode, InHostPrograms) {
  for (int round = 0; round < 3000; ++round) {
    auto any = [&] { return uint32_t(random() % 4); };
    auto write = [&](BytecodeWriter &code) {
      code.emit<Opcode::GetWorkspace>({arena, 0, four});
      for (int n = 0; n < 4; ++n) {
        code.emit<Opcode::Set>({number, awkward()});
        int64_t kind = pick(0, 1, 2, 3, 4);
        if (kind == 0)
          code.emit<Opcode::GetWorkspace>({any(), 0, any()});
        else if (kind == 1)
          code.emit<Opcode::MoveBuffer>({any(), any()});
        else if (kind == 2)
          code.emit<Opcode::Copy>({any(), any(), any(), any(), any()});
        else if (kind == 3)
          code.emit<Opcode::Load>({number, TENSMITH_I64, any(), any()});
        else
          code.emit<Opcode::Launch>({0,
                                     any(),
                                     any(),
                                     {any(), any(), any()},
                                     {any(), zero, any()},
                                     {any()},
                                     0,
                                     zero,
                                     zero});
      }
    };
    run(hostProgram(write), round % 10 ? "cpu-sync" : "cpu");
  }
  EXPECT_GT(finished, 200u);
  EXPECT_GT(faulted, 300u);
}

TEST_F(RandomCode, InKernels) {
  for (int round = 0; round < 3000; ++round) {
    std::vector<Words> task;
    for (uint32_t offset = kOffset; offset < 96; offset += 8)
      task.push_back(set(offset, awkward()));
    for (int n = 0; n < 6; ++n) {
      auto op = Op(random() % kFields.size());
      Words fields;
      for (Field field : std::span(fieldsOf(op)).first(wordsOf(op) - 1))
        fields.push_back(field == Field::Target   ? kTaskStart
                         : field == Field::Buffer ? random() % 4
                                                  : random() % 12 * 8);
      task.push_back(
          instruction(op, pick(1, 8), isAccess(op) ? pick(1, 2, 4, 8) : pick(4, 8), fields));
    }
    run(moduleWith(task), "cpu-sync");
  }
  EXPECT_GT(finished, 1000u);
  EXPECT_GT(faulted, 300u);
}

} // namespace
} // namespace tensmith::test
