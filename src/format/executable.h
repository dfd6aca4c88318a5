/* An executable: plain data, which the compiler writes and the runtime loads. */
#ifndef SPRAT_FORMAT_EXECUTABLE_H
#define SPRAT_FORMAT_EXECUTABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/bytes.h"
#include "base/element.h"
#include "base/error.h"
#include "format/source.h"

enum { FORMAT_VERSION = 1 }; /* docs/format.md says when it changes */
enum { MAX_RANK = 64, MAX_DEVICES = 1 << 16, NO_ALIAS = -1 };
#define MAX_EXECUTABLE_BYTES ((size_t)1 << 36)

typedef enum { MEMORY_DEVICE, MEMORY_PINNED_HOST, MEMORY_UNPINNED_HOST } MemoryKind;

/* A port is the type and the layout of one argument or result. A token has the shape [0]. */
typedef struct {
    ElementType element;
    int rank;
    const int64_t *dims;
    const int64_t *minor_to_major; /* the order of the dimensions in memory */
    MemoryKind memory;
    bool donated; /* arguments: the caller gives it up */
    int alias;    /* results: the argument whose memory it takes over, or NO_ALIAS */
} Port;

/* How an array is spread over the devices of a program, which are numbered from 0. */
typedef struct {
    const int64_t *tiles; /* how many equal parts each dimension is cut into */
    int64_t partial_sums; /* how many shards sum to one tile: 1, unless the array is unreduced */
    /* Every device, in row-major order of (tiles..., partial sum, copy). */
    const int64_t *devices;
} Sharding;

/* The ports of a program or of a call site. On several devices, each port describes one device's
 * shard. `names` and `shardings` list the arguments, and then the results. */
typedef struct {
    int argument_count, result_count;
    Port *arguments, *results;
    const char **names;  /* an entry may be empty; in a decoded executable, never NULL */
    Sharding *shardings; /* NULL on one device */
} Signature;

static inline int signature_port_count(const Signature *signature)
{
    return signature->argument_count + signature->result_count;
}

static inline const Port *signature_port(const Signature *signature, int index)
{
    int result = index - signature->argument_count;
    return result < 0 ? &signature->arguments[index] : &signature->results[result];
}

typedef struct CallSite CallSite;
typedef struct KernelLaunch KernelLaunch;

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
    int device_count; /* each runs the same code */
    Signature signature;
    Bytes code; /* position-independent, to be mapped at a page boundary */
    uint64_t entry_offset;
    /* A line for each function or loop: its offset and size in hexadecimal, and a name. */
    const char *symbols;
    Bytes constants;
    uint64_t scratch_size, worker_scratch_size, stack_size;
    int import_count;
    const char *const *imports;
    int call_site_count;
    const CallSite *call_sites;
    const char *kernel_source; /* for a GPU; otherwise empty */
    int launch_count;
    const KernelLaunch *launches;
    Cost cost;
    ProgramSource source;
} ExecutableParts;

/* The encoded bytes, with a format version and a checksum, and the parts decoded from them. */
typedef struct SpratExecutable Executable;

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
