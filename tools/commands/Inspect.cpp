#include "tools/commands/Inspect.h"

#include "format/Shaders_generated.h"
#include "runtime/module/Disassembler.h"
#include "runtime/module/Module.h"
#include "tools/session/Session.h"
#include "tools/support/Text.h"
#include "tools/values/TensorText.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace tensmith::tools {
namespace {

using Json = nlohmann::ordered_json;

template <typename Strings>
std::vector<std::string> stringsOf(const Strings *strings) {
  std::vector<std::string> result;
  for (const auto *string : *strings)
    result.push_back(string->str());
  return result;
}

std::vector<Signature> signaturesOf(const runtime::Module &module) {
  std::vector<Signature> signatures;
  for (const runtime::Signature &function : module.signatures())
    signatures.push_back(signatureOf(&function));
  return signatures;
}

TensorType typeOf(const schema::Parameter &parameter) {
  return {static_cast<ElementType>(parameter.type()),
          {parameter.dims()->begin(), parameter.dims()->end()}};
}

std::string describe(const PortQuantization &quantization) {
  const auto &[scales, zeroPoints, axis] = quantization;
  if (scales.empty())
    return "";
  if (scales.size() == 1)
    return fmt::format(", scale {}, zero point {}", scales[0], zeroPoints[0]);
  return fmt::format(", scales {} and zero points {} along axis {}", fmt::join(scales, " "),
                     fmt::join(zeroPoints, " "), axis);
}

void printPorts(std::string_view role, std::span<const Port> ports) {
  for (const Port &port : ports)
    fmt::print("  {:8}{}: {}{}\n", role, port.name, formatType(port), describe(port.quantization));
}

void printList(std::string_view heading, const std::vector<std::string> &items) {
  constexpr size_t kWidth = 100, kIndent = 12;
  std::string line = fmt::format("  {:{}}", heading, kIndent - 3);
  for (const std::string &item : items) {
    if (line.size() >= kIndent && line.size() + item.size() >= kWidth)
      fmt::print("{}\n", std::exchange(line, std::string(kIndent - 1, ' ')));
    line += " " + item;
  }
  fmt::print("{}{}\n", line, items.empty() ? " none" : "");
}

void printText(const runtime::Module &module, bool weightsIntact, const InspectOptions &options) {
  fmt::print("{}: format version {}\n", options.model.path, module.header().version);
  fmt::print("weights: {} in {}, checksum {}\n", formatBytes(module.header().weightsBytes),
             countOf(module.metadata().constants()->size(), "constant"),
             weightsIntact ? "ok" : "WRONG");
  for (const schema::Parameter *parameter : *module.metadata().parameters())
    fmt::print("parameter {}{}{}: {}{}\n", parameter->scope()->str(),
               parameter->scope()->size() ? "::" : "", parameter->name()->str(),
               formatType(typeOf(*parameter)), parameter->fixed_value() ? ", compiled in" : "");
  for (const Signature &signature : signaturesOf(module)) {
    fmt::print("\nfunction {}\n", signature.name);
    printPorts("input", signature.inputs);
    printPorts("result", signature.results);
  }
  for (const schema::Variant *variant : *module.metadata().variants()) {
    fmt::print("\ntarget {}\n", variant->target()->str());
    printList("features", stringsOf(variant->features()));
    if (variant->loader())
      printList("loader", {variant->loader()->str()});
    std::string arena = variant->arena_size()->str();
    std::optional<int64_t> arenaBytes = parseSize(arena);
    printList("memory", {(arenaBytes ? formatBytes(*arenaBytes) : arena + " bytes") + " of arena"});
    printList("code", {formatBytes(variant->executable()->size()), "in",
                       countOf(variant->kernels()->size(), "kernel")});
    printList("kernels", stringsOf(variant->kernels()));
    if (options.bytecode)
      fmt::print("\n{}", runtime::disassemble(*variant));
  }
}

Json locationJson(const schema::SourceLocation &location) {
  return {{"label", location.label()->str()},
          {"file", location.file()->str()},
          {"line", location.line()}};
}

/// Null unless the variant's executable is one of shaders.
Json shadersJson(const schema::Variant &variant) {
  flatbuffers::Verifier verifier(variant.executable()->data(), variant.executable()->size());
  constexpr std::string_view kGpus[] = {"vulkan", "metal", "cuda", "hip"};
  if (std::ranges::count(kGpus, variant.device()->string_view()) == 0 ||
      !schema::VerifyShadersBuffer(verifier))
    return {};
  const schema::Shaders &all = *schema::GetShaders(variant.executable()->data());
  Json described = {
      {"modules", Json::array()}, {"entry_points", Json::array()}, {"sources", Json::object()}};
  for (const schema::Shader *shader : *all.shaders()) {
    Json &own = described["modules"].emplace_back(Json::object());
    if (shader->spirv())
      own["spirv_words"] = shader->spirv()->size();
    if (shader->metal())
      own["metal"] = shader->metal()->str();
    if (shader->ptx())
      own["ptx_bytes"] = shader->ptx()->size();
    if (shader->binary())
      own["binary_bytes"] = shader->binary()->size();
  }
  for (const schema::EntryPoint *entry : *all.entry_points()) {
    Json &own = described["entry_points"].emplace_back(
        Json{{"module", entry->shader()},
             {"function", entry->function()->str()},
             {"workgroup_size",
              std::vector(entry->workgroup_size()->begin(), entry->workgroup_size()->end())},
             {"subgroup_size", entry->subgroup_size()},
             {"shared_bytes", entry->shared_bytes()},
             {"writes", std::vector<bool>(entry->writes()->begin(), entry->writes()->end())},
             {"constants", entry->constant_count()},
             {"bindings", entry->is_indirect() ? "addresses" : "descriptors"}});
    if (entry->location())
      own["location"] = locationJson(*entry->location());
    for (size_t n = 0; n < flatbuffers::VectorLength(entry->stage_locations()); ++n)
      own["stage_locations"].push_back(locationJson(*entry->stage_locations()->Get(n)));
  }
  for (size_t n = 0; n < flatbuffers::VectorLength(all.sources()); ++n)
    described["sources"][all.sources()->Get(n)->name()->str()] =
        all.sources()->Get(n)->text()->str();
  return described;
}

/// A number where it is known, and otherwise the expression.
Json sizeJson(const std::string &text) {
  std::optional<int64_t> size = parseSize(text);
  return size ? Json(*size) : Json(text);
}

Json portsJson(std::span<const Port> ports) {
  Json list = Json::array();
  for (const Port &port : ports) {
    Json shape = Json::array();
    for (const std::string &dimension : port.dimensions)
      shape.push_back(sizeJson(dimension));
    list.push_back({{"name", port.name}, {"type", nameOf(port.element)}, {"shape", shape}});
    if (const auto &[scales, zeroPoints, axis] = port.quantization; !scales.empty())
      list.back()["quantization"] = {
          {"scales", scales}, {"zero_points", zeroPoints}, {"axis", axis}};
  }
  return list;
}

void printJson(const runtime::Module &module, bool weightsIntact, const InspectOptions &options) {
  Json functions = Json::array();
  for (const Signature &signature : signaturesOf(module))
    functions.push_back({{"name", signature.name},
                         {"inputs", portsJson(signature.inputs)},
                         {"results", portsJson(signature.results)}});
  Json targets = Json::array();
  for (const schema::Variant *variant : *module.metadata().variants()) {
    targets.push_back({{"target", variant->target()->str()},
                       {"device", variant->device()->str()},
                       {"features", stringsOf(variant->features())},
                       {"arena_bytes", sizeJson(variant->arena_size()->str())},
                       {"code_bytes", variant->executable()->size()},
                       {"kernels", stringsOf(variant->kernels())}});
    if (variant->loader())
      targets.back()["loader"] = variant->loader()->str();
    if (Json shaders = shadersJson(*variant); !shaders.is_null())
      targets.back()["shaders"] = std::move(shaders);
    if (options.bytecode)
      targets.back()["bytecode"] = runtime::disassemble(*variant);
  }
  Json parameters = Json::array();
  for (const schema::Parameter *parameter : *module.metadata().parameters())
    parameters.push_back({{"scope", parameter->scope()->str()},
                          {"name", parameter->name()->str()},
                          {"type", nameOf(typeOf(*parameter).element)},
                          {"shape", typeOf(*parameter).shape},
                          {"compiled_in", parameter->fixed_value() != nullptr}});
  Json weights = {{"bytes", module.header().weightsBytes},
                  {"constants", module.metadata().constants()->size()},
                  {"checksum_ok", weightsIntact}};
  Json all = {{"format_version", module.header().version},
              {"weights", weights},
              {"parameters", parameters},
              {"functions", functions},
              {"targets", targets}};
  // A model's names need not be UTF-8.
  fmt::print("{}\n", all.dump(2, ' ', false, Json::error_handler_t::replace));
}

} // namespace

void inspect(const InspectOptions &options) {
  LoadedModule loaded(options.model);
  const runtime::Module &module = runtime::moduleOf(loaded.get());
  runtime::Status weights = module.verifyWeights();
  (options.json ? printJson : printText)(module, weights.ok(), options);
  if (!weights.ok())
    fail("{}: {}", options.model.path, weights.message());
}

} // namespace tensmith::tools
