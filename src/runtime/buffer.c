/* Arrays in memory. One atomic word says whether a buffer is deleted and counts its holds, so that
 * nothing here takes a lock. */
#include "runtime/buffer.h"

#include <stdlib.h>

#include "format/port.h"
#include "runtime/memory.h"
#include "runtime/strided.h"

enum { DELETED = 1, HOLD_BITS = 31 };

static uint64_t hold_unit(Hold hold)
{
    return (uint64_t)2 << hold * HOLD_BITS;
}

static Buffer *new_buffer(const Port *port, void *data)
{
    int rank = port->rank;
    Buffer *buffer = malloc(sizeof *buffer + 2 * rank * sizeof(int64_t));
    if (!buffer)
        return NULL;
    *buffer = (Buffer){*port, port_size(port), data, .references = 1};
    for (int i = 0; i < rank; i++) {
        buffer->dims_and_layout[i] = port->dims[i];
        buffer->dims_and_layout[rank + i] = port->minor_to_major[i];
    }
    buffer->port.dims = buffer->dims_and_layout;
    buffer->port.minor_to_major = buffer->dims_and_layout + rank;
    return buffer;
}

Error *buffer_create(const Gpu *gpu, const Port *port, Buffer **out)
{
    Buffer *buffer = new_buffer(port, NULL);
    if (!buffer)
        return error_out_of_memory();
    buffer->gpu = gpu;
    Error *error = gpu_allocate(gpu, buffer->size, &buffer->data);
    if (error) {
        free(buffer);
        return error_context(error, "creating %s", port_name(port).text);
    }
    *out = buffer;
    return NULL;
}

/* Copies a strided array from the host's memory into `to`, in the layout of `port`. Only the host
 * can rearrange elements, so a GPU gets them through a dense copy. */
static Error *arrange(const Port *port, MemoryAddress to, const void *from, const int64_t *strides)
{
    if (!to.gpu) {
        strided_copy(port, to.at, from, strides);
        return NULL;
    }
    if (strides_match(port, strides))
        return gpu_copy(to, (MemoryAddress){NULL, (void *)from}, port_size(port));
    MemoryAddress dense = {0};
    Error *error = memory_allocate(port_size(port), &dense.at);
    if (error)
        return error;
    strided_copy(port, dense.at, from, strides);
    error = gpu_copy(to, dense, port_size(port));
    memory_free(dense.at);
    return error;
}

Error *buffer_from_strided(const Gpu *gpu, const Port *port, const void *data,
                           const int64_t *strides, Buffer **out)
{
    Buffer *buffer = NULL;
    Error *error = buffer_create(gpu, port, &buffer);
    if (buffer)
        error = arrange(port, (MemoryAddress){gpu, buffer->data}, data, strides);
    if (error)
        buffer_destroy(buffer);
    else
        *out = buffer;
    return error;
}

Error *buffer_borrow(const Port *port, void *data, Lender lender, Buffer **out)
{
    Buffer *buffer = new_buffer(port, data);
    if (!buffer)
        return error_out_of_memory();
    buffer->lender = lender;
    *out = buffer;
    return NULL;
}

Error *buffer_read(const Buffer *buffer, const Port *port, MemoryAddress to)
{
    MemoryAddress from = {buffer->gpu, buffer->data}, fetched = {0};
    if (!buffer->size || port_same_layout(port, &buffer->port))
        return gpu_copy(to, from, buffer->size);
    int64_t strides[MAX_RANK];
    port_strides(&buffer->port, strides);
    if (!from.gpu)
        return arrange(port, to, from.at, strides);
    Error *error = memory_allocate(buffer->size, &fetched.at);
    if (!error)
        error = gpu_copy(fetched, from, buffer->size);
    if (!error)
        error = arrange(port, to, fetched.at, strides);
    memory_free(fetched.at);
    return error;
}

static void free_bytes(const Buffer *buffer)
{
    if (buffer->lender.give_back)
        buffer->lender.give_back(buffer->data, buffer->lender.context);
    else
        gpu_free(buffer->gpu, buffer->data, buffer->size);
}

static void release(Buffer *buffer)
{
    if (atomic_fetch_sub(&buffer->references, 1) == 1)
        free(buffer);
}

void buffer_delete(Buffer *buffer)
{
    if (atomic_fetch_or(&buffer->state, DELETED) == 0)
        free_bytes(buffer);
}

bool buffer_is_deleted(const Buffer *buffer)
{
    return buffer->state & DELETED;
}

void buffer_destroy(Buffer *buffer)
{
    if (!buffer)
        return;
    buffer_delete(buffer);
    release(buffer);
}

Error *buffer_hold(Buffer *buffer, Hold hold)
{
    uint64_t state = buffer->state;
    do {
        if (state & DELETED)
            return errorf(ERROR_INVALID_ARGUMENT, "Buffer has been deleted or donated.");
    } while (!atomic_compare_exchange_weak(&buffer->state, &state, state + hold_unit(hold)));
    if (hold == HOLD_EXPORT)
        atomic_fetch_add(&buffer->references, 1);
    return NULL;
}

void buffer_drop(Buffer *buffer, Hold hold)
{
    if (atomic_fetch_sub(&buffer->state, hold_unit(hold)) == hold_unit(hold) + DELETED)
        free_bytes(buffer);
    if (hold == HOLD_EXPORT)
        release(buffer);
}

int buffer_hold_count(const Buffer *buffer, Hold hold)
{
    return (int)(buffer->state / hold_unit(hold) % ((uint64_t)1 << HOLD_BITS));
}

Error *buffer_take_over(Buffer *donor, const Port *port, Buffer **out)
{
    Buffer *heir = new_buffer(port, donor->data);
    if (!heir)
        return error_out_of_memory();
    heir->gpu = donor->gpu;
    uint64_t alone = hold_unit(HOLD_USE);
    if (!donor->lender.give_back &&
        atomic_compare_exchange_strong(&donor->state, &alone, alone | DELETED)) {
        donor->data = NULL;
        *out = heir;
    } else {
        free(heir);
        *out = NULL;
    }
    return NULL;
}
