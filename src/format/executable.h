/* An executable: plain data, which the compiler writes and the runtime loads. */
#ifndef SPRAT_FORMAT_EXECUTABLE_H
#define SPRAT_FORMAT_EXECUTABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/bytes.h"
#include "base/element.h"
#include "base/error.h"
#include "format/source.h"

enum { MAX_RANK = 64, NO_ALIAS = -1 };

typedef enum { MEMORY_DEVICE, MEMORY_PINNED_HOST, MEMORY_UNPINNED_HOST } MemoryKind;

/* An argument or a result. A token has the shape [0]. */
typedef struct {
    ElementType element;
    int rank;
    const int64_t *dims;
    const int64_t *minor_to_major; /* the order of the dimensions in memory */
    MemoryKind memory;
    bool donated; /* arguments: the caller gives it up */
    int alias;    /* results: the donated argument, of as many bytes, whose memory it takes */
} Port;

typedef struct {
    int argument_count, result_count;
    Port *arguments, *results;
} Signature;

typedef struct CallSite CallSite;

/* The work of one run, as docs/analysis.md defines it. */
typedef struct {
    double flops, transcendentals, bytes_accessed;
} Cost;

/* A view of an executable's parts. It owns none of them. */
typedef struct {
    const char *name;
    const char *target;
    uint32_t features;
    bool flushes_denormals;
    Signature signature;
    Bytes code; /* position-independent, to be mapped at a page boundary */
    uint64_t entry_offset;
    const char
        *symbols; /* a line for each function: its offset and size in hexadecimal, and a name */
    Bytes constants;
    uint64_t scratch_size, worker_scratch_size, stack_size;
    int import_count;
    const char *const *imports;
    int call_site_count;
    const CallSite *call_sites;
    Cost cost;
    ProgramSource source;
} ExecutableParts;

/* The encoded bytes, with a format version and a checksum, and the parts decoded from them. */
typedef struct Executable Executable;

/* Encodes a copy of the parts. */
Error *executable_create(const ExecutableParts *parts, Executable **out);

/* Checks and copies bytes that `executable_bytes` gave. */
Error *executable_decode(Bytes bytes, Executable **out);

const ExecutableParts *executable_parts(const Executable *executable);
Bytes executable_bytes(const Executable *executable);
uint64_t executable_checksum(const Executable *executable);

Executable *executable_retain(Executable *executable);
void executable_release(Executable *executable);

#endif
