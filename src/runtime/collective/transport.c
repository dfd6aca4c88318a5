/* Messages between processes. MPI reads and writes only copies that the transport owns, so a run
 * can be abandoned at any moment without waiting for another process. */
#include "runtime/collective/transport.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A message that MPI is sending, with a request for each receiver. Its word and its payload follow
 * the requests in memory. */
struct PendingSend {
    PendingSend *next;
    int count;
    MpiHandle requests[];
};

Error *transport_check(Transport *transport, int code)
{
    if (code)
        transport->why_closed = "MPI has failed in an earlier call";
    return mpi_error(&transport->mpi, code);
}

Error *transport_check_open(const Transport *transport)
{
    return transport->why_closed ? errorf(ERROR_FAILED_PRECONDITION, "%s", transport->why_closed)
                                 : NULL;
}

static Error *free_delivered(Transport *transport)
{
    for (PendingSend **link = &transport->sends; *link;) {
        PendingSend *send = *link;
        int done = 0, code = transport->mpi.Testall(send->count, send->requests, &done, NULL);
        if (code)
            return transport_check(transport, code);
        if (done) {
            *link = send->next;
            free(send);
        } else {
            link = &send->next;
        }
    }
    return NULL;
}

Error *transport_send(Transport *transport, const int *ranks, int count, MessageKind kind,
                      uint64_t word, Bytes payload)
{
    size_t size = sizeof word + payload.size;
    if (payload.size > INT_MAX - sizeof word)
        return errorf(ERROR_INVALID_ARGUMENT, "%zu bytes are too many for one message",
                      payload.size);
    Error *error =
        transport->why_closed ? transport_check_open(transport) : free_delivered(transport);
    if (error)
        return error;
    PendingSend *send = malloc(sizeof *send + count * sizeof(MpiHandle) + size);
    if (!send)
        return error_out_of_memory();
    *send = (PendingSend){transport->sends, count};
    transport->sends = send;
    char *bytes = memcpy(send->requests + count, &word, sizeof word);
    if (payload.size)
        memcpy(bytes + sizeof word, payload.at, payload.size);
    int code = 0;
    for (int i = 0; !code && i < count; i++)
        code = transport->mpi.Isend(bytes, (int)size, transport->mpi.byte, ranks[i], (int)kind,
                                    transport->messages, &send->requests[i]);
    return transport_check(transport, code);
}

Error *transport_signal(Transport *transport, const int *ranks, int count, MessageKind kind)
{
    int code = 0;
    for (int i = 0; !transport->why_closed && !code && i < count; i++) {
        MpiHandle request = NULL;
        code = transport->mpi.Isend("", 0, transport->mpi.byte, ranks[i], (int)kind,
                                    transport->messages, &request);
        code = code ? code : transport->mpi.Request_free(&request);
    }
    return code ? transport_check(transport, code) : transport_check_open(transport);
}

Message *inbox_take(Inbox *inbox)
{
    Message *message = inbox->first;
    inbox->first = message->next;
    return message;
}

/* Drops the messages of abandoned runs. A GOODBYE is never dropped, so that every later run sees
 * it. */
static void drop_abandoned(Inbox *inbox)
{
    while (inbox->abandoned && inbox->first && inbox->first->kind != MESSAGE_GOODBYE) {
        Message *message = inbox_take(inbox);
        inbox->abandoned -= message->kind == MESSAGE_END || message->kind == MESSAGE_FAILURE;
        free(message);
    }
}

void inbox_abandon(Inbox *inbox)
{
    inbox->abandoned++;
    drop_abandoned(inbox);
}

static Error *receive(Transport *transport, const MpiStatus *status)
{
    const Mpi *mpi = &transport->mpi;
    int size = 0;
    mpi->Get_count(status, mpi->byte, &size);
    Message *message = malloc(sizeof *message + (size_t)size);
    if (!message)
        return error_out_of_memory();
    *message = (Message){.kind = (MessageKind)status->tag,
                         .size = size ? (size_t)size - sizeof message->word : 0};
    int code = mpi->Recv((char *)message + offsetof(Message, word), size, mpi->byte, status->source,
                         status->tag, transport->messages, NULL);
    Inbox *inbox = &transport->inboxes[status->source];
    *(inbox->first ? &inbox->last->next : &inbox->first) = message;
    inbox->last = message;
    drop_abandoned(inbox);
    return transport_check(transport, code);
}

Error *transport_collect(Transport *transport)
{
    Error *error = transport_check_open(transport);
    for (int found = 1; !error && found;) {
        MpiStatus status;
        error =
            transport_check(transport, transport->mpi.Iprobe(MPI_ANY, MPI_ANY, transport->messages,
                                                             &found, &status));
        if (!error && found)
            error = receive(transport, &status);
    }
    return error;
}
