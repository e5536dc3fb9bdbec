#include "compiler/import/program/ImportProgram.h"

#include "compiler/import/program/Importer.h"
#include "compiler/import/stablehlo/read/ReadBytecode.h"
#include "compiler/import/stablehlo/read/ReadText.h"

#include <set>

namespace tensmith::program {
namespace {

/// The inputs and results of one entry point. A tuple's members are numbered after its name.
class EntryPoint {
public:
  EntryPoint(Builder &builder, const CompileOptions &options, std::set<std::string> &inputNames)
      : builder(builder), options(options), inputNames(inputNames) {}

  Value input(const std::string &name, const Type &type) {
    Value value{type.kind};
    for (const Type &member : type.members)
      value.members.push_back(input(fmt::format("{}.{}", name, value.members.size()), member));
    if (type.kind != Type::Tensor)
      return value;
    inputNames.insert(name);
    Shape shape = shapeOf(name, type.shape);
    if (type.element.isComplex)
      shape.emplace_back(2);
    return fromInterleaved(type.element, builder.input(name, type.element.storage(), shape));
  }

  void output(const std::string &name, const Value &value) {
    for (size_t n = 0; n < value.members.size(); ++n)
      output(fmt::format("{}.{}", name, n), value.members[n]);
    if (value.kind == Type::Tensor)
      builder.output(name, toInterleaved(value));
  }

private:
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
  EntryPoint entry(builder, options, inputNames);
  if (std::ranges::none_of(importer.program.functions, &Function::isPublic))
    fail("the program has no public function");
  for (const Function &function : importer.program.functions) {
    if (!function.isPublic)
      continue;
    builder.setPlace(importer.path + function.place, "", "");
    importer.beginFunction(function.name, nullptr);
    Values arguments;
    for (const std::string &name : argumentNames(function))
      arguments.push_back(entry.input(name, function.body.arguments[arguments.size()].type));
    Values results = importer.call(function, arguments);
    for (size_t n = 0; n < results.size(); ++n)
      entry.output(fmt::format("result{}", n), results[n]);
    builder.endFunction();
  }
  builder.setPlace(importer.path, "", "");
  for (const auto &[name, shape] : options.inputShapes)
    if (!inputNames.contains(name))
      fail("a shape is given for {:?}, but the inputs are {:?}", name, fmt::join(inputNames, ", "));
}

void buildTests(Importer &importer, SelfTest &selfTest) {
  for (const Function &function : importer.program.functions) {
    if (!function.isPublic || !function.body.arguments.empty())
      continue;
    importer.builder.setPlace(importer.path + function.place, "", "");
    importer.beginFunction(function.name, &selfTest.functions.emplace_back(function.name));
    importer.call(function, {});
    importer.builder.endFunction();
  }
}

Program readProgram(const std::string &path, const MappedFile &file, SelfTest *selfTest) {
  if (std::optional<std::string_view> bytecode = findBytecode(file.bytes))
    return readBytecode({*bytecode, file.owner});
  std::vector<std::string_view> pieces = splitPieces(file.bytes);
  if (!selfTest) {
    const char *end = file.bytes.data() + file.bytes.size();
    return readText(path, file.bytes, {pieces.front().data(), end});
  }
  selfTest->pieceCount = pieces.size();
  return readText(path, file.bytes, pieces.at(selfTest->piece));
}

} // namespace

bool isProgram(std::string_view file) { return findBytecode(file) || looksLikeText(file); }

void importProgram(const std::string &path, const MappedFile &file, const CompileOptions &options,
                   Builder &builder) {
  builder.setPlace(path, "", "");
  try {
    Program program = readProgram(path, file, options.selfTest);
    Importer importer(builder, path, program);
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
