// What a back end gives the compiler.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/graph/Graph.h"
#include "format/KernelAbi.h"

#include <functional>
#include <memory>
#include <string>

namespace tensmith {

/// How a kernel is launched, in terms of the symbols that it is given.
struct Schedule {
  Expr tasks;
  Expr scratchBytes; ///< For each worker of a CPU, or for all of a GPU.
  /// The largest count of elements or steps that the kernel indexes, if its indices are narrow.
  Expr largestIndex;
  /// What the launch passes after the symbols.
  Exprs constants;
};

/// Which ops a kernel can run one after another on each row.
enum class RowStages : uint8_t {
  Any,
  /// Reductions to one value a row, and one last map.
  Statistics,
};

/// What a back end needs of the host program.
struct Conventions {
  int64_t alignment = kBufferAlignment;
  RowStages rowStages = RowStages::Any;
  /// If set, each buffer of a launch starts aligned, and a kernel is told by a symbol where a piece
  /// of a concatenation lies in it. The buffers' sizes follow the launch's scalars.
  bool bindsWholeBuffers = false;
  int64_t mostElements = INT64_MAX;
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

struct UserLaunch {
  std::string name;
  Expr tasks;
  /// The buffers' sizes go between these two, if the conventions have them.
  Exprs scalars, lastScalars;
};

/// Generates the code of one variant of a module.
class Backend {
public:
  struct Description {
    std::string target, device;
    std::vector<std::string> features;
    /// As in format/Module.fbs.
    std::string loader;
  };
  using Progress = std::function<void(size_t done, size_t total)>;

  virtual ~Backend() = default;
  /// Complete once `link` has run.
  virtual Description describe() const = 0;
  virtual Conventions conventions() const { return {}; }
  /// Generates code for the kernel, under its function's name.
  virtual Schedule translate(const Kernel &kernel) = 0;
  /// Offers a file of the user's own kernels. False if it is not of this back end's kind.
  virtual bool addKernelFile(const std::string &) { return false; }
  /// How to launch the user's kernel that `call` names, or nothing if it is an import. A name that
  /// is given for the first time takes the next ordinal. Throws CompileError.
  virtual std::optional<UserLaunch> useKernel(graph::CallOp) { return std::nullopt; }
  /// The code so far, for people to read.
  virtual void dump(llvm::raw_ostream &stream) const = 0;
  /// The executable with every kernel.
  virtual std::vector<std::byte> link(const Progress &progress) = 0;
  /// Gives the name and the contents of each file that is worth a look, once `link` has run.
  virtual void dumpFiles(llvm::function_ref<void(const std::string &, llvm::StringRef)>) const {}
};

class Target {
public:
  virtual ~Target() = default;
  /// Quantized models are then computed in integers alone, where their format defines how.
  virtual bool isMicrocontroller() const { return false; }
  /// Before fusion: gives quantized products the types that the target multiplies fastest. False if
  /// nothing changed.
  virtual bool chooseArithmetic(mlir::func::FuncOp) const { return false; }
  /// Rewrites ops into the forms that the kernel templates take: packed weights, staged operands.
  virtual void configure(mlir::func::FuncOp function) const = 0;
  /// Best first. All run the configured graph, and so share its weights.
  virtual std::vector<std::unique_ptr<Backend>> createBackends() const = 0;
};

} // namespace tensmith
