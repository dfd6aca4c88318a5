/* Messages between processes. MPI reads and writes only the post's own copies, so a run can be
 * abandoned at any moment without waiting for another process. */
#include "runtime/collective/transport.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The letter's word and contents follow the requests. */
struct Parcel {
    Parcel *next;
    int count;
    MpiHandle requests[];
};

Error *post_check(Post *post, int code)
{
    if (code)
        post->closure = "MPI has failed in an earlier call";
    return mpi_error(&post->mpi, code);
}

Error *post_check_open(const Post *post)
{
    return post->closure ? errorf(ERROR_FAILED_PRECONDITION, "%s", post->closure) : NULL;
}

static Error *free_delivered(Post *post)
{
    for (Parcel **link = &post->parcels; *link;) {
        Parcel *parcel = *link;
        int done = 0, code = post->mpi.Testall(parcel->count, parcel->requests, &done, NULL);
        if (code)
            return post_check(post, code);
        if (done) {
            *link = parcel->next;
            free(parcel);
        } else {
            link = &parcel->next;
        }
    }
    return NULL;
}

Error *post_send(Post *post, const int *ranks, int count, LetterKind kind, uint64_t word,
                 Bytes contents)
{
    size_t size = sizeof word + contents.size;
    if (contents.size > INT_MAX - sizeof word)
        return errorf(ERROR_INVALID_ARGUMENT, "%zu bytes are too many for one message",
                      contents.size);
    Error *error = post->closure ? post_check_open(post) : free_delivered(post);
    if (error)
        return error;
    Parcel *parcel = malloc(sizeof *parcel + count * sizeof(MpiHandle) + size);
    if (!parcel)
        return error_out_of_memory();
    *parcel = (Parcel){post->parcels, count};
    post->parcels = parcel;
    char *bytes = memcpy(parcel->requests + count, &word, sizeof word);
    if (contents.size)
        memcpy(bytes + sizeof word, contents.at, contents.size);
    int code = 0;
    for (int i = 0; !code && i < count; i++)
        code = post->mpi.Isend(bytes, (int)size, post->mpi.byte, ranks[i], (int)kind, post->letters,
                               &parcel->requests[i]);
    return post_check(post, code);
}

Error *post_signal(Post *post, const int *ranks, int count, LetterKind kind)
{
    int code = 0;
    for (int i = 0; !post->closure && !code && i < count; i++) {
        MpiHandle request = NULL;
        code = post->mpi.Isend("", 0, post->mpi.byte, ranks[i], (int)kind, post->letters, &request);
        code = code ? code : post->mpi.Request_free(&request);
    }
    return code ? post_check(post, code) : post_check_open(post);
}

Letter *inbox_take(Inbox *inbox)
{
    Letter *letter = inbox->first;
    inbox->first = letter->next;
    return letter;
}

/* A goodbye stays for good. */
static void drop_abandoned(Inbox *inbox)
{
    while (inbox->abandoned && inbox->first && inbox->first->kind != LETTER_GOODBYE) {
        Letter *letter = inbox_take(inbox);
        inbox->abandoned -= letter->kind == LETTER_END || letter->kind == LETTER_FAILURE;
        free(letter);
    }
}

void inbox_abandon(Inbox *inbox)
{
    inbox->abandoned++;
    drop_abandoned(inbox);
}

static Error *receive(Post *post, const MpiStatus *status)
{
    const Mpi *mpi = &post->mpi;
    int size = 0;
    mpi->Get_count(status, mpi->byte, &size);
    Letter *letter = malloc(sizeof *letter + (size_t)size);
    if (!letter)
        return error_out_of_memory();
    *letter = (Letter){.kind = (LetterKind)status->tag,
                       .size = size ? (size_t)size - sizeof letter->word : 0};
    int code = mpi->Recv((char *)letter + offsetof(Letter, word), size, mpi->byte, status->source,
                         status->tag, post->letters, NULL);
    Inbox *inbox = &post->inboxes[status->source];
    *(inbox->first ? &inbox->last->next : &inbox->first) = letter;
    inbox->last = letter;
    drop_abandoned(inbox);
    return post_check(post, code);
}

Error *post_collect(Post *post)
{
    Error *error = post_check_open(post);
    for (int found = 1; !error && found;) {
        MpiStatus status;
        error =
            post_check(post, post->mpi.Iprobe(MPI_ANY, MPI_ANY, post->letters, &found, &status));
        if (!error && found)
            error = receive(post, &status);
    }
    return error;
}
