// Tensmith's runtime: loads a compiled module and calls its functions. See docs/c-api.md.
//
// Modules and devices may be used by many threads at once; a context by one at a time. A module
// and a device must outlive the contexts made from them. Every *_free function accepts NULL.
// Structs may gain fields at their end, for which zero keeps the old meaning: give an initializer
// to each that you make, and compile against the header of the runtime that you link.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Of the runtime, such as "0.1.0".
const char *tensmith_version(void);

//===--- Without an operating system ------------------------------------------------------===//

// Only a runtime that is built for bare metal has these two, and it serves one thread at a time.
// See docs/deploying.md.

/// Gives the runtime the memory from which it takes all that it allocates. Whatever it had made in
/// an earlier arena is forgotten.
void tensmith_arena_set(void *memory, size_t size);
/// The smallest size at which this arena would have served every request so far.
size_t tensmith_arena_peak(void);

//===--- Status ---------------------------------------------------------------------------===//

/// A failure. Functions return NULL on success; the caller frees any other status.
typedef struct tensmith_status tensmith_status;

typedef enum tensmith_code {
  TENSMITH_OK = 0,
  TENSMITH_INVALID_ARGUMENT = 1, ///< The caller's inputs, outputs or options are wrong.
  TENSMITH_NOT_FOUND = 2,        ///< No such file, function, device or import.
  TENSMITH_INVALID_MODULE = 3,   ///< Not a module, or a damaged one.
  TENSMITH_UNSUPPORTED = 4,      ///< The module needs another machine or a newer runtime.
  TENSMITH_OUT_OF_RESOURCES = 5, ///< Memory, threads or call depth ran out.
  TENSMITH_CHECK_FAILED = 6,     ///< The program refused these inputs while it ran.
  TENSMITH_IO_ERROR = 7,
  TENSMITH_DEVICE_LOST = 8, ///< The device and its contexts can only be freed.
  TENSMITH_OVER_LIMIT = 9,  ///< The module needs more than its `tensmith_limits` allow.
  TENSMITH_TIMED_OUT = 10,  ///< A fence was not reached in time.
} tensmith_code;

tensmith_code tensmith_status_code(const tensmith_status *status);
/// One line that names the place and the cause. It lives as long as `status`.
const char *tensmith_status_message(const tensmith_status *status);
void tensmith_status_free(tensmith_status *status);

//===--- Tensors --------------------------------------------------------------------------===//

typedef enum tensmith_type {
  TENSMITH_BOOL = 0, ///< One byte, 0 or 1.
  TENSMITH_I8 = 1,
  TENSMITH_I16 = 2,
  TENSMITH_I32 = 3,
  TENSMITH_I64 = 4,
  TENSMITH_U8 = 5,
  TENSMITH_U16 = 6,
  TENSMITH_U32 = 7,
  TENSMITH_U64 = 8,
  TENSMITH_F16 = 9,
  TENSMITH_BF16 = 10,
  TENSMITH_F32 = 11,
  TENSMITH_F64 = 12,
} tensmith_type;

/// Such as "f32"; NULL for an unknown type.
const char *tensmith_type_name(tensmith_type type);
/// The bytes that one element takes; 0 for an unknown type.
size_t tensmith_type_size(tensmith_type type);

/// A view of dense, row-major elements. It owns nothing.
typedef struct tensmith_tensor {
  tensmith_type type;
  size_t rank;
  const int64_t *dims;
  /// Aligned to the element's size. It may be in the memory of a context's CUDA or HIP device.
  const void *data;
} tensmith_tensor;

//===--- Modules --------------------------------------------------------------------------===//

typedef struct tensmith_module tensmith_module;

/// Maps a .tsm file and verifies it. The file must not be changed in place until the module is
/// freed. Weights are not read until they are used.
tensmith_status *tensmith_module_load_file(const char *path, tensmith_module **module);
/// Borrows `data` until the module is freed. It is copied only if it is not aligned to 64 bytes.
tensmith_status *tensmith_module_load_memory(const void *data, size_t size,
                                             tensmith_module **module);
