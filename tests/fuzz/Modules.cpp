#include "format/KernelAbi.h"
#include "runtime/device/cpu/ElfImage.h"
#include "runtime/module/Disassembler.h"
#include "runtime/module/Module.h"
#include "runtime/parameters/Parameters.h"
#include "runtime/vm/Arguments.h"
#include "tests/fuzz/Targets.h"

#include <cstring>
#include <vector>

namespace tensmith::fuzz {
namespace {

constexpr tensmith_limits kLimits{true, 4 << 20, 200'000};

/// A mutation would otherwise never get past the checksum.
std::vector<std::byte> withRightHeader(std::span<const std::byte> bytes) {
  std::vector<std::byte> file(bytes.begin(), bytes.end());
  FileHeader header;
  if (file.size() < sizeof header)
    return file;
  std::memcpy(&header, file.data(), sizeof header);
  std::span rest = bytes.subspan(sizeof header);
  header.metadataBytes =
      std::min<uint64_t>(header.metadataBytes, rest.size()) / kBufferAlignment * kBufferAlignment;
  header.weightsBytes = rest.size() - header.metadataBytes;
  header.checksum = checksumOf(header, rest.first(header.metadataBytes));
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

bool succeeds(tensmith_status *status) {
  tensmith_status_free(status);
  return !status;
}

/// Reads the last byte, for the sanitizer to check.
void touchEnd(const tensmith_tensor &tensor) {
  if (size_t bytes = runtime::tensorBytes(tensor.type, {tensor.dims, tensor.rank}).value())
    touch({static_cast<const std::byte *>(tensor.data) + bytes - 1, 1});
}

const char *anyImport(void *, const tensmith_tensor *inputs, size_t inputCount,
                      const tensmith_output *outputs, size_t outputCount) {
  for (const tensmith_tensor &input : std::span(inputs, inputCount))
    touchEnd(input);
  for (const tensmith_output &output : std::span(outputs, outputCount))
    touchEnd(output.tensor);
  return nullptr;
}

/// What a module needs from outside before it will run: its imports, and zeros for parameters.
struct Supplies {
  explicit Supplies(const schema::Module &module) {
    static constexpr std::byte kZero{};
    for (const schema::Variant *variant : *module.variants()) {
      for (const schema::Import *declared : *variant->imports())
        imports.push_back({.name = declared->name()->c_str(), .native = anyImport});
      for (const schema::Weight *weight : *variant->weights()) {
        if (weight->parameter() < 0)
          continue;
        const schema::Parameter &declared = *module.parameters()->Get(weight->parameter());
        (void)parameters.add({.scope = declared.scope()->string_view(),
                              .name = declared.name()->string_view(),
                              .bytes = weight->bytes(),
                              .stored = std::span<const std::byte>(&kZero, 1),
                              .isSplat = true});
      }
    }
  }

  std::vector<tensmith_import> imports;
  tensmith_parameters parameters;
};

void call(tensmith_context *context, const tensmith_function *function) {
  constexpr int64_t kSizeOfSymbols = 3;
  std::vector<std::vector<int64_t>> shapes;
  std::vector<std::vector<std::byte>> contents;
  std::vector<tensmith_tensor> inputs;
  size_t bytesLeft = kLimits.max_bytes;
  for (size_t n = 0; const tensmith_tensor_info *info = tensmith_function_input(function, n); ++n) {
    std::vector<int64_t> &shape = shapes.emplace_back();
    for (const tensmith_dim &dim : std::span(info->dims, info->rank))
      shape.push_back(dim.size < 0 ? kSizeOfSymbols : dim.size);
    size_t bytes = runtime::tensorBytes(info->type, shape).value_or(SIZE_MAX);
    if (bytes > bytesLeft)
      return;
    bytesLeft -= bytes;
    const std::byte *data = contents.emplace_back(bytes, std::byte(n % 2)).data();
    inputs.push_back({info->type, info->rank, shape.data(), data});
  }
  std::vector<tensmith_output> outputs(function->output_count);
  if (!succeeds(tensmith_context_invoke(context, function, inputs.data(), inputs.size(),
                                        outputs.data(), outputs.size())))
    return;
  for (tensmith_output &output : outputs) {
    touchEnd(output.tensor);
    tensmith_output_release(&output);
  }
}

void callAll(const tensmith_module *module) {
  Supplies supplies(runtime::moduleOf(module).metadata());
  tensmith_device *device = nullptr;
  tensmith_weights *weights = nullptr;
  tensmith_context *context = nullptr;
  if (succeeds(tensmith_device_create("cpu-sync", 0, &device)) &&
      succeeds(tensmith_weights_create_with_limits(module, device, &supplies.parameters, &kLimits,
                                                   &weights))) {
    tensmith_context_options options{weights, supplies.imports.data(), supplies.imports.size(),
                                     &kLimits};
    if (succeeds(tensmith_context_create_with_options(module, device, &options, &context)))
      for (size_t n = 0; n < tensmith_module_function_count(module); ++n)
        call(context, tensmith_module_function(module, n));
  }
  tensmith_context_free(context);
  tensmith_weights_free(weights);
  tensmith_device_free(device);
}

} // namespace

void tryModule(std::string_view text) {
  std::span bytes = std::as_bytes(std::span(text));
  tensmith_module *module = nullptr;
  std::vector<std::byte> file = withRightHeader(bytes);
  if (!succeeds(tensmith_module_load_memory(bytes.data(), bytes.size(), &module)) &&
      !succeeds(tensmith_module_load_memory(file.data(), file.size(), &module)))
    return;
  (void)runtime::moduleOf(module).verifyWeights();
  for (const schema::Variant *variant : *runtime::moduleOf(module).metadata().variants())
    runtime::disassemble(*variant);
  tensmith_module_has_state(module);
  tensmith_module_import(module, 0);
  callAll(module);
  tensmith_module_free(module);
}

std::span<uint8_t> findCode(std::span<uint8_t> bytes, unsigned choice) {
  std::vector<std::byte> file = withRightHeader(std::as_bytes(bytes));
  runtime::Module module;
  if (!module.load(file).ok())
    return {};
  const schema::Variant &variant = *module.metadata().variants()->Get(0);
  auto code = std::as_bytes(std::span(variant.executable()->data(), variant.executable()->size()));
  if (size_t count = variant.functions()->size(); count && choice % 2) {
    const auto &words = *variant.functions()->Get(choice / 2 % count)->code();
    code = std::as_bytes(std::span(words.data(), words.size()));
  }
  return bytes.subspan(code.data() - module.bytes().data(), code.size());
}

void tryElf(std::string_view bytes) {
  runtime::ElfImage image;
  if (image.load(std::as_bytes(std::span(bytes))).ok())
    image.findFunction("kernel");
}

} // namespace tensmith::fuzz
