#include "compiler/target/cpu/UserObjects.h"

#include "compiler/base/CompileError.h"
#include "compiler/base/MappedFile.h"

#include "llvm/Object/ELFObjectFile.h"

namespace tensmith::cpu {

bool isObjectFile(const std::string &path) { return mapFile(path).bytes.starts_with("\177ELF"); }

std::set<std::string> kernelsInObject(const std::string &path, const Processor &processor) {
  using namespace llvm;
  auto refuse = [&](const std::string &cause) { return CompileError(path + ": " + cause); };
  auto orRefuse = [&]<typename T>(Expected<T> value) {
    if (!value)
      throw refuse(toString(value.takeError()));
    return std::move(*value);
  };
  auto file = orRefuse(object::ObjectFile::createObjectFile(path));
  auto *elf = dyn_cast<object::ELFObjectFileBase>(file.getBinary());
  if (!elf || !elf->isRelocatableObject())
    throw refuse("not an ELF object file; make one with `cc -c`");
  Triple triple(processor.llvm.triple);
  if (elf->getArch() != (triple.isThumb() ? Triple::arm : triple.getArch()))
    throw refuse(fmt::format("it is for {}, but the target is cpu:{}",
                             Triple::getArchTypeName(elf->getArch()).str(), processor.name));
  for (object::ELFSectionRef section : elf->sections())
    if (section.getType() == ELF::SHT_INIT_ARRAY || (section.getFlags() & ELF::SHF_TLS))
      throw refuse("kernels cannot have constructors or thread-local storage");

  std::set<std::string> names;
  for (object::ELFSymbolRef symbol : elf->symbols())
    if (symbol.getELFType() == ELF::STT_FUNC &&
        (orRefuse(symbol.getFlags()) & object::SymbolRef::SF_Exported))
      names.insert(orRefuse(symbol.getName()).str());
  return names;
}

} // namespace tensmith::cpu
