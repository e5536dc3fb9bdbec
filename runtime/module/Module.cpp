#include "runtime/module/Module.h"

#include "format/Collective.h"
#include "format/KernelAbi.h"
#include "format/Opcodes.h"
#include "runtime/module/Verifier.h"

#include <cstring>

namespace tensmith::runtime {
namespace {

const char *nameOf(const schema::Dimension &dim, const schema::Signature &signature) {
  if (dim.symbol() >= 0)
    return signature.symbols()->Get(dim.symbol())->c_str();
  return dim.text() ? dim.text()->c_str() : nullptr;
}

bool isCollective(const schema::Import *import) {
  return import->name()->string_view().starts_with(Collective::kPrefix);
}

Status describe(const schema::Signature &metadata, Signature &signature) {
  signature.name = metadata.name()->c_str();
  signature.input_count = metadata.inputs()->size();
  signature.output_count = metadata.outputs()->size();
  signature.metadata = &metadata;
  size_t dimCount = 0;
  for (const auto *tensors : {metadata.inputs(), metadata.outputs()})
    for (const schema::TensorInfo *tensor : *tensors)
      dimCount += tensor->dims()->size();
  TENSMITH_TRY(signature.tensors.reserve(signature.input_count + signature.output_count));
  TENSMITH_TRY(signature.dims.reserve(dimCount));
  for (const auto *tensors : {metadata.inputs(), metadata.outputs()}) {
    for (const schema::TensorInfo *tensor : *tensors) {
      TENSMITH_TRY(signature.tensors.append(
          {tensor->name()->c_str(), static_cast<tensmith_type>(tensor->type()),
           tensor->dims()->size(), signature.dims.end(), tensor->donor()}));
      for (const schema::Dimension *dim : *tensor->dims())
        TENSMITH_TRY(signature.dims.append({dim->size(), nameOf(*dim, metadata)}));
    }
  }
  return {};
}

} // namespace

Status Module::load(std::span<const std::byte> bytes) {
  TENSMITH_TRY(verifyEnvelope(bytes));
  file = bytes;
  if (!isAligned(bytes.data(), kBufferAlignment)) {
    TENSMITH_TRY(alignedCopy.resize(bytes.size()));
    std::memcpy(alignedCopy.data(), bytes.data(), bytes.size());
    file = alignedCopy;
  }
  TENSMITH_TRY(verifyMetadata(file.subspan(sizeof(FileHeader), header().metadataBytes),
                              header().weightsBytes));
  return describeSignatures();
}

Status Module::load(const tensmith_static_module &linked) {
  file = {linked.data, linked.bytes};
  kernelTables = linked.kernels;
  TENSMITH_TRY(verifyVersion(header()));
  return describeSignatures();
}

Status Module::describeSignatures() {
  TENSMITH_TRY(signatureTable.resize(metadata().signatures()->size()));
  for (size_t i = 0; i < signatureTable.size(); ++i) {
    signatureTable[i].index = i;
    TENSMITH_TRY(describe(*metadata().signatures()->Get(i), signatureTable[i]));
  }
  return {};
}

const CpuKernel *Module::linkedKernels(const schema::Variant &variant) const {
  const auto &all = *metadata().variants();
  return kernelTables ? kernelTables[std::find(all.begin(), all.end(), &variant) - all.begin()]
                      : nullptr;
}

Status Module::findSignature(const char *name, const Signature *&found) const {
  if (!name)
    name = signatureTable.size() == 1 ? signatureTable[0].name : "main";
  for (const Signature &signature : signatureTable) {
    if (std::strcmp(signature.name, name) == 0) {
      found = &signature;
      return {};
    }
  }
  Message known;
  for (const Signature &signature : signatureTable)
    known.append("%s\"%s\"", signature.index ? ", " : "", signature.name);
  return Status::error(TENSMITH_NOT_FOUND, "no function \"%s\"; the module has %s", name,
                       signatureTable.size() ? known.str() : "none");
}

const char *Module::importName(size_t index) const {
  // A function may be a linked kernel for one target, and an import for another.
  const auto &variants = *metadata().variants();
  for (auto variant = variants.begin(); variant != variants.end(); ++variant) {
    for (const schema::Import *import : *variant->imports()) {
      auto hasIt = [&](const schema::Variant *other) {
        return std::any_of(other->imports()->begin(), other->imports()->end(), [&](auto *own) {
          return own->name()->string_view() == import->name()->string_view();
        });
      };
      if (!isCollective(import) && std::none_of(variants.begin(), variant, hasIt) && index-- == 0)
        return import->name()->c_str();
    }
  }
  return nullptr;
}

bool hasCollectives(const schema::Module &module) {
  return std::any_of(module.variants()->begin(), module.variants()->end(), [](auto *variant) {
    return std::any_of(variant->imports()->begin(), variant->imports()->end(), isCollective);
  });
}

bool Module::hasState() const {
  for (const schema::Variant *variant : *metadata().variants()) {
    for (const schema::Function *function : *variant->functions()) {
      std::span code(function->code()->data(), function->code()->size());
      for (auto next = decodeInstruction(code, 0); next; next = decodeInstruction(code, next->end))
        if (next->opcode == Opcode::GetGlobal)
          return true;
    }
  }
  return false;
}

Status Module::verifyWeights() const {
  for (const schema::Constant *constant : *metadata().constants()) {
    std::span stored = storedBytes(*constant);
    if (checksumOf(stored) != constant->checksum())
      return Status::error(TENSMITH_INVALID_MODULE,
                           "the module is corrupt: the weights at byte %td fail their checksum",
                           stored.data() - file.data());
  }
  return {};
}

} // namespace tensmith::runtime
