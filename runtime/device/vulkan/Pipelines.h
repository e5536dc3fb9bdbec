// A variant's shaders, checked against a device and compiled for it.
#pragma once

#include "format/Module_generated.h"
#include "format/Shaders_generated.h"
#include "runtime/device/vulkan/Gpu.h"

namespace tensmith::runtime::vulkan {

/// Verifies the executable. TENSMITH_UNSUPPORTED says what the device lacks.
Status checkShaders(const schema::Variant &variant, const Capabilities &capabilities);

/// Compiled pipelines, kept for as long as the device is open. If TENSMITH_PIPELINE_CACHE names a
/// file, they are kept there too.
class PipelineCache {
public:
  explicit PipelineCache(Gpu &gpu) : gpu(gpu) {}
  ~PipelineCache();

  Status open();
  /// A failure only costs the next process time.
  void save();

  VkPipelineCache handle = nullptr;

private:
  Gpu &gpu;
  std::mutex mutex;
  size_t savedBytes = 0;
};

struct Pipeline {
  const schema::EntryPoint *entry = nullptr;
  VkDescriptorSetLayout bindings = nullptr;
  VkPipelineLayout layout = nullptr;
  VkPipeline handle = nullptr;
};

class Pipelines {
public:
  explicit Pipelines(Gpu &gpu) : gpu(gpu) {}
  ~Pipelines();

  /// Of a variant that has passed `checkShaders`.
  Status create(const schema::Variant &variant, PipelineCache &cache);
  const Pipeline &operator[](size_t kernel) const { return table[kernel]; }

private:
  Status createLayout(Pipeline &pipeline);
  Status compile(const schema::Shader &shader, VkPipelineCache cache, Pipeline &pipeline);

  Gpu &gpu;
  Array<Pipeline> table;
};

} // namespace tensmith::runtime::vulkan
