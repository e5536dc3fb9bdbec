#include "compiler/import/torch/OnnxOperators.h"

#include "compiler/import/onnx/ImportOnnx.h"
#include "compiler/import/onnx/Model.h"
#include "compiler/import/onnx/contrib/Rules.h"
#include "compiler/import/program/NamedParameter.h"

#include <protozero/pbf_writer.hpp>

#include <deque>

namespace tensmith::torch {
namespace {

using namespace program;
using onnx::Name;

constexpr std::string_view kOpset = "torch.onnx_meta.opset_version";
constexpr Name kCallDomain = "func", kContribDomain = "com.microsoft";

int32_t dataTypeOf(const Type &type) {
  // In the order of ElementType.
  constexpr int32_t kNumbers[kElementTypeCount] = {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};
  if (!type.element.isPlain())
    fail("type {} is not supported here; give the ONNX file itself", type.element.str());
  return kNumbers[static_cast<size_t>(type.element.storage())];
}

/// Holds all that its model points into.
class Translation {
public:
  Translation(Program source, Builder &builder) : program(std::move(source)), builder(builder) {}

  onnx::Model model() {
    if (std::ranges::count_if(program.functions, &Function::isPublic) != 1)
      fail("a program of ONNX's operators must have one public function");
    const Function &entry = *std::ranges::find_if(program.functions, &Function::isPublic);
    opset = entry.attributes.integer(kOpset);
    usesContrib =
        entry.attributes.dictionary("torch.onnx_meta.opset_versions").find(kContribDomain);
    for (auto [n, argument] : llvm::enumerate(entry.body.arguments))
      names[argument.id] = keep(fmt::format("arg{}", n));
    onnx::Model result{graphOf(entry.body), {}, opset, entry.name};
    for (auto [n, output] : llvm::enumerate(result.graph.outputs)) {
      Name value = std::exchange(output, keep(fmt::format("result{}", n)));
      result.graph.nodes.push_back({.opType = "Identity", .inputs = {value}, .outputs = {output}});
    }
    for (const Function &function : program.functions)
      if (!function.isPublic)
        result.functions.push_back({.name = function.name,
                                    .domain = kCallDomain,
                                    .body = graphOf(function.body),
                                    .opset = function.attributes.integer(kOpset, 0)});
    return result;
  }

  std::vector<onnx::GivenValue> parameters;

private:
  Name keep(std::string text) { return texts.emplace_back(std::move(text)); }

  Name nameOf(ValueId id) {
    return names.contains(id) ? names[id] : names[id] = keep(fmt::format("value{}", id));
  }

  onnx::Graph graphOf(const Region &region) {
    onnx::Graph graph;
    for (const Definition &argument : region.arguments) {
      onnx::ValueInfo &input = graph.inputs.emplace_back(nameOf(argument.id));
      if (argument.type.kind != Type::Tensor)
        continue;
      input.dataType = dataTypeOf(argument.type);
      input.shape.emplace();
      for (int64_t size : argument.type.shape)
        input.shape->push_back({size == kDynamic ? std::nullopt : std::optional(size)});
    }
    for (const Op &op : region.ops) {
      if (op.isReturn() || op.name == "torch.operator_terminator") {
        for (ValueId id : op.operands)
          graph.outputs.push_back(nameOf(id));
      } else if (op.results.size() != 1 || !addSource(op, region, graph)) {
        graph.nodes.push_back(nodeOf(op));
      }
    }
    return graph;
  }

  /// False if `op` is not one of those that give an absent input or a weight.
  bool addSource(const Op &op, const Region &region, onnx::Graph &graph) {
    const Definition &result = op.results[0];
    if (op.name == "torch.constant.none") {
      names[result.id] = "";
    } else if (op.name == "onnx.Constant" && op.attributes.find("torch.onnx.value")) {
      const Elements &elements = op.attributes.elements("torch.onnx.value");
      graph.initializers.push_back(
          {nameOf(result.id), dataTypeOf(elements.type), elements.type.shape, {bytesOf(elements)}});
    } else if (op.name == "torch_c.from_builtin_tensor" && op.operands.size() == 1) {
      const Op *load = region.definitionOf(op.operands[0]);
      auto global = std::ranges::find(
          program.globals, load ? load->attributes.text("global", "") : "", &Global::name);
      if (global == program.globals.end() || !global->parameter || !result.type.element.isPlain())
        return false;
      parameters.push_back(
          {nameOf(result.id), [this, &result, global] {
             return loadNamedParameter(builder, *global->parameter, result.type).parts[0];
           }});
    } else {
      return op.name == "util.global.load";
    }
    return true;
  }

