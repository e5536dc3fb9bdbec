// What a back end gives the compiler, and the registry of back ends.
#pragma once

#include "compiler/graph/Graph.h"

#include <functional>
#include <memory>
#include <string>

namespace tensmith {

/// How a kernel is launched, in terms of the symbols that it is given.
struct Schedule {
  Expr tasks;
  Expr scratchBytes; ///< For each worker.
};

/// A function of flat buffers whose ops write their results. Several ops are stages over the same
/// rows: index 0 is the row in each, and a row passes through all of them before the next starts.
struct Kernel {
  mlir::func::FuncOp function;
  /// The last arguments are not passed by the launch. They hold one row between stages.
  unsigned rowBuffers = 0;
  /// The symbols whose values the launch passes, in order.
  std::vector<unsigned> symbols;
};

/// Generates the code of one variant of a module.
class Backend {
public:
  struct Description {
    std::string target, device;
    std::vector<std::string> features;
  };
  using Progress = std::function<void(size_t done, size_t total)>;

  virtual ~Backend() = default;
  virtual Description describe() const = 0;
  /// Generates code for the kernel, under its function's name.
  virtual Schedule translate(const Kernel &kernel) = 0;
  /// Adds a file of the user's own kernels to the executable. Throws CompileError.
  virtual void addKernelFile(const std::string &path) = 0;
  /// Whether one of those files has this kernel.
  virtual bool hasUserKernel(std::string_view name) const = 0;
  /// The code so far, for people to read.
  virtual void dump(llvm::raw_ostream &stream) const = 0;
  /// The executable with every kernel.
  virtual std::vector<std::byte> link(const Progress &progress) = 0;
};

class Target {
public:
  virtual ~Target() = default;
  /// Rewrites ops into the forms that the kernel templates take: packed weights, staged operands.
  virtual void configure(mlir::func::FuncOp function) const = 0;
  /// Best first. All run the configured graph, and so share its weights.
  virtual std::vector<std::unique_ptr<Backend>> createBackends() const = 0;
};

/// `name` is as on the command line, such as `cpu:x86-64-v3`. Throws CompileError.
std::unique_ptr<Target> createTarget(std::string_view name);

} // namespace tensmith
