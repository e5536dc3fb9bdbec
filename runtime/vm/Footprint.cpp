// Sizes are this machine's, which are the largest of any. Freed memory counts as lost.

#include "runtime/vm/Footprint.h"

#include "format/Opcodes.h"
#include "runtime/base/Arena.h"
#include "runtime/vm/Context.h"

namespace tensmith::runtime {
namespace {

/// The devices' and the loaders' small objects, and a failure's message at two stages.
constexpr uint64_t kFixedBytes = 1280;

/// Of an Array that is sized once.
template <typename T>
uint64_t sized(uint64_t count) {
  return count ? Arena::footprint(count * sizeof(T)) : 0;
}

/// Of one that grows in any steps up to `count`. Each step adds at least half.
template <typename T>
uint64_t grown(uint64_t count) {
  uint64_t bytes = 0;
  for (count += count / 2; count > 0; count = std::min(count - 1, (2 * count + 1) / 3))
    bytes += sized<T>(count);
  return bytes;
}

uint64_t signatureBytes(const schema::Signature &signature) {
  uint64_t inputs = signature.inputs()->size(), outputs = signature.outputs()->size(), dims = 0;
  for (const auto *tensors : {signature.inputs(), signature.outputs()})
    for (const schema::TensorInfo *tensor : *tensors)
      dims += tensor->dims()->size();
  uint64_t described = sized<tensmith_tensor_info>(inputs + outputs) + sized<tensmith_dim>(dims);
  uint64_t bound = sized<bool>(outputs) + sized<int64_t>(dims) + sized<Buffer>(inputs) +
                   sized<int64_t>(signature.symbols()->size());
  // Arguments keeps its tables from call to call, and may outgrow them by half.
  return described + bound + bound / 2;
}

uint64_t codeBytes(const schema::Variant &variant) {
  uint64_t registers = 0, longestList = 0;
  for (const schema::Function *function : *variant.functions()) {
    registers += sized<int64_t>(function->registers()->ints()) +
                 sized<Buffer>(function->registers()->buffers());
    std::span code(function->code()->data(), function->code()->size());
    for (auto next = decodeInstruction(code, 0); next; next = decodeInstruction(code, next->end))
      for (std::span operand : next->operands)
        longestList = std::max<uint64_t>(longestList, operand.size());
  }
  if (variant.functions()->size() > 1)
    registers += registers / 2;
  uint64_t operands =
      grown<void *>(longestList) + grown<int64_t>(longestList) + 2 * grown<Buffer>(longestList);
  if (variant.imports()->size() > 0)
    operands += operands + grown<tensmith_import>(variant.imports()->size()) +
                grown<tensmith_tensor>(longestList) + 2 * grown<tensmith_output>(longestList);
  return sized<Context::Frame>(1) + registers + operands;
}

} // namespace

uint64_t bookkeepingBytes(const schema::Module &module, const schema::Variant &variant) {
  uint64_t constants = module.constants()->size();
  uint64_t bytes = kFixedBytes + sized<Module>(1) + sized<Context>(1) + codeBytes(variant) +
                   sized<Signature>(module.signatures()->size()) +
                   sized<Array<std::byte>>(constants) + sized<Buffer>(constants) +
                   sized<Buffer>(2 * variant.workspace_count());
  for (const schema::Signature *signature : *module.signatures())
    bytes += signatureBytes(*signature);
  return bytes;
}

} // namespace tensmith::runtime
