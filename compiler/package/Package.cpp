#include "compiler/package/Package.h"

#include "compiler/package/EmitBytecode.h"
#include "format/FileHeader.h"
#include "format/MetadataWriter.h"

#include "mlir/IR/DialectResourceBlobManager.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tensmith::package {
namespace {

std::unique_ptr<schema::DimensionT> convert(const Dimension &dim) {
  auto converted = std::make_unique<schema::DimensionT>();
  if (const auto *size = std::get_if<int64_t>(&dim))
    converted->size = *size;
  else if (const auto *symbol = std::get_if<Symbol>(&dim))
    converted->symbol = static_cast<int32_t>(symbol->id);
  else // An empty string would not be stored at all.
    converted->text = std::get<std::string>(dim).empty() ? "?" : std::get<std::string>(dim);
  return converted;
}

std::unique_ptr<schema::TensorInfoT> convert(const TensorInfo &tensor) {
  auto converted = std::make_unique<schema::TensorInfoT>();
  converted->name = tensor.name;
  converted->type = static_cast<uint8_t>(tensor.type);
  converted->donor = tensor.donor;
  converted->model_type = tensor.modelType;
  converted->is_scalar = tensor.isScalar;
  converted->scales = tensor.quantization.scales;
  converted->zero_points = tensor.quantization.zeroPoints;
  converted->quantized_axis = tensor.quantization.axis;
  for (const Dimension &dim : tensor.dims)
    converted->dims.push_back(convert(dim));
  return converted;
}

std::unique_ptr<schema::SignatureT> convert(const Signature &signature) {
  auto converted = std::make_unique<schema::SignatureT>();
  converted->name = signature.name;
  converted->symbols = signature.symbols;
  for (const TensorInfo &input : signature.inputs)
    converted->inputs.push_back(convert(input));
  for (const TensorInfo &output : signature.outputs)
    converted->outputs.push_back(convert(output));
  return converted;
}

std::unique_ptr<schema::ParameterT> convert(const Parameter &parameter) {
  const auto *value = reinterpret_cast<const uint8_t *>(parameter.fixedValue.data());
  auto converted = std::make_unique<schema::ParameterT>();
  converted->scope = parameter.scope;
  converted->name = parameter.name;
  converted->type = static_cast<uint8_t>(parameter.type);
  converted->dims = parameter.dims;
  converted->fixed_value.assign(value, value + parameter.fixedValue.size());
  return converted;
}

void addExternalWeights(const ExternalWeights &external, std::span<const Parameter> parameters,
                        schema::VariantT &variant) {
  variant.packing = external.fingerprint;
  auto mix = [&](std::span<const std::byte> bytes) {
    variant.packing = checksumOf(bytes, variant.packing);
  };
  for (const Parameter &parameter : parameters) {
    std::string text = fmt::format("{:?} {:?} {} {}", parameter.scope, parameter.name,
                                   nameOf(parameter.type), parameter.dims);
    mix(std::as_bytes(std::span(text)));
    mix(parameter.fixedValue);
  }
  for (const ExternalWeights::Weight &weight : external.weights) {
    auto &converted = *variant.weights.emplace_back(std::make_unique<schema::WeightT>());
    converted.bytes = weight.bytes;
    converted.parameter = weight.parameter;
    converted.is_temporary = weight.isTemporary;
    llvm::StringRef key =
        llvm::cast<mlir::DenseResourceElementsAttr>(weight.value).getRawHandle().getKey();
    mix(std::as_bytes(std::span(key)));
  }
  for (auto [ordinal, function] : llvm::enumerate(variant.functions))
    if (function->name == kPrepareFunction)
      variant.prepare = ordinal;
}

uint32_t findEntry(const schema::VariantT &variant, const Signature &signature) {
  auto found = std::ranges::find_if(variant.functions, [&](const auto &function) {
    return function->name == signature.name &&
           function->arguments->buffers() == signature.inputs.size() &&
           function->arguments->ints() == signature.symbols.size();
  });
  if (found == variant.functions.end())
    throw CompileError(fmt::format("internal error: no host function matches the signature of {:?}",
                                   signature.name));
  return found - variant.functions.begin();
}

std::unique_ptr<schema::VariantT> convert(const Variant &variant, const Package &package,
                                          WeightsSection &weights) {
  auto converted = std::make_unique<schema::VariantT>();
  converted->target = variant.target;
  converted->device = variant.device;
  converted->features = variant.features;
  converted->loader = variant.loader;
  converted->arena_size = variant.arenaSize;
  converted->kernels = variant.kernelNames;
  const auto *executable = reinterpret_cast<const uint8_t *>(variant.executable.data());
  converted->executable.assign(executable, executable + variant.executable.size());
  emitBytecode(variant.host, variant.external, *converted, weights);
  addExternalWeights(variant.external, package.parameters, *converted);
  for (const Signature &signature : package.functions)
    converted->entries.push_back(findEntry(*converted, signature));
  return converted;
}

} // namespace

void writeModule(const Package &package, const ByteSink &sink) {
  schema::ModuleT module;
  WeightsSection weights;
  for (const Signature &signature : package.functions)
    module.signatures.push_back(convert(signature));
  for (const Variant &variant : package.variants)
    module.variants.push_back(convert(variant, package, weights));
  for (const Parameter &parameter : package.parameters)
    module.parameters.push_back(convert(parameter));
  module.constants = weights.constants();

  sink(writeMetadata(module, weights.sizeBytes()));
  weights.write(sink);
}

} // namespace tensmith::package
