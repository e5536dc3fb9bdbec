#include "compiler/target/vulkan/ShaderWriter.h"

#include "compiler/codegen/gpu/Templates.h"
#include "format/ShaderAbi.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

using namespace mlir;

namespace tensmith::vulkan {
namespace {

using gpu::kShared;
using spirv::Decoration, spirv::MemoryAccess, spirv::MemorySemantics, spirv::Scope,
    spirv::StorageClass;

int64_t sizeOf(Type unit) {
  auto vector = dyn_cast<VectorType>(unit);
  return vector ? vector.getNumElements() * gpu::kWordBytes : bytesOf(unit);
}

class ShaderWriter final : public gpu::Primitives {
public:
  ShaderWriter(ImplicitLocOpBuilder &ir, const Kernel &kernel, const Environment &environment,
               bool bindsByAddress, TranslatedKernel &result)
      : ir(ir), environment(environment), bindsByAddress(bindsByAddress), result(result),
        i32(ir.getI32Type()), quad(VectorType::get(4, i32)) {
    func::FuncOp source = kernel.function;
    for (Value argument : source.getArguments().drop_back(kernel.rowBuffers))
      writes.push_back(llvm::any_of(argument.getUsers(), llvm::IsaPred<graph::WriteOp>));
    module =
        spirv::ModuleOp::create(ir,
                                bindsByAddress ? spirv::AddressingModel::PhysicalStorageBuffer64
                                               : spirv::AddressingModel::Logical,
                                spirv::MemoryModel::GLSL450);
    ir.setInsertionPointToEnd(module.getBody());
    function = spirv::FuncOp::create(ir, source.getName(), ir.getFunctionType({}, {}));
    ir.setInsertionPointToEnd(function.addEntryBlock());

    SmallVector<Type> members(bindsByAddress,
                              arrayIn(StorageClass::PhysicalStorageBuffer, addressType(), 8, {}));
    members.append(kernel.symbols.size(), i32);
    SmallVector<spirv::StructType::OffsetInfo> offsets;
    for (size_t n = 0; n < members.size(); ++n)
      offsets.push_back(4 * (n + (bindsByAddress && n > 0)));
    if (!members.empty())
      constants =
          declare("constants", spirv::PointerType::get(spirv::StructType::get(members, offsets),
                                                       StorageClass::PushConstant));
  }

  void finish() {
    spirv::ReturnOp::create(ir);
    if (shared)
      sizeSharedMemory();
    if (result.usesMatrices)
      useVulkanMemoryModel();
    ir.setInsertionPointToEnd(module.getBody());
    spirv::EntryPointOp::create(ir, spirv::ExecutionModel::GLCompute, function, builtins);
    spirv::ExecutionModeOp::create(ir, function, spirv::ExecutionMode::LocalSize,
                                   {int32_t(result.resources.threads), 1, 1});
  }

  Value threadId() override { return component(builtin(spirv::BuiltIn::LocalInvocationId), 0); }

  Value groupId() override {
    Value id = builtin(spirv::BuiltIn::WorkgroupId);
    Value row = arith::MulIOp::create(ir, component(id, 1), number(kGridWidth));
    return arith::AddIOp::create(ir, row, component(id, 0));
  }

  bool launchesExactly(int64_t groups) const override {
    return groups <= kGridWidth || groups % kGridWidth == 0;
  }

  Value constant(unsigned n) override { return pushed(n + bindsByAddress); }

  Value load(int memory, Value index, Type unit) override {
    if (memory != kShared || sizeOf(unit) != 2 * gpu::kWordBytes)
      return spirv::LoadOp::create(ir, pointerTo(memory, index, unit), accessOf(memory),
                                   alignmentOf(memory, unit));
    Values words;
    for (Value word : pairAt(index))
      words.push_back(load(memory, word, i32));
    return vector::FromElementsOp::create(ir, unit, words);
  }

