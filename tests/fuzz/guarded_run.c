/* The sanitizers cannot see into generated code, so this enters it with a runtime of its own.
 *
 * Each argument, result and block of scratch lies between guard pages: in one run against the
 * lower, in another against the upper. What the code may only read is read-only. The two runs
 * find different junk in their scratch, so a read that strays within it changes the results. */
#include "guarded_run.h"

#include <sys/mman.h>

#include "base/numbers.h"
#include "format/call_site.h"
#include "format/convention.h"
#include "format/port.h"
#include "fuzz.h"

enum { PAGE = 4096, GUARD = 1 << 20, MOST_BYTES = 4 << 20, MOST_PORTS = 64, MOST_POLLS = 300 };
#define MOST_WORK 3e7

typedef struct {
    uint8_t *pages, *at;
    size_t size;
} Guarded;

typedef struct {
    RunContext context;
    const ExecutableParts *parts;
    bool at_upper_guard;
    int polls;
    uint64_t digest; /* of the results, and of all that handlers were given */
    Guarded blocks[MOST_PORTS + 4];
    int block_count;
} Trial;

static size_t pages_for(size_t size)
{
    return (size_t)round_up((int64_t)size, PAGE);
}

static Guarded allocate(Trial *trial, size_t size, int alignment)
{
    uint8_t *start =
        mmap(NULL, pages_for(size) + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    Guarded block = {start + GUARD, start + GUARD, size};
    CHECK(mprotect(block.pages, pages_for(size), PROT_READ | PROT_WRITE) == 0);
    if (trial->at_upper_guard)
        block.at += pages_for(size) - round_up((int64_t)size, alignment);
    memset(block.at, trial->at_upper_guard ? 0xa5 : 0, size);
    return trial->blocks[trial->block_count++] = block;
}

static void *protect(Guarded block, int rights)
{
    CHECK(mprotect(block.pages, pages_for(block.size), rights) == 0);
    return block.at;
}

static void *place(Trial *trial, Bytes bytes, int alignment, int rights)
{
    Guarded block = allocate(trial, bytes.size, alignment);
    memcpy(block.at, bytes.at, bytes.size);
    return protect(block, rights);
}

/* As indices, the elements are in range, just outside it, and far outside on both sides. */
static void fill(Guarded block, ElementType element, uint64_t seed)
{
    size_t width = (size_t)element_bytes(element);
    for (size_t at = 0; at < block.size; at += width) {
        seed = hash_mix(seed, at + 1);
        uint64_t sign = UINT64_C(1) << (8 * width - 1) % 64;
        uint64_t kinds[] = {seed >> 62, (seed >> 58) - 8, seed, sign - (seed >> 63)};
        uint64_t value[2] = {kinds[seed % COUNT_OF(kinds)], seed};
        memcpy(block.at + at, value, width);
    }
}

static void absorb(Trial *trial, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        trial->digest = hash_mix(trial->digest, bytes[i]);
}

/* Since `stop` is never OK, each poll comes here. */
static int32_t attend(RunContext *context)
{
    return ++((Trial *)context)->polls < MOST_POLLS ? STATUS_OK : STATUS_CANCELLED;
}

static int32_t parallel_for(RunContext *context, KernelFunction kernel, const void *parameters,
                            int64_t grid, int64_t grain)
{
    int64_t step = ((Trial *)context)->at_upper_guard ? grain : grid;
    int32_t status = STATUS_OK;
    for (int64_t begin = 0; begin < grid && status == STATUS_OK; begin += step)
        status =
            kernel(context, parameters, begin, MIN(begin + step, grid), context->worker_scratch);
    return status;
}

/* Every handler reads all of its operands, and writes all of its results. */
static int32_t custom_call(RunContext *context, int64_t site, void *const *buffers)
{
    Trial *trial = (Trial *)context;
    CHECK(site >= 0 && site < trial->parts->call_site_count);
    const Signature *ports = &trial->parts->call_sites[site].signature;
    for (int i = 0; i < signature_port_count(ports); i++) {
        const Port *port = signature_port(ports, i);
        if (i < ports->argument_count)
            absorb(trial, buffers[i], port_size(port));
        else
            fill((Guarded){.at = buffers[i], port_size(port)}, port->element, (uint64_t)(site + i));
    }
    return attend(context);
}

static void place_ports(Trial *trial, void **buffers)
{
    const Signature *signature = &trial->parts->signature;
    for (int i = 0; i < signature_port_count(signature); i++) {
        const Port *port = signature_port(signature, i);
        if (port->alias != NO_ALIAS) {
            buffers[i] = protect(trial->blocks[port->alias], PROT_READ | PROT_WRITE);
            continue;
        }
        Guarded block = allocate(trial, port_size(port), 1);
        buffers[i] = block.at;
        if (i < signature->argument_count) {
            fill(block, port->element, trial->parts->code.size + i);
            protect(block, PROT_READ);
        }
    }
}

static uint64_t run_once(const ExecutableParts *parts, bool at_upper_guard)
{
    ImportFunction imports[2];
    CHECK(parts->import_count <= COUNT_OF(imports));
    for (int i = 0; i < parts->import_count; i++)
        imports[i] = strcmp(parts->imports[i], IMPORT_PARALLEL_FOR) == 0
                         ? (ImportFunction)parallel_for
                         : (ImportFunction)custom_call;
    Trial trial = {
        {imports, .stop = STOP_UNDECIDED, attend}, parts, .at_upper_guard = at_upper_guard};
    void *buffers[MOST_PORTS];
    place_ports(&trial, buffers);
    trial.context.constants = place(&trial, parts->constants, BLOCK_ALIGNMENT, PROT_READ);
    trial.context.worker_scratch = allocate(&trial, parts->worker_scratch_size, BLOCK_ALIGNMENT).at;
    void *scratch = allocate(&trial, parts->scratch_size, BLOCK_ALIGNMENT).at;
    uintptr_t code = (uintptr_t)place(&trial, parts->code, PAGE, PROT_READ | PROT_EXEC);

    int32_t status =
        ((EntryFunction)(code + parts->entry_offset))(&trial.context, buffers, scratch);
    CHECK(status == STATUS_OK || trial.polls >= MOST_POLLS);
    const Signature *signature = &parts->signature;
    for (int i = 0; status == STATUS_OK && i < signature->result_count; i++)
        absorb(&trial, buffers[signature->argument_count + i], port_size(&signature->results[i]));
    for (int i = 0; i < trial.block_count; i++)
        munmap(trial.blocks[i].pages - GUARD, pages_for(trial.blocks[i].size) + 2 * GUARD);
    return status == STATUS_OK ? trial.digest : 0;
}

static bool is_small(const ExecutableParts *parts)
{
    int count = signature_port_count(&parts->signature);
    double bytes = (double)parts->scratch_size + (double)parts->worker_scratch_size;
    for (int i = 0; i < count; i++)
        bytes += (double)port_size(signature_port(&parts->signature, i));
    Cost cost = parts->cost;
    return count <= MOST_PORTS && bytes <= MOST_BYTES &&
           cost.flops + cost.transcendentals + cost.bytes_accessed <= MOST_WORK;
}

void run_guarded(const ExecutableParts *parts)
{
    if (!is_small(parts))
        return;
    uint64_t lower = run_once(parts, false), upper = run_once(parts, true);
    /* A run that was stopped says nothing, and one device's part may rightly be undefined. */
    CHECK(lower == upper || !lower || !upper || parts->device_count > 1);
}
