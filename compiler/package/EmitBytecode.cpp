// Each SSA value gets a register of its own, and a block's arguments are filled by moves before the
// jump to it. An i1 is held as 0 or 1.

#include "compiler/package/EmitBytecode.h"

#include "compiler/host/Host.h"
#include "format/BytecodeWriter.h"
#include "format/ElementType.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/TypeSwitch.h"

#include <fmt/format.h>

using namespace mlir;

namespace tensmith::package {
namespace {

using Label = BytecodeWriter::Label;

[[noreturn]] void refuse(Operation *op, std::string_view reason) {
  throw CompileError(fmt::format("internal error: cannot package {}: {}",
                                 op->getName().getStringRef().str(), reason));
}

bool isBuffer(Type type) { return isa<host::BufferType>(type); }

std::unique_ptr<schema::Counts> countsOf(TypeRange types) {
  size_t buffers = llvm::count_if(types, isBuffer);
  return std::make_unique<schema::Counts>(types.size() - buffers, buffers);
}

template <typename Callee>
std::unique_ptr<Callee> declare(func::FuncOp function) {
  auto callee = std::make_unique<Callee>();
  callee->name = function.getName();
  callee->arguments = countsOf(function.getArgumentTypes());
  callee->results = countsOf(function.getResultTypes());
  return callee;
}

ElementType elementTypeOf(IntegerType type) {
  if (type.getWidth() == 1)
    return ElementType::Bool;
  ElementKind kind = type.isUnsigned() ? ElementKind::Unsigned : ElementKind::Signed;
  const auto *info = llvm::find_if(kElementTypes, [&](const ElementTypeInfo &candidate) {
    return candidate.kind == kind && candidate.storageBytes * 8u == type.getWidth();
  });
  return static_cast<ElementType>(info - kElementTypes);
}

/// What the functions of one variant share.
struct Tables {
  struct Callee {
    bool isImport;
    uint32_t ordinal;
  };

  schema::VariantT &variant;
  WeightsSection &weights;
  llvm::StringMap<Callee> callees;
  llvm::StringMap<uint32_t> strings;
  /// Slots are renumbered densely. Those of globals have keys from 2^32 on.
  llvm::DenseMap<uint64_t, uint32_t> slots{};
  llvm::DenseMap<Attribute, uint32_t> externals{};

  uint32_t intern(StringRef text) {
    auto [entry, isNew] = strings.try_emplace(text, variant.strings.size());
    if (isNew)
      variant.strings.push_back(text.str());
    return entry->second;
  }
};

class FunctionEmitter {
public:
  explicit FunctionEmitter(Tables &tables) : tables(tables) {}

  std::unique_ptr<schema::FunctionT> emitFunction(func::FuncOp function) && {
    // Arguments take the first registers.
    for (Value argument : function.getArguments())
      reg(argument);
    for (Block &block : function.getBody())
      labels[&block] = writer.newLabel();
    for (Block &block : function.getBody()) {
      writer.bind(labels[&block]);
      for (Operation &op : block)
        emitOp(&op);
    }
    auto emitted = declare<schema::FunctionT>(function);
    emitted->registers = std::make_unique<schema::Counts>(intCount, bufferCount);
    emitted->code = std::move(writer).finish();
    return emitted;
  }

private:
  using enum Opcode;

  uint32_t newRegister(Type type) { return isBuffer(type) ? bufferCount++ : intCount++; }

  uint32_t reg(Value value) {
    auto [entry, isNew] = registers.try_emplace(value);
    if (isNew) {
      Type type = value.getType();
      if (!isBuffer(type) && !type.isInteger(64) && !type.isInteger(1))
        refuse(value.getDefiningOp() ? value.getDefiningOp()
                                     : value.getParentBlock()->getParentOp(),
               "values must be i64, i1 or buffers");
      entry->second = newRegister(type);
    }
    return entry->second;
  }

  std::vector<uint32_t> registersOf(ValueRange values, bool wantBuffers) {
    std::vector<uint32_t> list;
    for (Value value : values)
      if (isBuffer(value.getType()) == wantBuffers)
        list.push_back(reg(value));
    return list;
  }
  std::vector<uint32_t> ints(ValueRange values) { return registersOf(values, false); }
  std::vector<uint32_t> buffers(ValueRange values) { return registersOf(values, true); }

  template <Opcode opcode>
  void binary(Operation *op, bool swap = false) {
    writer.emit<opcode>(
        {reg(op->getResult(0)), reg(op->getOperand(swap)), reg(op->getOperand(!swap))});
  }

