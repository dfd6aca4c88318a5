/* Libraries that are found at run time. */
#include "base/os/library.h"

#include <dlfcn.h>
#include <string.h>

Error *library_load(const char *file, const LibrarySymbol *symbols, int count, void *table,
                    const char *advice)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    void *address = library;
    for (int i = 0; address && i < count; i++) {
        address = dlsym(library, symbols[i].name);
        memcpy((char *)table + symbols[i].offset, (const void *)&address, sizeof address);
    }
    return address ? NULL : errorf(ERROR_FAILED_PRECONDITION, "%s (%s)", advice, dlerror());
}
