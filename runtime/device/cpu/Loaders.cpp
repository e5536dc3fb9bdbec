#include "format/PortableCode.h"
#include "runtime/Parts.h"
#include "runtime/device/cpu/ElfImage.h"
#include "runtime/device/cpu/Executable.h"
#include "runtime/device/cpu/SystemLibrary.h"
#include "runtime/device/portable/Loader.h"
#include "runtime/module/Module.h"

namespace tensmith::runtime {
namespace {

std::span<const std::byte> executableOf(const schema::Variant &variant) {
  return std::as_bytes(std::span(variant.executable()->data(), variant.executable()->size()));
}

/// Kernels that a `Library` finds by name.
template <typename Library>
struct NamedKernels final : Executable {
  static Status load(const Module &, const schema::Variant &variant,
                     std::unique_ptr<Executable> &executable) {
    std::unique_ptr<NamedKernels> self;
    TENSMITH_TRY(make(self));
    if (variant.kernels()->size() > 0)
      TENSMITH_TRY(self->library.load(executableOf(variant)));
    for (const flatbuffers::String *name : *variant.kernels()) {
      void *address = self->library.findFunction(name->c_str());
      if (!address)
        return Status::error(TENSMITH_INVALID_MODULE, "the executable has no kernel \"%s\"",
                             name->c_str());
      TENSMITH_TRY(self->kernels.append(reinterpret_cast<CpuKernel>(address)));
    }
    executable = std::move(self);
    return {};
  }

  Status launch(const Launch &launch, Workers &workers) override {
    return workers.run(kernels[launch.kernel], launch);
  }

  Library library;
  Array<CpuKernel> kernels;
};

/// Kernels that the linker has put in this program.
struct LinkedKernels final : Executable {
  static Status load(const Module &module, const schema::Variant &variant,
                     std::unique_ptr<Executable> &executable) {
    std::unique_ptr<LinkedKernels> self;
    TENSMITH_TRY(make(self));
    self->kernels = module.linkedKernels(variant);
    if (!self->kernels)
      return Status::error(TENSMITH_UNSUPPORTED, "its kernels are in a static object; link that, "
                                                 "and call tensmith_module_load_static");
    executable = std::move(self);
    return {};
  }

  Status launch(const Launch &launch, Workers &workers) override {
    return workers.run(kernels[launch.kernel], launch);
  }

  const CpuKernel *kernels = nullptr;
};

struct Loader {
  std::string_view name;
  /// Null if it is left out of the build.
  Status (*load)(const Module &, const schema::Variant &, std::unique_ptr<Executable> &);
  bool isElf;
};

template <bool isBuilt, typename Library>
constexpr Loader elfLoader(std::string_view name) {
  if constexpr (isBuilt)
    return {name, NamedKernels<Library>::load, true};
  else
    return {name, nullptr, true};
}

constexpr Loader kLoaders[] = {
    elfLoader<kHasEmbeddedLoader, ElfImage>("embedded"),
    elfLoader<kHasSystemLoader, SystemLibrary>("system"),
    {"static", LinkedKernels::load, false},
    {portable::kName, kHasPortableLoader ? loadPortable : nullptr, false},
};

std::string_view loaderNameOf(const schema::Variant &variant) {
  return variant.loader() ? variant.loader()->string_view() : kLoaders[0].name;
}

const Loader *loaderOf(const schema::Variant &variant) {
  return std::ranges::find(kLoaders, loaderNameOf(variant), &Loader::name);
}

} // namespace

Status checkLoadable(const schema::Variant &variant) {
  const Loader *loader = loaderOf(variant);
  if (loader == std::end(kLoaders) || !loader->load)
    return Status::error(TENSMITH_UNSUPPORTED, "needs a runtime with the %.*s loader",
                         TENSMITH_TEXT(loaderNameOf(variant)));
  return loader->isElf ? elf::checkArchitecture(executableOf(variant)) : Status();
}

Status loadExecutable(const Module &module, const schema::Variant &variant,
                      std::unique_ptr<Executable> &executable) {
  return loaderOf(variant)->load(module, variant, executable);
}

} // namespace tensmith::runtime
