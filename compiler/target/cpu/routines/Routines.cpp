#include "compiler/target/cpu/routines/Routines.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Object/ObjectFile.h"

#include <set>

namespace tensmith::cpu {
namespace {

using namespace llvm;
using Names = std::set<std::string>;

constexpr unsigned char kBitcode[] = {
#include "compiler/target/Symbols.bc.inc"
};

void addUndefined(const Object &object, Names &names) {
  auto file = cantFail(object::ObjectFile::createObjectFile(MemoryBufferRef(object, "")));
  for (object::SymbolRef symbol : file->symbols())
    if (cantFail(symbol.getFlags()) & object::SymbolRef::SF_Undefined)
      names.insert(cantFail(symbol.getName()).str());
}

void retarget(Function &function, const Triple &triple) {
  function.setAttributes(function.getAttributes().removeFnAttributes(function.getContext()));
  function.setDoesNotThrow();
  // These take floats in general registers, whatever other functions do.
  if (function.getName().starts_with("__aeabi_") || function.getName().starts_with("__gnu_"))
    if (triple.isARM() || triple.isThumb())
      function.setCallingConv(CallingConv::ARM_AAPCS);
  // The caller may count on all of a register.
  if (function.getReturnType()->isIntegerTy(32) && triple.isArch64Bit())
    function.addRetAttr(Attribute::SExt);
}

Object compile(const Names &wanted, TargetMachine &machine) {
  LLVMContext context;
  std::unique_ptr<Module> module =
      cantFail(parseBitcodeFile(MemoryBufferRef(toStringRef(ArrayRef(kBitcode)), ""), context));
  if (NamedMDNode *flags = module->getModuleFlagsMetadata())
    flags->eraseFromParent();
  for (Function &function : *module) {
    if (function.isDeclaration())
      continue;
    retarget(function, machine.getTargetTriple());
    function.setComdat(nullptr);
    if (wanted.contains(function.getName().str()))
      function.setVisibility(GlobalValue::HiddenVisibility);
    else
      function.setLinkage(GlobalValue::InternalLinkage);
  }
  return emitCode(*module, machine, "globaldce");
}

} // namespace

Object compileRoutines(ArrayRef<Object> objects, TargetMachine &machine) {
  Names wanted;
  for (const Object &object : objects)
    addUndefined(object, wanted);
  Object routines;
  // One may need another.
  for (size_t defined = 0; defined < wanted.size();) {
    defined = wanted.size();
    routines = compile(wanted, machine);
    addUndefined(routines, wanted);
  }
  return routines;
}

} // namespace tensmith::cpu
