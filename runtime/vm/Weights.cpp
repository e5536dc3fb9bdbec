#include "runtime/vm/Weights.h"

#include "format/KernelAbi.h"
#include "runtime/vm/Context.h"

#include <cinttypes>
#include <cstring>

namespace tensmith::runtime {
namespace {

const Parameter *find(const ParameterIndex &index, const schema::Parameter &declared) {
  return index.find(declared.scope()->string_view(), declared.name()->string_view());
}

/// Such an archive is only for timing.
bool isStripped(const Parameter &parameter) {
  return parameter.isSplat && parameter.stored.size() == 1 && parameter.stored[0] == std::byte{0};
}

bool holds(const Parameter &parameter, std::span<const uint8_t> value) {
  if (parameter.bytes != value.size())
    return false;
  for (size_t i = 0; i < value.size(); ++i)
    if (parameter.stored[i % parameter.stored.size()] != std::byte{value[i]})
      return false;
  return true;
}

} // namespace

void fillWithPattern(std::span<std::byte> target, std::span<const std::byte> pattern) {
  std::ranges::copy(pattern.first(std::min(pattern.size(), target.size())), target.begin());
  for (size_t filled = pattern.size(); filled < target.size(); filled *= 2)
    std::memcpy(target.data() + filled, target.data(), std::min(filled, target.size() - filled));
}

Status Weights::load(std::span<const Parameter> parameters) {
  ParameterIndex index;
  TENSMITH_TRY(index.build(parameters));
  TENSMITH_TRY(chooseVariant(module.metadata(), device, chosen, limits().portable_only));
  TENSMITH_TRY(table.resize(chosen->weights()->size()));
  TENSMITH_TRY(checkFixed(index));
  if (isPacked(index))
    return findPacked(index);

  Array<Memory> temporaries;
  TENSMITH_TRY(findParameters(index, temporaries));
  TENSMITH_TRY(allocatePrepared());
  if (chosen->prepare() >= 0) {
    // Its working memory is freed with it.
    Context preparer(module);
    preparer.setLimits(&limits());
    TENSMITH_TRY(preparer.open(device));
    TENSMITH_TRY(preparer.prepare(table));
  }
  for (size_t i = 0; i < table.size(); ++i)
    if (chosen->weights()->Get(i)->is_temporary())
      table[i] = {};
  return {};
}

Message Weights::packedName(size_t ordinal) const {
  Message name;
  name.append("packed.%016" PRIx64 ".%zu", chosen->packing(), ordinal);
  return name;
}

bool Weights::isPacked(const ParameterIndex &index) const {
  for (size_t i = 0; i < table.size(); ++i)
    if (!chosen->weights()->Get(i)->is_temporary())
      return index.findInAnyScope(packedName(i).str());
  return false;
}

Status Weights::checkFixed(const ParameterIndex &index) const {
  for (const schema::Parameter *declared : *module.metadata().parameters()) {
    const auto *value = declared->fixed_value();
    const Parameter *given = value ? find(index, *declared) : nullptr;
    if (given && !isStripped(*given) && !holds(*given, {value->data(), value->size()}))
      return inParameter(Status::error(TENSMITH_INVALID_ARGUMENT,
                                       "another value is compiled into the module; compile the "
                                       "model that these weights come from"),
                         *given);
  }
  return {};
}

Status Weights::findPacked(const ParameterIndex &index) {
  for (const schema::Parameter *declared : *module.metadata().parameters())
    if (const Parameter *ignored = find(index, *declared))
      return inParameter(Status::error(TENSMITH_INVALID_ARGUMENT,
                                       "it would be ignored, as a packed archive is given too"),
                         *ignored);
  for (size_t i = 0; i < table.size(); ++i) {
    const schema::Weight &weight = *chosen->weights()->Get(i);
    if (weight.is_temporary())
      continue;
    const Parameter *packed = index.findInAnyScope(packedName(i).str());
    if (!packed || packed->bytes != weight.bytes())
      return Status::error(TENSMITH_INVALID_ARGUMENT,
                           "the packed archive has no \"%s\" of the right size; pack it again",
                           packedName(i).str());
    TENSMITH_TRY(place(*packed, kBufferAlignment, memory, table[i]));
  }
  return {};
}

Status Weights::findParameters(const ParameterIndex &index, Array<Memory> &temporaries) {
  for (size_t i = 0; i < table.size(); ++i) {
    const schema::Weight &weight = *chosen->weights()->Get(i);
    if (weight.parameter() < 0)
      continue;
    const schema::Parameter &declared = *module.metadata().parameters()->Get(weight.parameter());
    const Parameter *given = find(index, declared);
    if (!given)
      return index.notFound(declared.scope()->string_view(), declared.name()->string_view());
    auto type = static_cast<ElementType>(declared.type());
    TENSMITH_TRY(checkParameter(*given, type, {declared.dims()->data(), declared.dims()->size()},
                                weight.bytes()));
    TENSMITH_TRY(
        place(*given, storageBytes(type), weight.is_temporary() ? temporaries : memory, table[i]));
  }
  return {};
}

Status Weights::place(const Parameter &parameter, size_t alignment, Array<Memory> &owner,
                      Buffer &buffer) {
  buffer = {const_cast<std::byte *>(parameter.stored.data()), size_t(parameter.bytes)};
  if (!parameter.isSplat && isAligned(buffer.data, alignment))
    return {};
  TENSMITH_TRY(budget.hold(buffer.bytes));
  buffer.data = static_cast<std::byte *>(allocateMemory(buffer.bytes));
  if (!buffer.data)
    return inParameter(outOfMemory(buffer.bytes), parameter);
  fillWithPattern({buffer.data, buffer.bytes}, parameter.stored);
  return owner.append(Memory(buffer.data));
}

/// One allocation, so that little of its huge pages is wasted.
Status Weights::allocatePrepared() {
  size_t total = 0;
  for (const schema::Weight *weight : *chosen->weights())
    if (weight->parameter() < 0 &&
        __builtin_add_overflow(total, roundUp(weight->bytes(), kBufferAlignment), &total))
      return outOfMemory(SIZE_MAX);
  TENSMITH_TRY(budget.hold(total));
  auto *next = static_cast<std::byte *>(allocateMemory(total));
  if (!next)
    return outOfMemory(total);
  TENSMITH_TRY(memory.append(Memory(next)));
  if (budget.hidesOldMemory())
    std::memset(next, 0, total);
  for (size_t i = 0; i < table.size(); ++i) {
    const schema::Weight &weight = *chosen->weights()->Get(i);
    if (weight.parameter() < 0) {
      table[i] = {next, size_t(weight.bytes())};
      next += roundUp(weight.bytes(), kBufferAlignment);
    }
  }
  return {};
}

} // namespace tensmith::runtime
