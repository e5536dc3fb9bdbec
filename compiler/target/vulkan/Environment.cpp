#include "compiler/target/vulkan/Environment.h"

#include "compiler/base/CompileError.h"
#include "compiler/base/Spelling.h"
#include "compiler/target/gpu/ShaderBackend.h"

#include "llvm/ADT/StringExtras.h"

#include <bit>

namespace tensmith::vulkan {
namespace {

using llvm::StringRef;

constexpr StringRef kPrefix = "#vk.target_env";

constexpr std::string_view kKeys[] = {"maxComputeSharedMemorySize",
                                      "maxComputeWorkGroupInvocations",
                                      "maxComputeWorkGroupSize",
                                      "subgroupFeatures",
                                      "subgroupSize",
                                      "minSubgroupSize",
                                      "maxSubgroupSize",
                                      "shaderSMCount",
                                      "shaderFloat16",
                                      "shaderFloat64",
                                      "shaderInt8",
                                      "shaderInt16",
                                      "shaderInt64",
                                      "shaderIntegerDotProduct",
                                      "storageBuffer8BitAccess",
                                      "storageBuffer16BitAccess",
                                      "storagePushConstant8",
                                      "storagePushConstant16",
                                      "uniformAndStorageBuffer8BitAccess",
                                      "uniformAndStorageBuffer16BitAccess",
                                      "variablePointers",
                                      "variablePointersStorageBuffer",
                                      "bufferDeviceAddress",
                                      "physicalDeviceBufferAddresses",
                                      "cooperativeMatrixPropertiesKHR",
                                      "cooperativeMatrixPropertiesNV"};
constexpr std::string_view kVendors[] = {
    "AMD", "Apple", "ARM", "Imagination", "Intel", "NVIDIA", "Qualcomm", "SwiftShader", "Unknown"};
constexpr std::string_view kDeviceTypes[] = {"CPU", "DiscreteGPU", "IntegratedGPU", "Other",
                                             "Unknown"};

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
  throw CompileError(kPrefix.str() + ": " +
                     fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename Names>
void requireOneOf(std::string_view role, StringRef word, const Names &known) {
  if (!llvm::is_contained(known, std::string_view(word)))
    fail("unknown {} {:?}{}", role, word.str(), suggestion(word, known));
}

/// The items of `NAME<a, b>` or `[a, b]`, split at the commas that are in no inner brackets.
std::vector<StringRef> itemsOf(StringRef text, StringRef opening) {
  StringRef rest = text;
  bool isNamed = rest.consume_front(opening.drop_back());
  rest = rest.ltrim();
  if (!isNamed || !rest.consume_front(opening.take_back()) ||
      !rest.consume_back(opening == "[" ? "]" : ">"))
    fail("expected `{}...{}`, got {:?}", opening.str(), opening == "[" ? "]" : ">",
         text.take_front(40).str());
  std::vector<StringRef> items;
  int depth = 0;
  size_t start = 0;
  for (size_t n = 0; n <= rest.size(); ++n) {
    char c = n < rest.size() ? rest[n] : ',';
    depth += StringRef("<[(").contains(c) - StringRef(">])").contains(c);
    if (c == ',' && depth == 0)
      items.push_back(rest.slice(std::exchange(start, n + 1), n).trim());
  }
  if (depth != 0)
    fail("the brackets of {:?} do not match", text.take_front(40).str());
  std::erase(items, "");
  return items;
}

struct Fields : std::map<std::string, StringRef> {
  Fields(StringRef text, StringRef opening) {
    for (StringRef item : itemsOf(text, opening))
      emplace(item.split('=').first.trim().str(), item.split('=').second.trim());
  }

  StringRef text(const std::string &key) const { return contains(key) ? at(key) : ""; }
  bool flag(const std::string &key) const { return contains(key) && at(key) != "false"; }
  int64_t number(const std::string &key, int64_t least, int64_t fallback) const {
    StringRef digits = text(key).split(':').first.trim();
    // Of a vector of three sizes, only the first is used.
    if (digits.consume_front("dense<"))
      digits = digits.ltrim("[ ").take_while(llvm::isDigit);
    int64_t value = fallback;
    if (contains(key) && (digits.getAsInteger(0, value) || value < least || value > INT32_MAX))
      fail("{} must be a number of at least {}, got {:?}", key, least, at(key).str());
    return value;
  }
};

/// The largest f16 matrix with f32 sums that the templates can use. A thread must have a whole run
/// of its results, and attention's four subgroups a thread for each row of two matrices.
std::optional<gpu::MatrixShape> chooseMatrix(StringRef list, const gpu::Machine &machine) {
  std::optional<gpu::MatrixShape> best;
  for (StringRef item : itemsOf(list, "[")) {
    Fields fields(item, "#vk.coop_matrix_props<");
    int64_t size = fields.number("mSize", 1, 0), depth = fields.number("kSize", 1, 0);
    if (fields.text("aType") == "f16" && fields.text("bType") == "f16" &&
        fields.text("cType") == "f32" && fields.text("resultType") == "f32" &&
        fields.text("scope").contains("Subgroup") && !fields.flag("accSat") &&
        size == fields.number("nSize", 1, 0) && (size == 8 || size == 16) &&
        (depth == 8 || depth == 16) && size * size >= 4 * machine.subgroupSize &&
        size <= 2 * machine.subgroupSize && (!best || size * depth > best->rows * best->depth))
      best = {size, size, depth};
  }
  return best;
}

Environment parse(StringRef text, std::string name) {
  std::vector<StringRef> items = itemsOf(text, (kPrefix + "<").str());
  if (items.size() != 5 || !items[0].starts_with("v1.") || !items[1].starts_with("r("))
    fail("expected <v1.MINOR, r(REVISION), [EXTENSIONS], VENDOR:TYPE, #vk.caps<...>>");
  if (items[0] == "v1.0")
    fail("Vulkan 1.1 is the oldest that is supported");
  std::vector<StringRef> extensions = itemsOf(items[2], "[");
  for (StringRef extension : extensions)
    if (!extension.starts_with("VK_"))
      fail("{:?} is not an extension", extension.str());
  auto [vendor, rest] = items[3].split(':');
  StringRef type = rest.split(':').first.trim();
  requireOneOf("vendor", vendor.trim(), kVendors);
  requireOneOf("device type", type, kDeviceTypes);
  Fields caps(items[4], "#vk.caps<");
  for (const auto &[key, value] : caps)
    requireOneOf("key", key, kKeys);

  Environment environment{std::move(name),
                          {},
                          caps.flag("shaderInt64"),
                          caps.flag("shaderFloat64"),
                          caps.flag("storageBuffer8BitAccess"),
                          caps.flag("storageBuffer16BitAccess")};
  environment.hasFma = type != "CPU" || !environment.hasFloat64 || !environment.hasInt64;
  gpu::Machine &machine = environment.machine;
  machine.units = caps.number("shaderSMCount", 1,
                              type == "DiscreteGPU" ? 96
                              : type == "Unknown"   ? 32
                                                    : 12);
  machine.sharedBytes =
      caps.number("maxComputeSharedMemorySize", machine.sharedBytes, machine.sharedBytes);
  int64_t threads =
      caps.number("maxComputeWorkGroupInvocations", machine.mostThreads, machine.mostThreads);
  machine.mostThreads =
      std::min(threads, caps.number("maxComputeWorkGroupSize", machine.mostThreads, threads));
  machine.hasHalf = caps.flag("shaderFloat16");
  constexpr int64_t kShuffleBit = 0x10, kWidestSubgroup = 64;
  bool shuffles = caps.text("subgroupFeatures").starts_with("#")
                      ? caps.text("subgroupFeatures").contains("Shuffle")
                      : caps.number("subgroupFeatures", 0, 0) & kShuffleBit;
  if (int64_t size = caps.number("subgroupSize", 1, 1);
      shuffles && std::has_single_bit(uint64_t(size)) && size <= kWidestSubgroup)
    machine.subgroupSize = size;
  // Devices limit the subgroups of a workgroup too, which an environment does not tell.
  constexpr int64_t kMostSubgroups = 32;
  if (machine.subgroupSize > 1)
    machine.mostThreads =
        std::min(machine.mostThreads,
                 std::max(kMostSubgroups * machine.subgroupSize, gpu::Machine().mostThreads));
  if (caps.contains("cooperativeMatrixPropertiesKHR") && machine.hasHalf &&
      machine.subgroupSize > 1 && machine.mostThreads >= 4 * machine.subgroupSize &&
      machine.sharedBytes >= 32 << 10)
    machine.matrix = chooseMatrix(caps.text("cooperativeMatrixPropertiesKHR"), machine);
  return environment;
}

Environment ofLocalDevice(const std::string &name) {
  std::optional<std::string> text = gpu::targetOfLocalDevice(name);
  if (!text)
    throw CompileError(fmt::format("this machine has no device {}; see `tensmith devices`", name));
  return parse(*text, "vulkan:local");
}

} // namespace

Environment findEnvironment(std::string_view text) {
  StringRef details = StringRef(text).trim();
  if (details.starts_with(kPrefix) && details.ends_with(">"))
    return parse(details, "vulkan:custom");
  if (details.contains(kPrefix) && !(details.starts_with(kPrefix) && !details.contains(">:")))
    throw CompileError("a Vulkan target takes a triple or an environment, not both");
  if (details.starts_with("#"))
    return parse(details, "");
  if (details.consume_front_insensitive("local"))
    return ofLocalDevice("vulkan" + (details.empty() ? ":0" : details.str()));
  if (!details.empty())
    return environmentOfTriple(details);
  // Any type is allowed. The module lists those that it uses, and a device is checked against them.
  Environment portable{
      .name = "vulkan", .hasInt64 = true, .hasFloat64 = true, .hasStorage16 = true};
  portable.machine.hasHalf = true;
  return portable;
}

} // namespace tensmith::vulkan
