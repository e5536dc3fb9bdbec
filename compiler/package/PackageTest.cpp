// Round trips: a host program is packaged, loaded and run.

#include "compiler/package/Package.h"

#include "compiler/host/Host.h"
#include "format/KernelAbi.h"
#include "runtime/module/Disassembler.h"
#include "runtime/testing/TestModule.h"
#include "runtime/vm/Context.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace tensmith::package {
namespace {

using testing::HasSubstr;

/// Packages main(%in: i64[2]) -> i64[], where `body` computes %value from the elements %a and %b.
/// `rest` is the rest of the MLIR file.
std::vector<std::byte> build(std::string_view body, std::string_view rest = "", int variants = 1) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<host::HostDialect, mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect,
                      mlir::func::FuncDialect>();
  std::string text = fmt::format(R"(
    func.func @main(%in: !host.buffer) {{
      %0 = arith.constant 0 : i64
      %1 = arith.constant 1 : i64
      %8 = arith.constant 8 : i64
      %a = host.load %in[%0] as i64
      %b = host.load %in[%8] as i64
      %out = host.result 0()
      {}
      host.launch 0 "store" tasks %1 scratch %0 buffers(%out) offsets(%0) scalars(%value)
          flops %0 bytes %8
      return
    }} {})",
                                 body, rest);
  auto program = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
  if (!program)
    throw std::invalid_argument(text);
  std::vector<uint8_t> elf = test::kernelExecutable();
  auto elfBytes = std::as_bytes(std::span(elf));
  Variant variant{.target = "cpu",
                  .host = *program,
                  .executable = {elfBytes.begin(), elfBytes.end()},
                  .kernelNames = {"store_scalar"}};
  Signature main{"main", {{"in", ElementType::I64, {int64_t{2}}}}, {{"out", ElementType::I64}}};

  std::vector<std::byte> file;
  writeModule({{main}, std::vector(variants, variant)}, [&](std::span<const std::byte> bytes) {
    file.insert(file.end(), bytes.begin(), bytes.end());
  });
  return file;
}

/// The result as text, or the error.
std::string run(std::span<const std::byte> file, int64_t a = 0, int64_t b = 0,
                std::span<const tensmith_import> imports = {}) {
  int64_t dims[] = {2}, elements[] = {a, b}, result = 0;
  tensmith_tensor input{TENSMITH_I64, 1, dims, elements};
  tensmith_output output{&result, sizeof result};
  runtime::Module module;
  std::unique_ptr<runtime::Device> device;
  runtime::Context context(module);
  runtime::Status status = [&] {
    TENSMITH_TRY(module.load(file));
    TENSMITH_TRY(runtime::createDevice("cpu-sync", 1, device));
    TENSMITH_TRY(context.initialize(*device, imports));
    return context.invoke(module.signatures()[0], {&input, 1}, {&output, 1});
  }();
  return status.ok() ? std::to_string(result) : status.message();
}

std::vector<std::byte> binary(std::string_view op) {
  return build(fmt::format("%value = arith.{} %a, %b : i64", op));
}

TEST(Package, Arithmetic) {
  const std::tuple<const char *, int64_t, int64_t, int64_t> cases[] = {
      {"addi", 5, -7, -2},       {"addi", INT64_MAX, 1, INT64_MIN},
      {"subi", 5, 7, -2},        {"muli", 1 << 30, -(1 << 30), -(int64_t{1} << 60)},
      {"divsi", -7, 2, -3},      {"remsi", -7, 2, -1},
      {"floordivsi", 7, 2, 3},   {"floordivsi", -7, 2, -4},
      {"floordivsi", 7, -2, -4}, {"floordivsi", -8, 2, -4},
      {"minsi", -1, 1, -1},      {"maxsi", -1, 1, 1},
      {"andi", 6, 3, 2},         {"ori", 6, 3, 7},
      {"xori", 6, 3, 5}};
  for (auto [op, a, b, expected] : cases)
    EXPECT_EQ(run(binary(op), a, b), std::to_string(expected)) << op;
  for (const char *op : {"divsi", "floordivsi", "remsi"}) {
    EXPECT_THAT(run(binary(op), 1, 0), HasSubstr("divides by 0"));
    EXPECT_THAT(run(binary(op), INT64_MIN, -1), HasSubstr("overflows"));
  }
  EXPECT_THAT(run(binary("muli"), int64_t{1} << 32, int64_t{1} << 32), HasSubstr("overflows"));
  EXPECT_EQ(run(build("%value = arith.constant -81985529216486895 : i64")), "-81985529216486895");
}

