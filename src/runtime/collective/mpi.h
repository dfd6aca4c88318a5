/* The part of Open MPI's binary interface that Sprat uses, found at run time. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_MPI_H
#define SPRAT_RUNTIME_COLLECTIVE_MPI_H

#include <stddef.h>

#include "base/error.h"

enum { MPI_ANY = -1, MPI_THREAD_MULTIPLE = 3, MPI_MAX_ERROR_STRING = 256 };

/* A communicator, a request, a type or an error handler. */
typedef struct MpiObject *MpiHandle;

typedef struct {
    int source, tag, error, cancelled;
    size_t size;
} MpiStatus;

typedef int (*MpiCopyFunction)(MpiHandle, int, void *, void *, void *, int *);
typedef int (*MpiDeleteFunction)(MpiHandle, int, void *, void *);

/* The name after "MPI_", and the parameters. Each returns 0 or an error code. */
#define MPI_FUNCTIONS(X)                                                     \
    X(Initialized, int *)                                                    \
    X(Finalized, int *)                                                      \
    X(Init_thread, int *, char ***, int, int *)                              \
    X(Query_thread, int *)                                                   \
    X(Finalize, void)                                                        \
    X(Error_string, int, char *, int *)                                      \
    X(Comm_dup, MpiHandle, MpiHandle *)                                      \
    X(Comm_rank, MpiHandle, int *)                                           \
    X(Comm_size, MpiHandle, int *)                                           \
    X(Comm_set_errhandler, MpiHandle, MpiHandle)                             \
    X(Comm_create_keyval, MpiCopyFunction, MpiDeleteFunction, int *, void *) \
    X(Comm_set_attr, MpiHandle, int, void *)                                 \
    X(Isend, const void *, int, MpiHandle, int, int, MpiHandle, MpiHandle *) \
    X(Irecv, void *, int, MpiHandle, int, int, MpiHandle, MpiHandle *)       \
    X(Recv, void *, int, MpiHandle, int, int, MpiHandle, MpiStatus *)        \
    X(Iprobe, int, int, MpiHandle, int *, MpiStatus *)                       \
    X(Get_count, const MpiStatus *, MpiHandle, int *)                        \
    X(Testall, int, MpiHandle *, int *, MpiStatus *)                         \
    X(Request_free, MpiHandle *)

/* The field, and the symbol whose address is the handle. */
#define MPI_OBJECTS(X)              \
    X(world, "ompi_mpi_comm_world") \
    X(self, "ompi_mpi_comm_self")   \
    X(byte, "ompi_mpi_byte")        \
    X(errors_return, "ompi_mpi_errors_return")

typedef struct {
#define X(name, ...) int (*name)(__VA_ARGS__);
    MPI_FUNCTIONS(X)
#undef X
#define X(name, symbol) MpiHandle name;
    MPI_OBJECTS(X)
#undef X
    MpiCopyFunction copy_nothing;
} Mpi;

Error *mpi_load(const char *library, Mpi *out);

/* NULL for a code of 0. */
Error *mpi_error(const Mpi *mpi, int code);

#endif
