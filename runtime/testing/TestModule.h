// A small module made without the compiler, for tests to run or to damage.
#pragma once

#include "format/BytecodeWriter.h"
#include "format/Module_generated.h"
#include "tensmith/tensmith.h"

#include <memory>
#include <string>
#include <vector>

namespace tensmith::test {

/// The ELF built from Kernels.c.
std::vector<uint8_t> kernelExecutable();

/// main(x: f32[rows, 4], y: f32[rows, 4]) -> (sum: f32[rows, 4]). It computes x + y into the arena,
/// and then that plus y into the result.
schema::ModuleT sumModule();

/// A file of `module` with no weights.
std::vector<std::byte> serialize(const schema::ModuleT &module);

/// The message of `status`, which it frees. Empty for success.
std::string messageOf(tensmith_status *status);

/// Loads a module and makes a context for it. `error` tells of the first step that failed.
struct Session {
  explicit Session(std::vector<std::byte> file, const char *deviceName = "cpu",
                   const tensmith_limits *limits = nullptr);
  Session(const Session &) = delete;
  ~Session();

  std::string invoke(std::span<const tensmith_tensor> inputs, std::span<tensmith_output> outputs);

  std::vector<std::byte> file;
  std::string error;
  tensmith_module *module = nullptr;
  tensmith_device *device = nullptr;
  tensmith_context *context = nullptr;
};

/// An f32 tensor that holds start, start + 1, and so on.
struct Ramp {
  explicit Ramp(std::vector<int64_t> dims, float start = 0);
  operator tensmith_tensor() const {
    return {TENSMITH_F32, dims.size(), dims.data(), values.data()};
  }

  std::vector<int64_t> dims;
  std::vector<float> values;
};

} // namespace tensmith::test
