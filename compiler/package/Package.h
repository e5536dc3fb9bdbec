// The last stage: host programs, kernels and weights become one .tsm file.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "format/ElementType.h"
#include "format/PortQuantization.h"

#include "mlir/IR/BuiltinOps.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace tensmith::package {

/// An index into Signature::symbols.
struct Symbol {
  uint32_t id;
};

/// A constant, a symbol or, for outputs only, text that describes a computed size.
using Dimension = std::variant<int64_t, Symbol, std::string>;

struct TensorInfo {
  std::string name;
  ElementType type;
  std::vector<Dimension> dims;
  /// Of an output: the input whose memory the caller may give it, or -1.
  int32_t donor = -1;
  /// As in format/Module.fbs.
  std::string modelType;
  bool isScalar = false;
  PortQuantization quantization;
};

struct Signature {
  /// Every variant's host program has an entry function of this name.
  std::string name;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// In the order of the entry function's arguments. One that no input has is passed as 0.
  std::vector<std::string> symbols;
};

struct Parameter {
  std::string scope, name;
  ElementType type;
  std::vector<int64_t> dims;
  /// Not empty if this value is compiled into the code.
  std::span<const std::byte> fixedValue;
};

/// The host function, if there is one of this name, that fills the weights which are not
/// parameters.
inline constexpr std::string_view kPrepareFunction = "tensmith.prepare";

/// The constants of a host program that have no data.
struct ExternalWeights {
  struct Weight {
    mlir::Attribute value;
    uint64_t bytes;
    /// An index into Package::parameters, or -1 for one that is prepared.
    int32_t parameter;
    /// Whether only the preparing function reads it.
    bool isTemporary;
  };
  std::vector<Weight> weights;
  /// Of the preparing function.
  uint64_t fingerprint = 0;
};

/// The program as compiled for one target.
struct Variant {
  std::string target; ///< "cpu:x86-64-v3"
  std::string device = "cpu";
  /// What the device must have, in LLVM's spelling and with no sign: "avx2".
  std::vector<std::string> features;
  mlir::ModuleOp host;
  /// For a CPU, a position-independent ELF that exports each kernel. Empty if there is none.
  std::vector<std::byte> executable;
  /// By the ordinal that host.launch uses.
  std::vector<std::string> kernelNames;
  /// The arena's size in bytes, for people to read: "4096", or "3072*batch*seq".
  std::string arenaSize;
  ExternalWeights external;
  /// As in format/Module.fbs.
  std::string loader;
};

struct Package {
  std::vector<Signature> functions;
  /// Best first: the runtime takes the first that it can run.
  std::vector<Variant> variants;
  std::vector<Parameter> parameters;
};

/// Streams the module to `sink`; weights go from where they lie, with no copy. Throws CompileError,
/// before `sink` has received anything, if a host program has something that the VM cannot do.
void writeModule(const Package &package, const ByteSink &sink);

} // namespace tensmith::package
