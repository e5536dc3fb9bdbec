// What a function on memrefs expects of its caller.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace tensmith::native {

inline constexpr int64_t kAny = std::numeric_limits<int64_t>::min();

struct Layout {
  std::vector<int64_t> sizes, strides;
  int64_t offset = 0;
  /// Then `strides` follow from the sizes, even where they are kAny.
  bool isRowMajor = false;
};

struct Type {
  enum Kind : uint8_t { Scalar, Ranked, Unranked } kind = Scalar;
  /// As the program has it.
  std::string text;
  /// The names that tensmith/memref.h gives the C++ types that can stand for the element.
  std::vector<std::string> elements;
  /// The argument must fit each: its own type's, and those that the function always casts it to.
  std::vector<Layout> layouts;
};

struct Extent {
  size_t argument, axis;
};

struct Function {
  std::string name;
  std::vector<Type> arguments, results;
  /// Dimensions that one op walks together.
  std::vector<std::pair<Extent, Extent>> equalExtents;
  /// If so, the host supplies it.
  bool isDeclaration = false;
};

/// Of the functions that have a C interface: all public ones, and declarations that ask for one.
std::vector<Function> interfaceOf(mlir::ModuleOp module);

/// Declares each `_mlir_ciface_` function. Throws CompileError, which starts with `path`.
std::string writeHeader(const std::string &path, const std::vector<Function> &functions);

} // namespace tensmith::native
