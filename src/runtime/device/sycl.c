/* SYCL, whose API is C++: its driver is a module of its own, which is loaded when it is needed. */
#include "base/library.h"
#include "runtime/device/driver.h"

static Error *start(int *device_count)
{
    static const LibrarySymbol symbol = {"sprat_sycl_driver", 0};
    const Driver *(*find_driver)(ErrorMaker make_error) = NULL;
    Error *error = library_load("libsprat_sycl.so", &symbol, 1, (void *)&find_driver,
                                "the target sycl needs a SYCL runtime and Sprat's module for it: "
                                "install both as docs/gpu.md says");
    if (error)
        return error;
    const Driver *module = find_driver(errorf);
    error = module->start(device_count);
    if (!error)
        sycl_driver = *module;
    return error;
}

Driver sycl_driver = {.start = start};
