// A libcuda.so.1 with one GPU, which keeps memory, runs no kernel, and logs how it is asked to.
// FAKE_CUDA_* variables set its state.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long setting(const char *name, long usual) {
  const char *text = getenv(name);
  return text ? strtol(text, NULL, 10) : usual;
}

// A caller may pass more arguments than a function takes.
#define SUCCEEDS(name)                                                                             \
  int name(void) { return 0; }
#define LOGS(name)                                                                                 \
  int name(void) { return fputs(#name "\n", stderr) < 0; }
#define CREATES(name)                                                                              \
  int name(const void **handle) { return *handle = #name, 0; }
#define TELLS(name, value)                                                                         \
  int name(int *result) { return *result = (int)(value), 0; }
#define COPIES(name)                                                                               \
  int name(void *to, const void *from, size_t bytes) { return memmove(to, from, bytes), 0; }

int cuInit(void) { return (int)setting("FAKE_CUDA_START", 0); }
int cuStreamSynchronize(void) { return (int)setting("FAKE_CUDA_FINISH", 0); }
int cuGetErrorString(int, const char **text) { return *text = "a fake failure", 0; }
int cuDeviceGetName(char *name, int size) { return snprintf(name, size, "Fake GPU") < 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
  int capability = (int)setting("FAKE_CUDA_CAPABILITY", 90);
  return *value = attribute == 75 ? capability / 10 : attribute == 76 ? capability % 10 : 4, 0;
}

int cuMemHostAlloc(void **memory, size_t bytes) { return !(*memory = calloc(bytes, 1)); }
int cuMemFreeHost(void *memory) { return free(memory), 0; }
int cuMemFreeAsync(void *memory) { return free(memory), 0; }
int cuMemsetD8Async(void *to, char byte, size_t bytes) { return memset(to, byte, bytes), 0; }

int cuMemAllocFromPoolAsync(void **memory, size_t bytes) {
  return bytes > (size_t)setting("FAKE_CUDA_BYTES", 1 << 30) ? 2 : cuMemHostAlloc(memory, bytes);
}

TELLS(cuDriverGetVersion, setting("FAKE_CUDA_VERSION", 13000))
TELLS(cuDeviceGetCount, 1)
TELLS(cuDeviceGet, 0)
TELLS(cuOccupancyMaxActiveBlocksPerMultiprocessor, 1)
COPIES(cuMemcpyHtoDAsync_v2)
COPIES(cuMemcpyDtoHAsync_v2)
COPIES(cuMemcpyDtoDAsync_v2)
CREATES(cuDevicePrimaryCtxRetain)
CREATES(cuMemPoolCreate)
CREATES(cuStreamCreate)
CREATES(cuEventCreate)
CREATES(cuModuleLoadData)
CREATES(cuModuleGetFunction)
CREATES(cuGraphCreate)
CREATES(cuGraphAddKernelNode_v2)
LOGS(cuLaunchKernel)
LOGS(cuGraphInstantiateWithFlags)
LOGS(cuGraphAddDependencies_v2)
LOGS(cuGraphExecKernelNodeSetParams_v2)
LOGS(cuGraphLaunch)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuMemPoolSetAttribute)
SUCCEEDS(cuMemPoolTrimTo)
SUCCEEDS(cuMemPoolDestroy)
SUCCEEDS(cuPointerGetAttributes)
SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventElapsedTime)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cuGraphDestroy)
SUCCEEDS(cuGraphExecDestroy)
