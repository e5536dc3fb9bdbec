// Turns the tensors stored in a model into constants, without copying the large ones.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/base/MappedFile.h"
#include "compiler/import/onnx/Model.h"
#include "compiler/import/onnx/Value.h"

#include <filesystem>
#include <map>
#include <set>

namespace tensmith::onnx {

class Weights {
public:
  Weights(Builder &builder, const std::string &modelPath, const MappedFile &model)
      : builder(builder), folder(std::filesystem::path(modelPath).parent_path()),
        modelOwner(model.owner) {}

  /// When weights are exported, small floats too are left for the kernels to read, so that others
  /// can take their place. Scalars are not, nor the scales that `graph` resizes by.
  void configure(const CompileOptions &options, const Graph &graph);
  Value load(const TensorProto &tensor) { return load(tensor, ""); }
  Value load(const SparseTensorProto &tensor);
  Value loadInitializer(const TensorProto &tensor) { return load(tensor, tensor.name); }

private:
  Value load(const TensorProto &tensor, Name name);
  MappedFile externalBytes(const TensorProto &tensor, size_t size, std::string_view subject);

  Builder &builder;
  std::filesystem::path folder;
  std::shared_ptr<const void> modelOwner;
  std::map<std::string, MappedFile> externalFiles;
  decltype(CompileOptions::onRead) onRead = CompileOptions().onRead;
  bool isExporting = false;
  std::set<Name> scales;
};

} // namespace tensmith::onnx
