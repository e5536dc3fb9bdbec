// What each family of GPUs has under its vendor's usual driver.
#include "compiler/base/CompileError.h"
#include "compiler/base/Spelling.h"
#include "compiler/target/vulkan/Environment.h"

#include "llvm/Support/Regex.h"

namespace tensmith::vulkan {
namespace {

enum Feature : uint8_t {
  Half = 1,
  Int64 = 2,
  Float64 = 4,
  Storage8 = 8,
  Storage16 = 16,
  Matrices = 32
};
constexpr int kDesktop = Half | Int64 | Float64 | Storage8 | Storage16;

struct Architecture {
  std::string_view name;
  /// A subgroup size of 1 is for a family whose size varies.
  int64_t units, threads, sharedKiB, subgroupSize;
  int features;
  /// A pattern for other names of such GPUs.
  std::string_view aliases;
};

constexpr Architecture kArchitectures[] = {
    {"unknown", 32, 128, 16, 1, 0, "vp_android_baseline_2022|videocore_vii"},
    {"cpu", 8, 128, 16, 1, 0, "swiftshader"},
    {"llvmpipe", 8, 1024, 32, 1, kDesktop, "lavapipe"},
    {"rdna1", 40, 1024, 64, 64, kDesktop, "gfx101[0-9]|cdna[1-4]|gfx9[0-9][0-9a]"},
    {"rdna2", 60, 1024, 64, 64, kDesktop, "gfx103[0-9]"},
    {"rdna3", 84, 1024, 64, 64, kDesktop | Matrices, "rdna4|gfx1[12][0-9][0-9]|rx7[0-9]00.*"},
    {"m1", 16, 1024, 32, 32, Half | Int64 | Storage8 | Storage16, "m[2-4]|apple"},
    {"valhall", 12, 512, 32, 16, Half | Storage8 | Storage16, "valhall[1-4]|arm5gen|mali-g[0-9]+"},
    {"adreno", 4, 1024, 32, 1, Half | Storage16, "adreno-[0-9]+"},
    {"arc", 32, 1024, 32, 1, Half | Int64 | Storage8 | Storage16, "a[37][58]0|a770"},
    {"pascal", 28, 1024, 48, 32, kDesktop & ~Half, "sm_6[0-2]"},
    {"volta", 80, 1024, 48, 32, kDesktop, "sm_7[02]|v100"},
    {"turing", 48, 1024, 48, 32, kDesktop | Matrices, "sm_75|t4|rtx20[0-9]0.*"},
    {"ampere", 108, 1024, 48, 32, kDesktop | Matrices, "sm_8[067]|a100|rtx30[0-9]0.*"},
    {"ada", 128, 1024, 48, 32, kDesktop | Matrices, "sm_89|l4|l40s?|rtx40[0-9]0.*"},
    {"hopper", 132, 1024, 48, 32, kDesktop | Matrices, "sm_90|h[12]00"},
};

constexpr std::string_view kProducts[] = {"unknown", "a640",        "a650",
                                          "a660",    "swiftshader", "moltenvk"};
constexpr std::string_view kSystems[] = {"unknown", "linux",     "windows",  "macos",
                                         "ios",     "android30", "android31"};

const Architecture *findArchitecture(llvm::StringRef name) {
  for (const Architecture &family : kArchitectures)
    if (llvm::Regex(fmt::format("^({}|{})$", family.name, family.aliases)).match(name))
      return &family;
  return nullptr;
}

} // namespace

Environment environmentOfTriple(std::string_view triple) {
  std::string lowered = llvm::StringRef(triple).lower();
  llvm::SmallVector<llvm::StringRef> parts = {lowered};
  if (!findArchitecture(lowered))
    llvm::StringRef(parts.pop_back_val()).split(parts, '-', 2);
  parts.resize(3, "unknown");
  auto refuse = [&](std::string_view role, llvm::StringRef word, const auto &known) {
    throw CompileError(fmt::format("Vulkan triple {:?}: unknown {} {:?}{}; it can be {}", triple,
                                   role, word.str(), suggestion(word, known),
                                   fmt::join(known, ", ")));
  };
  const Architecture *family = findArchitecture(parts[0]);
  if (!family)
    refuse("architecture", parts[0],
           llvm::map_to_vector(kArchitectures, std::mem_fn(&Architecture::name)));
  if (!llvm::is_contained(kProducts, std::string_view(parts[1])) &&
      findArchitecture(parts[1]) != family)
    refuse("product", parts[1], kProducts);
  if (!llvm::is_contained(kSystems, std::string_view(parts[2])))
    refuse("system", parts[2], kSystems);

  auto has = [&](Feature feature) { return (family->features & feature) != 0; };
  Environment environment{
      "vulkan:" + lowered,
      {family->units, family->threads, family->sharedKiB << 10, family->subgroupSize},
      has(Int64),
      has(Float64),
      has(Storage8),
      has(Storage16)};
  environment.hasFma = family->name != "llvmpipe";
  environment.machine.hasHalf = has(Half);
  if (has(Matrices))
    environment.machine.matrix = {16, 16, 16};
  return environment;
}

} // namespace tensmith::vulkan
