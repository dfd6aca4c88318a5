/* Whether the calling thread has the stack that a program needs. */
#include <inttypes.h>

#include "base/stack.h"
#include "runtime/program.h"

enum {
    UNCHECKED_BYTES = 32 << 10, /* as much as any C function might take */
    IMPORT_BYTES = 64 << 10,    /* left for what the program calls */
};

Error *check_stack(const ExecutableParts *parts)
{
    size_t room = 0;
    if (parts->stack_size <= UNCHECKED_BYTES || !stack_room(&room))
        return NULL;
    if (room > IMPORT_BYTES && parts->stack_size <= room - IMPORT_BYTES)
        return NULL;
    return errorf(ERROR_RESOURCE_EXHAUSTED,
                  "%s needs %" PRIu64 " KiB of stack, but this thread has %zu KiB left",
                  parts->name, (parts->stack_size >> 10) + (IMPORT_BYTES >> 10), room >> 10);
}