/// What `tensmith compile --loader=static` puts in its object, and declares in its header.
typedef struct tensmith_static_module tensmith_static_module;
tensmith_status *tensmith_module_load_static(const tensmith_static_module *linked,
                                             tensmith_module **module);
/// The module's whole file, for as long as the module lives.
const void *tensmith_module_bytes(const tensmith_module *module, size_t *size);
void tensmith_module_free(tensmith_module *module);

/// A function's signature. It lives as long as its module, as does all that it points to.
typedef struct tensmith_function {
  const char *name;
  size_t input_count;
  size_t output_count;
} tensmith_function;

typedef struct tensmith_dim {
  int64_t size;     ///< -1 if it is known only at the call.
  const char *name; ///< Then a symbol ("batch") or, for an output, any text ("seq + 1"); else NULL.
} tensmith_dim;

/// Describes an input or an output.
typedef struct tensmith_tensor_info {
  const char *name;
  tensmith_type type;
  size_t rank;
  const tensmith_dim *dims;
  /// For an output, the number of an input that it can update in place; otherwise -1.
  ptrdiff_t donor;
} tensmith_tensor_info;

size_t tensmith_module_function_count(const tensmith_module *module);
/// These three return NULL if `index` is out of range.
const tensmith_function *tensmith_module_function(const tensmith_module *module, size_t index);
const tensmith_tensor_info *tensmith_function_input(const tensmith_function *function,
                                                    size_t index);
const tensmith_tensor_info *tensmith_function_output(const tensmith_function *function,
                                                     size_t index);

/// An element of a quantized tensor stands for (element - zero point) * scale.
typedef struct tensmith_quantization {
  /// Of scales, and of zero points: 0 if the tensor is not quantized, 1 for the whole tensor, or
  /// else one for each index along `axis`.
  size_t count;
  size_t axis;
  const float *scales;
  const int32_t *zero_points;
} tensmith_quantization;

/// These two give a count of 0 if `index` is out of range.
tensmith_quantization tensmith_function_input_quantization(const tensmith_function *function,
                                                           size_t index);
tensmith_quantization tensmith_function_output_quantization(const tensmith_function *function,
                                                            size_t index);

/// A NULL `name` means the module's only function, or else the one named "main".
tensmith_status *tensmith_module_find_function(const tensmith_module *module, const char *name,
                                               const tensmith_function **function);
/// The name of a function that the module declares and a context must be given; NULL past the last.
const char *tensmith_module_import(const tensmith_module *module, size_t index);
/// Whether a call can leave something in its context that changes the next call's results.
bool tensmith_module_has_state(const tensmith_module *module);
/// Whether it is one rank's part of a program. Every rank must then make the same contexts and
/// calls in the same order, and a call that fails midway ends the job. See docs/scaling.md.
bool tensmith_module_has_collectives(const tensmith_module *module);
/// The number that `mpirun` gave this process, or 0.
size_t tensmith_rank(void);

//===--- Devices --------------------------------------------------------------------------===//

typedef struct tensmith_device tensmith_device;

/// `name` is "cpu" (a thread pool; also what NULL means), "cpu-sync" (the calling thread alone),
/// or "vulkan", "cuda" or "hip", each with an optional ":N". `threads` counts the calling thread; 0
/// means one for each core that the process may use.
tensmith_status *tensmith_device_create(const char *name, size_t threads, tensmith_device **device);
/// Opens the best device that can run `module`: a GPU before the CPU, and the CPU before a driver
/// that only emulates a GPU.
tensmith_status *tensmith_device_create_for(const tensmith_module *module, size_t threads,
                                            tensmith_device **device);
size_t tensmith_device_thread_count(const tensmith_device *device);
void tensmith_device_free(tensmith_device *device);

typedef struct tensmith_device_info {
  const char *name; ///< For tensmith_device_create.
  const char *description;
  const char *target; ///< Compiles for all that this device can do, on any machine.
} tensmith_device_info;

/// Tells `visit` of each of this machine's devices. The strings last until it returns.
void tensmith_device_list(void (*visit)(void *user, const tensmith_device_info *device),
                          void *user);

