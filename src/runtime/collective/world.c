/* Joins the processes that one `mpirun` started, and leaves them without making any of them
 * hang. */
#include <stdlib.h>
#include <unistd.h>

#include "base/os/exit.h"
#include "base/os/library.h"
#include "runtime/collective/transport.h"
#include "runtime/collective/world.h"

static Transport transport = {.lock = PTHREAD_MUTEX_INITIALIZER};
static _Atomic pid_t joined; /* the process that joined; a forked child has not */

bool started_by_mpirun(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") != NULL;
}

World world_joined(void)
{
    return joined ? transport.world : (World){0, 1};
}

Error *transport_find(Transport **out)
{
    *out = &transport;
    if (!joined)
        return errorf(ERROR_FAILED_PRECONDITION, "this process has not joined the others");
    if (joined != getpid())
        return errorf(ERROR_FAILED_PRECONDITION, "the child of a fork cannot use its parent's MPI");
    return NULL;
}

void world_leave(void)
{
    if (joined != getpid())
        return;
    pthread_mutex_lock(&transport.lock);
    for (int rank = 0; rank < transport.world.size; rank++)
        if (rank != transport.world.rank)
            error_free(transport_signal(&transport, &rank, 1, MESSAGE_GOODBYE));
    error_free(transport_collect(&transport)); /* any call lets MPI get on with sending */
    transport.why_closed = "this process is exiting, and has left the others";
    pthread_mutex_unlock(&transport.lock);
}

/* MPI_Finalize calls this first, whoever calls that, and then waits for every process. */
static int leave_on_finalize(MpiHandle communicator, int key, void *value, void *state)
{
    (void)communicator, (void)key, (void)value, (void)state;
    world_leave();
    return 0;
}

/* Finalising waits for every process, so only one that exits with success does it. If one fails,
 * `mpirun` ends the others. */
static void finalize_on_exit(int status, void *unused)
{
    (void)unused;
    int finalized = 0;
    if (status == 0 && joined == getpid() && !transport.mpi.Finalized(&finalized) && !finalized)
        transport.mpi.Finalize();
}

static Error *start_mpi(const Mpi *mpi)
{
    int started = 0, finalized = 0, level = 0;
    mpi->Initialized(&started);
    mpi->Finalized(&finalized);
    if (finalized)
        return errorf(ERROR_FAILED_PRECONDITION, "MPI has already been finalised");
    int code = started ? mpi->Query_thread(&level)
                       : mpi->Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    if (!started && !code)
        call_at_exit(finalize_on_exit);
    transport.allows_threads = level == MPI_THREAD_MULTIPLE;
    return mpi_error(mpi, code);
}

static int duplicate_world(const Mpi *mpi, MpiHandle *out)
{
    int code = mpi->Comm_dup(mpi->world, out);
    return code ? code : mpi->Comm_set_errhandler(*out, mpi->errors_return);
}

static Error *open_transport(const Mpi *mpi)
{
    int key = 0, code = duplicate_world(mpi, &transport.messages);
    code = code ? code : duplicate_world(mpi, &transport.transfers);
    code = code ? code : mpi->Comm_rank(transport.messages, &transport.world.rank);
    code = code ? code : mpi->Comm_size(transport.messages, &transport.world.size);
    code = code ? code : mpi->Comm_create_keyval(mpi->copy_nothing, leave_on_finalize, &key, NULL);
    code = code ? code : mpi->Comm_set_attr(mpi->self, key, NULL);
    if (code)
        return mpi_error(mpi, code);
    transport.inboxes = calloc((size_t)transport.world.size, sizeof *transport.inboxes);
    return transport.inboxes ? NULL : error_out_of_memory();
}

static Error *join(void)
{
    Error *error = mpi_load(MPI_LIBRARY, &transport.mpi);
    if (!error)
        error = start_mpi(&transport.mpi);
    if (!error)
        error = open_transport(&transport.mpi);
    if (!error)
        joined = getpid();
    return error;
}

Error *world_join(World *out)
{
    Error *error = NULL;
    if (!joined) {
        pthread_mutex_lock(&transport.lock);
        error = joined ? NULL : join();
        pthread_mutex_unlock(&transport.lock);
    }
    if (!error)
        error = transport_find(&(Transport *){NULL});
    if (!error)
        *out = transport.world;
    return error;
}
