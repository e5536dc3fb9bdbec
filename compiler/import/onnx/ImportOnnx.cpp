#include "compiler/import/onnx/ImportOnnx.h"

#include "compiler/builder/BuilderState.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Rounding.h"
#include "compiler/import/onnx/Importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace tensmith::onnx {
namespace {

constexpr int64_t kOldestOpset = 7, kNewestOpset = 29;

/// Exporters write these for a size that they have no name for.
constexpr Name kAnonymousSymbols[] = {"", "?", "None", "-1", "unk", "unknown", "dynamic"};

Name symbolOf(const ValueInfo::Dimension &dimension) {
  return std::ranges::count(kAnonymousSymbols, dimension.symbol) ? Name() : dimension.symbol;
}

/// Older exporters list the initializers among the inputs.
std::vector<ValueInfo> trueInputs(const Graph &graph) {
  std::unordered_set<Name> taken;
  for (const TensorProto &initializer : graph.initializers)
    taken.insert(initializer.name);
  for (const SparseTensorProto &initializer : graph.sparseInitializers)
    taken.insert(initializer.values.name);
  std::vector<ValueInfo> inputs;
  for (const ValueInfo &input : graph.inputs)
    if (taken.insert(input.name).second)
      inputs.push_back(input);
  return inputs;
}

ValueInfo &findInput(Builder &builder, std::vector<ValueInfo> &inputs, Name name) {
  auto found = std::ranges::find(inputs, name, &ValueInfo::name);
  if (found != inputs.end())
    return *found;
  std::vector<Name> names;
  for (const ValueInfo &input : inputs)
    names.push_back(input.name);
  builder.fail(fmt::format("a shape is given for {:?}, but the inputs are {:?}", name,
                           fmt::join(names, ", ")));
}

/// A size given for a named dimension also fixes that name in the other inputs.
void fixShapes(Builder &builder, std::vector<ValueInfo> &inputs, const CompileOptions &options) {
  std::map<Name, int64_t> fixedSymbols;
  for (const auto &[name, sizes] : options.inputShapes) {
    ValueInfo &input = findInput(builder, inputs, name);
    if (!input.shape)
      input.shape.emplace(sizes.size());
    if (input.shape->size() != sizes.size())
      builder.fail(fmt::format("input {:?} has rank {}, but the shape given for it has rank {}",
                               name, input.shape->size(), sizes.size()));
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      ValueInfo::Dimension &dimension = (*input.shape)[axis];
      if (sizes[axis] < 0)
        continue;
      if (dimension.size >= 0 && dimension.size != sizes[axis])
        builder.fail(fmt::format("dimension {} of input {:?} is fixed at {}, but {} is given", axis,
                                 name, *dimension.size, sizes[axis]));
      dimension.size = sizes[axis];
      if (Name symbol = symbolOf(dimension); !symbol.empty())
        fixedSymbols.emplace(symbol, sizes[axis]);
    }
  }
  for (ValueInfo &input : inputs)
    if (input.shape)
      for (ValueInfo::Dimension &dimension : *input.shape)
        if (!dimension.size && fixedSymbols.contains(dimension.symbol))
          dimension.size = fixedSymbols[dimension.symbol];
}

Value declareInput(Builder &builder, const ValueInfo &input) {
  std::string subject = fmt::format("input {:?}", input.name);
  if (input.dataType == 0)
    builder.fail(subject + " is not a tensor, which is not supported");
  const DataType &type = dataTypeOf(builder, input.dataType, subject);
  if (!input.shape)
    builder.fail(subject + " has no declared rank; give its shape with --shape");
  Shape shape;
  for (const ValueInfo::Dimension &dimension : *input.shape)
    shape.push_back(dimension.size >= 0 ? Dim(*dimension.size)
                                        : builder.symbol(symbolOf(dimension)));
  requirePossible(builder, shape);
  Tensor given = builder.input(input.name, *type.storage, shape);
  builder.state().signature.inputs.back().modelType = type.modelType;
  if (type.isSmall())
    given = elementwise(given, [&](Scalar code) { return fromLowBits(type, code); });
  return Value(given).storing(type);
}

void declareOutput(Builder &builder, Name name, const Value &value) {
  if (!value.isTensor() || value.presence() != Expr(1))
    builder.fail(fmt::format("output {:?} is not a tensor, which is not supported", name));
  builder.output(name, value.stored().tensor(builder));
  builder.state().signature.outputs.back().modelType = value.dataType().modelType;
}

void requireSupportedOpset(Builder &builder, int64_t opset) {
  if (opset < kOldestOpset || opset > kNewestOpset)
    builder.fail(fmt::format("opset {} is not supported; export or convert the model to one from "
                             "{} to {}",
                             opset, kOldestOpset, kNewestOpset));
}

} // namespace

void importParsed(const std::string &path, const MappedFile &file, const Model &model,
                  std::span<const GivenValue> given, const CompileOptions &options,
                  Builder &builder) {
  Importer importer(builder, path, file, model);
  // A model with no op of the default domain need not name its opset.
  if (model.opset == 0)
    importer.requireSupportedOps();
  requireSupportedOpset(builder, model.opset);
  for (const Function &function : model.functions)
    if (function.opset != 0)
      requireSupportedOpset(builder, function.opset);
  importer.requireSupportedOps();

  std::vector<ValueInfo> inputs = trueInputs(model.graph);
  fixShapes(builder, inputs, options);
  importer.weights.configure(options, model.graph);
  builder.beginFunction(model.functionName.empty() ? "main" : model.functionName);
  allowExcessPrecision(builder);
  Scope scope{model.graph, nullptr, model.opset};
  for (const ValueInfo &input : inputs)
    scope.values[input.name] = declareInput(builder, input);
  for (const GivenValue &value : given)
    scope.values[value.name] = value.build();
  Values outputs = importer.importGraph(scope);
  for (size_t n = 0; n < outputs.size(); ++n)
    declareOutput(builder, model.graph.outputs[n], outputs[n]);
  importer.countThisCall();
  builder.endFunction();
}

void importOnnx(const std::string &path, const MappedFile &file, const CompileOptions &options,
                Builder &builder) {
  builder.setPlace(path, "", "");
  try {
    importParsed(path, file, parseModel(file.bytes), {}, options, builder);
  } catch (const Malformed &error) {
    builder.fail(fmt::format("not a valid ONNX model: {}", error.what()));
  }
}

} // namespace tensmith::onnx
