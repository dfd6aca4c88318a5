/* OpenCL's compiler, which builds the kernels for SYCL too. */
#ifndef SPRAT_RUNTIME_DEVICE_OPENCL_H
#define SPRAT_RUNTIME_DEVICE_OPENCL_H

#include "runtime/device/driver.h"

/* Finds the ICD loader, for the two below. One thread calls it at a time. */
Error *opencl_load(void);

/* `kernels` starts as a NULL for each. Even after a failure, it is the caller's to release. */
Error *opencl_build(void *context, void *device, const KernelSource *source, void **kernels);
void opencl_release(void *const *kernels, int count);

#endif