  void store(int memory, Value index, Value unit) override {
    Type type = unit.getType();
    if (memory != kShared || sizeOf(type) != 2 * gpu::kWordBytes) {
      spirv::StoreOp::create(ir, pointerTo(memory, index, type), unit, accessOf(memory),
                             alignmentOf(memory, type));
      return;
    }
    for (auto [n, word] : llvm::enumerate(pairAt(index)))
      store(memory, word, component(unit, int64_t(n)));
  }

  void storeNarrow(int buffer, Value index, Value word, int64_t bytes) override {
    // An address may not be cast to a narrow type that a device can only store.
    if (!bindsByAddress && (bytes == 1 ? environment.hasStorage8 : environment.hasStorage16))
      return store(buffer, index,
                   spirv::UConvertOp::create(ir, ir.getIntegerType(8 * bytes), word));
    // Other threads may be writing the rest of the word.
    Value perWord = number(gpu::kWordBytes / bytes);
    Value shift =
        arith::MulIOp::create(ir, arith::RemUIOp::create(ir, index, perWord), number(8 * bytes));
    Value pointer = pointerTo(buffer, arith::DivUIOp::create(ir, index, perWord), i32);
    Value mask = arith::ShLIOp::create(ir, number((1 << 8 * bytes) - 1), shift);
    spirv::AtomicAndOp::create(ir, pointer, Scope::Device, MemorySemantics::None,
                               arith::XOrIOp::create(ir, mask, number(-1)));
    spirv::AtomicOrOp::create(ir, pointer, Scope::Device, MemorySemantics::None,
                              arith::ShLIOp::create(ir, word, shift));
  }

  void makeCoherent(int buffer) override {
    coherent.insert(buffer);
    if (buffer == std::ssize(writes))
      writes.push_back(true);
  }

  Value bitcast(Value value, Type type) override {
    return spirv::BitcastOp::create(ir, type, value);
  }

  void barrier() override {
    MemorySemantics semantics = MemorySemantics::AcquireRelease | MemorySemantics::WorkgroupMemory;
    spirv::ControlBarrierOp::create(ir, Scope::Workgroup, Scope::Workgroup,
                                    coherent.empty() ? semantics
                                                     : semantics | MemorySemantics::UniformMemory);
  }

  Value shuffle(Value word, int64_t mask) override {
    result.usesSubgroups = true;
    return spirv::GroupNonUniformShuffleXorOp::create(ir, Scope::Subgroup, word, number(mask));
  }

  Value zeroMatrix() override {
    Value zero = arith::ConstantOp::create(ir, ir.getF32FloatAttr(0));
    return spirv::CompositeConstructOp::create(ir, matrixType(gpu::MatrixRole::Sum), zero);
  }

  Value loadMatrix(gpu::MatrixRole role, Type, Value start, int64_t pitch,
                   bool isRowMajor) override {
    using enum spirv::CooperativeMatrixLayoutKHR;
    return spirv::KHRCooperativeMatrixLoadOp::create(
        ir, matrixType(role), pointerTo(kShared, start, quad), isRowMajor ? RowMajor : ColumnMajor,
        number(pitch), nullptr, nullptr);
  }

  Value multiplyMatrices(Type, Value left, Value right, Value sum) override {
    return spirv::KHRCooperativeMatrixMulAddOp::create(ir, left, right, sum);
  }

  void storeMatrix(Value sum, Value start, int64_t pitch) override {
    spirv::KHRCooperativeMatrixStoreOp::create(ir, pointerTo(kShared, start, quad), sum,
                                               spirv::CooperativeMatrixLayoutKHR::RowMajor,
                                               number(pitch), nullptr, nullptr);
  }

private:
  Value number(int64_t value) { return arith::ConstantIntOp::create(ir, value, 32); }
  Value component(Value vector, int64_t n) { return vector::ExtractOp::create(ir, vector, n); }
  Value chain(Value base, ValueRange indices) {
    return spirv::AccessChainOp::create(ir, base, indices);
  }
  Value addressOf(spirv::GlobalVariableOp variable) {
    return spirv::AddressOfOp::create(ir, variable);
  }

  Values pairAt(Value index) {
    Value first = arith::AddIOp::create(ir, index, index);
    return {first, arith::AddIOp::create(ir, first, number(1))};
  }