//===--- Limits ---------------------------------------------------------------------------===//

/// For a module that is not trusted. Zero sets no limit. See docs/portable.md.
typedef struct tensmith_limits {
  /// Refuses native code, and zeroes the memory that the module is given. Open its device by name:
  /// tensmith_device_create_for lets the module choose a driver.
  bool portable_only;
  /// Of the memory that a context holds for the module, with the results of the call at hand.
  uint64_t max_bytes;
  /// For each call. A step is about one operation on one element; native kernels take none.
  uint64_t max_steps;
} tensmith_limits;

//===--- Parameters -----------------------------------------------------------------------===//

/// Weights that are kept outside a module, by scope and name. A NULL scope is the unnamed one. Of
/// several with one scope and name, the first that was added counts. See docs/parameters.md.
typedef struct tensmith_parameters tensmith_parameters;

tensmith_status *tensmith_parameters_create(tensmith_parameters **parameters);
/// Maps an IRPA, safetensors or GGUF file, or the shards that a safetensors index lists. It must
/// not be changed in place until `parameters` is freed. After a failure nothing has been added.
tensmith_status *tensmith_parameters_add_file(tensmith_parameters *parameters, const char *scope,
                                              const char *path);
/// Borrows `data` until `parameters` is freed.
tensmith_status *tensmith_parameters_add_memory(tensmith_parameters *parameters, const char *scope,
                                                const char *name, const void *data, size_t size);
void tensmith_parameters_free(tensmith_parameters *parameters);

/// A module's parameters, checked and packed for a device. Many threads may use it at once, and it
/// must outlive the contexts made from it.
typedef struct tensmith_weights tensmith_weights;

/// All three must outlive the weights.
tensmith_status *tensmith_weights_create(const tensmith_module *module, tensmith_device *device,
                                         const tensmith_parameters *parameters,
                                         tensmith_weights **weights);
/// Packing runs the module's code. The limits apply to that, and to each context made from the
/// weights that has none of its own. They are copied, and may be NULL.
tensmith_status *tensmith_weights_create_with_limits(const tensmith_module *module,
                                                     tensmith_device *device,
                                                     const tensmith_parameters *parameters,
                                                     const tensmith_limits *limits,
                                                     tensmith_weights **weights);
void tensmith_weights_free(tensmith_weights *weights);

//===--- Contexts and calls ---------------------------------------------------------------===//

/// A module's code loaded on a device, its globals, and the working memory of its calls.
typedef struct tensmith_context tensmith_context;

/// Uses the first of the module's variants that `device` can run.
tensmith_status *tensmith_context_create(const tensmith_module *module, tensmith_device *device,
                                         tensmith_context **context);
/// The same for the module and device of `weights`, which a module with parameters needs.
tensmith_status *tensmith_context_create_with_weights(const tensmith_weights *weights,
                                                      tensmith_context **context);
/// The target of the variant in use, such as "cpu:x86-64-v3".
const char *tensmith_context_target(const tensmith_context *context);
void tensmith_context_free(tensmith_context *context);

/// Receives one result. Start from all zeros, and the runtime allocates the result. Or set
/// `storage`, and it is written there.
typedef struct tensmith_output {
  /// Aligned to the element's size. It must not overlap an input or another output, but it may be
  /// the very data of the output's `donor`.
  void *storage;
  size_t storage_bytes;
  /// Set by a call that succeeds. An allocated result lives until tensmith_output_release, even if
  /// the context is gone. With `storage`, `tensor.dims` lasts until the context's next call.
  tensmith_tensor tensor;
  void *allocation; ///< The runtime's own.
  /// If not 0, a result that the runtime allocates stays in a CUDA or HIP device's memory.
  int on_device;
} tensmith_output;

/// Frees a result that the runtime allocated, if any, so that `output` can serve another call.
void tensmith_output_release(tensmith_output *output);

