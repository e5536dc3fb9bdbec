// Launches of a user's shaders, as `resolveDispatches` leaves them.
#include "compiler/builder/Call.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/import/program/Rules.h"

#include <filesystem>

namespace tensmith::program {
namespace {

/// Those that exist, since a program may list one for a target that is not being compiled for.
std::vector<std::string> findShaders(const Node &node) {
  namespace fs = std::filesystem;
  std::vector<std::string> folders = {fs::path(node.importer.path).parent_path()}, paths, found;
  llvm::append_range(folders, node.importer.searchPaths);
  folders.emplace_back();
  for (const auto &item : node.attributes.list("objects"))
    if (const auto *object = item.as<Attributes>(); object && object->find("path"))
      paths.push_back(object->text("path"));
  if (paths.empty())
    fail("it must have an object for Vulkan or CUDA, with a `path`");
  for (const std::string &path : paths)
    for (fs::path folder : folders)
      if (std::error_code ignored; fs::exists(folder / path, ignored))
        found.push_back(folder / path);
  if (found.empty())
    fail("cannot find {:?} beside the program, in the search paths or in this folder", paths[0]);
  return found;
}

Expr integerOf(Node node, const Value &value) {
  node.operands = {value};
  return node.integersIn(0, 1, Node::AnySign).front();
}

/// A push constant's bits.
Expr constantOf(const Node &node, const Value &scalar) {
  Tensor tensor = scalar.parts[0];
  if (!scalar.element.isPlain() || storageBytes(tensor.type()) != 4)
    fail("a push constant must have 32 bits, got {}", scalar.element.str());
  if (!isFloat(tensor.type()))
    return integerOf(node, scalar);
  return integerOf(
      node, Value::of(elementwise(tensor, [](Scalar x) { return bitcast(x, ElementType::I32); })));
}

Values dispatch(Node &node) {
  size_t workload = node.attributes.integer("workload");
  size_t next = workload + node.attributes.integer("arguments");
  Attributes layout = node.attributes.dictionary("layout");
  Dispatch shader{findShaders(node)};
  if (node.attributes.find("workgroup_size"))
    shader.workgroupSize = node.attributes.integers("workgroup_size");
  llvm::append_range(shader.isReadOnly, layout.integers("read_only"));
  Frame own;
  for (const Value &count : node.importer.run(node.region(0), node.tensors(0, workload), own))
    shader.workgroups.push_back(integerOf(node, count));
  if (shader.workgroups.size() != 3)
    fail("its `count` region must give three numbers");

  Tensors inputs;
  std::vector<int64_t> inputOfArgument;
  std::vector<int64_t> isScalar = node.attributes.integers("is_scalar");
  for (auto [argument, isConstant] : llvm::zip(node.tensors(workload, next), isScalar)) {
    inputOfArgument.push_back(isConstant ? -1 : std::ssize(inputs));
    if (isConstant)
      shader.constants.push_back(constantOf(node, argument));
    else if (argument.element.isPlain())
      inputs.push_back(argument.parts[0]);
    else
      fail("a shader cannot take {}", argument.element.str());
  }
  if (layout.integer("constants") != std::ssize(shader.constants))
    fail("its layout has {} constants, but it passes {}", layout.integer("constants"),
         shader.constants.size());

  std::vector<CallResult> results;
  for (int64_t tie : node.attributes.integers("ties")) {
    const Type &type = node.resultType(results.size());
    if (!type.element.isPlain() || type.isScalar)
      fail("a shader gives only tensors of plain types");
    if (tie >= std::ssize(inputOfArgument))
      fail("a result is tied to what is not an operand");
    CallResult &result = results.emplace_back(type.element.storage());
    for (int64_t size : type.shape)
      result.shape.push_back(size == kDynamic ? node.integersIn(next++, 1).front() : Dim(size));
    shader.ties.push_back(tie < 0 ? -1 : inputOfArgument[tie]);
    if (shader.ties.back() < 0)
      continue;
    Tensor source = inputs[shader.ties.back()];
    node.builder.requireEqual(product(source.shape()) * int64_t(storageBytes(source.type())),
                              product(result.shape) * int64_t(storageBytes(result.type)),
                              "a result must be as large as the operand that it is tied to");
  }
  Values values;
  for (Tensor result :
       callExternal(node.builder, node.attributes.text("entry"), inputs, results, &shader))
    values.push_back(Value::of(result));
  return values;
}

constexpr Rule kRules[] = {{"flow.dispatch", dispatch}, {"hal.dispatch.extern", dispatch}};

} // namespace

Rules dispatchRules() { return kRules; }

} // namespace tensmith::program