  /// For ops that would go wrong on an i1 held as 0 or 1: as a signed number, true is -1.
  template <Opcode opcode>
  void arithmetic(Operation *op, bool swap = false) {
    if (!op->getOperand(0).getType().isInteger(64))
      refuse(op, "operands must be i64");
    binary<opcode>(op, swap);
  }

  void emitOp(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](arith::AddIOp) { arithmetic<Add>(op); })
        .Case([&](arith::SubIOp) { arithmetic<Sub>(op); })
        .Case([&](arith::MulIOp) { arithmetic<Mul>(op); })
        .Case([&](arith::DivSIOp) { arithmetic<Div>(op); })
        .Case([&](arith::FloorDivSIOp) { arithmetic<FloorDiv>(op); })
        .Case([&](arith::RemSIOp) { arithmetic<Rem>(op); })
        .Case([&](arith::MinSIOp) { arithmetic<Min>(op); })
        .Case([&](arith::MaxSIOp) { arithmetic<Max>(op); })
        .Case([&](arith::AndIOp) { binary<And>(op); })
        .Case([&](arith::OrIOp) { binary<Or>(op); })
        .Case([&](arith::XOrIOp) { binary<Xor>(op); })
        .Case<arith::ConstantOp, arith::ExtUIOp, arith::CmpIOp, arith::SelectOp, cf::BranchOp,
              cf::CondBranchOp, func::CallOp, func::ReturnOp, host::ConstantOp, host::WorkspaceOp,
              host::GlobalOp, host::ResultOp, host::LaunchOp, host::CopyOp, host::LoadOp,
              host::CheckOp>([&](auto typed) { emit(typed); })
        .Default([&](Operation *) { refuse(op, "the VM has no such instruction"); });
  }

  void emit(arith::ConstantOp op) {
    uint32_t target = reg(op);
    APInt value = cast<IntegerAttr>(op.getValue()).getValue();
    writer.emit<Set>({target, static_cast<int64_t>(value.getZExtValue())});
  }

  void emit(arith::ExtUIOp op) { writer.emit<Move>({reg(op), reg(op.getIn())}); }

  void emit(arith::CmpIOp op) {
    using enum arith::CmpIPredicate;
    switch (arith::CmpIPredicate predicate = op.getPredicate()) {
    case eq:
      return binary<Eq>(op);
    case ne:
      return binary<Ne>(op);
    case slt:
    case sgt:
      return arithmetic<Lt>(op, predicate == sgt);
    case sle:
    case sge:
      return arithmetic<Le>(op, predicate == sge);
    case ult:
    case ugt:
      return binary<LtUnsigned>(op, predicate == ugt);
    case ule:
    case uge:
      return binary<LeUnsigned>(op, predicate == uge);
    }
  }

  void emit(arith::SelectOp op) {
    BytecodeWriter::Operands<Select> operands = {reg(op), reg(op.getCondition()),
                                                 reg(op.getTrueValue()), reg(op.getFalseValue())};
    isBuffer(op.getType()) ? writer.emit<SelectBuffer>(operands) : writer.emit<Select>(operands);
  }

  void move(Type type, uint32_t target, uint32_t source) {
    isBuffer(type) ? writer.emit<MoveBuffer>({target, source})
                   : writer.emit<Move>({target, source});
  }

  void jump(Block *target, ValueRange values) {
    // The moves must act as one, so a loop's own arguments are saved before any is overwritten.
    SmallVector<uint32_t> sources;
    for (Value value : values) {
      sources.push_back(reg(value));
      if (isa<BlockArgument>(value) && value.getParentBlock() == target) {
        sources.back() = newRegister(value.getType());
        move(value.getType(), sources.back(), reg(value));
      }
    }
    for (auto [argument, source] : llvm::zip_equal(target->getArguments(), sources))
      move(argument.getType(), reg(argument), source);
    writer.emit<Jump>({labels[target]});
  }

  void emit(cf::BranchOp op) { jump(op.getDest(), op.getDestOperands()); }

  void emit(cf::CondBranchOp op) {
    Label otherwise = writer.newLabel();
    writer.emit<JumpIfZero>({reg(op.getCondition()), otherwise});
    jump(op.getTrueDest(), op.getTrueDestOperands());
    writer.bind(otherwise);
    jump(op.getFalseDest(), op.getFalseDestOperands());
  }

