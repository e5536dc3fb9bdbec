#include "compiler/Compiler.h"

#include "compiler/Pipeline.h"
#include "compiler/Source.h"
#include "compiler/firmware/Firmware.h"
#include "compiler/import/Import.h"
#include "compiler/native/Native.h"
#include "compiler/optimize/Passes.h"
#include "compiler/package/Package.h"
#include "compiler/parameters/BindParameters.h"
#include "compiler/parameters/Preparation.h"
#include "compiler/plan/Plan.h"
#include "compiler/target/Registry.h"
#include "compiler/verify/CutExcerpt.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"

#include <set>

using namespace mlir;

namespace tensmith {
namespace {

package::TensorInfo describe(const graph::Port &port, Type type,
                             const std::vector<std::string> &symbols) {
  package::TensorInfo info{.name = port.name,
                           .type = port.type,
                           .modelType = port.modelType,
                           .isScalar = port.isScalar,
                           .quantization = port.quantization};
  for (const Expr &dim : cast<graph::TensorType>(type).getShape()) {
    std::optional<unsigned> symbol = dim.asVariable(AtomKind::Symbol);
    if (dim.isConstant())
      info.dims.emplace_back(dim.constantTerm());
    else if (symbol && *symbol < symbols.size())
      info.dims.emplace_back(package::Symbol{*symbol});
    else
      info.dims.emplace_back(dim.str(symbols));
  }
  return info;
}

package::Signature describe(func::FuncOp function) {
  graph::Signature ports = graph::signatureOf(function);
  package::Signature signature{function.getName().str(), {}, {}, ports.symbolNames};
  for (auto [port, type] : llvm::zip(ports.inputs, function.getArgumentTypes()))
    if (!port.isGlobal)
      signature.inputs.push_back(describe(port, type, ports.symbolNames));
  for (auto [port, type] : llvm::zip(ports.outputs, function.getResultTypes())) {
    if (port.isGlobal)
      continue;
    signature.outputs.push_back(describe(port, type, ports.symbolNames));
    if (port.tiedInput)
      signature.outputs.back().donor = graph::publicNumberOf(ports.inputs, *port.tiedInput);
  }
  return signature;
}

class Compilation {
public:
  Compilation(const CompileOptions &options, MLIRContext &context)
      : options(options), errors(&context, [this](Diagnostic &diagnostic) {
          if (firstError.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
            firstError = diagnostic.str();
        }) {
    for (const std::string &name : options.targets)
      targets.push_back(createTarget(name, options));
    if (targets.empty())
      throw CompileError("no target is given");
    if (isStatic() &&
        (targets.size() > 1 || targets[0]->createBackends()[0]->describe().loader != "static"))
      throw CompileError("a static object holds native code for one target, which must be a CPU");
  }

  void report(std::string_view stage, size_t done = 0, size_t total = 0) const {
    if (options.progress)
      options.progress(stage, done, total);
  }

  bool hasMicrocontroller() const {
    return llvm::any_of(targets, std::mem_fn(&Target::isMicrocontroller));
  }

  void run(OwningOpRef<ModuleOp> module, const ByteSink &sink) {
    module->walk([&](graph::CallOp call) {
      if (call.getDispatch())
        for (auto file : call.getDispatch()->getAs<ArrayAttr>("files").getAsRange<StringAttr>())
          shaderFiles.insert(file.str());
    });
    if (!options.shaderTarget.empty() && !isStatic() && !shaderFiles.empty()) {
      targets.clear();
      targets.push_back(createTarget(options.shaderTarget, options));
    }
    llvm::for_each(llvm::concat<const std::string>(shaderFiles, options.kernelFiles),
                   options.onRead);
    BoundParameters parameters = bindParameters(*module, options);
    output.parameters = parameters.declared;
    if (options.excerpt)
      cutExcerpt(*module, *options.excerpt);
    finishStage("import", *module);
    runPasses(signaturePasses(options.demoteF64), *module);
    for (auto function : module->getOps<func::FuncOp>())
      output.functions.push_back(describe(function));
    bool isPlain = options.excerpt && options.excerpt->isPlain;
    if (!isPlain)
      runPasses(commonPasses(), *module);

    for (const std::unique_ptr<Target> &target : targets) {
      OwningOpRef<ModuleOp> own = module->clone();
      runPasses(isPlain ? plainPasses() : passesFor(*target, options.precision), *own);
      if (func::FuncOp preparation = takePreparation(*own)) {
        lowerWeightWork(preparation, *target);
        finishStage("prepare-weights", *own);
      }
      package::ExternalWeights external = listExternalWeights(*own, parameters.ordinals);
      for (const std::unique_ptr<Backend> &backend : target->createBackends())
        addVariant(*own, external, *backend);
    }
    for (const std::string &path : options.kernelFiles)
      if (!takenFiles.contains(path))
        throw CompileError(path + ": no target takes this file: a CPU takes object files, Vulkan "
                                  "SPIR-V and CUDA PTX");
    // The runtime takes the first that it can run.
    std::ranges::stable_sort(output.variants, std::greater(),
                             [](const auto &variant) { return variant.features.size(); });
    report("write");
    if (options.exportParameters)
      options.exportParameters(parameters.exported);
    if (isStatic())
      firmware::write(std::move(output), options, sink);
    else
      package::writeModule(output, sink);
  }

private:
  bool isStatic() const { return options.loader == CompileOptions::Loader::Static; }

  void runPasses(const std::vector<GraphPass> &passes, ModuleOp module) {
    for (const GraphPass &pass : passes) {
      report(pass.name);
      for (auto function : module.getOps<func::FuncOp>())
        pass.run(function);
      finishStage(pass.name, module);
    }
  }

  void addVariant(ModuleOp module, const package::ExternalWeights &external, Backend &backend) {
    report("plan");
    for (const std::string &path : options.kernelFiles)
      if (backend.addKernelFile(path))
        takenFiles.insert(path);
    Plan planned = plan(module, backend, options.checksMemory);
    redirectPreparedResults(module, *planned.host);
    finishStage("host", *planned.host);
    finishStage("kernels", *planned.kernels);
    dump("codegen", [&](raw_ostream &file) { backend.dump(file); });
    std::vector<std::byte> executable =
        backend.link([&](size_t done, size_t total) { report("kernels", done, total); });
    auto [target, device, features, loader] = backend.describe();
    if (!options.dumpDirectories.empty())
      backend.dumpFiles([&](const std::string &name, StringRef contents) {
        std::string prefix = fmt::format("{}{}-", device, output.variants.size());
        writeDump(prefix + name, [&](raw_ostream &file) { file << contents; });
      });
    package::Variant &variant = output.variants.emplace_back(target, device, features,
                                                             *planned.host, std::move(executable));
    for (auto kernel : planned.kernels->getOps<func::FuncOp>())
      variant.kernelNames.push_back(kernel.getName().str());
    variant.arenaSize = planned.arenaSize;
    variant.external = external;
    variant.loader = loader;
    hostPrograms.push_back(std::move(planned.host));
  }

  /// LLVM's assertions are off, so a broken invariant would otherwise become a wrong number.
  void finishStage(std::string_view name, ModuleOp module) {
    constexpr int64_t kShownElements = 64;
    dump(name, [&](raw_ostream &file) {
      module.print(
          file,
          OpPrintingFlags().elideLargeElementsAttrs(kShownElements).elideLargeResourceString(0));
    });
    if (failed(verify(module)))
      throw CompileError(fmt::format("internal error: invalid IR after {}: {}", name, firstError));
  }

  void dump(std::string_view name, function_ref<void(raw_ostream &)> print) {
    writeDump(fmt::format("{:02}-{}.mlir", dumpCount++, name), print);
  }

  void writeDump(const std::string &name, function_ref<void(raw_ostream &)> print) const {
    for (const std::string &directory : options.dumpDirectories) {
      if (std::error_code error = llvm::sys::fs::create_directories(directory))
        throw CompileError(fmt::format("cannot create {}: {}", directory, error.message()));
      llvm::Error error =
          llvm::writeToOutput(fmt::format("{}/{}", directory, name), [&](raw_ostream &file) {
            print(file);
            return llvm::Error::success();
          });
      if (error)
        throw CompileError("cannot write " + llvm::toString(std::move(error)));
    }
  }

  const CompileOptions &options;
  std::vector<std::unique_ptr<Target>> targets;
  std::string firstError;
  ScopedDiagnosticHandler errors;
  unsigned dumpCount = 0;
  std::set<std::string> shaderFiles, takenFiles;
  std::vector<OwningOpRef<ModuleOp>> hostPrograms;
  package::Package output;
};

} // namespace

Source::Source()
    : module(ModuleOp::create(UnknownLoc::get(&context))), state(*module), builder(state) {}

void Source::compile(const CompileOptions &options, const ByteSink &sink) {
  Compilation(options, context).run(module->clone(), sink);
}

void compileFile(const std::string &modelPath, const CompileOptions &options,
                 const ByteSink &sink) {
  if (options.emit != CompileOptions::Emit::Module)
    return native::emitFile(modelPath, options, sink);
  Source source;
  // First, so that a misspelled target need not wait for the import.
  Compilation compilation(options, source.context);
  compilation.report("import");
  importModel(modelPath, options, source.builder, compilation.hasMicrocontroller());
  compilation.run(std::move(source.module), sink);
}

} // namespace tensmith