TEST(Package, ComparesAsMlirDoes) {
  for (uint64_t i = 0; i <= mlir::arith::getMaxEnumValForCmpIPredicate(); ++i) {
    auto predicate = static_cast<mlir::arith::CmpIPredicate>(i);
    auto file = build(fmt::format("%c = arith.cmpi {}, %a, %b : i64\n"
                                  "%value = arith.extui %c : i1 to i64",
                                  stringifyEnum(predicate).str()));
    for (int64_t a : {-1, 0, 1}) {
      bool expected = applyCmpPredicate(predicate, llvm::APInt(64, a), llvm::APInt(64, 0));
      EXPECT_EQ(run(file, a, 0), expected ? "1" : "0") << i << " " << a;
    }
  }
}

TEST(Package, LoopsSwapTheirArguments) {
  auto file = build(R"(
      %two = host.constant dense<2> : tensor<i64>
      %five = host.constant dense<5> : tensor<i64>
      cf.br ^loop(%a, %0, %b, %two, %five : i64, i64, i64, !host.buffer, !host.buffer)
    ^loop(%n: i64, %x: i64, %y: i64, %p: !host.buffer, %q: !host.buffer):
      %more = arith.cmpi sgt, %n, %0 : i64
      %less = arith.subi %n, %1 : i64
      cf.cond_br %more, ^loop(%less, %y, %x, %q, %p : i64, i64, i64, !host.buffer, !host.buffer),
                        ^done
    ^done:
      %chosen = arith.select %more, %q, %p : !host.buffer
      %unit = host.load %chosen[%0] as i64
      %tens = arith.select %more, %y, %x : i64
      %value = arith.addi %tens, %unit : i64)");
  EXPECT_EQ(run(file, 0, 70), "2");
  EXPECT_EQ(run(file, 3, 70), "75");
  EXPECT_EQ(run(file, 4, 70), "2");
}

TEST(Package, CallsRecurseUpToALimit) {
  auto file = build("%same, %value = func.call @sum(%a, %in)"
                    "    : (i64, !host.buffer) -> (!host.buffer, i64)",
                    R"(
    func.func private @sum(%n: i64, %buffer: !host.buffer) -> (!host.buffer, i64) {
      %1 = arith.constant 1 : i64
      %last = arith.cmpi eq, %n, %1 : i64
      cf.cond_br %last, ^base, ^step
    ^base:
      return %buffer, %n : !host.buffer, i64
    ^step:
      %less = arith.subi %n, %1 : i64
      %same, %rest = func.call @sum(%less, %buffer) : (i64, !host.buffer) -> (!host.buffer, i64)
      %total = arith.addi %n, %rest : i64
      return %same, %total : !host.buffer, i64
    })");
  EXPECT_EQ(run(file, 100), "5050");
  EXPECT_THAT(run(file, 0), HasSubstr("calls nest more than"));
}

TEST(Package, ImportsGetCheckedTensors) {
  // One tensor of `a` i64s, `b` bytes into the input.
  auto file = build(R"(
      %one = arith.constant 1 : i64
      %type = arith.constant 4 : i64
      func.call @note(%one, %in, %b, %type, %one, %a) : (i64, !host.buffer, i64, i64, i64, i64) -> ()
      %value = arith.addi %a, %b : i64)",
                    "func.func private @note(i64, !host.buffer, i64, i64, i64, i64)");
  auto note = [](void *first, const tensmith_tensor *inputs, size_t, const tensmith_output *,
                 size_t) -> const char * {
    *static_cast<int64_t *>(first) = *static_cast<const int64_t *>(inputs->data);
    return inputs->dims[0] == 1 ? nullptr : "too long";
  };
  int64_t first = 0;
  tensmith_import import{"note", note, &first};
  EXPECT_EQ(run(file, 1, 8, {&import, 1}), "9");
  EXPECT_EQ(first, 8);
  EXPECT_EQ(run(file, 2, 0, {&import, 1}), R"(import "note": too long)");
  EXPECT_THAT(run(file, 2, 8, {&import, 1}), HasSubstr("malformed"));
  EXPECT_EQ(run(file), R"(the module imports "note", which nothing provides)");
}

