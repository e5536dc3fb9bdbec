#include "compiler/target/cuda/Lower.h"

#include "compiler/base/MappedFile.h"
#include "compiler/target/cuda/Arithmetic.h"
#include "compiler/target/lower/Lowering.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/TargetSelect.h"

#include <fmt/format.h>

#include <mutex>

using namespace mlir;

namespace tensmith::cuda {
namespace {

void declareKernel(llvm::Function &function, const gpu::Resources &resources) {
  constexpr int64_t kMapBytes = 128;
  llvm::LLVMContext &context = function.getContext();
  function.setCallingConv(llvm::CallingConv::PTX_Kernel);
  function.setDoesNotThrow();
  function.addFnAttr("nvvm.maxntid", std::to_string(resources.threads));
  if (resources.occupancy > 0)
    function.addFnAttr("nvvm.minctasm", std::to_string(resources.occupancy));
  if (resources.cluster > 1)
    function.addFnAttr("nvvm.cluster_dim", fmt::format("{},1,1", resources.cluster));
  for (unsigned n = 0; n < resources.tensorMaps.size(); ++n)
    function.addParamAttrs(
        n, llvm::AttrBuilder(context)
               .addByValAttr(llvm::ArrayType::get(llvm::Type::getInt8Ty(context), kMapBytes))
               .addAlignmentAttr(64)
               .addAttribute("nvvm.grid_constant"));
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    auto *call = dyn_cast<llvm::CallInst>(&instruction);
    if (!call || !call->isInlineAsm())
      continue;
    call->setDoesNotThrow();
    cast<llvm::InlineAsm>(call->getCalledOperand())->hasSideEffects()
        ? call->setConvergent()
        : call->setDoesNotAccessMemory();
  }
}

std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Chip &chip) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string ignored;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, ignored)
          ->createTargetMachine(triple, chip.ptxTarget, fmt::format("+ptx{}", chip.ptxVersion), {},
                                std::nullopt));
}

} // namespace

std::string lowerToPtx(ModuleOp module, const gpu::Resources &resources, const Chip &chip) {
  lowerArithmetic(module, chip.machine);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated = translateToLlvm(module, context);
  if (!translated)
    return "";
  declareKernel(*translated->begin(), resources);
  return std::string(emitCode(*translated, *createTargetMachine(chip), kKernelOptimizations,
                              llvm::CodeGenFileType::AssemblyFile));
}

Assembler::Assembler(const Chip &chip)
    : target(chip.machine.isHopper ? chip.ptxTarget : fmt::format("sm_{}", chip.capability)) {
  std::string home = llvm::sys::Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") + "/bin";
  llvm::ErrorOr<std::string> found = llvm::sys::findProgramByName("ptxas");
  if (!found)
    found = llvm::sys::findProgramByName("ptxas", {home});
  if (!found)
    return;
  program = *found;
  if (!run("probe",
           fmt::format(".version {}.{}\n.target {}\n.address_size 64\n.entry e() {{ ret; }}\n",
                       chip.ptxVersion / 10, chip.ptxVersion % 10, chip.ptxTarget)))
    program.clear();
}

bool Assembler::run(const std::string &name, const std::string &ptx) const {
  std::string source = directory.write(name + ".ptx", ptx), log = directory.file(name + ".log");
  return llvm::sys::ExecuteAndWait(
             program, {program, "-arch", target, source, "-o", directory.file(name + ".cubin")},
             std::nullopt, {StringRef(), StringRef(log), StringRef(log)}) == 0;
}

std::vector<uint8_t> Assembler::assemble(const std::string &name, const std::string &ptx) const {
  if (program.empty())
    return {};
  if (!run(name, ptx)) {
    MappedFile log = mapFile(directory.file(name + ".log"));
    // Its first line has the temporary file's name before the place and the cause.
    StringRef first = StringRef(log.bytes).split('\n').first;
    throw CompileError(fmt::format("ptxas refuses kernel {}: {}", name,
                                   first.substr(first.find(", ") + 1).ltrim().str()));
  }
  MappedFile cubin = mapFile(directory.file(name + ".cubin"));
  return {cubin.bytes.begin(), cubin.bytes.end()};
}

} // namespace tensmith::cuda
