// Functions on memrefs, against MLIR's own lowering and execution engine.
#include "tensmith/jit.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/Support/TargetSelect.h"

#include <gmock/gmock.h>

#include <fstream>

namespace {

using namespace tensmith;
using Matrix = OwningMemRef<float, 2>;

constexpr const char *kProgram = R"(
!Strided = memref<?x?xf32, strided<[?, ?], offset: ?>>
func.func @matmul(%a: !Strided, %b: memref<?x?xf32>, %c: memref<?x?xf32>)
    attributes {llvm.emit_c_interface} {
  linalg.matmul ins(%a, %b : !Strided, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}
func.func @several(%any: memref<*xf32>, %cell: memref<i16>, %add: i16)
    -> (i16, memref<*xf32>, memref<?xf64>, index) attributes {llvm.emit_c_interface} {
  %rank = memref.rank %any : memref<*xf32>
  %old = memref.load %cell[] : memref<i16>
  %new = arith.addi %old, %add : i16
  %made = memref.alloc(%rank) : memref<?xf64>
  %half = arith.constant 0.5 : f64
  linalg.fill ins(%half : f64) outs(%made : memref<?xf64>)
  return %new, %any, %made, %rank : i16, memref<*xf32>, memref<?xf64>, index
}
func.func @corner(%any: memref<*xf32>) -> f32 attributes {llvm.emit_c_interface} {
  %matrix = memref.cast %any : memref<*xf32> to memref<2x?xf32>
  %one = arith.constant 1 : index
  %element = memref.load %matrix[%one, %one] : memref<2x?xf32>
  return %element : f32
})";

struct Several {
  int16_t sum;
  UnrankedMemRef<float> same;
  MemRef<double, 1> made;
  int64_t rank;
};

std::unique_ptr<mlir::ExecutionEngine> createUpstreamEngine() {
  std::string source = testing::TempDir() + "jit-test.mlir", lowered = source + ".out";
  std::ofstream(source) << kProgram;
  std::string command = LLVM_TOOLS "/mlir-opt --convert-linalg-to-loops --convert-scf-to-cf "
                                   "--convert-to-llvm " +
                        source + " -o " + lowered;
  EXPECT_EQ(std::system(command.c_str()), 0);
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  mlir::MLIRContext context;
  context.loadDialect<mlir::LLVM::LLVMDialect>();
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(lowered, &context);
  std::remove(source.c_str());
  std::remove(lowered.c_str());
  return llvm::cantFail(mlir::ExecutionEngine::create(*module));
}

Matrix ramp(int64_t rows, int64_t columns) {
  return Matrix({rows, columns}, [](auto i) { return std::sin(7.f * i[0] + i[1]); });
}

template <typename T>
std::vector<T> elementsOf(const MemRef<T, 2> &matrix) {
  return {matrix.aligned, matrix.aligned + matrix.sizes[0] * matrix.sizes[1]};
}

auto fails(const std::string &text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

TEST(Jit, EveryFormOfCallAgreesWithUpstream) {
  Jit jit(kProgram);
  auto upstream = createUpstreamEngine();
  Matrix whole = ramp(40, 30), b = ramp(19, 37);
  // Transposed, backwards along its rows, and every other column.
  MemRef<float, 2> a{whole.allocated, whole.aligned, 29, {11, 19}, {-1, 60}};
  auto product = [&](auto call) {
    Matrix c({11, 37});
    MemRef<float, 2> *pointers[] = {&a, &b, &c};
    void *slots[] = {&pointers[0], &pointers[1], &pointers[2]};
    call(c, std::span<void *>(slots));
    return elementsOf(c);
  };
  auto expected = product([&](Matrix &, auto slots) {
    llvm::cantFail(upstream->invokePacked("_mlir_ciface_matmul", {slots.data(), slots.size()}));
  });
  EXPECT_NE(expected.back(), 0);
  EXPECT_EQ(product([&](Matrix &c, auto) { jit.invoke("matmul", a, b, c); }), expected);
  EXPECT_EQ(product([&](Matrix &, auto slots) { jit.invokePacked("_mlir_ciface_matmul", slots); }),
            expected);
  using View = MemRef<float, 2>;
  EXPECT_EQ(product([&](Matrix &c, auto) {
              jit.lookup<void(View *, View *, View *)>("_mlir_ciface_matmul")(&a, &b, &c);
            }),
            expected);

  UnrankedMemRef<float> any = unranked(whole), *anyPointer = &any;
  OwningMemRef<int16_t, 0> cell({}, [](auto) { return -5; });
  MemRef<int16_t, 0> *cellPointer = &cell;
  int16_t add = 2;
  Several results[3] = {};
  for (Several *result : {&results[0], &results[1]}) {
    void *slots[] = {&result, &anyPointer, &cellPointer, &add};
    if (result == results)
      llvm::cantFail(upstream->invokePacked("_mlir_ciface_several", slots));
    else
      jit.invokePacked("_mlir_ciface_several", slots);
  }
  std::tie(results[2].sum, results[2].same, results[2].made, results[2].rank) =
      jit.invoke<int16_t, UnrankedMemRef<float>, MemRef<double, 1>, int64_t>("several", whole, cell,
                                                                             add);
  for (const Several &result : results) {
    auto made = OwningMemRef<double, 1>::adopt(result.made);
    EXPECT_EQ(std::tuple(result.sum, result.rank, made.sizes[0], made(1)),
              std::tuple(-3, 2, 2, 0.5));
    EXPECT_EQ(&result.same.as<2>()(3, 4), &whole(3, 4));
    std::free(result.same.descriptor);
  }
}

TEST(Jit, NamesAWrongArgument) {
  Jit jit(kProgram);
  Matrix a = ramp(2, 3), b = ramp(3, 4), c({2, 4});
  auto withB = [&](const auto &other) { return [&] { jit.invoke("matmul", a, other, c); }; };
  auto changed = [&](auto change) {
    MemRef<float, 2> view = b;
    change(view);
    return view;
  };
  EXPECT_THAT(withB(OwningMemRef<double, 2>({3, 4})),
              fails("argument 1: expected memref<?x?xf32>"));
  EXPECT_THAT(withB(OwningMemRef<float, 1>({12})), fails("argument 1: expected rank 2, got 1"));
  EXPECT_THAT(withB(1.f), fails("argument 1: expected memref<?x?xf32>, got f32"));
  EXPECT_THAT(withB(ramp(4, 4)), fails("argument 1: dimension 0 is 4, but dimension 1 of"));
  EXPECT_THAT(withB(changed([](auto &v) { v.strides[0] = 5; })),
              fails("stride 0 must be 4, got 5"));
  EXPECT_THAT(withB(changed([](auto &v) { v.offset = 1; })), fails("offset must be 0, got 1"));
  EXPECT_THAT(withB(changed([](auto &v) { v.aligned = nullptr; })), fails("null"));
  EXPECT_THAT(withB(changed([](auto &v) { v.sizes[0] = -3; })), fails("sizes are [-3, 4]"));
  EXPECT_THAT([&] { jit.invoke("matmul", a); }, fails("has 3 arguments, got 1"));
  EXPECT_THAT([&] { jit.invoke("matmal"); }, fails(R"(has "corner", "matmul")"));
  EXPECT_THAT([&] { jit.lookup<void()>("matmal"); }, fails("no symbol"));
  EXPECT_THAT([&] { jit.invoke<double>("corner", a); }, fails("result 0: expected f32, got f64"));
  EXPECT_THAT([&] { jit.invoke<float>("corner", b); }, fails("dimension 0 must be 2, got 3"));
  EXPECT_EQ(jit.invoke<float>("corner", unranked(a)), a(1, 1));
  jit.invoke("matmul", ramp(2, 0), ramp(0, 4), c);
  EXPECT_EQ(c(1, 3), 0);
}

TEST(Jit, TakesEveryKindOfElement) {
  Jit jit(R"(
    func.func @f(%h: memref<f16>, %b: memref<bf16>, %v: memref<?xvector<3xi32>>, %z: complex<f32>,
                 %flag: i1) -> (complex<f32>, i1) {
      %x = memref.load %h[] : memref<f16>
      %root = math.sqrt %x : f16
      memref.store %root, %h[] : memref<f16>
      %y = memref.load %b[] : memref<bf16>
      %square = arith.mulf %y, %y : bf16
      memref.store %square, %b[] : memref<bf16>
      %one = arith.constant 1 : index
      %lanes = memref.load %v[%one] : memref<?xvector<3xi32>>
      %twice = arith.addi %lanes, %lanes : vector<3xi32>
      memref.store %twice, %v[%one] : memref<?xvector<3xi32>>
      %zz = complex.mul %z, %z : complex<f32>
      return %zz, %flag : complex<f32>, i1
    })");
  OwningMemRef<F16, 0> four({}, [](auto) { return F16{0x4400}; });
  OwningMemRef<BF16, 0> three({}, [](auto) { return BF16{0x4040}; });
  using Lanes = Vector<int32_t, 3>;
  OwningMemRef<Lanes, 1> lanes({2}, [](auto i) { return Lanes{{1, 2, int32_t(i[0] + 2)}}; });
  auto [square, flag] =
      jit.invoke<std::complex<float>, bool>("f", four, three, lanes, std::complex(1.f, 2.f), true);
  EXPECT_EQ(square, std::complex(-3.f, 4.f));
  EXPECT_TRUE(flag);
  EXPECT_EQ(four().bits, 0x4000);
  EXPECT_EQ(three().bits, 0x4110);
  EXPECT_THAT(lanes(1).elements, testing::ElementsAre(2, 4, 6));
}

TEST(Jit, CallsTheHostAndCopiesWithStrides) {
  constexpr const char *kCalls = R"(
    func.func private @last(memref<2x2xf32>) -> f32 attributes {llvm.emit_c_interface}
    func.func @f(%x: memref<4x4xf32>) -> f32 {
      %part = memref.subview %x[1, 1] [2, 2] [2, 2] : memref<4x4xf32> to memref<2x2xf32, strided<[8, 2], offset: 5>>
      %copy = memref.alloca() : memref<2x2xf32>
      memref.copy %part, %copy : memref<2x2xf32, strided<[8, 2], offset: 5>> to memref<2x2xf32>
      %got = func.call @last(%copy) : (memref<2x2xf32>) -> f32
      %result = math.erf %got : f32
      return %result : f32
    })";
  EXPECT_THAT([&] { (void)Jit(kCalls); }, fails(R"("_mlir_ciface_last", which nothing provides)"));
  auto *last = +[](MemRef<float, 2> *x) { return (*x)(1, 1); };
  Matrix x = ramp(4, 4);
  EXPECT_EQ(
      Jit(kCalls, {{"_mlir_ciface_last", reinterpret_cast<void *>(last)}}).invoke<float>("f", x),
      std::erf(x(3, 3)));
  EXPECT_THAT([] { (void)Jit("func.func @f() {\n  oops }"); }, fails("<source>:2:3: "));
  EXPECT_THAT([] { (void)Jit(""); }, fails("no public function"));
}

} // namespace
