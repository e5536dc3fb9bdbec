#include "runtime/device/cuda/Kernels.h"

#include <charconv>

namespace tensmith::runtime::cuda {
namespace {

constexpr size_t kMostAxes = 5;

size_t mapCountOf(const schema::EntryPoint &entry) {
  return flatbuffers::VectorLength(entry.tensor_maps());
}

/// A tensor map takes a size and a stride for each axis. In place of the first stride is its start.
size_t layoutLengthOf(const schema::EntryPoint &entry) {
  size_t length = 0;
  for (size_t n = 0; n < mapCountOf(entry); ++n)
    length += size_t{2} * entry.tensor_maps()->Get(n)->box()->size();
  return length;
}

bool isWellFormed(const schema::Shader &shader, const schema::EntryPoint &entry) {
  for (size_t n = 0; n < mapCountOf(entry); ++n)
    if (const schema::TensorMap &map = *entry.tensor_maps()->Get(n);
        !shader.ptx() || map.binding() >= entry.writes()->size() || map.box()->size() == 0 ||
        map.box()->size() > kMostAxes)
      return false;
  return (shader.ptx() || shader.binary()) && layoutLengthOf(entry) <= entry.constant_count();
}

/// The number after "sm_", or one that no chip has.
int capabilityIn(std::string_view name) {
  int number = INT32_MAX;
  if (size_t at = name.find("sm_"); at != std::string_view::npos)
    std::from_chars(name.data() + at + 3, name.data() + name.size(), number);
  return number;
}

/// Each byte that a driver reads of an image must be aligned as in a file.
Status loadImage(const Driver &driver, const flatbuffers::Vector<uint8_t> &image, Handle &module) {
  Array<uint8_t> aligned;
  TENSMITH_TRY(aligned.resize(image.size()));
  std::copy_n(image.data(), image.size(), aligned.data());
  return driver.check(driver.moduleLoad(&module, aligned.data()), "load a kernel");
}

} // namespace

Status checkKernels(const schema::Variant &variant, const Gpu &gpu) {
  const schema::Shaders *shaders = nullptr;
  TENSMITH_TRY(findShaders(variant, isWellFormed, shaders));
  if (gpu.driver.vendor == Vendor::Amd) {
    // HIP knows best which chips take a code object.
    for (const schema::Shader *shader : *shaders->shaders()) {
      Gpu::Current current(gpu);
      Handle module = nullptr;
      if (shader->binary() && loadImage(gpu.driver, *shader->binary(), module).ok())
        gpu.driver.moduleUnload(module);
      else
        return Status::error(TENSMITH_UNSUPPORTED, "is not for %s", gpu.name);
    }
    return {};
  }
  for (const flatbuffers::String *feature : *variant.features()) {
    // "sm_80" runs on later chips too, and "sm_90a" does not.
    std::string_view name = feature->string_view();
    int needed = capabilityIn(name);
    if (name.ends_with('a') ? gpu.capability != needed : gpu.capability < needed)
      return Status::error(TENSMITH_UNSUPPORTED, "needs %s sm_%d, and %s is sm_%d",
                           name.ends_with('a') ? "exactly" : "at least", needed, gpu.name,
                           gpu.capability);
  }
  return {};
}

Kernels::Kernels(const Gpu &gpu, const schema::Variant &variant)
    : gpu(gpu), driver(gpu.driver),
      isOwnGeneration(capabilityIn(variant.target()->string_view()) / 10 == gpu.capability / 10) {}

Kernels::~Kernels() {
  Gpu::Current current(gpu);
  for (Handle module : modules)
    if (module)
      driver.moduleUnload(module);
}

Status Kernels::load(const schema::Shaders &shaders) {
  TENSMITH_TRY(modules.resize(shaders.shaders()->size()));
  for (size_t n = 0; n < modules.size(); ++n) {
    const schema::Shader &shader = *shaders.shaders()->Get(n);
    // A cubin is for one generation of chips and drivers. The driver compiles PTX for any.
    bool triesImage = shader.binary() && (isOwnGeneration || !shader.ptx());
    Status status = triesImage ? loadImage(driver, *shader.binary(), modules[n]) : Status();
    if (shader.ptx() && (!triesImage || !status.ok()))
      status = driver.check(driver.moduleLoad(&modules[n], shader.ptx()->c_str()), "compile PTX");
    TENSMITH_TRY(std::move(status));
  }
  for (const schema::EntryPoint *entry : *shaders.entry_points())
    TENSMITH_TRY(addKernel(*entry).in("kernel %s", entry->function()->c_str()));
  return {};
}

Status Kernels::addKernel(const schema::EntryPoint &entry) {
  Kernel kernel{&entry, nullptr, INT64_MAX};
  TENSMITH_TRY(driver.check(driver.moduleGetFunction(&kernel.function, modules[entry.shader()],
                                                     entry.function()->c_str()),
                            "find it"));
  if (driver.vendor == Vendor::Amd)
    return table.append(kernel);
  constexpr int kMostSharedBytes = 8;
  TENSMITH_TRY(driver.check(
      driver.functionSetAttribute(kernel.function, kMostSharedBytes, int(entry.shared_bytes())),
      "give it shared memory"));
  if (int64_t multiple = entry.persistent_multiple()) {
    int perUnit = 0;
    TENSMITH_TRY(
        driver.check(driver.occupancy(&perUnit, kernel.function,
                                      int(entry.workgroup_size()->Get(0)), entry.shared_bytes()),
                     "place it"));
    kernel.mostGroups = std::max(int64_t{perUnit} * gpu.units / multiple, int64_t{1}) * multiple;
  }
  return table.append(kernel);
}

Status Kernels::encode(const schema::TensorMap &map, Address buffer, const uint32_t *layout,
                       TensorMap &encoded) const {
  constexpr int kTwoByteElements = 1, kSwizzle128 = 3, kPromote128 = 2;
  constexpr uint64_t kElementBytes = 2;
  constexpr uint32_t kSteps[kMostAxes] = {1, 1, 1, 1, 1};
  uint32_t rank = map.box()->size();
  uint64_t sizes[kMostAxes] = {}, strides[kMostAxes] = {};
  for (size_t axis = 0; axis < rank; ++axis) {
    // Nothing is copied from an empty tensor, but the driver would refuse it.
    sizes[axis] = std::max(layout[2 * axis], 1u);
    strides[axis] = kElementBytes * layout[2 * axis + 1];
  }
  return driver.check(driver.encodeTensorMap(&encoded, kTwoByteElements, rank, buffer + strides[0],
                                             sizes, strides + 1, map.box()->data(), kSteps, 0,
                                             kSwizzle128, kPromote128, 0),
                      "describe a tensor");
}

// A kernel takes its tensor maps, its buffers and then its constants.
Status Kernels::describe(const CommandList &list, const Command &launch, KernelNode &node) {
  const schema::EntryPoint &entry = *table[launch.ordinal].entry;
  std::span ranges = list.rangesOf(launch);
  std::span constants = list.constantsOf(launch);
  arguments.clear();
  TENSMITH_TRY(maps.resize(mapCountOf(entry)));
  const uint32_t *layout = constants.last(layoutLengthOf(entry)).data();
  for (size_t n = 0; n < maps.size(); ++n) {
    const schema::TensorMap &map = *entry.tensor_maps()->Get(n);
    TENSMITH_TRY(encode(map, ranges[map.binding()].address, layout, maps[n]));
    TENSMITH_TRY(arguments.append(&maps[n]));
    layout += size_t{2} * map.box()->size();
  }
  for (const Range &range : ranges)
    TENSMITH_TRY(arguments.append(const_cast<Address *>(&range.address)));
  for (const uint32_t &constant : constants)
    TENSMITH_TRY(arguments.append(const_cast<uint32_t *>(&constant)));
  node = {.function = table[launch.ordinal].function,
          .sharedBytes = entry.shared_bytes(),
          .arguments = arguments.data()};
  std::ranges::copy(launch.grid, node.grid);
  std::copy_n(entry.workgroup_size()->begin(), 3, node.block);
  return {};
}

} // namespace tensmith::runtime::cuda
