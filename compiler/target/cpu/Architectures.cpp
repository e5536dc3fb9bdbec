// runtime/device/cpu/CpuFeatures.cpp knows each feature that is required here.
#include "compiler/target/cpu/Architectures.h"

#include "compiler/base/CompileError.h"
#include "compiler/target/cpu/Llvm.h"

#include "llvm/MC/MCSubtargetInfo.h"

namespace tensmith::cpu {
namespace {

constexpr int64_t kKiB = 1024;

using Names = std::initializer_list<const char *>;

/// Caches are the smallest of the cores in common use.
class Describer {
public:
  explicit Describer(const Specification &given)
      : triple(given.triple), subtarget(createSubtarget(given)),
        processor{.llvm = given, .tuning = given.cpu}, machine(processor.machine) {}

  Processor describe() {
    if (!processor.llvm.abi.empty() && !llvm::is_contained(abis(), processor.llvm.abi))
      throw CompileError(
          fmt::format("the ABI {} does not suit {}", processor.llvm.abi, triple.str()));
    if (triple.getArch() == llvm::Triple::x86_64)
      describeX86();
    else if (triple.isAArch64())
      describeAArch64();
    else if (triple.isRISCV())
      describeRiscV();
    else if (triple.isARM() || triple.isThumb())
      describeArm();
    else
      machine = {16, 16, false, 32 * kKiB, 256 * kKiB};
    if (triple.isArch32Bit())
      machine.indexBits = 32;
    machine.isMicrocontroller |= triple.isRISCV32() && triple.isOSUnknown();
    if (machine.isMicrocontroller)
      machine.l1Bytes = machine.l2Bytes = 16 * kKiB;
    return processor;
  }

private:
  bool has(const std::string &feature) const { return subtarget->checkFeatures("+" + feature); }

  std::vector<llvm::StringRef> abis() const {
    if (triple.isRISCV() && has("e"))
      return {triple.isRISCV64() ? "lp64e" : "ilp32e"};
    if (triple.isRISCV32())
      return {"ilp32", "ilp32f", "ilp32d"};
    if (triple.isRISCV64())
      return {"lp64", "lp64f", "lp64d"};
    if (triple.isLoongArch64())
      return {"lp64s", "lp64f", "lp64d"};
    if (triple.isARM() || triple.isThumb() || triple.isAArch64())
      return {"aapcs"};
    return {triple.isPPC64() ? "elfv2" : triple.isMIPS64() ? "n64" : triple.isMIPS() ? "o32" : ""};
  }

  void require(Names features) {
    for (const char *feature : features)
      if (has(feature))
        processor.features.emplace_back(feature);
  }

  bool extend(const char *feature) {
    if (!has(feature))
      return false;
    processor.features.emplace_back(feature);
    processor.extensions.emplace_back(feature);
    return true;
  }

