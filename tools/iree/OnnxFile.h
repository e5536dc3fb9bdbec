// Copies ONNX files, with their external data and with notes for the tools that read them later.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tensmith::tools::iree {

/// The key of a note that asks for the weights to be parameters, in the scope that it gives.
inline constexpr std::string_view kParameterScopeNote = "tensmith.parameter_scope";

struct OnnxCopy {
  std::string from;
  /// Where the external data of `from` is.
  std::filesystem::path dataFolder;
  /// If set, becomes the note `kParameterScopeNote`.
  std::optional<std::string> parameterScope;
};

/// Writes the model with all its tensors inside, and a note that names its function after its
/// graph. If that is too large for Protobuf, the external ones go to `path`.data instead.
void writeOnnxCopy(const OnnxCopy &copy, const std::string &path);

/// Absent if the file has no such note, or is not an ONNX model.
std::optional<std::string> readOnnxNote(const std::string &path, std::string_view key);

} // namespace tensmith::tools::iree
