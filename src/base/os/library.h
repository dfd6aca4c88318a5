/* Libraries that only some users need, and that are therefore found at run time. */
#ifndef SPRAT_BASE_OS_LIBRARY_H
#define SPRAT_BASE_OS_LIBRARY_H

#include <stddef.h>

#include "base/error.h"

#define CUDA_LIBRARY "libcuda.so.1"
#define NVRTC_12_LIBRARY "libnvrtc.so.12"
#define NVRTC_13_LIBRARY "libnvrtc.so.13"
#define OPENCL_LIBRARY "libOpenCL.so.1"
#define SYCL_MODULE_LIBRARY "libsprat_sycl.so"
#define MPI_LIBRARY "libmpi.so.40"
#define OPENBLAS_LIBRARY "libopenblas.so.0"
#define LAPACK_LIBRARY "liblapack.so.3"

typedef struct {
    const char *name;
    size_t offset; /* of its pointer in the caller's table */
} LibrarySymbol;

/* Opens the library, and stores the address of each symbol in `table`. The library stays loaded.
 * The message of an error starts with `advice`. */
Error *library_load(const char *file, const LibrarySymbol *symbols, int count, void *table,
                    const char *advice);

#endif
