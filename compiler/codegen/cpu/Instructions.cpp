#include "compiler/codegen/cpu/Instructions.h"

using namespace mlir;

namespace tensmith::cpu {
namespace {

template <typename Op>
Value withConstant(KernelWriter &writer, Value x, int64_t constant) {
  return writer.binary<Op>(x, writer.constant(getElementTypeOrSelf(x), double(constant)));
}

Value wordsOf(KernelWriter &writer, Value groups) {
  return writer.reinterpreted(groups, writer.ir.getI32Type());
}

Value addX86Pairs(KernelWriter &writer, Value a, Value b, Value sums) {
  int64_t bits = 8 * writer.machine.vectorBytes;
  if (writer.machine.hasQuadDot)
    return writer.intrinsic(fmt::format("x86.avx512.vpdpwssd.{}", bits), sums.getType(),
                            {sums, a, b});
  const char *name = bits == 128   ? "x86.sse2.pmadd.wd"
                     : bits == 256 ? "x86.avx2.pmadd.wd"
                                   : "x86.avx512.pmaddw.d.512";
  sums = writer.binary<arith::AddIOp>(sums, writer.intrinsic(name, sums.getType(), {a, b}));
  // LLVM would reorder the additions of several steps, and spill the tile.
  return writer.pinned(sums);
}

Value addX86Quads(KernelWriter &writer, Value a, Value b, Value sums) {
  if (writer.machine.hasQuadDot)
    return writer.intrinsic(fmt::format("x86.avx512.vpdpbusd.{}", 8 * writer.machine.vectorBytes),
                            sums.getType(), {sums, a, b});
  // pmaddubsw would saturate, so the even and the odd bytes are widened apart.
  a = writer.reinterpreted(a, writer.ir.getI16Type());
  b = writer.reinterpreted(b, writer.ir.getI16Type());
  sums = addX86Pairs(
      writer, withConstant<arith::AndIOp>(writer, a, 0xff),
      withConstant<arith::ShRSIOp>(writer, withConstant<arith::ShLIOp>(writer, b, 8), 8), sums);
  return addX86Pairs(writer, withConstant<arith::ShRUIOp>(writer, a, 8),
                     withConstant<arith::ShRSIOp>(writer, b, 8), sums);
}

Value addBF16Pairs(KernelWriter &writer, Value a, Value b, Value sums) {
  a = wordsOf(writer, a);
  b = wordsOf(writer, b);
  // The intrinsic would bring the type into the kernel, which math/BF16Storage.h keeps out.
  if (writer.machine.hasBF16Dot)
    return writer.assembly("vdpbf16ps $3, $2, $0", "=v,0,v,v", sums.getType(), {sums, a, b});
  auto low = [&](Value x) {
    return writer.reinterpreted(withConstant<arith::ShLIOp>(writer, x, 16), writer.ir.getF32Type());
  };
  auto high = [&](Value x) {
    return writer.reinterpreted(withConstant<arith::AndIOp>(writer, x, -0x10000),
                                writer.ir.getF32Type());
  };
  return writer.multiplyAdd(low(a), low(b), writer.multiplyAdd(high(a), high(b), sums));
}

Value shuffled(KernelWriter &writer, Value vector, ArrayRef<int64_t> lanes) {
  return vector::ShuffleOp::create(writer.ir, vector, vector, lanes);
}

/// All lanes of `a` have the same group. The instructions take either half of the sorted columns,
/// and one element of `a`.
Value addNeonPairs(KernelWriter &writer, Value a, Value b, Value sums) {
  Value sorted = shuffled(writer, b, {0, 2, 4, 6, 1, 3, 5, 7});
  for (int64_t n = 0; n < 2; ++n) {
    if (!getElementTypeOrSelf(b).isInteger()) {
      sums = writer.pinned(
          writer.intrinsic(n ? "aarch64.neon.fmlal2" : "aarch64.neon.fmlal", sums.getType(),
                           {sums, sorted, shuffled(writer, a, SmallVector<int64_t>(8, n))}));
      continue;
    }
    Value products = writer.intrinsic(
        "aarch64.neon.smull", sums.getType(),
        {writer.lanesOf(sorted, 4 * n, 4), shuffled(writer, a, SmallVector<int64_t>(4, n))});
    sums = writer.pinned(writer.binary<arith::AddIOp>(sums, products));
  }
  return sums;
}

Value addNeonQuads(KernelWriter &writer, Value a, Value b, Value sums) {
  if (writer.machine.hasQuadDot)
    return writer.intrinsic("aarch64.neon.sdot", sums.getType(), {sums, b, a});
  // Two products of bytes can overflow 16 bits, so each is added to the sums as it is.
  Type shorts = VectorType::get(8, writer.ir.getI16Type());
  Value sorted = shuffled(writer, b, {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
  for (int64_t n = 0; n < 2; ++n) {
    Value pair = shuffled(writer, writer.reinterpreted(a, writer.ir.getI16Type()), {n, n, n, n});
    Value products = writer.intrinsic(
        "aarch64.neon.smull", shorts,
        {writer.lanesOf(sorted, 8 * n, 8), writer.reinterpreted(pair, writer.ir.getI8Type())});
    sums = writer.binary<arith::AddIOp>(
        sums, writer.intrinsic("aarch64.neon.saddlp", sums.getType(), products));
    sums = writer.pinned(sums);
  }
  return sums;
}

Value addDspGroups(KernelWriter &writer, const Dot &dot, Value a, Value b, Value sums) {
  a = wordsOf(writer, a);
  b = wordsOf(writer, b);
  auto addPairs = [&](Value x, Value y, Value total) {
    return writer.intrinsic("arm.smlad", total.getType(), {x, y, total});
  };
  if (!dot.isOfBytes())
    return addPairs(a, b, sums);
  auto even = [&](Value x) { return writer.intrinsic("arm.sxtb16", x.getType(), x); };
  auto odd = [&](Value x) {
    return even(writer.intrinsic("fshr", x.getType(), {x, x, writer.constant(x.getType(), 8)}));
  };
  return addPairs(odd(a), odd(b), addPairs(even(a), even(b), sums));
}

Value addHeliumGroups(KernelWriter &writer, Value a, Value b, Value sums) {
  b = writer.reinterpreted(b, getElementTypeOrSelf(a));
  // Signed, adding, and with no lanes exchanged.
  Value no = writer.constant(sums.getType(), 0);
  return writer.intrinsic("arm.mve.vmldava", sums.getType(), {no, no, no, sums, a, b});
}

} // namespace

bool splitsGroups(const Machine &machine, const Dot &dot) {
  return machine.isa == Isa::Other && dot.group > 1 && dot.element.isInteger();
}

Value elementOfGroups(KernelWriter &writer, const Dot &dot, Value groups, int64_t n) {
  int64_t bits = 32 / dot.group;
  Value top = withConstant<arith::ShLIOp>(writer, wordsOf(writer, groups), 32 - (n + 1) * bits);
  return withConstant<arith::ShRSIOp>(writer, top, 32 - bits);
}

int64_t spareRegisters(const Machine &machine, const Dot &dot) {
  if (dot.group == 1 || (dot.element.isBF16() && machine.hasBF16Dot))
    return 0;
  if (machine.isa == Isa::Neon)
    return !dot.isOfBytes() ? 2 : machine.hasQuadDot ? 0 : 4;
  if (machine.hasQuadDot && dot.element.isInteger())
    return 0;
  // Both halves of each operand take a register.
  bool isSplit = dot.isOfBytes() || dot.element.isBF16() || splitsGroups(machine, dot);
  return (isSplit ? machine.vectorRegisters / 4 + 1 : 1) - !machine.hasFma;
}

Value addGroups(KernelWriter &writer, const Dot &dot, Value a, Value b, Value sums) {
  if (dot.group == 1)
    return writer.multiplyAdd(a, b, sums);
  if (dot.element.isBF16())
    return addBF16Pairs(writer, a, b, sums);
  if (writer.machine.isa == Isa::X86)
    return (dot.isOfBytes() ? addX86Quads : addX86Pairs)(writer, a, b, sums);
  if (writer.machine.isa == Isa::Neon)
    return (dot.isOfBytes() ? addNeonQuads : addNeonPairs)(writer, a, b, sums);
  return writer.machine.isa == Isa::Helium ? addHeliumGroups(writer, a, b, sums)
                                           : addDspGroups(writer, dot, a, b, sums);
}

Value addSquare(KernelWriter &writer, Value rows, Value columns, Value sums) {
  Type byte = writer.ir.getI8Type();
  return writer.intrinsic(
      "aarch64.neon.smmla", sums.getType(),
      {sums, writer.reinterpreted(rows, byte), writer.reinterpreted(columns, byte)});
}

Value fixedProduct(KernelWriter &writer, Value a, Value b) {
  Isa isa = writer.machine.isa;
  int64_t width = widthOf(a), lanes = writer.machine.lanes();
  if ((isa == Isa::Neon || isa == Isa::Helium) && width % lanes == 0) {
    Value products = a;
    for (int64_t first = 0; first < width; first += lanes) {
      Values parts = {writer.lanesOf(a, first, lanes), writer.lanesOf(b, first, lanes)};
      Value part = writer.intrinsic(isa == Isa::Neon ? "aarch64.neon.sqrdmulh" : "arm.mve.vqrdmulh",
                                    parts[0].getType(), parts);
      products = writer.withPart(products, first, part);
    }
    return products;
  }
  auto product = arith::MulSIExtendedOp::create(writer.ir, a, b);
  Value quarters = withConstant<arith::ShRUIOp>(writer, product.getLow(), 30);
  Value rounded = writer.binary<arith::AddIOp>(
      withConstant<arith::ShLIOp>(writer, product.getHigh(), 1),
      withConstant<arith::ShRUIOp>(writer, withConstant<arith::AddIOp>(writer, quarters, 1), 1));
  // Only the square of the lowest number overflows, and nothing else gives the lowest.
  Value overflows = writer.binary<arith::CmpIOp>(
      rounded, writer.constant(writer.ir.getI32Type(), INT32_MIN), arith::CmpIPredicate::eq);
  return writer.binary<arith::SubIOp>(
      rounded, arith::ExtUIOp::create(writer.ir, rounded.getType(), overflows));
}

} // namespace tensmith::cpu
