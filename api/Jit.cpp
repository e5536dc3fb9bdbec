#include "tensmith/jit.h"

#include "api/BuilderState.h"
#include "api/CheckCall.h"
#include "compiler/native/Native.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/DynamicLibrary.h"

namespace tensmith::inline v1 {
namespace {

void orThrow(llvm::Error error) {
  if (error)
    throw Error("cannot load the functions: " + llvm::toString(std::move(error)));
}

template <typename T>
T orThrow(llvm::Expected<T> value) {
  orThrow(value.takeError());
  return std::move(*value);
}

/// The addresses of the symbols that `object` needs. Found here, so that an error can name one.
llvm::orc::SymbolMap findNeeded(llvm::orc::LLJIT &engine, llvm::MemoryBufferRef object,
                                const std::map<std::string, void *> &given) {
  llvm::orc::SymbolMap needed;
  auto file = orThrow(llvm::object::ObjectFile::createObjectFile(object));
  auto process = llvm::sys::DynamicLibrary::getPermanentLibrary(nullptr);
  for (const llvm::object::SymbolRef &symbol : file->symbols()) {
    std::string name = orThrow(symbol.getName()).str();
    if (!(orThrow(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) ||
        name == "_GLOBAL_OFFSET_TABLE_")
      continue;
    void *address =
        given.contains(name) ? given.at(name) : process.getAddressOfSymbol(name.c_str());
    if (!address)
      throw Error(fmt::format("the program calls {:?}, which nothing provides", name));
    needed[engine.mangleAndIntern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                                            llvm::JITSymbolFlags::Exported};
  }
  return needed;
}

} // namespace

struct Jit::State {
  struct Entry {
    native::Function function;
    void (*packed)(void **);
  };

  std::unique_ptr<llvm::orc::LLJIT> engine;
  std::map<std::string, Entry, std::less<>> entries;
};

Jit::Jit(std::string_view source, const std::map<std::string, void *> &symbols) {
  native::Object object =
      detail::publicly([&] { return native::compileObject("<source>", source, "cpu", true); });
  auto created = std::make_shared<State>();
  state = created;
  created->engine = orThrow(llvm::orc::LLJITBuilder().create());
  llvm::orc::LLJIT &engine = *created->engine;
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(object.bytes);
  orThrow(engine.getMainJITDylib().define(
      llvm::orc::absoluteSymbols(findNeeded(engine, *buffer, symbols))));
  orThrow(engine.addObjectFile(std::move(buffer)));
  for (const native::Function &function : object.functions)
    if (!function.isDeclaration)
      created->entries[function.name] = {function, lookup<void(void **)>("_mlir_" + function.name)};
}

void *Jit::addressOf(std::string_view symbol) const {
  auto address = state->engine->lookup(symbol);
  if (!address) {
    llvm::consumeError(address.takeError());
    throw Error(fmt::format("the program has no symbol {:?}", symbol));
  }
  return address->toPtr<void *>();
}

void Jit::call(std::string_view name, std::initializer_list<detail::JitSlot> arguments,
               std::initializer_list<detail::JitSlot> results) const {
  auto found = state->entries.find(name);
  if (found == state->entries.end())
    throw Error(fmt::format("no function {:?}; the program has {:?}", name,
                            fmt::join(llvm::make_first_range(state->entries), ", ")));
  const auto &[function, packed] = found->second;
  detail::checkCall(function, arguments, results);

  // The plain function takes each descriptor field by field.
  llvm::SmallVector<void *, 32> slots;
  llvm::SmallVector<UnrankedMemRef<std::byte>> unranked;
  unranked.reserve(arguments.size());
  for (auto [type, argument] : llvm::zip(function.arguments, arguments)) {
    if (type.kind == native::Type::Scalar) {
      slots.push_back(argument.address);
      continue;
    }
    detail::Descriptor descriptor(argument);
    if (type.kind == native::Type::Unranked) {
      unranked.push_back({descriptor.rank, descriptor.words});
      slots.append({&unranked.back().rank, &unranked.back().descriptor});
    } else {
      for (int64_t word = 0; word < 3 + 2 * descriptor.rank; ++word)
        slots.push_back(descriptor.words + word);
    }
  }

  // The results come as one struct.
  llvm::SmallVector<size_t> offsets;
  size_t bytes = 0, alignment = 1;
  for (const detail::JitSlot &result : results) {
    offsets.push_back(llvm::alignTo(bytes, result.alignment));
    bytes = offsets.back() + result.bytes;
    alignment = std::max(alignment, result.alignment);
  }
  llvm::SmallVector<char, 256> room(bytes + alignment);
  char *start = room.data() + llvm::offsetToAlignedAddr(room.data(), llvm::Align(alignment));
  slots.push_back(start);
  packed(slots.data());
  for (auto [result, offset] : llvm::zip(results, offsets))
    std::memcpy(result.address, start + offset, result.bytes);
}

} // namespace tensmith::inline v1
