#include "compiler/codegen/cpu/KernelWriter.h"

#include "format/KernelAbi.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace mlir;

namespace tensmith::cpu {
namespace {

enum Argument : uint8_t { kBuffers, kScalars, kBegin, kEnd, kScratch };

/// All kernels share it, at the size of the largest.
constexpr llvm::StringLiteral kZeros = "tensmith_zeros";

/// A bool takes a byte.
Type storedTypeOf(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8) : element;
}

Type vectorOf(Type element, int64_t width) {
  return width == 1 ? element : VectorType::get(width, element);
}

} // namespace

KernelWriter::KernelWriter(ImplicitLocOpBuilder &ir, const Kernel &kernel, const Machine &machine)
    : LoopWriter(ir, machine.indexBits), machine(machine) {
  func::FuncOp source = kernel.function;
  Type pointer = LLVM::LLVMPointerType::get(ir.getContext()), i64 = ir.getI64Type();
  function =
      LLVM::LLVMFuncOp::create(ir, source.getName(),
                               LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(ir.getContext()),
                                                           {pointer, pointer, i64, i64, pointer}));
  ir.setInsertionPointToEnd(function.addEntryBlock(ir));

  for (auto [position, symbol] : llvm::enumerate(kernel.symbols)) {
    bind(Expr::symbol(symbol),
         asIndex(loadVector({function.getArgument(kScalars), i64}, int64_t(position), 1)));
    if (machine.indexBits < 64)
      schedule.largestIndex = max(schedule.largestIndex, Expr::symbol(symbol));
  }
  for (graph::ComputeOp op : source.getOps<graph::ComputeOp>())
    if (machine.indexBits < 64)
      schedule.largestIndex =
          max(schedule.largestIndex, max(product(op.getShape()), product(op.getOver())));
  for (BlockArgument argument : source.getArguments()) {
    graph::TensorType type = graph::typeOf(argument);
    if (argument.getArgNumber() + kernel.rowBuffers >= source.getNumArguments()) {
      buffers[argument] = allocate(type.getElementType(), type.getNumElements());
      continue;
    }
    Value slot = LLVM::GEPOp::create(ir, pointer, pointer, function.getArgument(kBuffers),
                                     ArrayRef<LLVM::GEPArg>{int32_t(argument.getArgNumber())});
    buffers[argument] = {LLVM::LoadOp::create(ir, pointer, slot), type.getElementType()};
  }
}

Schedule KernelWriter::finish() {
  LLVM::ReturnOp::create(ir, ValueRange());
  if (zeroBytes > 0) {
    ir.setInsertionPoint(function);
    Type byte = ir.getI8Type();
    LLVM::GlobalOp::create(
        ir, LLVM::LLVMArrayType::get(byte, zeroBytes), false, LLVM::Linkage::Common, kZeros,
        DenseIntElementsAttr::get(RankedTensorType::get(zeroBytes, byte), int8_t(0)),
        kBufferAlignment)
        .setVisibility_(LLVM::Visibility::Hidden);
  }
  return schedule;
}

Value KernelWriter::asIndex(Value argument) {
  return machine.indexBits == 64 ? argument
                                 : arith::TruncIOp::create(ir, ir.getI32Type(), argument);
}

void KernelWriter::forEachTask(const Exprs &counts, function_ref<void(const Exprs &)> body) {
  schedule.tasks = product(counts);
  if (schedule.tasks == 0)
    return;
  Values bounds = {asIndex(function.getArgument(kBegin)), asIndex(function.getArgument(kEnd)),
                   valueOf(1)};
  auto op = scf::ForOp::create(ir, bounds[0], bounds[1], bounds[2]);
  OpBuilder::InsertionGuard position(ir);
  Scope scope(*this);
  ir.setInsertionPointToStart(op.getBody());
  Exprs coordinates = delinearize(let(op.getInductionVar(), schedule.tasks), counts);
  for (auto [coordinate, count] : llvm::zip(coordinates, counts))
    coordinate = let(coordinate, count);
  body(coordinates);
}

