/* What passes between Sprat and libsprat_sycl.so, which links to none of Sprat's libraries. */
#ifndef SPRAT_RUNTIME_DEVICE_SYCL_MODULE_H
#define SPRAT_RUNTIME_DEVICE_SYCL_MODULE_H

#include "runtime/device/driver.h"

/* It goes up with each change to this file or to driver.h. */
enum { SYCL_MODULE_REVISION = 1 };

typedef struct {
    int revision;
    size_t alignment;
    Error *(*errorf)(ErrorCode code, const char *format, ...) PRINTF_LIKE(2, 3);
    /* As in opencl.h. */
    Error *(*build)(void *context, void *device, const KernelSource *source, void **kernels);
    void (*release)(void *const *kernels, int count);
} SyclServices;

/* The module's one export. It keeps `services`. NULL if they are of another revision. */
__attribute__((visibility("default"))) const Driver *
sprat_sycl_driver(const SyclServices *services);

#endif
