// What a caller can ask of the compiler.
#pragma once

#include "compiler/base/CompileError.h"
#include "format/ElementType.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensmith {

struct Excerpt;
struct SelfTest;

struct ParameterFile {
  std::string scope, path;
};

struct ExportedParameter {
  std::string name;
  ElementType type;
  std::vector<int64_t> shape;
  std::span<const std::byte> bytes;
};

/// Overrides the cost model that picks the tiles of a GPU's matrix products.
struct Tuner {
  /// Gives an index into `tiles`, whose first is the cost model's choice.
  std::function<size_t(const std::string &product, std::span<const std::string> tiles)> choose;
  /// Whether launches are labelled with their products' names, so that they can be timed.
  bool labelsLaunches = false;
};

struct CompileOptions {
  /// The last two are for MLIR functions on memrefs.
  enum class Emit { Module, Object, Header } emit = Emit::Module;
  std::vector<std::string> targets = {"cpu"};
  /// How a CPU's kernels get into the process that runs them.
  enum class Loader { Embedded, System, Static } loader = Loader::Embedded;
  /// The static loader needs both: a C identifier that starts its symbols, and where its files go.
  std::string staticPrefix;
  std::function<void(std::span<const std::byte> object, std::string_view header)> exportStatic;
  /// Fixes the shapes of inputs, by name. -1 leaves a dimension as the model has it.
  std::map<std::string, std::vector<int64_t>> inputShapes;
  /// The model's named parameters that these have are embedded in the module.
  std::vector<ParameterFile> importParameters;
  /// If set, the model's weights become parameters in `exportScope`, and this is given them just
  /// before the module is written. The bytes last only as long as the call.
  std::function<void(std::span<const ExportedParameter>)> exportParameters;
  std::string exportScope;
  /// Computes in f32 whatever the model has in f64, inputs and results included.
  bool demoteF64 = false;
  /// Gives a quantized model the bits of its format's reference kernels, in integer arithmetic.
  bool exactIntegers = false;
  /// Makes a `check` op that does not hold fail the call. Otherwise such ops are left out.
  bool keepChecks = false;
  /// Object files and shaders with kernels that the program declares and calls.
  std::vector<std::string> kernelFiles;
  /// Where to look for a kernel's file that the program names, after the program's own folder.
  std::vector<std::string> searchPaths;
  /// If set, takes the place of `targets` for a program that names shaders of its own.
  std::string shaderTarget;
  /// F16 or BF16 stores an f32 model's tensors so, but not its sums. I16 allows IntegerRow.h.
  ElementType precision = ElementType::F32;
  /// Lets NVIDIA's matrix instructions round the f32 operands of products to TF32.
  bool allowsTf32 = false;
  Tuner tuner;
  /// Makes Vulkan kernels take buffers by device address, and not by descriptor.
  bool bindsByAddress = false;
  /// How much a GPU executable tells of its sources, from 0 to 3.
  int debugLevel = 2;
  /// Each receives the IR after each stage, and a target's shaders.
  std::vector<std::string> dumpDirectories;
  /// If set, told of each stage, and of the steps of a long one. Calls never overlap.
  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
  /// Told of each file that the model needs besides its own, and may throw.
  std::function<void(const std::string &path)> onRead = [](const std::string &) {};
  /// If set, the model is a self-checking program, and its tests are compiled.
  SelfTest *selfTest = nullptr;
  /// If set, the part of the model to compile, for `tensmith verify`.
  Excerpt *excerpt = nullptr;
  /// Runs each kernel on poisoned buffers between guards, and fails the call if a guard changes.
  bool checksMemory = false;
};

/// Receives a module's bytes, in order.
using ByteSink = std::function<void(std::span<const std::byte>)>;

/// The type of `compileFile`, for code that is also built without the compiler.
using Compiler = void (*)(const std::string &modelPath, const CompileOptions &, const ByteSink &);

} // namespace tensmith
