#include "compiler/import/program/ImportProgram.h"

#include "compiler/builder/BuilderState.h"
#include "compiler/builder/Collectives.h"
#include "compiler/import/linalg/read/ReadUpstream.h"
#include "compiler/import/program/Importer.h"
#include "compiler/import/stablehlo/read/ReadBytecode.h"
#include "compiler/import/stablehlo/read/ReadText.h"
#include "compiler/import/stablehlo/rules/Sharding.h"
#include "compiler/import/torch/OnnxOperators.h"
#include "compiler/import/torch/Rules.h"
#include "compiler/import/torch/Types.h"

#include <set>

namespace tensmith::program {
namespace {

void noteModelType(graph::Port &port, const Element &element, bool isScalar) {
  if (element.isComplex || element.format != &formatOf(element.storage()))
    port.modelType = element.isComplex ? "complex" : element.format->name;
  port.isScalar = isScalar && !element.isComplex;
}

bool returnsScalar(const Region &body, size_t number) {
  ValueId id = body.results()[number];
  const Op *op = body.definitionOf(id);
  const std::vector<Definition> &definitions = op ? op->results : body.arguments;
  auto found = std::ranges::find(definitions, id, &Definition::id);
  return found != definitions.end() && found->type.isScalar;
}

/// The inputs and results of one entry point. A tuple's members are numbered after its name.
class EntryPoint {
public:
  EntryPoint(Builder &builder, const CompileOptions &options, std::set<std::string> &inputNames)
      : builder(builder), options(options), inputNames(inputNames) {}

  Value input(const std::string &name, const Type &type) {
    Value value{type.kind};
    for (const Type &member : type.members)
      value.members.push_back(input(fmt::format("{}.{}", name, value.members.size()), member));
    if (torch::isOpen(type))
      fail("input {:?} must be a tensor or a number", name);
    if (type.kind != Type::Tensor)
      return value;
    inputNames.insert(name);
    Shape shape = shapeOf(name, type.shape);
    if (type.element.isComplex)
      shape.emplace_back(2);
    lastInput = builder.input(name, type.element.storage(), shape);
    noteModelType(builder.state().signature.inputs.back(), type.element, type.isScalar);
    return fromInterleaved(type.element, lastInput);
  }

  /// Offers the last input, if it is a whole argument, to the results that JAX's attributes allow.
  void noteDonation(const Type &type, const Attributes &attributes) {
    int64_t result = attributes.integer("tf.aliasing_output", -1);
    if (type.kind == Type::Tensor && (result >= 0 || attributes.flag("jax.buffer_donor")))
      donations.push_back({lastInput, result});
  }

  void output(const std::string &name, const Value &value, int64_t number, bool isScalar = false) {
    for (size_t n = 0; n < value.members.size(); ++n)
      output(fmt::format("{}.{}", name, n), value.members[n], -1);
    if (value.kind != Type::Tensor)
      return;
    place(name, toInterleaved(value), number);
    noteModelType(builder.state().signature.outputs.back(), value.element, isScalar);
  }

private:
  void place(const std::string &name, Tensor tensor, int64_t number) {
    for (int64_t wanted : {number, int64_t{-1}}) {
      auto donation = std::ranges::find_if(donations, [&](const Donation &offer) {
        return offer.result == wanted && offer.input.type() == tensor.type() &&
               offer.input.shape() == tensor.shape();
      });
      if (donation != donations.end()) {
        builder.outputInto(donation->input, tensor, name);
        donations.erase(donation);
        return;
      }
    }
    builder.output(name, tensor);
  }

  struct Donation {
    Tensor input;
    /// -1 for any.
    int64_t result;
  };

  Shape shapeOf(const std::string &name, const std::vector<int64_t> &declared) {
    auto found = options.inputShapes.find(name);
    const std::vector<int64_t> &given =
        found == options.inputShapes.end() ? declared : found->second;
    if (given.size() != declared.size())
      fail("input {:?} has rank {}, but the shape given for it has rank {}", name, declared.size(),
           given.size());
    Shape shape;
    Type fixedPart;
    for (size_t axis = 0; axis < given.size(); ++axis) {
      if (given[axis] >= 0 && declared[axis] >= 0 && given[axis] != declared[axis])
        fail("dimension {} of input {:?} is fixed at {}, but {} is given", axis, name,
             declared[axis], given[axis]);
      int64_t size = std::max(given[axis], declared[axis]);
      shape.push_back(size >= 0 ? Dim(size) : builder.symbol(""));
      fixedPart.shape.push_back(size >= 0 ? size : 1);
    }
    fixedPart.elementCount();
    return shape;
  }

