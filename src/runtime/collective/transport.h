/* Messages between the processes of the world. Those from one process arrive in order. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_TRANSPORT_H
#define SPRAT_RUNTIME_COLLECTIVE_TRANSPORT_H

#include <pthread.h>

#include "base/bytes.h"
#include "runtime/collective/mpi.h"
#include "runtime/collective/world.h"

/* In a run, each process sends each other one any steps, and then one END or FAILURE. */
typedef enum {
    LETTER_STEP,    /* its word says which; it may have contents */
    LETTER_COMMIT,  /* the sender will do its side of the moves that follow, come what may */
    LETTER_END,     /* the sender's devices have finished */
    LETTER_FAILURE, /* its word is the error's code, and its contents are the message */
    LETTER_GOODBYE, /* the sender is exiting */
} LetterKind;

typedef struct Letter {
    struct Letter *next;
    LetterKind kind;
    size_t size; /* of the contents */
    uint64_t word;
    char contents[];
} Letter;

typedef struct {
    Letter *first, *last;
    int abandoned; /* runs that are over here, and whose last letter has yet to arrive */
} Inbox;

typedef struct Parcel Parcel;

/* Holding `lock` gives the right to call MPI, to use the inboxes and to call the functions below.
 */
typedef struct {
    pthread_mutex_t lock;
    Mpi mpi;
    World world;
    MpiHandle letters, moves; /* communicators */
    bool allows_threads;      /* Sprat may call MPI while the user's code does */
    Inbox *inboxes;           /* by rank */
    Parcel *parcels;          /* what is being sent */
    const char *closure;      /* why it can no longer be used, or NULL */
} Post;

/* Fails unless `world_join` has succeeded. It needs no lock. */
Error *post_find(Post **out);

/* Sends a copy of one letter to each of the ranks, without waiting. */
Error *post_send(Post *post, const int *ranks, int count, LetterKind kind, uint64_t word,
                 Bytes contents);

/* Sends a letter that has only a kind. It allocates nothing. */
Error *post_signal(Post *post, const int *ranks, int count, LetterKind kind);

/* Puts what has arrived into the inboxes. */
Error *post_collect(Post *post);

Error *post_check_open(const Post *post);

/* Closes the post for good, if `code` is an error of MPI's, and returns that error. */
Error *post_check(Post *post, int code);

/* Removes the first letter. The caller frees it. */
Letter *inbox_take(Inbox *inbox);

/* Drops the rest of the sender's letters of this run, now or as they arrive. */
void inbox_abandon(Inbox *inbox);

#endif