  spirv::GlobalVariableOp declare(const std::string &name, Type type) {
    OpBuilder before(function);
    return spirv::GlobalVariableOp::create(before, ir.getLoc(), type, name, FlatSymbolRefAttr());
  }

  Value builtin(spirv::BuiltIn which) {
    OpBuilder before(function);
    auto variable = spirv::GlobalVariableOp::create(
        before, ir.getLoc(), spirv::PointerType::get(VectorType::get(3, i32), StorageClass::Input),
        stringifyBuiltIn(which), which);
    builtins.push_back(SymbolRefAttr::get(variable));
    return spirv::LoadOp::create(ir, addressOf(variable));
  }

  Value pushed(unsigned member) {
    Value index = spirv::ConstantOp::create(ir, i32, ir.getI32IntegerAttr(int32_t(member)));
    return spirv::LoadOp::create(ir, chain(addressOf(constants), index));
  }

  Type arrayIn(StorageClass storage, Type unit, int64_t stride, ArrayRef<Decoration> decorations) {
    SmallVector<spirv::StructType::MemberDecorationInfo> members;
    for (Decoration decoration : decorations)
      members.emplace_back(0, decoration, ir.getUnitAttr());
    return spirv::PointerType::get(
        spirv::StructType::get({spirv::RuntimeArrayType::get(unit, stride)}, {0}, members),
        storage);
  }

  Type addressType() {
    return arrayIn(StorageClass::PhysicalStorageBuffer, i32, gpu::kWordBytes, {});
  }

  MemoryAccess flagsOf(int memory) const {
    return coherent.contains(memory) ? MemoryAccess::Aligned | MemoryAccess::Volatile
                                     : MemoryAccess::Aligned;
  }
  spirv::MemoryAccessAttr accessOf(int memory) {
    return bindsByAddress && memory != kShared
               ? ir.getAttr<spirv::MemoryAccessAttr>(flagsOf(memory))
               : nullptr;
  }
  IntegerAttr alignmentOf(int memory, Type unit) {
    return accessOf(memory) ? ir.getI32IntegerAttr(int32_t(sizeOf(unit))) : nullptr;
  }

  /// A buffer as an array of `unit`. Each width of access has a view of its own.
  Value viewOf(int buffer, Type unit) {
    Value &view = views[{buffer, unit}];
    if (view)
      return view;
    OpBuilder::InsertionGuard position(ir);
    ir.setInsertionPointToStart(&function.front());
    if (bindsByAddress) {
      Value zero = spirv::ConstantOp::getZero(i32, ir.getLoc(), ir);
      view = spirv::LoadOp::create(ir, chain(pushed(0), {zero, number(buffer)}),
                                   ir.getAttr<spirv::MemoryAccessAttr>(MemoryAccess::Aligned),
                                   ir.getI32IntegerAttr(8));
      Type type = arrayIn(StorageClass::PhysicalStorageBuffer, unit, sizeOf(unit), {});
      return view = type == view.getType() ? view : bitcast(view, type);
    }
    SmallVector<Decoration> decorations;
    if (!writes[buffer] || coherent.contains(buffer))
      decorations.push_back(writes[buffer] ? Decoration::Coherent : Decoration::NonWritable);
    spirv::GlobalVariableOp variable =
        declare(fmt::format("buffer{}_by{}", buffer, sizeOf(unit)),
                arrayIn(StorageClass::StorageBuffer, unit, sizeOf(unit), decorations));
    variable.setDescriptorSet(0);
    variable.setBinding(buffer);
    if (coherent.contains(buffer))
      variable->setAttr("aliased", ir.getUnitAttr());
    return view = addressOf(variable);
  }

  Type sharedType(int64_t bytes) const {
    return spirv::PointerType::get(spirv::ArrayType::get(quad, bytes / gpu::kQuadBytes),
                                   StorageClass::Workgroup);
  }

