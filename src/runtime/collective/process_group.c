/* The steps that the processes of a run take together.
 *
 * In a step each process sends a letter to every other and waits for one from each, so a failure,
 * an exit or a disagreement shows as the wrong letter. MPI cannot take back a move of the run's own
 * memory, so moves start only once every process has promised to see them through. */
#include "runtime/collective/process_group.h"

#include <assert.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/os/thread.h"
#include "runtime/interrupt.h"

enum {
    LARGEST_MOVE = 1 << 30, /* MPI counts in ints */
    POLL_NANOSECONDS = 2000000,
    LONGEST_SLEEP_NANOSECONDS = 1000000,
};

static atomic_bool is_in_span;

/* ---- Reading letters ---- */

static Error *failure_told_by(const Letter *letter, int rank)
{
    if (letter->kind == LETTER_GOODBYE)
        return errorf(ERROR_FAILED_PRECONDITION, "process %d has exited", rank);
    if (letter->kind != LETTER_FAILURE)
        return NULL;
    if (!letter->size)
        return errorf(ERROR_RESOURCE_EXHAUSTED, "process %d failed: out of memory", rank);
    return errorf((ErrorCode)letter->word, "%.*s", (int)letter->size, letter->contents);
}

/* Takes a process's next letter, which must be the one that this process has sent. */
static Error *take_letter(Span *span, int rank, LetterKind kind, uint64_t word)
{
    Inbox *inbox = &span->post->inboxes[rank];
    Error *error = failure_told_by(inbox->first, rank);
    span->has_heard |= error != NULL;
    if (error)
        return error;
    Partner *partner = &span->partners[rank];
    Letter *letter = inbox_take(inbox);
    *partner = (Partner){letter, .has_ended = letter->kind == LETTER_END};
    if (letter->kind == kind && letter->word == word)
        return NULL;
    if (kind == LETTER_END || partner->has_ended)
        return errorf(ERROR_FAILED_PRECONDITION,
                      "in %s, process %d waits at a collective, but process %d has finished",
                      span->name, partner->has_ended ? span->own_rank : rank,
                      partner->has_ended ? rank : span->own_rank);
    return errorf(ERROR_FAILED_PRECONDITION,
                  "in %s, processes %d and %d wait at different collectives", span->name,
                  span->own_rank, rank);
}

static Error *take_letters(Span *span, LetterKind kind, uint64_t word, int *missing)
{
    Post *post = span->post;
    pthread_mutex_lock(&post->lock);
    Error *error = post_collect(post);
    for (int i = 0; !error && i < span->count; i++) {
        int rank = span->ranks[i];
        if (!span->partners[rank].letter && post->inboxes[rank].first) {
            error = take_letter(span, rank, kind, word);
            --*missing;
        }
    }
    pthread_mutex_unlock(&post->lock);
    return error;
}

/* MPI offers no way to sleep until a message comes. A long wait is made a little longer. */
static void let_others_run(int64_t waited)
{
    if (waited < POLL_NANOSECONDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){0, MIN(waited / 32, LONGEST_SLEEP_NANOSECONDS)}, NULL);
}

static void forget_letters(const Span *span)
{
    for (int i = 0; i < span->count; i++) {
        free(span->partners[span->ranks[i]].letter);
        span->partners[span->ranks[i]].letter = NULL;
    }
}

/* With a NULL `context`, only another process can end the wait. */
static Error *take_step(Span *span, RunContext *context, LetterKind kind, uint64_t word, Bytes own)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.*): it takes a failed span_begin for a success */
    Post *post = span->post;
    forget_letters(span);
    pthread_mutex_lock(&post->lock);
    Error *error = kind == LETTER_STEP ? post_send(post, span->ranks, span->count, kind, word, own)
                                       : post_signal(post, span->ranks, span->count, kind);
    pthread_mutex_unlock(&post->lock);

    int missing = span->count;
    for (int64_t start = now_in_nanoseconds(); !error;) {
        error = take_letters(span, kind, word, &missing);
        if (error || !missing)
            break;
        if (context && context->stop && interrupt_attend(context))
            return error_interrupted(span->name);
        let_others_run(now_in_nanoseconds() - start);
    }
    return error;
}

Error *span_step(Span *span, RunContext *context, uint64_t step, Bytes own)
{
    return take_step(span, context, LETTER_STEP, step, own);
}

Error *span_read(Span *span, int rank, size_t size, const char **out)
{
    Partner *partner = &span->partners[rank];
    /* NOLINTNEXTLINE(clang-analyzer-core.*): as above */
    if (size > partner->letter->size - partner->read)
        return errorf(ERROR_FAILED_PRECONDITION,
                      "in %s, processes %d and %d disagree on where the devices are", span->name,
                      span->own_rank, rank);
    *out = partner->letter->contents + partner->read;
    partner->read += size;
    return NULL;
}

/* ---- Moves ---- */

/* After the first step all are here, so the second is short even though nothing may interrupt it.
 */
Error *span_commit(Span *span, RunContext *context, uint64_t step, size_t moves, size_t size)
{
    size_t needed = moves * (size / LARGEST_MOVE + 1);
    if (needed > span->move_capacity) {
        MpiHandle *grown = realloc(span->moves, needed * sizeof *grown);
        if (!grown)
            return error_out_of_memory();
        span->moves = grown;
        span->move_capacity = needed;
    }
    Error *error = span_step(span, context, step, (Bytes){0});
    return error ? error : take_step(span, NULL, LETTER_COMMIT, 0, (Bytes){0});
}

