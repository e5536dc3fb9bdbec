// A verified module. It is read in place and never changes, so threads may share it.
#pragma once

#include "format/FileHeader.h"
#include "format/Module_generated.h"
#include "format/StaticModule.h"
#include "runtime/base/Memory.h"

#include <span>

namespace tensmith::runtime {

/// A signature in the C API's form, which leads back to the rest.
struct Signature : tensmith_function {
  size_t index;
  const schema::Signature *metadata;
  Array<tensmith_tensor_info> tensors;
  Array<tensmith_dim> dims;

  std::span<const tensmith_tensor_info> inputs() const { return {tensors.data(), input_count}; }
  std::span<const tensmith_tensor_info> outputs() const {
    return {tensors.data() + input_count, output_count};
  }
};

class Module : public Allocated {
public:
  /// Verifies `bytes` and borrows them, or copies them if they are not aligned. Call it once.
  Status load(std::span<const std::byte> bytes);
  /// It is part of the program, and trusted as the program's code is. So firmware links no
  /// verifier.
  Status load(const tensmith_static_module &linked);

  std::span<const std::byte> bytes() const { return file; }
  const FileHeader &header() const { return *reinterpret_cast<const FileHeader *>(file.data()); }
  const schema::Module &metadata() const {
    return *schema::GetModule(file.data() + sizeof(FileHeader));
  }
  std::span<const Signature> signatures() const { return signatureTable; }
  Status findSignature(const char *name, const Signature *&found) const;
  /// Of those that the embedder supplies. Null past the last.
  const char *importName(size_t index) const;
  bool hasState() const;
  /// By ordinal. Null unless the module came from a static object.
  const CpuKernel *linkedKernels(const schema::Variant &variant) const;

  /// What the file holds of a constant: all of it, or the pattern of a splat.
  std::span<const std::byte> storedBytes(const schema::Constant &constant) const {
    return file.last(header().weightsBytes).subspan(constant.offset(), constant.stored_bytes());
  }

  /// Reads every weight and compares its checksum, which loading does not do.
  Status verifyWeights() const;

private:
  Status describeSignatures();

  std::span<const std::byte> file;
  Array<std::byte> alignedCopy;
  Array<Signature> signatureTable;
  const CpuKernel *const *kernelTables = nullptr;
};

/// Whether it imports a Collective.
bool hasCollectives(const schema::Module &module);

/// The module behind a handle of the C API.
const Module &moduleOf(const tensmith_module *handle);

} // namespace tensmith::runtime