void KernelWriter::stageOnce(const Expr &key, function_ref<void()> fill) {
  Value wanted = valueOf(domain.simplify(key + 1));
  Pointer stamp{function.getArgument(kScratch), wanted.getType()};
  auto refill = [&] {
    fill();
    storeVector(wanted, stamp, 0);
    return Values();
  };
  branch(binary<arith::CmpIOp>(loadVector(stamp, 0, 1), wanted, arith::CmpIPredicate::ne), refill,
         [] { return Values(); });
}

Values KernelWriter::withLanes(int64_t width, function_ref<Values(const Expr &)> body) {
  if (width == 1)
    return body(0);
  Scope scope(*this);
  llvm::SaveAndRestore<std::optional<unsigned>> current(lane, domain.size());
  llvm::SaveAndRestore count(laneCount, width);
  auto iota =
      DenseIntElementsAttr::get(VectorType::get(width, ir.getIntegerType(machine.indexBits)),
                                llvm::map_to_vector(llvm::seq(width), [&](int64_t n) {
                                  return APInt(machine.indexBits, n);
                                }));
  return body(let(arith::ConstantOp::create(ir, iota), width));
}

void KernelWriter::vectorLoop(const Expr &count, int64_t width,
                              function_ref<void(const Expr &)> body) {
  Expr start = 0, left = domain.simplify(count);
  while (left != 0) {
    if (left.isConstant())
      width = std::clamp<int64_t>(left.constantTerm(), 1, width);
    // Between blocks, LLVM takes apart a vector that spans an odd number of registers.
    if (width > machine.lanes())
      width = int64_t(llvm::bit_floor(uint64_t(width)));
    Expr steps = domain.simplify(floorDiv(left, width));
    loop(steps, [&](const Expr &step) {
      withLanes(width, [&](const Expr &offset) {
        body(start + step * width + offset);
        return Values();
      });
    });
    start += steps * width;
    left = domain.simplify(mod(left, width));
    // A known remainder takes one vector of its own width, which needs no mask.
    if (!left.isConstant())
      width = width > machine.lanes() ? machine.lanes() : 1;
  }
}

Value KernelWriter::splat(Value value, int64_t width) {
  if (widthOf(value) == width)
    return value;
  return ir.createOrFold<vector::BroadcastOp>(vectorOf(value.getType(), width), value);
}

Value KernelWriter::lanesOf(Value vector, int64_t first, int64_t count) {
  if (count == widthOf(vector))
    return vector;
  if (count == 1)
    return vector::ExtractOp::create(ir, vector, first);
  return vector::ShuffleOp::create(ir, vector, vector,
                                   llvm::to_vector(llvm::seq(first, first + count)));
}

Value KernelWriter::withPart(Value vector, int64_t first, Value part) {
  if (widthOf(part) == widthOf(vector))
    return part;
  auto lanes = llvm::to_vector(llvm::seq(widthOf(vector)));
  std::iota(&lanes[first], &lanes[first] + widthOf(part), widthOf(vector));
  // Both operands of LLVM's shuffle have one width.
  auto padded = llvm::map_to_vector(llvm::seq(widthOf(vector)),
                                    [&](int64_t n) { return n < widthOf(part) ? n : -1; });
  return vector::ShuffleOp::create(ir, vector, vector::ShuffleOp::create(ir, part, part, padded),
                                   lanes);
}

Value KernelWriter::constant(Type element, double value, int64_t width) {
  TypedAttr scalar = isa<FloatType>(element) ? TypedAttr(ir.getFloatAttr(element, value))
                                             : ir.getIntegerAttr(element, int64_t(value));
  return splat(arith::ConstantOp::create(ir, scalar), width);
}

Value KernelWriter::reinterpreted(Value value, Type element) {
  int64_t width = widthOf(value) * bytesOf(getElementTypeOrSelf(value)) / bytesOf(element);
  if (width > 1 && widthOf(value) > 1)
    return ir.createOrFold<vector::BitCastOp>(vectorOf(element, width), value);
  return ir.createOrFold<LLVM::BitcastOp>(vectorOf(element, width), value);
}

Value KernelWriter::multiplyAdd(Value a, Value b, Value c) {
  std::array operands = {a, b, c};
  broadcastAlike(operands);
  if (!isa<FloatType>(getElementTypeOrSelf(c)))
    return binary<arith::AddIOp>(binary<arith::MulIOp>(a, b), c);
  if (!machine.fuses(getElementTypeOrSelf(c).getIntOrFloatBitWidth()))
    return binary<arith::AddFOp>(binary<arith::MulFOp>(a, b), c);
  return math::FmaOp::create(ir, operands[0], operands[1], operands[2]);
}