  void emit(func::CallOp op) {
    Tables::Callee callee = tables.callees.at(op.getCallee());
    BytecodeWriter::Operands<Call> operands = {ints(op.getResults()), buffers(op.getResults()),
                                               callee.ordinal, ints(op.getOperands()),
                                               buffers(op.getOperands())};
    callee.isImport ? writer.emit<CallImport>(operands) : writer.emit<Call>(operands);
  }

  void emit(func::ReturnOp op) {
    writer.emit<Return>({ints(op.getOperands()), buffers(op.getOperands())});
  }

  void emit(host::ConstantOp op) {
    ElementsAttr value = op.getValue();
    if (auto external = tables.externals.find(value); external != tables.externals.end())
      return writer.emit<GetWeight>({reg(op), external->second});
    uint64_t bytes = value.getNumElements() * (value.getElementType().getIntOrFloatBitWidth() / 8);
    ArrayRef<char> stored;
    if (auto dense = dyn_cast<DenseElementsAttr>(value)) {
      stored = dense.getRawData().take_front(bytes); // One element, for a splat.
    } else {
      stored = cast<DenseResourceElementsAttr>(value).getData();
      if (stored.size() != bytes)
        refuse(op, "its resource is missing or has the wrong size");
    }
    uint32_t ordinal = tables.weights.add(std::as_bytes(std::span(stored)), bytes);
    writer.emit<GetConstant>({reg(op), ordinal});
  }

  void emit(host::WorkspaceOp op) {
    uint32_t slot = tables.slots.try_emplace(op.getSlot(), tables.slots.size()).first->second;
    writer.emit<GetWorkspace>({reg(op), slot, reg(op.getBytes())});
  }

  void emit(host::GlobalOp op) {
    uint64_t key = (uint64_t{1} << 32) + tables.intern(op.getName());
    uint32_t slot = tables.slots.try_emplace(key, tables.slots.size()).first->second;
    writer.emit<GetGlobal>({reg(op), slot, reg(op.getBytes())});
  }

  void emit(host::ResultOp op) {
    uint32_t index = op.getIndex();
    writer.emit<GetResult>({reg(op), index, ints(op.getDims())});
  }

  void emit(host::LaunchOp op) {
    uint32_t kernel = op.getKernel();
    if (kernel >= tables.variant.kernels.size())
      refuse(op, "its kernel has no name");
    writer.emit<Launch>({kernel, reg(op.getTasks()), reg(op.getScratchBytes()),
                         buffers(op.getBuffers()), ints(op.getOffsets()), ints(op.getScalars()),
                         tables.intern(op.getLabel()), reg(op.getFlops()), reg(op.getBytes())});
  }

  void emit(host::CopyOp op) {
    writer.emit<Copy>({reg(op.getTarget()), reg(op.getTargetOffset()), reg(op.getSource()),
                       reg(op.getSourceOffset()), reg(op.getBytes())});
  }

  void emit(host::LoadOp op) {
    auto type = static_cast<uint32_t>(elementTypeOf(cast<IntegerType>(op.getElementType())));
    writer.emit<Load>({reg(op), type, reg(op.getBuffer()), reg(op.getOffset())});
  }

  void emit(host::CheckOp op) {
    writer.emit<Check>(
        {reg(op.getCondition()), tables.intern(op.getMessage()), ints(op.getValues())});
  }

  Tables &tables;
  BytecodeWriter writer;
  llvm::DenseMap<Value, uint32_t> registers;
  llvm::DenseMap<Block *, Label> labels;
  uint32_t intCount = 0;
  uint32_t bufferCount = 0;
};

} // namespace

void emitBytecode(ModuleOp host, const ExternalWeights &external, schema::VariantT &variant,
                  WeightsSection &weights) {
  Tables tables{variant, weights};
  for (auto [ordinal, weight] : llvm::enumerate(external.weights))
    tables.externals[weight.value] = ordinal;
  SmallVector<func::FuncOp> definitions;
  for (auto function : host.getOps<func::FuncOp>()) {
    bool isImport = function.isExternal();
    uint32_t ordinal = isImport ? variant.imports.size() : definitions.size();
    tables.callees[function.getName()] = {isImport, ordinal};
    if (isImport)
      variant.imports.push_back(declare<schema::ImportT>(function));
    else
      definitions.push_back(function);
  }
  for (func::FuncOp function : definitions)
    variant.functions.push_back(FunctionEmitter(tables).emitFunction(function));
  variant.workspace_count = tables.slots.size();
}

} // namespace tensmith::package
