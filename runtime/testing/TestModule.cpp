#include "runtime/testing/TestModule.h"

#include "format/MetadataWriter.h"

#include <fstream>
#include <numeric>

namespace tensmith::test {
namespace {

std::unique_ptr<schema::TensorInfoT> rowsOfFour(const char *name) {
  auto tensor = std::make_unique<schema::TensorInfoT>();
  tensor->name = name;
  tensor->type = TENSMITH_F32;
  tensor->dims.emplace_back(new schema::DimensionT)->symbol = 0;
  tensor->dims.emplace_back(new schema::DimensionT)->size = 4;
  return tensor;
}

std::unique_ptr<schema::FunctionT> sumFunction() {
  enum : uint32_t { rows, zero, four, rowBytes, bytes, intCount };
  enum : uint32_t { x, y, arena, sum, bufferCount };
  BytecodeWriter code;
  code.emit<Opcode::Set>({four, 4});
  code.emit<Opcode::Set>({rowBytes, 16});
  code.emit<Opcode::Mul>({bytes, rows, rowBytes});
  code.emit<Opcode::GetWorkspace>({arena, 0, bytes});
  code.emit<Opcode::GetResult>({sum, 0, {rows, four}});
  code.emit<Opcode::Launch>(
      {0, rows, rowBytes, {x, y, arena}, {zero, zero, zero}, {four}, 0, four, bytes});
  code.emit<Opcode::Launch>(
      {0, rows, rowBytes, {arena, y, sum}, {zero, zero, zero}, {four}, 1, four, bytes});
  code.emit<Opcode::Return>({});

  auto function = std::make_unique<schema::FunctionT>();
  function->name = "main";
  function->arguments = std::make_unique<schema::Counts>(1, 2);
  function->results = std::make_unique<schema::Counts>();
  function->registers = std::make_unique<schema::Counts>(intCount, bufferCount);
  function->code = std::move(code).finish();
  return function;
}

} // namespace

std::vector<uint8_t> kernelExecutable() {
  std::ifstream file(TENSMITH_TEST_KERNELS, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

schema::ModuleT sumModule() {
  schema::ModuleT module;
  schema::SignatureT &signature = *module.signatures.emplace_back(new schema::SignatureT);
  signature.name = "main";
  signature.symbols = {"rows"};
  signature.inputs.push_back(rowsOfFour("x"));
  signature.inputs.push_back(rowsOfFour("y"));
  signature.outputs.push_back(rowsOfFour("sum"));

  schema::VariantT &variant = *module.variants.emplace_back(new schema::VariantT);
  variant.target = "cpu:test";
  variant.device = "cpu";
  variant.entries = {0};
  variant.functions.push_back(sumFunction());
  variant.strings = {"first", "second"};
  variant.workspace_count = 1;
  variant.kernels = {"add_rows"};
  variant.executable = kernelExecutable();
  return module;
}

std::vector<std::byte> serialize(const schema::ModuleT &module) { return writeMetadata(module, 0); }

std::string messageOf(tensmith_status *status) {
  std::string message = status ? tensmith_status_message(status) : "";
  tensmith_status_free(status);
  return message;
}

Session::Session(std::vector<std::byte> bytes, const char *deviceName,
                 const tensmith_limits *limits)
    : file(std::move(bytes)) {
  error = messageOf(tensmith_module_load_memory(file.data(), file.size(), &module));
  if (error.empty())
    error = messageOf(tensmith_device_create(deviceName, 0, &device));
  tensmith_context_options options{.limits = limits};
  if (error.empty())
    error =
        messageOf(limits ? tensmith_context_create_with_options(module, device, &options, &context)
                         : tensmith_context_create(module, device, &context));
}

Session::~Session() {
  tensmith_context_free(context);
  tensmith_device_free(device);
  tensmith_module_free(module);
}

std::string Session::invoke(std::span<const tensmith_tensor> inputs,
                            std::span<tensmith_output> outputs) {
  if (!error.empty())
    return error;
  return messageOf(tensmith_context_invoke(context, tensmith_module_function(module, 0),
                                           inputs.data(), inputs.size(), outputs.data(),
                                           outputs.size()));
}

Ramp::Ramp(std::vector<int64_t> shape, float start)
    : dims(std::move(shape)),
      values(std::reduce(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>())) {
  std::iota(values.begin(), values.end(), start);
}

} // namespace tensmith::test