  std::string_view bytesOf(const Elements &elements) {
    constexpr int64_t kMostElements = int64_t{1} << 28;
    if (!elements.isSplat())
      return elements.bytes;
    int64_t count = elements.type.elementCount();
    if (count > kMostElements)
      fail("a constant of equal elements can have at most {}", kMostElements);
    std::string bytes;
    for (int64_t n = 0; n < count; ++n)
      bytes += elements.bytes;
    return keep(std::move(bytes));
  }

  onnx::NodeProto nodeOf(const Op &op) {
    onnx::NodeProto node{.name = Name(op.place).substr(!op.place.empty()), .opType = op.name};
    if (op.name == "func.call") {
      node.opType = keep(op.attributes.text("callee"));
      node.domain = kCallDomain;
    } else if (node.opType.starts_with("onnx.")) {
      node.opType.remove_prefix(Name("onnx.").size());
      node.domain = domainOf(node.opType);
    }
    for (ValueId id : op.operands)
      node.inputs.push_back(nameOf(id));
    for (const Definition &result : op.results)
      node.outputs.push_back(result.type.kind == Type::Token ? "" : nameOf(result.id));
    for (llvm::StringRef key : op.attributes.keys())
      if (llvm::StringRef name = key; name.consume_front("torch.onnx."))
        append(*op.attributes.find(key), node.attributes.emplace_back(name));
    // Regions are in the order of their attributes' names.
    for (auto [n, region] : llvm::enumerate(op.regions))
      node.attributes.push_back({.name = node.opType != "If" ? "body"
                                         : n == 0            ? "else_branch"
                                                             : "then_branch",
                                 .graph = std::make_unique<onnx::Graph>(graphOf(region))});
    return node;
  }

  /// The text does not say.
  Name domainOf(Name op) const {
    if (!usesContrib || !onnx::contrib::findRule(kContribDomain, op))
      return "";
    if (!onnx::findRule(op))
      return kContribDomain;
    // Of the names that both domains have, only these differ in meaning.
    constexpr int64_t kFirstOpsetWithThem = 23;
    if (op != "Attention" && op != "RotaryEmbedding")
      return "";
    if (opset >= kFirstOpsetWithThem)
      fail("{} could be of either domain; give the ONNX file itself", op);
    return kContribDomain;
  }

  void append(const Attribute &given, onnx::Attribute &into) {
    if (const auto *integer = given.as<int64_t>()) {
      into.integers.push_back(*integer);
    } else if (const auto *real = given.as<double>()) {
      into.reals.push_back(static_cast<float>(*real));
    } else if (const auto *text = given.as<std::string>()) {
      into.strings.emplace_back(*text);
    } else if (const auto *elements = given.as<Elements>()) {
      into.tensor = serialized(*elements);
    } else if (const auto *members = given.as<AttributeList>()) {
      for (const Attribute &member : *members)
        append(member, into);
    } else {
      fail("attribute {:?} is of a kind that is not supported", into.name);
    }
  }

  std::string_view serialized(const Elements &elements) {
    constexpr protozero::pbf_tag_type kDims = 1, kDataType = 2, kRawData = 9;
    std::string_view bytes = bytesOf(elements);
    protozero::pbf_writer writer(texts.emplace_back());
    for (int64_t size : elements.type.shape)
      writer.add_int64(kDims, size);
    writer.add_int32(kDataType, dataTypeOf(elements.type));
    writer.add_bytes(kRawData, bytes.data(), bytes.size());
    return texts.back();
  }

  const Program program;
  Builder &builder;
  std::deque<std::string> texts;
  std::map<ValueId, Name> names;
  int64_t opset = 0;
  bool usesContrib = false;
};

} // namespace

bool hasOnnxOperators(const Program &program) {
  return std::ranges::any_of(program.functions, [](const Function &function) {
    return function.attributes.find(kOpset) && std::ranges::any_of(function.body.ops, [](auto &op) {
             return op.name.starts_with("onnx.");
           });
  });
}

void importOnnxOperators(const std::string &path, Program program, const CompileOptions &options,
                         Builder &builder) {
  auto translation = std::make_shared<Translation>(std::move(program), builder);
  onnx::Model model = translation->model();
  onnx::importParsed(path, {"", translation}, model, translation->parameters, options, builder);
}

} // namespace tensmith::torch