TEST(Package, ChecksFormatTheirValues) {
  auto file = build(R"(
      %same = arith.cmpi eq, %a, %b : i64
      host.check %same, "100%s: {} is not {} {}", %a, %b
      %value = arith.addi %a, %b : i64)");
  EXPECT_EQ(run(file, 2, 2), "4");
  EXPECT_EQ(run(file, -2, 3), "100%s: -2 is not 3 {}");
}

TEST(Package, LoadsExtendByType) {
  const std::pair<const char *, const char *> cases[] = {
      {"i1", "1"},       {"i8", "-2"},  {"ui8", "254"},        {"si16", "-2"},
      {"ui16", "65534"}, {"i32", "-2"}, {"ui32", "4294967294"}};
  for (auto [type, expected] : cases)
    EXPECT_EQ(run(build(fmt::format("%value = host.load %in[%0] as {}", type)), -2), expected);
}

TEST(Package, WorkspacesGrowUnderEarlierBuffersAndAccessesAreChecked) {
  auto file = build(R"(
      %old = host.workspace 7, %8
      host.copy %in[%8] to %old[%0], %8
      %new = host.workspace 7, %a
      host.copy %old[%0] to %new[%b], %8
      %value = host.load %new[%b] as i64)");
  EXPECT_EQ(run(file, 1 << 22, 4000), "4000");
  EXPECT_THAT(run(file, 64, 60), HasSubstr("outside a buffer"));
  EXPECT_THAT(run(file, 64, -8), HasSubstr("outside a buffer"));
  EXPECT_THAT(run(file, -1, 0), HasSubstr("impossible size"));
  EXPECT_THAT(run(file, INT64_MAX, 0), HasSubstr("cannot allocate"));
}

TEST(Package, StoresEqualConstantsOnceAndSplatsAsPatterns) {
  auto file = build(R"(
      %dense = host.constant dense<[3, 4]> : tensor<2xi64>
      %blob = host.constant dense_resource<blob> : tensor<16xi8>
      %splat = host.constant dense<50> : tensor<1000001xi16>
      %empty = host.constant dense<> : tensor<0xf32>
      %x = host.load %blob[%a] as i64
      %y = host.load %splat[%b] as i16
      %value = arith.addi %x, %y : i64)",
                    R"({-# dialect_resources: {builtin: {
                      blob: "0x0100000003000000000000000400000000000000"}} #-})",
                    /*variants=*/2);
  EXPECT_EQ(run(file, 8, 2'000'000), "54");

  runtime::Module module;
  ASSERT_TRUE(module.load(file).ok());
  EXPECT_EQ(module.metadata().constants()->size(), 3u);
  EXPECT_LE(module.header().weightsBytes, 2 * kBufferAlignment);
  for (const schema::Constant *constant : *module.metadata().constants())
    EXPECT_TRUE(runtime::isAligned(module.storedBytes(*constant).data(), kBufferAlignment));
  EXPECT_TRUE(module.verifyWeights().ok());

  file.end()[-module.header().weightsBytes] ^= std::byte{1};
  runtime::Module damaged;
  ASSERT_TRUE(damaged.load(file).ok());
  EXPECT_THAT(damaged.verifyWeights().message(), HasSubstr("fail their checksum"));
}

TEST(Package, IsDeterministicAndDisassembles) {
  auto file = binary("addi");
  EXPECT_EQ(file, binary("addi"));
  runtime::Module module;
  ASSERT_TRUE(module.load(file).ok());
  EXPECT_EQ(runtime::disassemble(*module.metadata().variants()->Get(0)),
            R"(function @main(ints: 0, buffers: 1) -> (ints: 0, buffers: 0)
     0  set i0, 0
     4  set i1, 1
     8  set i2, 8
    12  load i3, i64, b0, i0
    17  load i4, i64, b0, i2
    22  result b1, #0, ()
    26  add i5, i3, i4
    30  launch @store_scalar, i1, i0, (b1), (i0), (i5), "store", i0, i2
    43  return (), ()
)");
}

TEST(Package, RefusesWhatTheVmCannotDo) {
  EXPECT_THROW(binary("shli"), CompileError);
  EXPECT_THROW(build("%c = arith.constant 1 : i32\n%value = arith.extui %c : i32 to i64"),
               CompileError);
}

} // namespace
} // namespace tensmith::package