  void describeX86() {
    auto reach = [&](const char *level, Names features, const Machine &described) {
      if (!llvm::all_of(features, [&](const char *feature) { return has(feature); }))
        return false;
      require(features);
      processor.llvm = {processor.llvm.triple, level};
      machine = described;
      return true;
    };
    if (!has("sse2") || !reach("x86-64", {}, {16, 16, false, 32 * kKiB, 256 * kKiB}))
      throw CompileError("x86-64 needs the feature sse2");
    if (reach("x86-64-v2", {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"}, machine) &&
        reach("x86-64-v3", {"avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"},
              {32, 16, true, 32 * kKiB, 512 * kKiB}))
      reach("x86-64-v4", {"avx512f", "avx512cd", "avx512vl", "avx512bw", "avx512dq"},
            {64, 32, true, 32 * kKiB, 1024 * kKiB});
    machine.isa = Isa::X86;
    bool isWidest = machine.vectorBytes == 64;
    machine.hasQuadDot = machine.vectorBytes > 16 && extend(isWidest ? "avx512vnni" : "avxvnni");
    machine.hasBF16Dot = isWidest && extend("avx512bf16");
    if (processor.tuning.starts_with("x86-64"))
      processor.tuning = "generic";
  }

  void describeAArch64() {
    if (!has("neon"))
      throw CompileError("AArch64 needs the feature neon");
    // Android, macOS and Windows keep that register for themselves.
    processor.llvm = {processor.llvm.triple, "generic", "+neon,+reserve-x18"};
    machine = {16, 32, true, 32 * kKiB, 256 * kKiB, Isa::Neon};
    machine.hasQuadDot = extend("dotprod");
    machine.hasMatrixDot = machine.hasQuadDot && extend("i8mm");
    machine.hasF16Dot = extend("fullfp16") && extend("fp16fml");
  }

  void describeRiscV() {
    require({"m", "a", "f", "d", "c"});
    machine = {4, 24, has("f"), 32 * kKiB, 256 * kKiB};
    machine.floatBits = has("d") ? 64 : has("f") ? 32 : 0;
    machine.addressRegisters = has("zve32x") ? 12 : 6;
    if (has("zve32x")) {
      require({"zve32x", "zve32f", "v", "zvl128b", "zvl256b", "zvl512b"});
      // A group of two registers keeps a wide unit busy, and halves the instructions.
      int64_t bytes = has("zvl512b") ? 64 : has("zvl256b") ? 32 : has("zvl128b") ? 16 : 4;
      machine.vectorBytes = std::min<int64_t>(2 * bytes, 4 * kPanelWidth);
      // One group holds masks.
      machine.vectorRegisters = 32 * bytes / machine.vectorBytes - (bytes < 64);
    }
    std::string abi = processor.llvm.abi, features = has("e") ? "+e" : "";
    // Linux's libraries pass floats in their own registers, and the linker wants all to agree.
    if (abi.empty() && !has("e"))
      abi = std::string(triple.isRISCV64() ? "lp64" : "ilp32") +
            (has("d") && !triple.isOSUnknown() ? "d" : "");
    if ((abi.ends_with('d') && !has("d")) || (abi.ends_with('f') && !has("f")))
      throw CompileError(fmt::format("the ABI {} needs the feature +{}", abi, abi.back()));
    for (const std::string &feature : processor.features)
      features += (features.empty() ? "+" : ",+") + feature;
    processor.llvm = {processor.llvm.triple, triple.isRISCV64() ? "generic-rv64" : "generic-rv32",
                      features, abi};
  }

  void describeArm() {
    require({"thumb2", "v8", "v8m.main", "v8.1m.main", "dsp", "hwdiv", "vfp2sp", "vfp4d16sp",
             "fp-armv8d16sp", "fp64", "neon", "mve", "mve.fp"});
    bool hasFloats = has("vfp2sp") && !has("soft-float");
    if (!hasFloats && triple.isHardFloatABI())
      throw CompileError(triple.str() + " passes floats in registers, which this processor lacks");
    machine = {4, 10, hasFloats && has("vfp4d16sp"), 32 * kKiB, 256 * kKiB};
    machine.floatBits = !hasFloats ? 0 : has("fp64") ? 64 : 32;
    machine.addressRegisters = 6;
    machine.isMicrocontroller = has("mclass");
    if (has("mve") || has("neon")) {
      machine.vectorBytes = 16;
      machine.vectorRegisters = has("mve") ? 8 : 16;
      machine.isa = has("mve") ? Isa::Helium : Isa::Other;
    } else if (has("dsp") && has("v6")) {
      machine.isa = Isa::ArmDsp;
    }
    if (!has("v6") || (has("mclass") && !has("thumb2")))
      processor.llvm.features += ",+strict-align";
  }

  llvm::Triple triple;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
  Processor processor;
  Machine &machine;
};

} // namespace

Processor describeProcessor(const Specification &given) { return Describer(given).describe(); }

void dropExtensions(Processor &processor, const Arithmetic &used) {
  auto dropUnless = [&](bool isUsed, Names features, std::initializer_list<bool Machine::*> flags) {
    if (isUsed)
      return;
    for (const char *feature : features) {
      std::erase(processor.features, feature);
      std::erase(processor.extensions, feature);
    }
    for (bool Machine::*flag : flags)
      processor.machine.*flag = false;
  };
  dropUnless(used.integerDots, {"avxvnni", "avx512vnni", "dotprod", "i8mm"},
             {&Machine::hasQuadDot, &Machine::hasMatrixDot});
  dropUnless(used.bf16Dots, {"avx512bf16"}, {&Machine::hasBF16Dot});
  dropUnless(used.f16, {"fullfp16", "fp16fml"}, {&Machine::hasF16Dot});
}

} // namespace tensmith::cpu
