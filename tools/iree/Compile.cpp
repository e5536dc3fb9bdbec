// iree-compile.
#include "tools/cli/FlagValues.h"
#include "tools/iree/OnnxFile.h"
#include "tools/iree/Tools.h"
#include "tools/parameters/Archive.h"
#include "tools/support/Error.h"
#include "tools/support/Text.h"

#include <unistd.h>

namespace tensmith::tools::iree {
namespace {

/// For any x86 CPU but this one, the module carries every level and picks one when it loads.
std::string takeCpuTarget(Flags &flags) {
  auto take = [&](std::string_view name) { return lowercase(flags.take({name}).value_or("")); };
  std::string triple = take("iree-llvmcpu-target-triple"), abi = take("iree-llvmcpu-target-abi");
  std::string cpu = take("iree-llvmcpu-target-cpu");
  std::string features = take("iree-llvmcpu-target-cpu-features");
  if (!triple.empty() && triple != "host" && !triple.starts_with("x86_64")) {
    if (cpu == "host" || features == "host")
      fail("the CPU \"host\" is this machine's, which does not suit the triple {}", quote(triple));
    return fmt::format("cpu:{}:{}:{}:{}", triple, cpu == "generic" ? "" : cpu, features, abi);
  }
  if (!abi.empty())
    fail("the ABI {} is not supported; x86_64 has only one", quote(abi));
  if (cpu == "host" || features == "host")
    return "cpu";
  return cpu.starts_with("x86-64-v") && features.empty() ? "cpu:" + cpu : "cpu:x86-64";
}

std::string takeVulkanTarget(Flags &flags, CompileOptions &options) {
  bool isIndirect = flags.takeSwitch({"iree-vulkan-experimental-indirect-bindings"});
  std::string abi = flags.takeChoice("iree-vulkan-dispatch-abi", {"descriptors", "all", "bda"});
  options.bindsByAddress = isIndirect || abi == "bda";
  auto triple = flags.take({"iree-vulkan-target-triple", "iree-vulkan-target"});
  auto environment = flags.take({"iree-vulkan-target-env"});
  if (triple && environment)
    fail("a Vulkan target takes a triple or an environment, not both");
  return triple || environment ? "vulkan:" + triple.value_or(environment.value_or("")) : "vulkan";
}

/// IREE's default chip is older than any of ours.
std::string takeCudaTarget(Flags &flags) {
  std::string chip =
      flags.take({"iree-cuda-target", "iree-hal-cuda-llvm-target-arch"}).value_or("");
  bool isOld = lowercase(chip).starts_with("sm_") && chip.size() == 5 && chip.substr(3) < "75";
  if (isOld)
    fmt::print(stderr, "warning: the module has code for sm_75 and later in place of {}\n", chip);
  return "cuda:" + (chip.empty() || isOld ? "sm_75" : chip);
}

void takeTargets(Flags &flags, CompileOptions &options) {
  std::string cpu = takeCpuTarget(flags), vulkan = takeVulkanTarget(flags, options);
  std::string cuda = takeCudaTarget(flags);
  auto amd = flags.take({"iree-rocm-target", "iree-hip-target", "iree-rocm-target-chip"});
  options.targets.clear();
  Words lists = flags.takeAll({"iree-hal-target-backends", "iree-hal-target-device"});
  Words local = flags.takeAll(
      {"iree-hal-local-target-device-backends", "iree-hal-local-host-device-backends"});
  lists.insert(lists.end(), local.begin(), local.end());
  for (const std::string &list : lists) {
    for (std::string_view item : split(list, ",")) {
      // A device may have a name and an ordinal: "main=local[0]".
      std::string name = lowercase(split(split(item, "=").back(), "[").front()), target = cpu;
      bool isAmd = name == "rocm" || name == "hip" || name == "amdgpu";
      if (name == "local" && !local.empty())
        continue;
      if (name == "vmvx" || name == "vmvx-inline")
        target = "portable";
      else if (name == "vulkan" || name == "vulkan-spirv")
        target = vulkan;
      else if (name == "cuda")
        target = cuda;
      else if (isAmd && !amd)
        fail("target {} needs a chip, as in --iree-rocm-target=gfx942", name);
      else if (isAmd)
        target = "rocm:" + *amd;
      else if (name == "metal" || name == "metal-spirv")
        target = "metal";
      else if (name != "local" && name != "llvm-cpu")
        fail("target {} is not supported; the targets are llvm-cpu, vmvx, cuda, rocm, vulkan-spirv "
             "and metal-spirv",
             quote(item));
      if (std::ranges::count(options.targets, target) == 0)
        options.targets.push_back(target);
    }
  }
  if (options.targets.empty()) {
    options.targets = {cpu};
    options.shaderTarget = vulkan;
  }
}

void takeLoader(Flags &flags, ModelOptions &model) {
  using enum CompileOptions::Loader;
  bool isEmbedded =
      flags.takeSwitch({"iree-llvmcpu-link-embedded", "iree-llvm-link-embedded"}, true);
  bool isStatic = flags.takeSwitch({"iree-llvmcpu-link-static", "iree-llvm-link-static"});
  auto path = flags.take(
      {"iree-llvmcpu-static-library-output-path", "iree-llvm-static-library-output-path"});
  if (isStatic && !path)
    fail("--iree-llvmcpu-link-static needs --iree-llvmcpu-static-library-output-path");
  model.compile.loader = path ? Static : isEmbedded ? Embedded : System;
  model.objectPath = path.value_or("");
}

void takeParameterFlags(Flags &flags, ModelOptions &model) {
  for (const std::string &file :
       flags.takeAll({"iree-parameter-import", "iree-opt-import-parameters"}))
    model.compile.importParameters.push_back(parseParameterFile(file));
  if (auto file = flags.take({"iree-parameter-export", "iree-opt-export-parameters",
                              "iree-opt-parameter-archive-export-file"}))
    model.exportTo = parseParameterFile(*file);
  if (auto scope = flags.take({"iree-opt-parameter-archive-export-scope"}))
    model.exportTo.scope = *scope;
}

/// Those of `tensmith compile` for which IREE has none.
void takeOwnFlags(Flags &flags, CompileOptions &options) {
  setPrecision(flags.takeChoice("tensmith-precision", kPrecisions), options);
  for (const std::string &shape : flags.takeAll({"tensmith-shape"}))
    parseShape(shape, options);
}

void dropOtherFlags(Flags &flags) {
  flags.refuse({"demote", "promote"}, "it would change the program's types");
  flags.refuse({"compile-to", "compile-from", "splat-param", "parameter-splat", "parameter-encoder",
                "split-input-file", "dump-statistics"},
               "Tensmith cannot write what it asks for");
  flags.refuse({"pass-pipeline", "preprocessing-transform", "preprocessing-pdl", "load-plugin",
                "substitute-executable", "preprocess-executables", "repeat-count", "trace-dispatch",
                "break-dispatch", "instrument", "sanitize", "bindings-support"},
               "it would change what the program does");
  flags.refuse({"iree-hal-target-", "iree-llvmcpu-target-c", "iree-vulkan-target"},
               "it is not a way to name a target");
  flags.ignore({"iree-opt-",
                "iree-global-opt",
                "iree-preprocessing-",
                "iree-dispatch-creation-",
                "iree-flow-",
                "iree-stream-",
                "iree-scheduling-",
                "iree-util-",
                "iree-consteval-",
                "iree-hal-",
                "iree-vm-",
                "iree-codegen-",
                "iree-llvmcpu-",
                "iree-llvmgpu-",
                "iree-cuda-",
                "iree-hip-",
                "iree-rocm-",
                "iree-vulkan-",
                "iree-metal-",
                "iree-vmvx-",
                "iree-parameter-export-minimum-size",
                "mlir-",
                "riscv-",
                "verify",
                "o0",
                "o1",
                "o2",
                "o3"});
}

} // namespace

ModelOptions takeCompileFlags(Flags &flags, Compiler compiler) {
  flags.allowSeparateValues();
  ModelOptions model{.compiler = compiler};
  takeTargets(flags, model.compile);
  takeLoader(flags, model);
  model.compile.searchPaths = flags.takeAll({"iree-hal-executable-object-search-path"});
  const std::string level = "iree-hal-executable-debug-level";
  model.compile.debugLevel = int(parseCount("--" + level, flags.take({level}).value_or("2"), 0, 3));
  model.compile.keepChecks = true;
  model.compile.demoteF64 = flags.takeSwitch(
      {"iree-input-demote-f64-to-f32", "iree-opt-demote-f64-to-f32", "iree-flow-demote-f64-to-f32"},
      true);
  takeParameterFlags(flags, model);
  takeOwnFlags(flags, model.compile);
  for (const char *kind :
       {"sources", "configurations", "benchmarks", "intermediates", "binaries", "files"})
    if (auto folder = flags.take({fmt::format("iree-hal-dump-executable-{}-to", kind)}))
      model.compile.dumpDirectories.push_back(*folder);
  // The file's content says what it is.
  flags.takeChoice("iree-input-type", {"auto", "none", "stablehlo", "stablehlo_xla", "mhlo", "xla",
                                       "tosa", "tm_tensor", "torch", "onnx"});
  flags.takeChoice("iree-execution-model", {"async-internal", "inline-static", "inline-dynamic"});
  flags.takeChoice("iree-vm-bytecode-module-output-format", {"flatbuffer-binary"});
  flags.takeChoice("output-format", {"vm-bytecode"});
  flags.takeChoice("compile-mode", {"std"});
  dropOtherFlags(flags);
  return model;
}

bool compile(Flags &flags, Compiler compiler) {
  ModelOptions model = takeCompileFlags(flags, compiler);
  std::string output = flags.take({"o"}).value_or("-");
  std::string input = flags.finish(/*takesFile=*/true).value_or("-");
  if (output == "-" && ::isatty(STDOUT_FILENO))
    fail("a module is not text; name a file for it with -o");
  return withInputFile(input, [&](const std::string &path) {
    model.path = path;
    // The importer has written the parameters, or the user has them.
    if (std::optional<std::string> scope = readOnnxNote(path, kParameterScopeNote)) {
      model.compile.exportScope = *scope;
      model.compile.exportParameters = [](auto) {};
    }
    compileToFile(model, output == "-" ? "/dev/stdout" : output);
    return true;
  });
}

} // namespace tensmith::tools::iree