  Builder &builder;
  const CompileOptions &options;
  std::set<std::string> &inputNames;
  Tensor lastInput;
  std::vector<Donation> donations;
};

/// The names that the program gives its arguments, if they all have one of their own.
std::vector<std::string> argumentNames(const Function &function) {
  std::vector<std::string> given, numbered;
  for (const Definition &argument : function.body.arguments) {
    numbered.push_back(fmt::format("arg{}", numbered.size()));
    if (!argument.name.empty() && std::ranges::count(given, argument.name) == 0)
      given.push_back(argument.name);
  }
  return given.size() == numbered.size() ? given : numbered;
}

void buildEntryPoints(Importer &importer, const CompileOptions &options) {
  Builder &builder = importer.builder;
  std::set<std::string> inputNames;
  if (std::ranges::none_of(importer.program.functions, &Function::isPublic))
    fail("the program has no public function");
  bool isForRanks = isSplit(importer.program);
  for (const Function &function : importer.program.functions) {
    if (!function.isPublic)
      continue;
    importer.beginFunction(function, nullptr);
    EntryPoint entry(builder, options, inputNames);
    AttributeList attributes = function.attributes.list("arg_attrs");
    attributes.resize(function.body.arguments.size());
    Values arguments;
    for (const std::string &name : argumentNames(function)) {
      Type type = isForRanks ? shardTypeOf(importer, function, arguments.size())
                             : function.body.arguments[arguments.size()].type;
      const auto *own = attributes[arguments.size()].as<Attributes>();
      arguments.push_back(entry.input(name, type));
      entry.noteDonation(type, own ? *own : Attributes());
    }
    if (isForRanks)
      requireRankCount(builder, gridOf(importer.program).rankCount());
    for (size_t n = 0; isForRanks && n < arguments.size(); ++n)
      arguments[n] = wholeArgument(importer, function, n, arguments[n]);
    Values results = importer.callEntry(function, arguments);
    for (size_t n = 0; isForRanks && n < results.size(); ++n)
      results[n] = shardOfResult(importer, function, n, results[n]);
    for (size_t n = 0; n < results.size(); ++n)
      entry.output(fmt::format("result{}", n), results[n], n, returnsScalar(function.body, n));
    builder.endFunction();
  }
  builder.setPlace(importer.path, "", "");
  for (const auto &[name, shape] : options.inputShapes)
    if (!inputNames.contains(name))
      fail("a shape is given for {:?}, but the inputs are {:?}", name, fmt::join(inputNames, ", "));
}

void buildTests(Importer &importer, SelfTest &selfTest) {
  bool isForRanks = isSplit(importer.program);
  for (const Function &function : importer.program.functions) {
    if (!function.isPublic || !function.body.arguments.empty())
      continue;
    importer.beginFunction(function, &selfTest.functions.emplace_back(function.name));
    if (isForRanks)
      requireRankCount(importer.builder, gridOf(importer.program).rankCount());
    importer.callEntry(function, {});
    importer.builder.endFunction();
  }
}

// No package has a parser for StableHLO or for the torch dialect, so those are ours to read.
Program readProgram(const std::string &path, const MappedFile &file, SelfTest *selfTest) {
  if (std::optional<std::string_view> bytecode = findBytecode(file.bytes))
    return hasStablehloBytecode(*bytecode) ? readBytecode({*bytecode, file.owner})
                                           : readUpstream(path, *bytecode, *bytecode);
  std::vector<std::string_view> pieces = splitPieces(file.bytes);
  std::string_view piece = file.bytes.substr(pieces.front().data() - file.bytes.data());
  if (selfTest) {
    selfTest->pieceCount = pieces.size();
    piece = pieces.at(selfTest->piece);
  }
  if (!torch::hasTorchText(piece))
    return (hasStablehloText(piece) ? readText : readUpstream)(path, file.bytes, piece);
  Program program = readText(path, file.bytes, piece);
  std::ranges::for_each(program.functions, torch::returnOverwrittenArguments);
  return program;
}

} // namespace

bool isProgram(std::string_view file) { return findBytecode(file) || looksLikeText(file); }

void importProgram(const std::string &path, const MappedFile &file, const CompileOptions &options,
                   Builder &builder) {
  builder.setPlace(path, "", "");
  try {
    Program program = readProgram(path, file, options.selfTest);
    if (torch::hasOnnxOperators(program) && !options.selfTest)
      return torch::importOnnxOperators(path, std::move(program), options, builder);
    Importer importer(builder, path, program);
    importer.searchPaths = options.searchPaths;
    importer.keepsChecks = options.keepChecks;
    importer.requireSupportedOps();
    if (options.selfTest)
      buildTests(importer, *options.selfTest);
    else
      buildEntryPoints(importer, options);
  } catch (const Invalid &error) {
    builder.fail(error.what());
  }
}

} // namespace tensmith::program
