/* Joins the processes that one launcher started, and leaves them without making any hang. */
#include <stdlib.h>
#include <unistd.h>

#include "base/os/exit.h"
#include "base/os/library.h"
#include "runtime/collective/transport.h"
#include "runtime/collective/world.h"

static Post post = {.lock = PTHREAD_MUTEX_INITIALIZER};
static _Atomic pid_t joined; /* the process that did; its forks have no part in the world */

bool world_is_launched(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") != NULL;
}

World world_joined(void)
{
    return joined ? post.world : (World){0, 1};
}

Error *post_find(Post **out)
{
    *out = &post;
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
    pthread_mutex_lock(&post.lock);
    for (int rank = 0; rank < post.world.size; rank++)
        if (rank != post.world.rank)
            error_free(post_signal(&post, &rank, 1, LETTER_GOODBYE));
    error_free(post_collect(&post)); /* any call lets MPI get on with sending */
    post.closure = "this process is exiting, and has left the others";
    pthread_mutex_unlock(&post.lock);
}

/* MPI_Finalize calls this first, whoever calls that, and then waits for every process. */
static int leave_on_finalize(MpiHandle communicator, int key, void *value, void *state)
{
    (void)communicator, (void)key, (void)value, (void)state;
    world_leave();
    return 0;
}

/* A process that has failed waits for nobody: its exit makes the launcher end the others. */
static void finalize_on_exit(int status, void *unused)
{
    (void)unused;
    int finalized = 0;
    if (status == 0 && joined == getpid() && !post.mpi.Finalized(&finalized) && !finalized)
        post.mpi.Finalize();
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
    post.allows_threads = level == MPI_THREAD_MULTIPLE;
    return mpi_error(mpi, code);
}

static int duplicate_world(const Mpi *mpi, MpiHandle *out)
{
    int code = mpi->Comm_dup(mpi->world, out);
    return code ? code : mpi->Comm_set_errhandler(*out, mpi->errors_return);
}

static Error *open_post(const Mpi *mpi)
{
    int key = 0, code = duplicate_world(mpi, &post.letters);
    code = code ? code : duplicate_world(mpi, &post.moves);
    code = code ? code : mpi->Comm_rank(post.letters, &post.world.rank);
    code = code ? code : mpi->Comm_size(post.letters, &post.world.size);
    code = code ? code : mpi->Comm_create_keyval(mpi->copy_nothing, leave_on_finalize, &key, NULL);
    code = code ? code : mpi->Comm_set_attr(mpi->self, key, NULL);
    if (code)
        return mpi_error(mpi, code);
    post.inboxes = calloc((size_t)post.world.size, sizeof *post.inboxes);
    return post.inboxes ? NULL : error_out_of_memory();
}

static Error *join(void)
{
    Error *error = mpi_load(MPI_LIBRARY, &post.mpi);
    if (!error)
        error = start_mpi(&post.mpi);
    if (!error)
        error = open_post(&post.mpi);
    if (!error)
        joined = getpid();
    return error;
}

Error *world_join(World *out)
{
    Error *error = NULL;
    if (!joined) {
        pthread_mutex_lock(&post.lock);
        error = joined ? NULL : join();
        pthread_mutex_unlock(&post.lock);
    }
    if (!error)
        error = post_find(&(Post *){NULL});
    if (!error)
        *out = post.world;
    return error;
}