  Value pointerTo(int memory, Value index, Type unit) {
    if (memory != kShared) {
      Value view = viewOf(memory, unit);
      return chain(view, {spirv::ConstantOp::getZero(i32, ir.getLoc(), ir), index});
    }
    if (!shared) {
      OpBuilder::InsertionGuard position(ir);
      ir.setInsertionPointToStart(&function.front());
      sharedVariable = declare("shared", sharedType(gpu::kQuadBytes));
      shared = addressOf(sharedVariable);
    }
    if (unit == quad)
      return chain(shared, index);
    return chain(shared, {arith::ShRUIOp::create(ir, index, number(2)),
                          arith::AndIOp::create(ir, index, number(3))});
  }

  void sizeSharedMemory() {
    shared.setType(sharedType(result.resources.sharedBytes));
    sharedVariable.setType(shared.getType());
  }

  Type matrixType(gpu::MatrixRole role) {
    using enum spirv::CooperativeMatrixUseKHR;
    result.usesMatrices = result.usesSubgroups = true;
    auto [rows, columns, depth] = *environment.machine.matrix;
    if (role == gpu::MatrixRole::Sum)
      return spirv::CooperativeMatrixType::get(ir.getF32Type(), rows, columns, Scope::Subgroup,
                                               MatrixAcc);
    bool isLeft = role == gpu::MatrixRole::Left;
    return spirv::CooperativeMatrixType::get(ir.getF16Type(), isLeft ? rows : depth,
                                             isLeft ? depth : columns, Scope::Subgroup,
                                             isLeft ? MatrixA : MatrixB);
  }

  /// Cooperative matrices demand it. Its barriers order only the accesses that are marked.
  void useVulkanMemoryModel() {
    module.setMemoryModel(spirv::MemoryModel::Vulkan);
    function.walk([&](Operation *op) {
      auto pointer = op->getNumOperands() > 0
                         ? dyn_cast<spirv::PointerType>(op->getOperand(0).getType())
                         : nullptr;
      bool isShared = pointer && pointer.getStorageClass() == StorageClass::Workgroup;
      llvm::TypeSwitch<Operation *>(op)
          .Case([&](spirv::ControlBarrierOp barrier) {
            barrier.setMemorySemantics(barrier.getMemorySemantics() |
                                       MemorySemantics::MakeAvailable |
                                       MemorySemantics::MakeVisible);
          })
          .Case<spirv::LoadOp, spirv::StoreOp>([&](auto access) {
            if (isShared)
              access.setMemoryAccess(MemoryAccess::NonPrivatePointer);
          })
          .Case<spirv::KHRCooperativeMatrixLoadOp, spirv::KHRCooperativeMatrixStoreOp>(
              [](auto access) { access.setMemoryOperand(MemoryAccess::NonPrivatePointer); })
          .Case<spirv::AtomicAndOp, spirv::AtomicOrOp>(
              [](auto atomic) { atomic.setMemoryScope(Scope::QueueFamily); });
    });
  }

  ImplicitLocOpBuilder &ir;
  const Environment &environment;
  bool bindsByAddress;
  TranslatedKernel &result;
  Type i32, quad;
  spirv::ModuleOp module;
  spirv::FuncOp function;
  spirv::GlobalVariableOp constants, sharedVariable;
  Value shared;
  SmallVector<Attribute> builtins;
  DenseMap<std::pair<int, Type>, Value> views;
  /// For each binding.
  std::vector<bool> writes;
  DenseSet<int> coherent;
};

} // namespace

TranslatedKernel translateKernel(const Kernel &kernel, const Environment &environment,
                                 bool bindsByAddress) {
  Location location = kernel.function->getLoc();
  location.getContext()->loadDialect<spirv::SPIRVDialect>();
  TranslatedKernel result{ModuleOp::create(location)};
  auto ir = ImplicitLocOpBuilder::atBlockEnd(location, result.module->getBody());
  ShaderWriter writer(ir, kernel, environment, bindsByAddress, result);
  result.resources = gpu::emitKernel(ir, kernel, environment.machine, writer);
  writer.finish();
  return result;
}

} // namespace tensmith::vulkan
