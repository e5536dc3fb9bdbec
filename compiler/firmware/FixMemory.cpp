#include "compiler/firmware/Steps.h"
#include "compiler/host/Host.h"
#include "runtime/base/Arena.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tensmith::firmware {

std::optional<uint64_t> fixMemory(ModuleOp host) {
  using runtime::Arena;
  // By a workspace's slot or a global's name. Scratch memory has the null key.
  llvm::MapVector<Attribute, std::vector<OpOperand *>> requests;
  DenseMap<Attribute, uint64_t> splats;
  host.walk([&](Operation *op) {
    if (auto workspace = dyn_cast<host::WorkspaceOp>(op))
      requests[workspace.getSlotAttr()].push_back(&workspace.getBytesMutable());
    else if (auto global = dyn_cast<host::GlobalOp>(op))
      requests[global.getNameAttr()].push_back(&global.getBytesMutable());
    else if (auto launch = dyn_cast<host::LaunchOp>(op))
      requests[Attribute()].push_back(&launch.getScratchBytesMutable());
    else if (auto constant = dyn_cast<host::ConstantOp>(op))
      if (auto value = dyn_cast<SplatElementsAttr>(constant.getValue()); value && value.size() > 1)
        splats[value] = value.size() * value.getRawData().size();
  });

  uint64_t total = 0;
  for (auto [value, bytes] : splats)
    total += Arena::footprint(bytes);
  for (auto &[key, operands] : requests) {
    int64_t most = 0;
    for (OpOperand *operand : operands) {
      std::optional<int64_t> bytes = getConstantIntValue(operand->get());
      if (!bytes)
        return std::nullopt;
      most = std::max(most, *bytes);
    }
    DenseMap<Region *, Value> constants;
    for (OpOperand *operand : operands) {
      Region *body = operand->getOwner()->getParentRegion();
      Value &constant = constants[body];
      if (OpBuilder ir(body); !constant)
        constant = arith::ConstantIntOp::create(ir, host.getLoc(), most, 64);
      operand->set(constant);
    }
    total += Arena::footprint(llvm::alignTo(most, kBufferAlignment));
  }
  return total;
}

} // namespace tensmith::firmware
