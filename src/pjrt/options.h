/* The parts of XLA's CompileOptionsProto that Sprat uses. */
#ifndef SPRAT_PJRT_OPTIONS_H
#define SPRAT_PJRT_OPTIONS_H

#include "base/bytes.h"
#include "base/settings.h"

/* The options of one compile. Their bytes point into the message. */
typedef struct {
    Bytes assignment;                   /* a DeviceAssignmentProto, or empty */
    Bytes free_arguments, free_results; /* as in a Program */
    /* This thread's snapshot, with the user's `compiler_options` applied. Of the run settings, it
     * may have a collective table. */
    Settings settings;
    bool python_is_free; /* an option says that the caller has released Python's GIL */
} PjrtOptions;

/* On success the caller releases the settings. */
Error *options_parse(Bytes message, PjrtOptions *out);

/* Reads an assignment, which must have `count` devices. An empty one leaves `ids` as they are. */
Error *assignment_read(Bytes assignment, int count, int *ids);

/* The caller frees *out. */
Error *assignment_write(const int *ids, int count, uint8_t **out, size_t *size);

#endif