Pointer KernelWriter::allocate(Type element, const Expr &count) {
  // The first line is for stageOnce.
  Expr offset = schedule.scratchBytes == 0 ? int64_t(kBufferAlignment) : schedule.scratchBytes;
  schedule.scratchBytes = offset + roundUp(count * bytesOf(element), int64_t(kBufferAlignment));
  return {advance({function.getArgument(kScratch), ir.getI8Type()}, offset).address, element};
}

Pointer KernelWriter::advance(Pointer pointer, const Expr &offset) {
  Expr simplified = domain.simplify(offset);
  // Accesses that differ by a constant then share a register.
  for (const Expr &part : {simplified - simplified.constantTerm(), Expr(simplified.constantTerm())})
    if (part != 0)
      pointer.address = addressesOf(pointer, valueOf(part));
  return pointer;
}

Value KernelWriter::addressesOf(Pointer pointer, Value index) {
  return LLVM::GEPOp::create(ir, vectorOf(pointer.address.getType(), widthOf(index)),
                             ir.getIntegerType(8 * bytesOf(pointer.element)), pointer.address,
                             ValueRange{index});
}

Pointer KernelWriter::orZeros(Pointer pointer, int64_t count, const Exprs &guards, Value padding) {
  Exprs open = domain.simplifyGuards(guards);
  if (open.empty())
    return pointer;
  if (!padding) {
    zeroBytes = std::max(zeroBytes, count * bytesOf(pointer.element));
    padding = LLVM::AddressOfOp::create(ir, pointer.address.getType(), kZeros);
  }
  return {LLVM::SelectOp::create(ir, holds(open), pointer.address, padding), pointer.element};
}

void KernelWriter::prefetchLanes(Pointer pointer, const Expr &offset) {
  Expr address = domain.simplify(offset);
  if (!isContiguous(address))
    return;
  for (int64_t n = 0; n < laneCount; n += int64_t(kBufferAlignment) / bytesOf(pointer.element))
    prefetchToL2(pointer, address - Expr::index(*lane) + n);
}

Value KernelWriter::assembly(StringRef text, StringRef constraints, TypeRange result,
                             ValueRange operands) {
  LLVM::InlineAsmOp::Properties properties;
  properties.asm_string = ir.getStringAttr(text);
  properties.constraints = ir.getStringAttr(constraints);
  properties.has_side_effects = ir.getUnitAttr();
  return LLVM::InlineAsmOp::create(ir, result, operands, properties).getRes();
}

Value KernelWriter::intrinsic(StringRef name, Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(ir, result, ir.getStringAttr("llvm." + name), operands)
      .getResult(0);
}

Value KernelWriter::pinned(Value value) {
  if (widthOf(value) > 1 && machine.isa != Isa::X86 && machine.isa != Isa::Neon)
    return value;
  const char *constraints = widthOf(value) == 1       ? "=r,0"
                            : machine.isa == Isa::X86 ? "=v,0"
                                                      : "=w,0";
  return assembly("", constraints, value.getType(), value);
}

void KernelWriter::fence() { assembly("", "~{memory}", {}, {}); }

bool KernelWriter::isUniform(const Expr &expr) {
  bool varies = lane && expr.usesIndex(*lane);
  expr.walk([&](const Atom &atom) {
    varies |= atom.kind == AtomKind::Operand && widthOf(valueOf(Expr(atom))) > 1;
  });
  return !varies;
}

bool KernelWriter::isContiguous(const Expr &offset) {
  return lane && isUniform(offset - Expr::index(*lane));
}

Value KernelWriter::fromStored(Value value, Type element) {
  if (!element.isInteger(1))
    return value;
  return binary<arith::CmpIOp>(value, constant(ir.getI8Type(), 0), arith::CmpIPredicate::ne);
}

Value KernelWriter::toStored(Value value) {
  if (!getElementTypeOrSelf(value).isInteger(1))
    return value;
  return arith::ExtUIOp::create(ir, vectorOf(ir.getI8Type(), widthOf(value)), value);
}

