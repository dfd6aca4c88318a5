/* Messages between the processes of the world. Those from one process arrive in order. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_TRANSPORT_H
#define SPRAT_RUNTIME_COLLECTIVE_TRANSPORT_H

#include <pthread.h>

#include "base/bytes.h"
#include "runtime/collective/mpi.h"
#include "runtime/collective/world.h"

/* In a run, each process sends each other one any steps, and then one END or FAILURE. */
typedef enum {
    MESSAGE_STEP,    /* its word says which; it may have contents */
    MESSAGE_COMMIT,  /* the sender will do its side of the moves that follow, come what may */
    MESSAGE_END,     /* the sender's devices have finished */
    MESSAGE_FAILURE, /* its word is the error's code, and its contents are the message */
    MESSAGE_GOODBYE, /* the sender is exiting */
} MessageKind;

typedef struct Message {
    struct Message *next;
    MessageKind kind;
    size_t size; /* of the contents */
    uint64_t word;
    char payload[];
} Message;

typedef struct {
    Message *first, *last;
    int abandoned; /* runs that are over here, and whose last letter has yet to arrive */
} Inbox;

typedef struct PendingSend PendingSend;

/* Holding `lock` gives the right to call MPI, to use the inboxes and to call the functions below.
 */
typedef struct {
    pthread_mutex_t lock;
    Mpi mpi;
    World world;
    MpiHandle messages, transfers; /* communicators */
    bool allows_threads;           /* Sprat may call MPI while the user's code does */
    Inbox *inboxes;                /* by rank */
    PendingSend *sends;            /* what is being sent */
    const char *why_closed;        /* why it can no longer be used, or NULL */
} Transport;

/* Fails unless `world_join` has succeeded. It needs no lock. */
Error *transport_find(Transport **out);

/* Sends a copy of one letter to each of the ranks, without waiting. */
Error *transport_send(Transport *transport, const int *ranks, int count, MessageKind kind,
                      uint64_t word, Bytes payload);

/* Sends a letter that has only a kind. It allocates nothing. */
Error *transport_signal(Transport *transport, const int *ranks, int count, MessageKind kind);

/* Puts what has arrived into the inboxes. */
Error *transport_collect(Transport *transport);

Error *transport_check_open(const Transport *transport);

/* Closes the post for good, if `code` is an error of MPI's, and returns that error. */
Error *transport_check(Transport *transport, int code);

/* Removes the first letter. The caller frees it. */
Message *inbox_take(Inbox *inbox);

/* Drops the rest of the sender's letters of this run, now or as they arrive. */
void inbox_abandon(Inbox *inbox);

#endif
