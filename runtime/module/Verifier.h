// Everything that is checked when a module loads. Past these checks the runtime trusts every
// offset, ordinal and register in it. Native kernels are trusted from the start.
#pragma once

#include "format/FileHeader.h"
#include "format/Module_generated.h"
#include "runtime/base/Status.h"

#include <cstddef>
#include <span>

namespace tensmith::runtime {

Status verifyVersion(const FileHeader &header);

/// Checks a whole file's magic, version, size and checksum. It may have any alignment.
Status verifyEnvelope(std::span<const std::byte> file);

/// Checks the FlatBuffer, its signatures and constants, and each variant.
Status verifyMetadata(std::span<const std::byte> metadata, uint64_t weightsBytes);

/// Checks that a function's code is whole instructions whose operands exist, that calls and returns
/// pass the right number of values, and that control cannot leave it other than by a return.
Status verifyBytecode(const schema::Module &module, const schema::Variant &variant,
                      const schema::Function &function);

} // namespace tensmith::runtime
