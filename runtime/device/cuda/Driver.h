// NVIDIA's driver API, or AMD's HIP, which mirrors it. Either is opened at run time, so only what
// is used of them is declared, and a build needs no toolkit.
#pragma once

#include "runtime/device/CommandList.h"

namespace tensmith::runtime::cuda {

enum class Vendor : bool { Nvidia, Amd };

using Result = int;
using Handle = void *;

struct PoolProperties {
  int allocationType = 1, handleTypes = 0, locationType = 1, device = 0;
  std::byte reserved[72] = {};
};

struct KernelNode {
  Handle function;
  unsigned grid[3], block[3], sharedBytes;
  void **arguments, **extra;
  Handle kernel, context;
};

/// Lets a kernel start once the one before it says so.
struct EarlyEdge {
  uint8_t fromPort = 1, toPort = 0, type = 1, reserved[5] = {};
};

struct alignas(64) TensorMap {
  std::byte opaque[128];
};

/// F(member, CUDA's name, HIP's name or null, parameters...)
#define TENSMITH_DRIVER_FUNCTIONS(F)                                                               \
  F(init, "cuInit", "hipInit", unsigned)                                                           \
  F(getErrorString, "cuGetErrorString", "hipDrvGetErrorString", Result, const char **)             \
  F(deviceGetCount, "cuDeviceGetCount", "hipGetDeviceCount", int *)                                \
  F(deviceGet, "cuDeviceGet", "hipDeviceGet", int *, int)                                          \
  F(deviceGetName, "cuDeviceGetName", "hipDeviceGetName", char *, int, int)                        \
  F(deviceGetAttribute, "cuDeviceGetAttribute", nullptr, int *, int, int)                          \
  F(contextRetain, "cuDevicePrimaryCtxRetain", "hipDevicePrimaryCtxRetain", Handle *, int)         \
  F(contextPush, "cuCtxPushCurrent_v2", "hipCtxPushCurrent", Handle)                               \
  F(contextPop, "cuCtxPopCurrent_v2", "hipCtxPopCurrent", Handle *)                                \
  F(poolCreate, "cuMemPoolCreate", "hipMemPoolCreate", Handle *, const PoolProperties *)           \
  F(poolSetAttribute, "cuMemPoolSetAttribute", "hipMemPoolSetAttribute", Handle, int, void *)      \
  F(poolTrim, "cuMemPoolTrimTo", "hipMemPoolTrimTo", Handle, size_t)                               \
  F(poolDestroy, "cuMemPoolDestroy", "hipMemPoolDestroy", Handle)                                  \
  F(allocate, "cuMemAllocFromPoolAsync", "hipMallocFromPoolAsync", Address *, size_t, Handle,      \
    Handle)                                                                                        \
  F(free, "cuMemFreeAsync", "hipFreeAsync", Address, Handle)                                       \
  F(allocatePinned, "cuMemHostAlloc", "hipHostMalloc", Address *, size_t, unsigned)                \
  F(freePinned, "cuMemFreeHost", "hipHostFree", Address)                                           \
  F(pointerGetAttributes, "cuPointerGetAttributes", "hipDrvPointerGetAttributes", unsigned, int *, \
    void **, Address)                                                                              \
  F(upload, "cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", Address, Address, size_t, Handle)        \
  F(download, "cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", Address, Address, size_t, Handle)      \
  F(copy, "cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync", Address, Address, size_t, Handle)          \
  F(fill, "cuMemsetD8Async", "hipMemsetD8Async", Address, unsigned char, size_t, Handle)           \
  F(streamCreate, "cuStreamCreate", "hipStreamCreateWithFlags", Handle *, unsigned)                \
  F(streamSynchronize, "cuStreamSynchronize", "hipStreamSynchronize", Handle)                      \
  F(streamWaitEvent, "cuStreamWaitEvent", nullptr, Handle, Handle, unsigned)                       \
  F(streamDestroy, "cuStreamDestroy_v2", "hipStreamDestroy", Handle)                               \
  F(eventCreate, "cuEventCreate", "hipEventCreateWithFlags", Handle *, unsigned)                   \
  F(eventRecord, "cuEventRecord", "hipEventRecord", Handle, Handle)                                \
  F(eventElapsedTime, "cuEventElapsedTime", "hipEventElapsedTime", float *, Handle, Handle)        \
  F(eventDestroy, "cuEventDestroy_v2", "hipEventDestroy", Handle)                                  \
  F(moduleLoad, "cuModuleLoadData", "hipModuleLoadData", Handle *, const void *)                   \
  F(moduleUnload, "cuModuleUnload", "hipModuleUnload", Handle)                                     \
  F(moduleGetFunction, "cuModuleGetFunction", "hipModuleGetFunction", Handle *, Handle,            \
    const char *)                                                                                  \
  F(launch, "cuLaunchKernel", "hipModuleLaunchKernel", Handle, unsigned, unsigned, unsigned,       \
    unsigned, unsigned, unsigned, unsigned, Handle, void **, void **)                              \
  F(functionSetAttribute, "cuFuncSetAttribute", nullptr, Handle, int, int)                         \
  F(occupancy, "cuOccupancyMaxActiveBlocksPerMultiprocessor", nullptr, int *, Handle, int, size_t) \
  F(encodeTensorMap, "cuTensorMapEncodeTiled", nullptr, TensorMap *, int, unsigned, Address,       \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *, int, int, int, int)    \
  F(graphCreate, "cuGraphCreate", nullptr, Handle *, unsigned)                                     \
  F(graphDestroy, "cuGraphDestroy", nullptr, Handle)                                               \
  F(graphAddKernel, "cuGraphAddKernelNode_v2", nullptr, Handle *, Handle, const Handle *, size_t,  \
    const KernelNode *)                                                                            \
  F(graphInstantiate, "cuGraphInstantiateWithFlags", nullptr, Handle *, Handle, uint64_t)          \
  F(graphSetKernel, "cuGraphExecKernelNodeSetParams_v2", nullptr, Handle, Handle,                  \
    const KernelNode *)                                                                            \
  F(graphLaunch, "cuGraphLaunch", nullptr, Handle, Handle)                                         \
  F(graphRelease, "cuGraphExecDestroy", nullptr, Handle)

struct Driver {
  /// Fails with TENSMITH_NOT_FOUND if the machine has no such driver, or no such GPU.
  Status open(Vendor wanted);
  /// `action` completes "CUDA cannot ...".
  Status check(Result result, const char *action) const;
  const char *title() const { return vendor == Vendor::Nvidia ? "CUDA" : "HIP"; }

  Vendor vendor = Vendor::Nvidia;
  int deviceCount = 0;
#define TENSMITH_DECLARE(member, cuda, hip, ...) Result (*member)(__VA_ARGS__) = nullptr;
  TENSMITH_DRIVER_FUNCTIONS(TENSMITH_DECLARE)
#undef TENSMITH_DECLARE
  /// Null before CUDA 12.3.
  Result (*graphAddEdges)(Handle, const Handle *, const Handle *, const EarlyEdge *,
                          size_t) = nullptr;
};

} // namespace tensmith::runtime::cuda
