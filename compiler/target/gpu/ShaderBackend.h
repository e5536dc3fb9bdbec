// What the back ends of all GPUs share: the table of entry points, users' kernels, and debug
// records.
#pragma once

#include "compiler/codegen/gpu/Templates.h"
#include "compiler/target/gpu/UserShaders.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::gpu {

class ShaderBackend : public Backend {
public:
  Conventions conventions() const final;
  bool addKernelFile(const std::string &path) final;
  std::optional<UserLaunch> useKernel(graph::CallOp call) final;
  void dump(llvm::raw_ostream &stream) const final;

protected:
  struct Unit {
    std::string name;
    /// Null for a user's shader.
    mlir::OwningOpRef<mlir::ModuleOp> module;

    /// For a dump.
    std::string fileName() const;
  };

  /// `userFormat` names what `readUserShader` takes, and how to make it.
  ShaderBackend(int debugLevel, std::string userFormat)
      : debugLevel(debugLevel), userFormat(std::move(userFormat)) {}

  /// Nothing if the file is of another kind.
  virtual std::optional<UserShader> readUserShader(const std::string &path) const = 0;

  /// Records a kernel that a template has written into `module`. It has a shader to itself, which
  /// drivers compile fastest.
  schema::EntryPointT &addGenerated(const Kernel &kernel, const Resources &resources,
                                    mlir::OwningOpRef<mlir::ModuleOp> module);
  /// At debug level 3, keeps a kernel's code as it is at a stage.
  void addStage(schema::EntryPointT &entry, const std::string &stage, mlir::Operation *code);
  /// As `lowerInParallel`, for the generated kernels.
  void lowerAll(const Progress &progress, llvm::function_ref<void(mlir::MLIRContext &)> prepare,
                llvm::function_ref<bool(size_t)> lower);
  std::vector<std::byte> pack() const;

  int debugLevel;
  /// By ordinal, as are the executable's shaders and entry points.
  std::vector<Unit> kernels;
  schema::ShadersT executable;

private:
  const UserShader *shaderAt(const std::string &path);
  schema::EntryPointT &addEntry(const std::string &name, const std::string &function,
                                mlir::Location location);

  std::string userFormat;
  std::map<std::string, std::optional<UserShader>> userShaders;
  std::vector<const UserShader *> linked;
  /// Calls share an entry only if they have the same file, entry point, workgroup size, bindings
  /// and count of constants.
  using UserEntry =
      std::tuple<std::string, std::string, std::vector<uint32_t>, std::vector<bool>, size_t>;
  std::map<UserEntry, std::string> userNames;
};

std::string textOf(mlir::Operation *op);

/// A target with one back end, which `createBackend` makes.
std::unique_ptr<Target> createGpuTarget(const Machine &machine, const CompileOptions &options,
                                        std::function<std::unique_ptr<Backend>()> createBackend);

/// What follows the colon in the target that suits one of this machine's devices, such as `cuda:0`.
std::optional<std::string> targetOfLocalDevice(const std::string &name);

} // namespace tensmith::gpu
