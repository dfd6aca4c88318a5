/* Arrays in memory, which threads may share.
 *
 * A buffer's bytes stay until it is deleted and nobody holds them. They are written only by whoever
 * creates the buffer, and by a run that has taken them over. */
#ifndef SPRAT_RUNTIME_BUFFER_H
#define SPRAT_RUNTIME_BUFFER_H

#include <stdatomic.h>

#include "format/executable.h"
#include "runtime/gpu/gpu.h"

/* Memory that belongs to someone else, who is told when Sprat has finished with it. */
typedef struct {
    void (*give_back)(void *data, void *context);
    void *context;
} Lender;

typedef struct {
    Port port;
    size_t size;
    void *data;
    const Gpu *gpu;         /* whose memory that is; NULL for the host's */
    void *pjrt_memory;      /* the front's own note of where the buffer lives */
    uint32_t donation_mark; /* the front's too, for a buffer that was donated */

    Lender lender;
    _Atomic uint64_t state;
    atomic_int references;
    int64_t dims_and_layout[];
} Buffer;

/* These take a port that has passed `port_check`, and copy it. */
Error *buffer_create(const Gpu *gpu, const Port *port, Buffer **out);
Error *buffer_from_strided(const Gpu *gpu, const Port *port, const void *data,
                           const int64_t *strides, Buffer **out);

/* Uses `data` in place, and never writes to it. On failure the lender is not called. */
Error *buffer_borrow(const Port *port, void *data, Lender lender, Buffer **out);

/* Copies a held buffer into `to`, laid out as `port` says. */
Error *buffer_read(const Buffer *buffer, const Port *port, MemoryAddress to);

/* Gives up the bytes. The buffer can still be asked about. */
void buffer_delete(Buffer *buffer);
bool buffer_is_deleted(const Buffer *buffer);

/* Deletes the buffer and ends the caller's use of it. Accepts NULL. */
void buffer_destroy(Buffer *buffer);

/* A use lasts for one call. An export lasts as long as another library views the bytes, and may
 * outlive `buffer_destroy`. */
typedef enum { HOLD_USE, HOLD_EXPORT } Hold;

/* Keeps the bytes alive and unchanged. Fails if the buffer has been deleted. */
Error *buffer_hold(Buffer *buffer, Hold hold);
void buffer_drop(Buffer *buffer, Hold hold);
int buffer_hold_count(const Buffer *buffer, Hold hold);

/* Deletes `donor`, on which the caller has a use, and moves its bytes to a new buffer. If the bytes
 * are borrowed or anyone else holds them, it changes nothing and *out is NULL. */
Error *buffer_take_over(Buffer *donor, const Port *port, Buffer **out);

#endif
