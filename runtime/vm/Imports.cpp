#include "runtime/vm/Imports.h"

#include "format/Collective.h"
#include "format/ElementType.h"
#include "runtime/vm/Context.h"

#include <cstring>

namespace tensmith::runtime {

Status Imports::resolve([[maybe_unused]] const Module &module, const schema::Variant &variant,
                        std::span<const tensmith_import> given, [[maybe_unused]] Queue &queue) {
  [[maybe_unused]] bool hasCollectives = false;
  for (const schema::Import *declared : *variant.imports()) {
    std::string_view name = declared->name()->string_view();
    if (name.starts_with(Collective::kPrefix)) {
      if (!kHasMpi || !Collective::parse(name))
        return Status::error(TENSMITH_UNSUPPORTED, "this runtime was built without \"%.*s\"",
                             TENSMITH_TEXT(name));
      hasCollectives = true;
      TENSMITH_TRY(table.append({}));
      continue;
    }
    auto found = std::ranges::find_if(
        given, [&](const tensmith_import &import) { return import.name && import.name == name; });
    if (found == given.end())
      return Status::error(TENSMITH_NOT_FOUND,
                           "the module imports \"%.*s\", which nothing provides",
                           TENSMITH_TEXT(name));
    if (!found->native && !(found->context && found->function))
      return Status::error(TENSMITH_INVALID_ARGUMENT, "import \"%s\" is given no function",
                           found->name);
    TENSMITH_TRY(table.append(*found));
  }
  if constexpr (kHasMpi)
    if (hasCollectives)
      return joinRanks(module, variant, queue, ranks);
  return {};
}

Status Imports::decode(const Registers &passed) {
  auto malformed = [] { return Status::error(TENSMITH_INVALID_MODULE, "the call is malformed"); };
  std::span<const int64_t> words = passed.ints;
  if (words.empty())
    return malformed();
  int64_t inputCount = words[0];
  words = words.subspan(1);
  inputs.clear();
  outputs.clear();
  for (const Buffer &buffer : passed.buffers) {
    if (words.size() < 3 || uint64_t(words[1]) >= kElementTypeCount ||
        uint64_t(words[2]) > words.size() - 3)
      return malformed();
    int64_t offset = words[0];
    auto type = static_cast<tensmith_type>(words[1]);
    std::span dims = words.subspan(3, words[2]);
    words = words.subspan(3 + dims.size());
    // An impossible size fits no buffer.
    size_t bytes = tensorBytes(type, dims).value_or(SIZE_MAX);
    bool isInput = std::cmp_less(inputs.size(), inputCount);
    if (bytes && (!fitsWithin(offset, bytes, buffer.bytes) || (buffer.isReadOnly && !isInput) ||
                  !isAligned(buffer.data + offset, tensmith_type_size(type))))
      return malformed();
    std::byte *data = buffer.data + (bytes ? offset : 0);
    tensmith_tensor tensor{type, dims.size(), dims.data(), data};
    TENSMITH_TRY(isInput ? inputs.append(tensor) : outputs.append({data, bytes, tensor}));
  }
  return {};
}

Status Imports::callContext(const tensmith_import &import) {
  const auto &signature = *static_cast<const Signature *>(import.function);
  TENSMITH_TRY(produced.reset(outputs.size()));
  for (size_t n = 0; n < outputs.size(); ++n) {
    if (n < signature.output_count && signature.outputs()[n].type != outputs[n].tensor.type)
      return Status::error(TENSMITH_INVALID_ARGUMENT, "output \"%s\" is %s, but is declared as %s",
                           signature.outputs()[n].name,
                           tensmith_type_name(signature.outputs()[n].type),
                           tensmith_type_name(outputs[n].tensor.type));
    produced[n] = {outputs[n].storage, outputs[n].storage_bytes};
  }
  Status status = import.context->invoke(signature, inputs, produced);
  for (size_t n = 0; n < outputs.size(); ++n) {
    std::span got(produced[n].tensor.dims, produced[n].tensor.rank);
    std::span declared(outputs[n].tensor.dims, outputs[n].tensor.rank);
    if (status.ok() && !std::ranges::equal(got, declared))
      status = Status::error(
          TENSMITH_INVALID_ARGUMENT, "output \"%s\": expected shape [%s], got [%s]",
          signature.outputs()[n].name, shapeText(declared).str(), shapeText(got).str());
    tensmith_output_release(&produced[n]);
  }
  return status;
}

Status Imports::moveToHost(Queue &queue) {
  TENSMITH_TRY(copies.resize(std::max(copies.size(), inputs.size() + outputs.size())));
  Array<std::byte> *copy = copies.begin();
  for (tensmith_tensor &input : inputs) {
    size_t bytes = *tensorBytes(input.type, {input.dims, input.rank});
    TENSMITH_TRY(copy->reserve(bytes));
    TENSMITH_TRY(queue.download(copy->data(), input.data, bytes));
    input.data = copy++->data();
  }
  for (tensmith_output &output : outputs) {
    TENSMITH_TRY(copy->reserve(output.storage_bytes));
    TENSMITH_TRY(destinations.append(output.storage));
    output.tensor.data = output.storage = copy++->data();
  }
  return {};
}

Status Imports::call(uint32_t ordinal, const Registers &passed, Queue &queue) {
  if (ordinal >= table.size())
    return Status::error(TENSMITH_INVALID_MODULE, "it is called to prepare weights");
  const tensmith_import &import = table[ordinal];
  TENSMITH_TRY(decode(passed));
  if (collectives() && !import.name)
    return collectives()->call(ordinal, inputs, outputs);
  destinations.clear();
  if (!queue.sharesHostMemory())
    TENSMITH_TRY(moveToHost(queue));
  TENSMITH_TRY(queue.wait());
  if (!import.native)
    TENSMITH_TRY(callContext(import));
  else if (const char *message = import.native(import.user, inputs.data(), inputs.size(),
                                               outputs.data(), outputs.size()))
    return Status::error(TENSMITH_CHECK_FAILED, "%s", message);
  for (size_t n = 0; n < destinations.size(); ++n)
    TENSMITH_TRY(queue.upload(destinations[n], outputs[n].storage, outputs[n].storage_bytes));
  return {};
}

} // namespace tensmith::runtime
