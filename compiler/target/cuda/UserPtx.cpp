// Only the headers of a file's entry points are read. The assembler checks the rest.
#include "compiler/target/cuda/UserPtx.h"

#include "compiler/base/CompileError.h"
#include "compiler/base/MappedFile.h"

#include "llvm/Support/Regex.h"

#include <fmt/format.h>

using namespace llvm;

namespace tensmith::cuda {
namespace {

std::string withoutComments(StringRef text) {
  std::string kept;
  while (!text.empty()) {
    auto [plain, rest] = text.split('/');
    kept += plain;
    kept += ' ';
    text = rest.consume_front("/")   ? rest.split('\n').second
           : rest.consume_front("*") ? rest.split("*/").second
                                     : rest;
  }
  return kept;
}

/// `header` is all between the name and the body.
gpu::ShaderInterface interfaceOf(StringRef header) {
  gpu::ShaderInterface found{.isPositional = true};
  auto [list, directives] =
      header.contains(')') ? header.split(')') : std::pair(StringRef(), header);
  SmallVector<StringRef> parameters, groups;
  list.split(parameters, ".param");
  for (StringRef parameter : drop_begin(parameters)) {
    bool isScalar = !parameter.contains('[');
    if (isScalar && Regex("\\.[usb]64").match(parameter) && found.constantBytes == 0)
      found.bindings[found.bindings.size()] = true;
    else if (isScalar && Regex("\\.[usbf]32").match(parameter))
      found.constantBytes += sizeof(uint32_t);
    else
      found.unsupported = "a parameter that is neither one of its first pointers nor of 32 bits";
  }
  if (Regex("\\.(req|max)ntid[[:space:]]+([0-9, \t]+)").match(directives, &groups)) {
    found.workgroupSize = {1, 1, 1};
    for (auto [size, text] : zip(found.workgroupSize, to_vector(split(groups[2], ','))))
      if (text.trim().getAsInteger(10, size) || size == 0)
        found.unsupported = "a workgroup size that is not a positive number";
    if (product_of(found.workgroupSize, 1.0) > 1024)
      found.unsupported = "a workgroup of more than 1024 threads";
  }
  return found;
}

} // namespace

std::optional<gpu::UserShader> readPtx(const std::string &path, const Chip &chip) {
  MappedFile file = mapFile(path);
  StringRef source = file.bytes;
  source.consume_front("\xef\xbb\xbf");
  std::string text = withoutComments(source);
  if (!StringRef(text).ltrim().starts_with(".version"))
    return std::nullopt;
  int needed = 0;
  if (SmallVector<StringRef> groups; Regex("\\.target[[:space:]]+sm_([0-9]+)").match(text, &groups))
    groups[1].getAsInteger(10, needed);
  if (needed > chip.capability)
    throw CompileError(fmt::format("{} is for sm_{}, which is newer than the target, sm_{}", path,
                                   needed, chip.capability));
  gpu::UserShader shader{path};
  shader.code.ptx = source;
  for (StringRef entry : drop_begin(split(text, ".entry"))) {
    StringRef header = entry.ltrim().split('{').first;
    size_t end = header.find_first_of("( \t\r\n");
    shader.entryPoints[header.substr(0, end).str()] = interfaceOf(header.substr(end));
  }
  return shader;
}

} // namespace tensmith::cuda
