// The C header of an object.
#include "compiler/base/CompileError.h"
#include "compiler/native/Interface.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace tensmith::native {
namespace {

struct CType {
  std::string_view element, spelling;
  /// Whether C passes it as LLVM does. The others are only the bits of an element in memory.
  bool isPassable = true;
};

constexpr CType kCTypes[] = {
    {"i1", "bool"},
    {"si8", "int8_t"},
    {"si16", "int16_t"},
    {"si32", "int32_t"},
    {"si64", "int64_t"},
    {"ui8", "uint8_t"},
    {"ui16", "uint16_t"},
    {"ui32", "uint32_t"},
    {"ui64", "uint64_t"},
    {"f32", "float"},
    {"f64", "double"},
    {"f16", "uint16_t", false},
    {"bf16", "uint16_t", false},
};

class HeaderWriter {
public:
  explicit HeaderWriter(const std::string &path) : path(path) {}

  void declare(const Function &function) {
    name = function.name;
    if (!llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
      fail("its name is not one that C can spell");
    std::string result = "void";
    std::vector<std::string> parameters;
    if (function.results.size() > 1) {
      prototypes += "typedef struct {\n";
      for (auto [n, type] : llvm::enumerate(function.results))
        prototypes += fmt::format("  {} result{};\n", spell(type), n);
      prototypes += fmt::format("}} tensmith_results_{};\n", name);
      parameters.push_back(fmt::format("tensmith_results_{} *results", name));
    } else if (!function.results.empty() && function.results[0].kind == Type::Scalar) {
      result = spell(function.results[0]);
    } else if (!function.results.empty()) {
      parameters.push_back(spell(function.results[0]) + " *result");
    }
    std::vector<std::string_view> types;
    for (auto [n, type] : llvm::enumerate(function.arguments)) {
      parameters.push_back(
          fmt::format("{} {}arg{}", spell(type), type.kind == Type::Scalar ? "" : "*", n));
      types.push_back(type.text);
    }
    std::string comment = fmt::format("Takes ({}).", fmt::join(types, ", "));
    // An attribute of a type can hold any text.
    std::erase_if(comment, [](char c) { return c == '\\' || !llvm::isPrint(c); });
    prototypes += fmt::format("// {}{}\n{} _mlir_ciface_{}({});\n\n",
                              function.isDeclaration ? "You define this. " : "", comment, result,
                              name, parameters.empty() ? "void" : llvm::join(parameters, ", "));
  }

  std::string finish() const {
    std::string text = "// Written by `tensmith compile --emit=header`. A memref's element is\n"
                       "// aligned[offset + index[0] * strides[0] + ...].\n#pragma once\n\n"
                       "#include <stdbool.h>\n#include <stdint.h>\n\n";
    for (const auto &[descriptor, fields] : descriptors)
      text += fmt::format("#ifndef {0}\n#define {0}\ntypedef struct {{\n{1}}} {2};\n#endif\n\n",
                          llvm::StringRef(descriptor).upper(), fields, descriptor);
    return text + "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n" + prototypes +
           "#ifdef __cplusplus\n}\n#endif\n";
  }

private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw CompileError(fmt::format("{}: function {:?}: {}", path, name, cause));
  }

  std::string spell(const Type &type) {
    const CType *known = std::ranges::find(kCTypes, type.elements.front(), &CType::element);
    bool isKnown = known != std::end(kCTypes);
    if (type.kind == Type::Scalar) {
      if (!isKnown || !known->isPassable)
        fail(fmt::format("C cannot pass {} by value; put it in a memref", type.text));
      return std::string(known->spelling);
    }
    if (type.kind == Type::Unranked)
      return define("tensmith_memref_unranked", "  int64_t rank;\n  void *descriptor;\n");
    size_t rank = type.layouts.front().sizes.size();
    std::string_view element = isKnown ? known->element : "void";
    element.remove_prefix(element.starts_with('s'));
    std::string fields = fmt::format("  {} *allocated, *aligned;\n  int64_t offset;\n",
                                     isKnown ? known->spelling : "void");
    if (rank > 0)
      fields += fmt::format("  int64_t sizes[{0}], strides[{0}];\n", rank);
    return define(fmt::format("tensmith_memref_{}d_{}", rank, element), fields);
  }

  std::string define(const std::string &descriptor, const std::string &fields) {
    return descriptors.emplace(descriptor, fields).first->first;
  }

  const std::string &path;
  std::string name, prototypes;
  std::map<std::string, std::string> descriptors;
};

} // namespace

std::string writeHeader(const std::string &path, const std::vector<Function> &functions) {
  HeaderWriter writer(path);
  for (const Function &function : functions)
    writer.declare(function);
  return writer.finish();
}

} // namespace tensmith::native
