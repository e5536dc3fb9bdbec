#include "compiler/import/tflite/ImportTflite.h"

#include "compiler/builder/BuilderState.h"
#include "compiler/import/tflite/Complex.h"
#include "compiler/import/tflite/Importer.h"

#include <fmt/format.h>

namespace tensmith::tflite {
namespace {

void requireInputsNamed(Builder &builder, const Model &model, const CompileOptions &options) {
  std::set<Name> names;
  for (const EntryPoint &entry : model.entryPoints)
    for (const EntryPoint::Port &input : entry.inputs)
      names.insert(input.name);
  for (const auto &[name, sizes] : options.inputShapes)
    if (!names.contains(name))
      builder.fail(fmt::format("a shape is given for {:?}, but the inputs are {:?}", name,
                               fmt::join(names, ", ")));
}

/// A given size replaces even a fixed one, as when the interpreter resizes an input.
Shape inputShape(Builder &builder, Name name, const TensorInfo &tensor,
                 const CompileOptions &options) {
  std::vector<int64_t> given(tensor.signature.size(), -1);
  if (auto found = options.inputShapes.find(std::string(name)); found != options.inputShapes.end())
    given = found->second;
  if (given.size() != tensor.signature.size())
    builder.fail(fmt::format("input {:?} has rank {}, but the shape given for it has rank {}", name,
                             tensor.signature.size(), given.size()));
  Shape shape;
  for (size_t axis = 0; axis < given.size(); ++axis) {
    int64_t size = given[axis] >= 0 ? given[axis] : tensor.signature[axis];
    shape.push_back(size >= 0 ? Dim(size) : builder.symbol(""));
  }
  onnx::requirePossible(builder, shape);
  return shape;
}

void requirePassable(Builder &builder, const TensorInfo &tensor) {
  if (tensor.type->packedBits || tensor.type->kind == TensorType::Resource)
    builder.fail(fmt::format("tensor {:?} has type {}, which an input or output cannot have",
                             tensor.name, tensor.type->name));
}

void describe(graph::Port &port, const TensorInfo &tensor) {
  if (tensor.type->kind == TensorType::Complex)
    port.modelType = "complex";
  const Affine &affine = tensor.quantization;
  port.quantization = {affine.scales,
                       {affine.zeroPoints.begin(), affine.zeroPoints.end()},
                       static_cast<uint32_t>(affine.axis)};
}

void buildFunction(Importer &importer, const EntryPoint &entry, const std::string &path) {
  Builder &builder = importer.builder;
  graph::Signature &signature = builder.state().signature;
  Scope scope{entry.subgraph, importer.model.subgraphs[entry.subgraph]};
  builder.beginFunction(entry.name);
  for (const auto &[name, index] : entry.inputs) {
    const TensorInfo &tensor = scope.subgraph.tensors[index];
    requirePassable(builder, tensor);
    Shape shape = inputShape(builder, name, tensor, importer.options);
    scope.values[index] = tensor.type->kind == TensorType::Complex
                              ? packComplex(builder.input(name, ElementType::F32, join(shape, {2})))
                              : builder.input(name, elementTypeOf(builder, tensor), shape);
    describe(signature.inputs.back(), tensor);
  }
  importer.variables.open(entry.subgraph);
  importer.run(scope);
  builder.setPlace(path, "", "");
  for (const auto &[name, index] : entry.outputs) {
    const TensorInfo &tensor = scope.subgraph.tensors[index];
    requirePassable(builder, tensor);
    Tensor value = importer.lookUp(scope, index).tensor(builder);
    builder.output(name, tensor.type->kind == TensorType::Complex ? unpackComplex(value) : value);
    describe(signature.outputs.back(), tensor);
  }
  importer.variables.close();
  builder.endFunction();
}

} // namespace

bool isTflite(std::string_view bytes) { return bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3"; }

void importTflite(const std::string &path, const MappedFile &file, const CompileOptions &options,
                  Builder &builder) {
  builder.setPlace(path, "", "");
  try {
    FlatBuffer buffer(file.bytes);
    Model model = parseModel(buffer, file.bytes);
    requireSupportedOps(builder, model);
    requireInputsNamed(builder, model, options);
    Importer importer(builder, path, file, model, options);
    for (const EntryPoint &entry : model.entryPoints)
      buildFunction(importer, entry, path);
  } catch (const Malformed &error) {
    builder.fail(fmt::format("not a valid TensorFlow Lite model: {}", error.what()));
  }
}

} // namespace tensmith::tflite
