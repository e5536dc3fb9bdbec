#include "compiler/firmware/Steps.h"
#include "compiler/target/cpu/Link.h"
#include "compiler/target/cpu/Llvm.h"
#include "compiler/target/lower/Linker.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace tensmith::firmware {
namespace {

StringRef textOf(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// An object that has only constants.
class DataObject {
public:
  explicit DataObject(TargetMachine &machine) : machine(machine) {}

  Constant *addressOf(StringRef symbol) { return module.getOrInsertGlobal(symbol, pointer); }

  Constant *size(uint64_t value) {
    return ConstantInt::get(machine.createDataLayout().getIntPtrType(context), value);
  }

  GlobalVariable *define(StringRef symbol, ArrayRef<Constant *> fields) {
    return define(symbol, ConstantStruct::getAnon(context, fields));
  }

  GlobalVariable *define(StringRef symbol, std::span<const std::byte> bytes) {
    return define(symbol, ConstantDataArray::getString(context, textOf(bytes), /*AddNull=*/false));
  }

  std::string write(const TemporaryDirectory &directory) {
    return directory.write("data.o", emitCode(module, machine, "verify"));
  }

private:
  GlobalVariable *define(StringRef symbol, Constant *value) {
    return new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                              GlobalValue::ExternalLinkage, value, symbol);
  }

  TargetMachine &machine;
  LLVMContext context;
  Module module{"model", context};
  PointerType *pointer = PointerType::getUnqual(context);
};

/// Every variant has the same names for its kernels, so only a table of them may show.
std::vector<std::byte> behindTable(const std::string &table, const VariantCode &code,
                                   TargetMachine &machine) {
  TemporaryDirectory directory;
  DataObject data(machine);
  data.define(table, map_to_vector(code.kernelNames,
                                   [&](const std::string &name) { return data.addressOf(name); }));
  std::vector<std::string> objects = {data.write(directory)};
  if (!code.object.empty())
    objects.push_back(directory.write("kernels.o", textOf(code.object)));
  return linkHiding(directory, objects, table);
}

} // namespace

std::vector<std::byte> writeObject(const std::string &prefix, std::span<const std::byte> module,
                                   std::span<const VariantCode> variants,
                                   const cpu::Processor &processor) {
  std::unique_ptr<TargetMachine> machine =
      cpu::createTargetMachine(processor, {}, cpu::addressingFor(processor, cpu::Loader::Static));
  TemporaryDirectory directory;
  DataObject data(*machine);
  std::vector<std::string> objects;
  std::vector<Constant *> tables;
  for (auto [n, code] : enumerate(variants)) {
    std::string table = prefix + "_kernels_" + std::to_string(n);
    objects.push_back(
        directory.write(std::to_string(n) + ".o", textOf(behindTable(table, code, *machine))));
    tables.push_back(data.addressOf(table));
  }
  // In a section of its own, so that a linker script can choose which flash it goes to.
  GlobalVariable *bytes = data.define(prefix + "_module", module);
  bytes->setAlignment(Align(kBufferAlignment));
  bytes->setSection(".rodata." + prefix + "_module");
  data.define(prefix + "_model",
              {bytes, data.size(module.size()), data.define(prefix + "_kernels", tables)});
  objects.push_back(data.write(directory));
  return linkHiding(directory, objects, prefix + "_model");
}

} // namespace tensmith::firmware
