/* OpenCL's compiler, which builds the kernels for SYCL too. */
#ifndef SPRAT_RUNTIME_GPU_OPENCL_H
#define SPRAT_RUNTIME_GPU_OPENCL_H

#include "runtime/gpu/driver.h"

typedef struct {
    void *program;
    int count;
    void **kernels;
} OpenclProgram;

/* Finds the ICD loader, for the two below. One thread calls it at a time. */
Error *opencl_load(void);

Error *opencl_build(void *context, void *device, const KernelSource *source, OpenclProgram **out);
void opencl_release(OpenclProgram *program);

#endif