/// Calls `function` and waits for it. Inputs are read in place, and never written unless given as
/// an output's storage. After a failure there is nothing to release, and the context can still be
/// used.
tensmith_status *tensmith_context_invoke(tensmith_context *context,
                                         const tensmith_function *function,
                                         const tensmith_tensor *inputs, size_t input_count,
                                         tensmith_output *outputs, size_t output_count);

//===--- Fences ---------------------------------------------------------------------------===//

// Only a runtime with threads has these.

/// A number that starts at 0 and only grows. Any thread may use it.
typedef struct tensmith_timeline tensmith_timeline;

/// It is reached once its timeline has this value or more.
typedef struct tensmith_fence {
  tensmith_timeline *timeline;
  uint64_t value;
} tensmith_fence;

tensmith_status *tensmith_timeline_create(tensmith_timeline **timeline);
/// No unfinished call may name it.
void tensmith_timeline_free(tensmith_timeline *timeline);

void tensmith_fence_signal(tensmith_fence fence);
/// A negative timeout is none. If a call fails, so does each fence of its `signal`'s timeline that
/// has not been reached, and each call that waits for or signals one of those. The failure is
/// returned once every call that signals the timeline has ended.
tensmith_status *tensmith_fence_wait(tensmith_fence fence, int64_t timeout_ns);

/// Returns at once. The call starts after the context's earlier ones, when all of `waits` are
/// reached, and then reaches `signal`. The arrays `inputs` and `outputs` are borrowed until then,
/// and not read before it starts, so an input may be the `tensor` of an unfinished call's output.
/// Freeing the context fails the calls that have not started.
tensmith_status *tensmith_context_submit(tensmith_context *context,
                                         const tensmith_function *function,
                                         const tensmith_tensor *inputs, size_t input_count,
                                         tensmith_output *outputs, size_t output_count,
                                         const tensmith_fence *waits, size_t wait_count,
                                         tensmith_fence signal);

//===--- Imports --------------------------------------------------------------------------===//

/// Fills each output's `storage` with the tensor that its `tensor` describes. Returns NULL, or a
/// message that fails the call and that stays valid until the function is next called on this
/// thread. It runs on the invoking thread, and must not throw.
typedef const char *tensmith_native_function(void *user, const tensmith_tensor *inputs,
                                             size_t input_count, const tensmith_output *outputs,
                                             size_t output_count);

/// Supplies a function that a module declares. Set `native`, or `context` and `function`.
typedef struct tensmith_import {
  const char *name;
  tensmith_native_function *native;
  void *user;
  /// Must outlive the importing context, and is in use during that one's calls.
  tensmith_context *context;
  const tensmith_function *function;
} tensmith_import;

typedef struct tensmith_context_options {
  /// For a module with parameters; made for the same module and device.
  const tensmith_weights *weights;
  /// Copied. Those that the module does not declare are ignored.
  const tensmith_import *imports;
  size_t import_count;
  /// Copied. NULL means those of the weights, or none.
  const tensmith_limits *limits;
} tensmith_context_options;

tensmith_status *tensmith_context_create_with_options(const tensmith_module *module,
                                                      tensmith_device *device,
                                                      const tensmith_context_options *options,
                                                      tensmith_context **context);

//===--- Profiling ------------------------------------------------------------------------===//

/// One finished launch of a kernel. The strings live as long as the module.
typedef struct tensmith_launch_event {
  size_t kernel; ///< The kernel's ordinal. Launches of equal code share one.
  const char *kernel_name;
  const char *label; ///< The model's nodes that this launch computes.
  int64_t tasks;
  int64_t flops;
  int64_t bytes;    ///< Read and written, counting each element once.
  int64_t start_ns; ///< On the monotonic clock.
  int64_t end_ns;   ///< On a GPU, later by the time that its own clock measured.
} tensmith_launch_event;

typedef void (*tensmith_profiler)(void *user, const tensmith_launch_event *event);

/// From now on `profiler` is called after each launch, on the invoking thread. NULL turns it off.
void tensmith_context_set_profiler(tensmith_context *context, tensmith_profiler profiler,
                                   void *user);

#ifdef __cplusplus
}
#endif
