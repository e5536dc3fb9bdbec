// Of a 16x16 operand, a lane holds line `lane % 16`: all of it for WMMA, and for MFMA the four
// elements from `lane / 16 * 4`. Of a sum it holds column `lane % 16`: rows `lane / 16 + 2 n` for
// WMMA, and `lane / 16 * 4 + n` for MFMA.
#include "compiler/target/rocm/AmdWriter.h"

using namespace mlir;

namespace tensmith::rocm {

using gpu::kShared;

void AmdWriter::barrier() {
  LLVM::FenceOp::create(ir, LLVM::AtomicOrdering::release, "workgroup");
  call("llvm.amdgcn.s.barrier", {});
  LLVM::FenceOp::create(ir, LLVM::AtomicOrdering::acquire, "workgroup");
}

Value AmdWriter::shuffle(Value word, int64_t mask) {
  Value source = arith::XOrIOp::create(ir, laneField(1, waveSize), number(mask));
  return call("llvm.amdgcn.ds.bpermute", i32,
              {scaledSum(source, gpu::kWordBytes, number(0)), word});
}

Value AmdWriter::zeroMatrix() {
  return arith::ConstantOp::create(ir, ir.getZeroAttr(VectorType::get(256 / waveSize, f32)));
}

Value AmdWriter::loadMatrix(gpu::MatrixRole role, Type element, Value start, int64_t pitch,
                            bool isRowMajor) {
  bool isDepthLast = isRowMajor == (role == gpu::MatrixRole::Left);
  int64_t count = isCdna() ? 4 : 16;
  int64_t lineStride = isDepthLast ? 8 * pitch : 1, depthStride = isDepthLast ? 1 : 8 * pitch;
  Value own = scaledSum(laneField(1, 16), lineStride, scaledSum(start, 8, number(0)));
  if (isCdna())
    own = scaledSum(laneField(16, 4), count * depthStride, own);
  // The instructions take bf16 as its bits.
  Type type = element.isF16() ? element : ir.getI16Type();
  if (isDepthLast)
    return LLVM::LoadOp::create(ir, VectorType::get(count, type), pointerTo(kShared, own, 2),
                                std::min(2 * count, gpu::kQuadBytes));
  Values elements;
  for (int64_t n = 0; n < count; ++n)
    elements.push_back(
        load(kShared, arith::AddIOp::create(ir, own, number(n * depthStride)), type));
  return vectorOf(elements);
}

Value AmdWriter::multiplyMatrices(Type element, Value left, Value right, Value sum) {
  if (!isCdna())
    return call(element.isF16() ? "llvm.amdgcn.wmma.f32.16x16x16.f16"
                                : "llvm.amdgcn.wmma.f32.16x16x16.bf16",
                sum.getType(), {left, right, sum});
  return call(element.isF16() ? "llvm.amdgcn.mfma.f32.16x16x16f16"
                              : "llvm.amdgcn.mfma.f32.16x16x16bf16.1k",
              sum.getType(), {left, right, sum, number(0), number(0), number(0)});
}

void AmdWriter::storeMatrix(Value sum, Value start, int64_t pitch) {
  int64_t rowWords = 4 * pitch;
  Value own = scaledSum(laneField(16, waveSize / 16), (isCdna() ? 4 : 1) * rowWords,
                        scaledSum(start, 4, laneField(1, 16)));
  for (auto [n, value] : llvm::enumerate(elementsOf(sum)))
    store(kShared,
          arith::AddIOp::create(ir, own, number(int64_t(n) * (isCdna() ? 1 : 2) * rowWords)),
          value);
}

} // namespace tensmith::rocm
