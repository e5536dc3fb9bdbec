#include "runtime/module/Verifier.h"

#include "format/ElementType.h"
#include "format/KernelAbi.h"
#include "runtime/base/Memory.h"

#include <cinttypes>
#include <cstring>
#include <string_view>

namespace tensmith::runtime {
namespace {

constexpr tensmith_code kInvalid = TENSMITH_INVALID_MODULE;

/// What people most often have in place of a module, by its first bytes.
constexpr std::pair<std::string_view, const char *> kLookalikes[] = {
    {"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"},
    {"<", "an HTML or XML page"},
    {"\x08", "probably an ONNX model; compile it first"},
    {"PK\x03\x04", "a ZIP archive"},
    {"\x89TSM", "one whose line ends were changed, as by a transfer in text mode"},
};

/// IREE's FlatBuffer, alone or as the first member of a ZIP archive.
bool isIreeModule(std::string_view start) {
  auto hasAt = [&](size_t offset, std::string_view text) {
    return start.size() > offset && start.substr(offset).starts_with(text);
  };
  return hasAt(4, "IREE") || hasAt(8, "IREE") || (hasAt(0, "PK") && hasAt(30, "module.fb"));
}

Status notAModule(std::string_view start) {
  if (start.empty())
    return Status::error(kInvalid, "not a Tensmith module: it is empty");
  if (isIreeModule(start))
    return Status::error(kInvalid, "not a Tensmith module: IREE compiled it; recompile its source");
  for (auto [prefix, description] : kLookalikes)
    if (start.starts_with(prefix))
      return Status::error(kInvalid, "not a Tensmith module: it is %s", description);
  return Status::error(kInvalid, "not a Tensmith module");
}

Status verifyTensor(const schema::TensorInfo &tensor, const schema::Signature &signature,
                    bool isInput) {
  size_t symbolCount = signature.symbols()->size();
  if (tensor.type() >= kElementTypeCount)
    return Status::error(kInvalid, "unknown element type %d", tensor.type());
  for (const schema::Dimension *dim : *tensor.dims()) {
    int forms = (dim->size() != -1) + (dim->symbol() != -1) + (dim->text() != nullptr);
    if (forms != 1 || dim->size() < -1 || dim->symbol() < -1 ||
        std::cmp_greater_equal(dim->symbol(), symbolCount) || (isInput && dim->text()))
      return Status::error(kInvalid, "a dimension is neither a size nor a symbol");
  }
  if (tensor.scales() &&
      (!tensor.zero_points() || tensor.zero_points()->size() != tensor.scales()->size()))
    return Status::error(kInvalid, "a scale has no zero point");
  if (flatbuffers::VectorLength(tensor.scales()) > 1 &&
      tensor.quantized_axis() >= tensor.dims()->size())
    return Status::error(kInvalid, "its scales are along an axis that it lacks");
  size_t donorCount = isInput ? 0 : signature.inputs()->size();
  if (tensor.donor() < -1 || std::cmp_greater_equal(tensor.donor(), donorCount))
    return Status::error(kInvalid, "its donor is no input");
  return {};
}

Status verifySignature(const schema::Signature &signature) {
  for (const schema::TensorInfo *input : *signature.inputs())
    TENSMITH_TRY(verifyTensor(*input, signature, true).in("\"%s\"", input->name()->c_str()));
  for (const schema::TensorInfo *output : *signature.outputs())
    TENSMITH_TRY(verifyTensor(*output, signature, false).in("\"%s\"", output->name()->c_str()));
  return {};
}

Status verifyConstant(const schema::Constant &constant, uint64_t weightsBytes) {
  uint64_t stored = constant.stored_bytes();
  if (constant.offset() % kBufferAlignment || !fitsWithin(constant.offset(), stored, weightsBytes))
    return Status::error(kInvalid, "a constant is misaligned or lies outside the weights");
  bool repeats = stored && constant.bytes() > stored && constant.bytes() % stored == 0;
  if ((constant.bytes() != stored && !repeats) || !std::in_range<size_t>(constant.bytes()))
    return Status::error(kInvalid, "a constant's size is no multiple of its pattern");
  return {};
}

bool implements(const schema::Function &function, const schema::Signature &signature) {
  return function.arguments()->buffers() == signature.inputs()->size() &&
         function.arguments()->ints() == signature.symbols()->size() &&
         function.results()->buffers() == 0 && function.results()->ints() == 0;
}

Status verifyParameter(const schema::Parameter &parameter) {
  if (parameter.type() >= kElementTypeCount ||
      (parameter.dims()->size() && !isAligned(parameter.dims()->Data(), sizeof(int64_t))))
    return Status::error(kInvalid, "a parameter has an unknown type or a misaligned shape");
  return {};
}

Status verifyWeights(const schema::Module &module, const schema::Variant &variant) {
  for (const schema::Weight *weight : *variant.weights())
    if (std::cmp_greater_equal(weight->parameter(), module.parameters()->size()) ||
        !std::in_range<ptrdiff_t>(weight->bytes()))
      return Status::error(kInvalid, "a weight has no parameter, or an impossible size");
  if (variant.prepare() < 0)
    return {};
  auto takesNothing = [](const schema::Function &function) {
    return function.arguments()->ints() == 0 && function.arguments()->buffers() == 0;
  };
  if (std::cmp_greater_equal(variant.prepare(), variant.functions()->size()) ||
      !takesNothing(*variant.functions()->Get(variant.prepare())) || !variant.weights()->size())
    return Status::error(kInvalid, "no function fits to prepare its weights");
  return {};
}

Status verifyVariant(const schema::Module &module, const schema::Variant &variant) {
  if (variant.entries()->size() != module.signatures()->size())
    return Status::error(kInvalid, "needs one entry for each signature");
  for (uint32_t i = 0; i < variant.entries()->size(); ++i) {
    uint32_t entry = variant.entries()->Get(i);
    const schema::Signature &signature = *module.signatures()->Get(i);
    if (entry >= variant.functions()->size() ||
        !implements(*variant.functions()->Get(entry), signature))
      return Status::error(kInvalid, "no function matches the signature of \"%s\"",
                           signature.name()->c_str());
  }
  size_t codeWords = 0;
  for (const schema::Function *function : *variant.functions()) {
    TENSMITH_TRY(verifyBytecode(module, variant, *function)
                     .in("function \"%s\"", function->name()->c_str()));
    codeWords += function->code()->size();
  }
  if (variant.workspace_count() > codeWords)
    return Status::error(kInvalid, "has more workspaces than its code can use");
  return verifyWeights(module, variant);
}

Status verifyContents(const schema::Module &module, uint64_t weightsBytes) {
  for (const schema::Signature *signature : *module.signatures())
    TENSMITH_TRY(verifySignature(*signature).in("signature \"%s\"", signature->name()->c_str()));
  // FlatBuffers checks the alignment of a vector's length, but not of its elements.
  if (module.constants()->size() && !isAligned(module.constants()->Data(), sizeof(uint64_t)))
    return Status::error(kInvalid, "its table of constants is misaligned");
  for (const schema::Constant *constant : *module.constants())
    TENSMITH_TRY(verifyConstant(*constant, weightsBytes));
  for (const schema::Parameter *parameter : *module.parameters())
    TENSMITH_TRY(verifyParameter(*parameter));
  if (module.variants()->size() == 0)
    return Status::error(kInvalid, "it has no variant");
  for (const schema::Variant *variant : *module.variants())
    TENSMITH_TRY(verifyVariant(module, *variant).in("variant %s", variant->target()->c_str()));
  return {};
}

} // namespace

Status verifyVersion(const FileHeader &header) {
  if (header.version > kFormatVersion)
    return Status::error(TENSMITH_UNSUPPORTED,
                         "the module has format version %" PRIu64 " and this runtime reads up to "
                         "%" PRIu64 "; use a newer Tensmith",
                         header.version, kFormatVersion);
  return {};
}

Status verifyEnvelope(std::span<const std::byte> file) {
  std::string_view text(reinterpret_cast<const char *>(file.data()), file.size());
  std::string_view magic(kModuleMagic.data(), std::min(kModuleMagic.size(), file.size()));
  if (file.empty() || !text.starts_with(magic))
    return notAModule(text);

  FileHeader header;
  if (file.size() < sizeof header)
    return Status::error(kInvalid, "the module is cut off: it has only %zu bytes", file.size());
  std::memcpy(&header, file.data(), sizeof header);
  TENSMITH_TRY(verifyVersion(header));
  if (header.metadataBytes % kBufferAlignment ||
      header.metadataBytes >= FLATBUFFERS_MAX_BUFFER_SIZE || header.weightsBytes > INT64_MAX)
    return Status::error(kInvalid, "the module is corrupt: its header gives impossible sizes");

  // A damaged size would look like a cut, so the checksum comes first wherever it can.
  std::span rest = file.subspan(sizeof header);
  if (header.metadataBytes <= rest.size() &&
      header.checksum != checksumOf(header, rest.first(header.metadataBytes)))
    return Status::error(kInvalid, "the module is corrupt: its checksum does not match");
  uint64_t expected = sizeof header + header.metadataBytes + header.weightsBytes;
  if (file.size() != expected)
    return Status::error(kInvalid, "the module %s: it has %zu bytes and should have %" PRIu64,
                         file.size() < expected ? "is cut off" : "is too long", file.size(),
                         expected);
  return {};
}

Status verifyMetadata(std::span<const std::byte> metadata, uint64_t weightsBytes) {
  // Each table takes at least four bytes, so only one that is visited many times meets this limit.
  constexpr flatbuffers::uoffset_t kMaxDepth = 64;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(metadata.data()),
                                 metadata.size(), kMaxDepth, metadata.size() / 4);
  if (!schema::VerifyModuleBuffer(verifier))
    return Status::error(kInvalid, "the module is malformed: its metadata is no valid FlatBuffer");
  return verifyContents(*schema::GetModule(metadata.data()), weightsBytes)
      .in("the module is malformed");
}

} // namespace tensmith::runtime
