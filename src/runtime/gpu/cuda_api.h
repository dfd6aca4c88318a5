/* The parts of CUDA's driver API and of NVRTC that Sprat uses, found at run time. */
#ifndef SPRAT_RUNTIME_GPU_CUDA_API_H
#define SPRAT_RUNTIME_GPU_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_COMPUTE_CAPABILITY_MAJOR = 75,
    CUDA_COMPUTE_CAPABILITY_MINOR = 76,
    CUDA_TURING = 75, /* as an architecture */
};

/* Each row has a function's name without its "cu", and its parameters. Every function returns a
 * status, and every handle is a pointer. */
#define SPRAT_CUDA_FUNCTIONS(X)                                                                \
    X(Init, (unsigned flags))                                                                  \
    X(DriverGetVersion, (int *version))                                                        \
    X(GetErrorString, (int status, const char **text))                                         \
    X(DeviceGetCount, (int *count))                                                            \
    X(DeviceGet, (int *device, int index))                                                     \
    X(DeviceGetName, (char *name, int room, int device))                                       \
    X(DeviceGetAttribute, (int *value, int attribute, int device))                             \
    X(DeviceTotalMem_v2, (size_t * size, int device))                                          \
    X(DevicePrimaryCtxRetain, (void **context, int device))                                    \
    X(CtxPushCurrent_v2, (void *context))                                                      \
    X(CtxPopCurrent_v2, (void **context))                                                      \
    X(StreamCreate, (void **stream, unsigned flags))                                           \
    X(StreamSynchronize, (void *stream))                                                       \
    X(MemAlloc_v2, (uint64_t * address, size_t size))                                          \
    X(MemFree_v2, (uint64_t address))                                                          \
    X(MemcpyAsync, (uint64_t to, uint64_t from, size_t size, void *stream))                    \
    X(ModuleLoadData, (void **module, const void *image))                                      \
    X(ModuleUnload, (void *module))                                                            \
    X(ModuleGetFunction, (void **function, void *module, const char *name))                    \
    X(LaunchKernel, (void *function, unsigned groups, unsigned groups_y, unsigned groups_z,    \
                     unsigned items, unsigned items_y, unsigned items_z, unsigned shared_size, \
                     void *stream, void **parameters, void **extra))

/* The same for NVRTC, without the "nvrtc". */
#define SPRAT_NVRTC_FUNCTIONS(X)                                                              \
    X(CreateProgram, (void **program, const char *source, const char *name, int header_count, \
                      const char *const *headers, const char *const *header_names))           \
    X(CompileProgram, (void *program, int option_count, const char *const *options))          \
    X(GetProgramLogSize, (void *program, size_t *size))                                       \
    X(GetProgramLog, (void *program, char *log))                                              \
    X(GetCUBINSize, (void *program, size_t *size))                                            \
    X(GetCUBIN, (void *program, char *image))                                                 \
    X(DestroyProgram, (void **program))

#endif
