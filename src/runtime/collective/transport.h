/* The transport: short messages between the processes of the world, over MPI.
 *
 * Sending never waits, and messages from one process arrive in order. In a run, each process sends
 * each other one any number of steps, and then exactly one END or FAILURE. That last message marks
 * where one run's messages stop and the next one's start. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_TRANSPORT_H
#define SPRAT_RUNTIME_COLLECTIVE_TRANSPORT_H

#include <pthread.h>

#include "base/bytes.h"
#include "runtime/collective/mpi.h"
#include "runtime/collective/world.h"

/* In a run, each process sends each other one any steps, and then one END or FAILURE. */
typedef enum {
    MESSAGE_STEP,    /* `word` identifies the step; there may be a payload */
    MESSAGE_COMMIT,  /* the sender will complete the transfers that follow */
    MESSAGE_END,     /* the sender's devices have finished */
    MESSAGE_FAILURE, /* `word` is the error's code, and the payload is its text */
    MESSAGE_GOODBYE, /* the sender is exiting */
} MessageKind;

typedef struct Message {
    struct Message *next;
    MessageKind kind;
    size_t size; /* of the payload */
    uint64_t word;
    char payload[];
} Message;

typedef struct {
    Message *first, *last;
    int abandoned; /* runs that have ended here, but whose last message is still to come */
} Inbox;

typedef struct PendingSend PendingSend;

/* Hold `lock` to call MPI, to use the inboxes or to call the functions below. */
typedef struct {
    pthread_mutex_t lock;
    Mpi mpi;
    World world;
    MpiHandle messages, transfers; /* a communicator for each kind of traffic */
    bool allows_threads;           /* Sprat may call MPI while the user's code does */
    Inbox *inboxes;                /* by rank */
    PendingSend *sends;            /* the messages that MPI is still sending */
    const char *why_closed;        /* why it can no longer be used, or NULL */
} Transport;

/* Fails unless `world_join` has succeeded. It needs no lock. */
Error *transport_find(Transport **out);

/* Sends a copy of one message to each of the ranks, without waiting. */
Error *transport_send(Transport *transport, const int *ranks, int count, MessageKind kind,
                      uint64_t word, Bytes payload);

/* Sends a message that has only a kind. This allocates nothing, so it works when memory has run
 * out. */
Error *transport_signal(Transport *transport, const int *ranks, int count, MessageKind kind);

/* Puts what has arrived into the inboxes. */
Error *transport_collect(Transport *transport);

Error *transport_check_open(const Transport *transport);

/* If `code` is an error of MPI's, closes the transport for good and returns that error. */
Error *transport_check(Transport *transport, int code);

/* Removes the first message, which the caller frees. */
Message *inbox_take(Inbox *inbox);

/* Drops the rest of the sender's messages of this run, now or as they arrive. */
void inbox_abandon(Inbox *inbox);

#endif
