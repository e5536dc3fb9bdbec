#include "runtime/vm/Arguments.h"

#include "format/KernelAbi.h"

#include <cinttypes>

namespace tensmith::runtime {
namespace {

constexpr tensmith_code kInvalid = TENSMITH_INVALID_ARGUMENT;
constexpr int64_t kUnbound = -1;

Message declaredShape(const tensmith_tensor_info &info) {
  Message text;
  for (size_t i = 0; i < info.rank; ++i) {
    text.append("%s", i ? ", " : "");
    if (info.dims[i].name)
      text.append("%s", info.dims[i].name);
    else
      text.append("%" PRId64, info.dims[i].size);
  }
  return text;
}

Status checkCount(const Signature &signature, const char *noun,
                  std::span<const tensmith_tensor_info> expected, size_t given) {
  if (given == expected.size())
    return {};
  Message names;
  for (size_t i = 0; i < expected.size(); ++i)
    names.append("%s%s%s", i ? ", " : " (", expected[i].name, i + 1 == expected.size() ? ")" : "");
  return Status::error(kInvalid, "function \"%s\" has %zu %s%s%s, got %zu", signature.name,
                       expected.size(), noun, expected.size() == 1 ? "" : "s", names.str(), given);
}

/// Checks the rank and the constant dimensions, and works out the size.
Status measure(const tensmith_tensor_info &info, std::span<const int64_t> dims, size_t &bytes) {
  auto matches = [](int64_t size, const tensmith_dim &dim) {
    return dim.name ? size >= 0 : size == dim.size;
  };
  if (!std::ranges::equal(dims, std::span(info.dims, info.rank), matches))
    return Status::error(kInvalid, "expected shape [%s], got [%s]", declaredShape(info).str(),
                         shapeText(dims).str());
  std::optional<size_t> product = tensorBytes(info.type, dims);
  if (!product)
    return Status::error(kInvalid, "shape [%s] is too large", shapeText(dims).str());
  bytes = *product;
  return {};
}

Status checkAlignment(const void *data, tensmith_type type) {
  if (isAligned(data, tensmith_type_size(type)))
    return {};
  return Status::error(kInvalid, "its memory is not aligned to %zu bytes",
                       tensmith_type_size(type));
}

bool overlaps(const tensmith_output &output, const void *data, size_t bytes) {
  auto first = reinterpret_cast<uintptr_t>(output.storage);
  auto second = reinterpret_cast<uintptr_t>(data);
  return std::max(first, second) < std::min(first + output.storage_bytes, second + bytes);
}

} // namespace

std::optional<size_t> tensorBytes(tensmith_type type, std::span<const int64_t> dims) {
  ptrdiff_t bytes = std::ranges::count(dims, 0) ? 0 : tensmith_type_size(type);
  for (int64_t size : dims)
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      return std::nullopt;
  return size_t(bytes);
}

Message shapeText(std::span<const int64_t> dims) {
  Message text;
  for (size_t i = 0; i < dims.size(); ++i)
    text.append("%s%" PRId64, i ? ", " : "", dims[i]);
  return text;
}

Status Arguments::bind(const Signature &called, std::span<const tensmith_tensor> inputs,
                       std::span<tensmith_output> callerOutputs, Registers &values) {
  signature = &called;
  outputs = callerOutputs;
  TENSMITH_TRY(checkCount(called, "input", called.inputs(), inputs.size()));
  TENSMITH_TRY(checkCount(called, "output", called.outputs(), outputs.size()));
  TENSMITH_TRY(placed.reset(outputs.size()));
  TENSMITH_TRY(shapes.resize(called.dims.size()));
  TENSMITH_TRY(values.reset(called.metadata->symbols()->size(), inputs.size()));

  std::ranges::fill(values.ints, kUnbound);
  for (size_t i = 0; i < inputs.size(); ++i)
    TENSMITH_TRY(bindInput(i, inputs[i], values).in("input \"%s\"", called.inputs()[i].name));
  std::ranges::replace(values.ints, kUnbound, 0);
  for (size_t i = 0; i < outputs.size(); ++i)
    TENSMITH_TRY(checkOutput(i, values).in("output \"%s\"", called.outputs()[i].name));
  return {};
}

Status Arguments::bindInput(size_t index, const tensmith_tensor &tensor, Registers &values) const {
  const tensmith_tensor_info &info = signature->inputs()[index];
  if (tensor.type != info.type) {
    const char *given = tensmith_type_name(tensor.type);
    return Status::error(kInvalid, "expected type %s, got %s", tensmith_type_name(info.type),
                         given ? given : "an unknown one");
  }
  if (tensor.rank && !tensor.dims)
    return Status::error(kInvalid, "its dimensions are null");
  Buffer &buffer = values.buffers[index];
  TENSMITH_TRY(measure(info, {tensor.dims, tensor.rank}, buffer.bytes));
  if (buffer.bytes && !tensor.data)
    return Status::error(kInvalid, "its data is null");
  if (buffer.bytes)
    TENSMITH_TRY(checkAlignment(tensor.data, info.type));
  buffer.data = static_cast<std::byte *>(const_cast<void *>(tensor.data));
  buffer.isReadOnly = true;

  const auto &dims = *signature->metadata->inputs()->Get(index)->dims();
  for (size_t axis = 0; axis < tensor.rank; ++axis)
    if (int32_t symbol = dims.Get(axis)->symbol(); symbol >= 0)
      TENSMITH_TRY(bindSymbol(symbol, axis, tensor.dims[axis], values));
  return {};
}

Status Arguments::bindSymbol(int32_t symbol, size_t axis, int64_t size, Registers &values) const {
  int64_t &value = values.ints[symbol];
  if (value == kUnbound)
    value = size;
  if (value == size)
    return {};
  const auto &inputs = *signature->metadata->inputs();
  auto binder = std::find_if(inputs.begin(), inputs.end(), [&](const schema::TensorInfo *input) {
    return std::any_of(input->dims()->begin(), input->dims()->end(),
                       [&](const schema::Dimension *dim) { return dim->symbol() == symbol; });
  });
  const char *name = signature->metadata->symbols()->Get(symbol)->c_str();
  return Status::error(kInvalid,
                       "dimension %zu (%s) is %" PRId64 ", but input \"%s\" has %s = %" PRId64,
                       axis, name, size, binder->name()->c_str(), name, value);
}

Status Arguments::checkOutput(size_t index, const Registers &values) const {
  const tensmith_output &output = outputs[index];
  if (output.allocation)
    return Status::error(kInvalid, "it still holds a result; release or clear it first");
  if (!output.storage)
    return {};
  auto isDonated = [&](size_t i) {
    return std::cmp_equal(i, signature->outputs()[index].donor) &&
           output.storage == values.buffers[i].data;
  };
  for (size_t i = 0; i < values.buffers.size(); ++i)
    if (!isDonated(i) && overlaps(output, values.buffers[i].data, values.buffers[i].bytes))
      return Status::error(kInvalid, "its storage overlaps input \"%s\"",
                           signature->inputs()[i].name);
  for (size_t i = 0; i < index; ++i)
    if (outputs[i].storage && overlaps(output, outputs[i].storage, outputs[i].storage_bytes))
      return Status::error(kInvalid, "its storage overlaps output \"%s\"",
                           signature->outputs()[i].name);
  return checkAlignment(output.storage, signature->outputs()[index].type);
}

Status Arguments::placeResult(size_t index, std::span<const int64_t> dims, Queue &queue,
                              Budget &budget, Buffer &buffer) {
  if (index >= outputs.size() || std::exchange(placed[index], true))
    return Status::error(TENSMITH_INVALID_MODULE,
                         "the program produces output %zu twice, or has no such output", index);
  return placeChecked(index, dims, queue, budget, buffer)
      .in("output \"%s\"", signature->outputs()[index].name);
}

Status Arguments::placeChecked(size_t index, std::span<const int64_t> dims, Queue &queue,
                               Budget &budget, Buffer &buffer) {
  const tensmith_tensor_info &info = signature->outputs()[index];
  tensmith_output &output = outputs[index];
  buffer = {};
  TENSMITH_TRY(measure(info, dims, buffer.bytes));

  int64_t *shape = shapes.data() + (info.dims - signature->dims.data());
  buffer.data = static_cast<std::byte *>(output.storage);
  if (!output.storage) {
    // One allocation holds how to free any device memory, the shape, and any elements on the host.
    bool isOnDevice = output.on_device && !queue.sharesHostMemory();
    size_t headBytes = roundUp(sizeof(DeviceResult) + dims.size_bytes(), kBufferAlignment);
    TENSMITH_TRY(budget.holdResult(buffer.bytes));
    output.allocation = allocateMemory(headBytes + (isOnDevice ? 0 : buffer.bytes));
    if (!output.allocation)
      return outOfMemory(buffer.bytes);
    auto *head = new (output.allocation)
        DeviceResult{static_cast<std::byte *>(output.allocation) + headBytes};
    if (isOnDevice)
      TENSMITH_TRY(queue.allocateResult(buffer.bytes, *head));
    shape = reinterpret_cast<int64_t *>(head + 1);
    buffer.data = head->data;
    if (budget.hidesOldMemory())
      TENSMITH_TRY(queue.clear(buffer.data, buffer.bytes));
  } else if (output.storage_bytes < buffer.bytes) {
    return Status::error(kInvalid, "shape [%s] needs %zu bytes, but its storage has %zu",
                         shapeText(dims).str(), buffer.bytes, output.storage_bytes);
  }
  std::ranges::copy(dims, shape);
  output.tensor = {info.type, dims.size(), shape, buffer.data};
  return {};
}

void releaseResult(void *allocation) {
  if (auto *head = static_cast<DeviceResult *>(allocation); head && head->release)
    head->release(*head);
  freeMemory(allocation);
}

Status Arguments::finish(Status status) {
  for (size_t i = 0; i < outputs.size() && status.ok(); ++i)
    if (!placed[i])
      status = Status::error(TENSMITH_INVALID_MODULE, "the program never produces output \"%s\"",
                             signature->outputs()[i].name);
  if (!status.ok())
    for (tensmith_output &output : outputs)
      tensmith_output_release(&output);
  return status;
}

} // namespace tensmith::runtime
