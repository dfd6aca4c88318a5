/* Loads Open MPI. */
#include "runtime/collective/mpi.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#include "base/numbers.h"

static const struct {
    const char *name;
    size_t offset;
    bool is_object;
} symbols[] = {
#define X(name, ...) {"MPI_" #name, offsetof(Mpi, name), false},
    MPI_FUNCTIONS(X)
#undef X
#define X(name, symbol) {symbol, offsetof(Mpi, name), true},
        MPI_OBJECTS(X)
#undef X
            {"OMPI_C_MPI_COMM_NULL_COPY_FN", offsetof(Mpi, copy_nothing), false},
};

Error *mpi_load(const char *library, Mpi *out)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL); /* its plugins need its symbols */
    if (!handle)
        return errorf(ERROR_FAILED_PRECONDITION,
                      "several processes need Open MPI: install it (on Debian, the package "
                      "openmpi-bin); %s",
                      dlerror());
    for (int i = 0; i < COUNT_OF(symbols); i++) {
        /* A program that links to MPI has its own copy of an object, which is the one in use. */
        void *address = dlsym(symbols[i].is_object ? RTLD_DEFAULT : handle, symbols[i].name);
        if (!address)
            return errorf(ERROR_FAILED_PRECONDITION, "%s is not Open MPI: it lacks %s", library,
                          symbols[i].name);
        memcpy((char *)out + symbols[i].offset, &address, sizeof address);
    }
    return NULL;
}

Error *mpi_error(const Mpi *mpi, int code)
{
    if (!code)
        return NULL;
    char text[MPI_MAX_ERROR_STRING] = "";
    mpi->Error_string(code, text, &(int){0});
    return errorf(ERROR_INTERNAL, "MPI failed: %s", text);
}