/* Either `source` or `target` is NULL. */
static void start_move(Span *span, int rank, const char *source, char *target, size_t size)
{
    Post *post = span->post;
    const Mpi *mpi = &post->mpi;
    pthread_mutex_lock(&post->lock);
    for (size_t at = 0; at < size && !span->move_code && !post->closure; at += LARGEST_MOVE) {
        assert(span->move_count < span->move_capacity);
        int part = (int)MIN(size - at, LARGEST_MOVE);
        MpiHandle *request = &span->moves[span->move_count++];
        span->move_code =
            source ? mpi->Isend(source + at, part, mpi->byte, rank, 0, post->moves, request)
                   : mpi->Irecv(target + at, part, mpi->byte, rank, 0, post->moves, request);
    }
    pthread_mutex_unlock(&post->lock);
}

void span_send(Span *span, int rank, const char *bytes, size_t size)
{
    start_move(span, rank, bytes, NULL, size);
}

void span_receive(Span *span, int rank, char *bytes, size_t size)
{
    start_move(span, rank, NULL, bytes, size);
}

Error *span_wait(Span *span)
{
    Post *post = span->post;
    for (int done = 0;; sched_yield()) {
        pthread_mutex_lock(&post->lock);
        Error *error = span->move_code ? post_check(post, span->move_code) : post_check_open(post);
        if (!error)
            error = post_check(post,
                               post->mpi.Testall((int)span->move_count, span->moves, &done, NULL));
        pthread_mutex_unlock(&post->lock);
        if (error || done) {
            span->move_count = 0;
            return error;
        }
    }
}

/* ---- Watching for failures while the devices compute ---- */

/* The post's lock guards these. */
static struct {
    bool has_thread;
    pthread_cond_t wake;
    Team *team;
} watcher = {.wake = PTHREAD_COND_INITIALIZER};

static Error *find_failure(Span *span)
{
    Error *error = post_collect(span->post);
    for (int i = 0; !error && i < span->count; i++) {
        const Letter *letter = span->post->inboxes[span->ranks[i]].first;
        for (; !error && letter && letter->kind != LETTER_END; letter = letter->next)
            error = failure_told_by(letter, span->ranks[i]);
        span->has_heard |= error != NULL;
    }
    return error;
}

static void *watch(void *argument)
{
    Post *post = argument;
    for (;;) {
        nanosleep(INTERRUPT_POLL, NULL);
        pthread_mutex_lock(&post->lock);
        Team *team = watcher.team;
        Error *error = team && !team->error ? find_failure(team->span) : NULL;
        if (error)
            team_fail(team, error);
        if (!team)
            pthread_cond_wait(&watcher.wake, &post->lock);
        pthread_mutex_unlock(&post->lock);
    }
    return NULL;
}

/* Without the thread, a failure is noticed at the next collective or at the end. */
void span_watch(const Span *span, Team *team)
{
    Post *post = span->post;
    pthread_mutex_lock(&post->lock);
    watcher.team = team;
    if (team && post->allows_threads && !watcher.has_thread)
        watcher.has_thread = start_quiet_thread("sprat-mpi", watch, post);
    if (team)
        pthread_cond_signal(&watcher.wake);
    pthread_mutex_unlock(&post->lock);
}

/* ---- Beginning and ending ---- */

static Error *find_partners(Span *span, const int *processes, int device_count)
{
    int size = span->post->world.size;
    span->partners = calloc((size_t)size, sizeof *span->partners);
    int *devices = span->ranks = calloc((size_t)size, sizeof *span->ranks);
    if (!span->partners || !devices)
        return error_out_of_memory();
    for (int i = 0; i < device_count; i++)
        devices[processes ? processes[i] : i]++;
    for (int rank = 0; rank < size; rank++) {
        span->most_devices = MAX(span->most_devices, devices[rank]);
        if (devices[rank] && rank != span->own_rank)
            span->ranks[span->count++] = rank; /* over a count that has been read */
    }
    return NULL;
}

static void free_span(const Span *span)
{
    free(span->partners);
    free(span->ranks);
    free(span->moves);
    is_in_span = false;
}

Error *span_begin(Span *span, const char *name, const int *processes, int device_count)
{
    Post *post = NULL;
    Error *error = post_find(&post);
    if (error)
        return error;
    if (atomic_exchange(&is_in_span, true))
        return errorf(ERROR_FAILED_PRECONDITION,
                      "%s spans processes, and cannot start while another such run is in progress",
                      name);
    *span = (Span){.post = post, .name = name, .own_rank = post->world.rank};
    error = find_partners(span, processes, device_count);
    if (error)
        free_span(span);
    return error;
}

Error *span_finish(Span *span, RunContext *context)
{
    span->has_ended = true;
    return take_step(span, context, LETTER_END, 0, (Bytes){0});
}

/* An error that came from another process already names it. */
static void tell_failure(const Span *span, const Error *error)
{
    Error *named = span->has_heard ? errorf(error->code, "%s", error->message)
                                   : errorf(error->code, "process %d failed: %s", span->own_rank,
                                            error->message);
    Error *unsent = post_send(span->post, span->ranks, span->count, LETTER_FAILURE, named->code,
                              (Bytes){(const uint8_t *)named->message, strlen(named->message)});
    if (unsent)
        error_free(post_signal(span->post, span->ranks, span->count, LETTER_FAILURE));
    error_free(unsent);
    error_free(named);
}

void span_end(Span *span, const Error *error)
{
    Post *post = span->post;
    forget_letters(span);
    pthread_mutex_lock(&post->lock);
    if (error && !span->has_ended)
        tell_failure(span, error);
    for (int i = 0; i < span->count; i++)
        if (!span->partners[span->ranks[i]].has_ended)
            inbox_abandon(&post->inboxes[span->ranks[i]]);
    pthread_mutex_unlock(&post->lock);
    free_span(span);
}