/// Weights that are folded at compile time lie in the model's file, at any alignment. That costs
/// nothing on the processors that the compiler itself runs on.
unsigned KernelWriter::alignmentOf(Type element) const {
  return machine.isa == Isa::X86 || machine.isa == Isa::Neon ? 1 : bytesOf(element);
}

Value KernelWriter::loadVector(Pointer pointer, const Expr &offset, int64_t width) {
  return fromStored(LLVM::LoadOp::create(ir, vectorOf(storedTypeOf(pointer.element), width),
                                         advance(pointer, offset).address,
                                         alignmentOf(pointer.element)),
                    pointer.element);
}

Value KernelWriter::loadUnaligned(Pointer pointer, Type type) {
  return LLVM::LoadOp::create(ir, type, pointer.address, 1);
}

void KernelWriter::storeVector(Value value, Pointer pointer, const Expr &offset) {
  Value stored = toStored(value);
  LLVM::StoreOp::create(ir, stored, advance(pointer, offset).address, bytesOf(pointer.element));
}

Value KernelWriter::load(Pointer pointer, const Expr &offset, const Exprs &guards) {
  Exprs open = domain.simplifyGuards(guards);
  if (neverHold(open))
    return constant(pointer.element, 0);
  Expr address = domain.simplify(offset);
  Exprs uniform, varying;
  for (const Expr &guard : open)
    (isUniform(guard) ? uniform : varying).push_back(guard);
  if (varying.empty() && isUniform(address))
    return loadVector(orZeros(advance(pointer, address), 1, open), 0, 1);

  Type type = vectorOf(storedTypeOf(pointer.element), laneCount);
  unsigned alignment = alignmentOf(pointer.element);
  Value zero = constant(storedTypeOf(pointer.element), 0, laneCount);
  if (isContiguous(address)) {
    // Uniform guards stay out of the mask. On AVX2, LLVM 22 loads lanes that are off if the mask
    // is a scalar's splat and a constant.
    Pointer first = orZeros(advance(pointer, address - Expr::index(*lane)), laneCount, uniform);
    if (varying.empty())
      return loadVector(first, 0, laneCount);
    Value mask = splat(holds(varying), laneCount);
    return fromStored(LLVM::MaskedLoadOp::create(ir, type, first.address, mask, zero, alignment),
                      pointer.element);
  }
  // Plain loads beat a gather instruction where the addresses need no vector arithmetic.
  std::optional<Expr> stride = address.strideOf(*lane);
  if (stride && open.empty() && isUniform(*stride) &&
      isUniform(address - *stride * Expr::index(*lane))) {
    Values elements;
    for (int64_t n = 0; n < laneCount; ++n)
      elements.push_back(loadVector(pointer, address.substitute(AtomKind::Index, *lane, n), 1));
    return vector::FromElementsOp::create(ir, vectorOf(pointer.element, laneCount), elements);
  }
  Value mask = splat(holds(open), laneCount);
  Value addresses = addressesOf(pointer, splat(valueOf(address), laneCount));
  return fromStored(
      LLVM::masked_gather::create(ir, type, addresses, mask, ValueRange{zero}, alignment),
      pointer.element);
}

void KernelWriter::store(Value value, Pointer pointer, const Expr &offset, const Exprs &guards) {
  Expr address = domain.simplify(offset);
  Exprs uniform, varying;
  for (const Expr &guard : domain.simplifyGuards(guards))
    (isUniform(guard) ? uniform : varying).push_back(guard);
  when(uniform, [&] {
    if (!lane)
      return storeVector(value, pointer, address);
    Value all = splat(value, laneCount);
    if (varying.empty() && isContiguous(address))
      return storeVector(all, pointer, address - Expr::index(*lane));
    Value stored = toStored(all), mask = splat(holds(varying), laneCount);
    Value addresses = addressesOf(pointer, splat(valueOf(address), laneCount));
    LLVM::masked_scatter::create(ir, stored, addresses, mask, bytesOf(pointer.element));
  });
}

void KernelWriter::prefetchToL2(Pointer pointer, const Expr &offset) {
  constexpr uint32_t kRead = 0, kSecondLevel = 2, kData = 1;
  if (!machine.isMicrocontroller)
    LLVM::Prefetch::create(ir, advance(pointer, offset).address, kRead, kSecondLevel, kData);
}

} // namespace tensmith::cpu
