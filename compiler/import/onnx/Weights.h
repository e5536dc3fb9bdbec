// Turns the tensors stored in a model into constants, without copying the large ones.
#pragma once

#include "compiler/import/MappedFile.h"
#include "compiler/import/onnx/Model.h"
#include "compiler/import/onnx/Value.h"

#include <filesystem>
#include <map>

namespace tensmith::onnx {

/// Fails, naming `subject`, for a type that is not supported.
ElementType elementTypeOf(Builder &builder, int64_t dataType, std::string_view subject);

class Weights {
public:
  Weights(Builder &builder, const std::string &modelPath, const MappedFile &model)
      : builder(builder), folder(std::filesystem::path(modelPath).parent_path()),
        modelOwner(model.owner) {}

  Value load(const TensorProto &tensor);

private:
  MappedFile externalBytes(const TensorProto &tensor, size_t size, std::string_view subject);

  Builder &builder;
  std::filesystem::path folder;
  std::shared_ptr<const void> modelOwner;
  std::map<std::string, MappedFile> externalFiles;
};

} // namespace tensmith::onnx
