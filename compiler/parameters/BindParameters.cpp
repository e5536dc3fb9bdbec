#include "compiler/parameters/BindParameters.h"

#include "compiler/graph/External.h"
#include "compiler/parameters/DecodeStored.h"
#include "runtime/parameters/ParameterFile.h"
#include "runtime/vm/Weights.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

struct MarkedConstant {
  ConstantOp op;
  WeightMark mark;
};

void check(const runtime::Status &status) {
  if (!status.ok())
    throw CompileError(status.message());
}

std::vector<int64_t> dimsOf(ConstantOp constant) {
  return constant.getValue().getShapedType().getShape().vec();
}

class Importer {
public:
  explicit Importer(const CompileOptions &options) {
    for (const ParameterFile &file : options.importParameters)
      check(addParameterFile(*parameters, file.scope, file.path));
    for (std::string_view path : parameters->files())
      options.onRead(std::string(path));
    check(index.build(parameters->all()));
  }

  /// Whether the files have it. One that has to be decoded is left with no op.
  bool embed(MarkedConstant &constant) {
    const runtime::Parameter *found = index.find(constant.mark.scope, constant.mark.name);
    if (!found)
      return false;
    if (canDecode(*found, constant.mark.type, dimsOf(constant.op))) {
      replaceByDecoded(std::exchange(constant.op, {}), constant.mark.type, *found, parameters);
      return true;
    }
    graph::TensorType type = typeOf(constant.op);
    check(checkParameter(*found, constant.mark.type, dimsOf(constant.op),
                         type.getBytes().constantTerm()));
    auto [value, isNew] = values.try_emplace({found, type});
    if (isNew)
      value->second = valueOf(*found, constant.op);
    constant.op.setValueAttr(value->second);
    return true;
  }

  [[noreturn]] void failToFind(const WeightMark &mark) const {
    throw CompileError(fmt::format("the files to import have none of the model's parameters: {}",
                                   index.notFound(mark.scope, mark.name).message()));
  }

private:
  ElementsAttr valueOf(const runtime::Parameter &parameter, ConstantOp like) const {
    std::span bytes = parameter.stored;
    std::shared_ptr<const void> owner = parameters;
    if (parameter.isSplat) {
      auto filled = std::make_shared<std::vector<std::byte>>(parameter.bytes);
      runtime::fillWithPattern(*filled, parameter.stored);
      bytes = *filled;
      owner = filled;
    }
    OpBuilder detached(like.getContext());
    OwningOpRef<ConstantOp> constant =
        createConstant(detached, like.getLoc(), typeOf(like),
                       {reinterpret_cast<const char *>(bytes.data()), bytes.size()}, owner);
    return constant->getValue();
  }

  std::shared_ptr<runtime::Parameters> parameters = std::make_shared<runtime::Parameters>();
  runtime::ParameterIndex index;
  DenseMap<std::pair<const runtime::Parameter *, Type>, ElementsAttr> values;
};

void importParameters(const CompileOptions &options, std::vector<MarkedConstant> &constants) {
  Importer importer(options);
  const WeightMark *missing = nullptr;
  bool anyFound = false;
  for (MarkedConstant &constant : constants) {
    if (!isExternal(constant.op.getValue()))
      continue;
    if (importer.embed(constant))
      anyFound = true;
    else if (!missing)
      missing = &constant.mark;
  }
  if (!anyFound && missing)
    importer.failToFind(*missing);
  if (!anyFound)
    throw CompileError("the model names no parameter, so there is nothing to import");
  std::erase_if(constants, [](const MarkedConstant &constant) { return !constant.op; });
}

class Binder {
public:
  explicit Binder(std::string exportScope) : exportScope(std::move(exportScope)) {}

  void declare(ConstantOp constant, const WeightMark &mark) {
    if (mark.scope == exportScope)
      takenNames.insert(mark.name);
    auto [value, isNew] =
        values.try_emplace({mark.scope, mark.name, constant.getType().getAsOpaquePointer()});
    if (isNew) {
      value->second = newExternal(typeOf(constant), "parameter");
      bound.ordinals[value->second] = bound.declared.size();
      bound.declared.push_back({mark.scope, mark.name, mark.type, dimsOf(constant)});
    }
    constant.setValueAttr(value->second);
  }

  void moveOut(ConstantOp constant, const WeightMark &mark) {
    ExportedParameter weight{mark.name, mark.type, dimsOf(constant),
                             std::as_bytes(std::span(bytesOf(constant.getValue())))};
    // Functions and loop bodies are imported more than once, and subgraphs may reuse a name.
    std::vector<size_t> &namesakes = exportsByOrigin[{mark.name, mark.name.empty() * mark.source}];
    auto earlier = std::ranges::find_if(namesakes, [&](size_t n) {
      const ExportedParameter &other = bound.exported[n];
      return other.type == weight.type && other.shape == weight.shape &&
             (other.bytes.data() == weight.bytes.data() ||
              std::ranges::equal(other.bytes, weight.bytes));
    });
    if (earlier != namesakes.end()) {
      weight.name = bound.exported[*earlier].name;
    } else {
      weight.name = freshName(mark.name);
      namesakes.push_back(bound.exported.size());
      bound.exported.push_back(weight);
      if (mark.isFixed)
        bound.declared.push_back(
            {exportScope, weight.name, weight.type, weight.shape, weight.bytes});
    }
    if (!mark.isFixed)
      declare(constant, {exportScope, weight.name, weight.type});
  }

  BoundParameters bound;

private:
  std::string freshName(const std::string &wanted) {
    std::string name = wanted, stem = wanted.empty() ? "constant" : wanted;
    while (name.empty() || !takenNames.insert(name).second)
      name = fmt::format("{}_{}", stem, suffixes[stem]++);
    return name;
  }

  std::string exportScope;
  /// By scope, name and type.
  std::map<std::tuple<std::string, std::string, const void *>, ElementsAttr> values;
  std::map<std::pair<std::string, int64_t>, std::vector<size_t>> exportsByOrigin;
  llvm::StringSet<> takenNames;
  llvm::StringMap<unsigned> suffixes;
};

} // namespace

BoundParameters bindParameters(ModuleOp module, const CompileOptions &options) {
  std::vector<MarkedConstant> constants;
  module.walk([&](ConstantOp constant) {
    if (std::optional<WeightMark> mark = takeMark(constant))
      if (mark->isFixed || !constant.use_empty())
        constants.push_back({constant, *mark});
  });
  if (!options.importParameters.empty())
    importParameters(options, constants);

  // The program's own parameters come first, and so keep their names.
  Binder binder(options.exportScope);
  for (auto &[constant, mark] : constants)
    if (isExternal(constant.getValue()))
      binder.declare(constant, mark);
  for (auto &[constant, mark] : constants)
    if (options.exportParameters && !isExternal(constant.getValue()))
      binder.moveOut(constant, mark);
  return std::move(binder.bound);
}

} // namespace tensmith
