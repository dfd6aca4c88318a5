/* Cuts whole arrays into the shards that devices take, runs, and joins the results. */
#include "runtime/api/workspace.h"

#include <stdlib.h>
#include <string.h>

#include "format/port.h"
#include "format/sharding.h"
#include "runtime/api/from_host.h"
#include "runtime/memory.h"
#include "runtime/strided.h"

/* One device's part of one array. */
typedef struct {
    size_t offset; /* of its first element in the whole array */
    void *staged;  /* the device's own copy, or NULL if it uses the whole array */
    bool is_copy;  /* an earlier device has the same part */
} ShardLocation;

struct Workspace {
    const LoadedProgram *program;
    const SpratDescription *description;
    int port_count;
    bool has_staged;
    ShardLocation *shards; /* by device, then by port */
    void **addresses;      /* likewise */
    void ***address_lists;
    int *ordinals;
    int *aliased_results; /* for each argument, the port of the result that takes it over, or 0 */
    int *by_address;      /* the ports, in the order that their arrays had in memory last time */
    void *scratch;
    size_t scratch_size;
};

static const Signature *signature_of(const Workspace *workspace)
{
    return &workspace->program->parts->signature;
}

/* Whether the program is for one CPU, which is common enough to get a shorter path. */
static bool runs_directly(const Workspace *workspace)
{
    return workspace->description->device_count == 1 && !workspace->program->gpu_code;
}

static ShardLocation *shard_at(const Workspace *workspace, int device, int port)
{
    return &workspace->shards[(size_t)device * workspace->port_count + port];
}

static void whole_strides(const Workspace *workspace, int index, int64_t *strides)
{
    const SpratDescription *description = workspace->description;
    int result = index - description->argument_count;
    Port whole = *signature_port(signature_of(workspace), index);
    whole.dims =
        (result < 0 ? description->arguments[index] : description->results[result])->array.dims;
    whole.minor_to_major = port_row_major(whole.rank);
    port_strides(&whole, strides);
}

static size_t tile_offset(const Sharding *sharding, const Port *port, const int64_t *strides,
                          int64_t tile)
{
    int64_t offset = 0;
    for (int d = port->rank - 1; d >= 0; tile /= sharding->tiles[d--])
        offset += tile % sharding->tiles[d] * port->dims[d] * strides[d];
    return (size_t)offset;
}

static Error *place_shards(Workspace *workspace, int index)
{
    const Signature *signature = signature_of(workspace);
    const Port *port = signature_port(signature, index);
    const Sharding *sharding = signature->shardings ? &signature->shardings[index] : NULL;
    if (sharding && sharding->partial_sums > 1)
        return errorf(ERROR_UNIMPLEMENTED, "an unreduced array cannot be passed as a whole one");
    int devices = workspace->description->device_count;
    int copies = sharding ? sharding_copies(sharding, port->rank, devices) : 1;
    int64_t strides[MAX_RANK];
    whole_strides(workspace, index, strides);
    bool is_result = index >= signature->argument_count;
    /* If the caller passes an array in place, one device's result may lie where another's argument
     * does. So a sharded result with an alias is always staged. */
    bool is_direct = strides_match(port, strides) && !(sharding && port->alias != NO_ALIAS);

    for (int i = 0; i < devices && port_size(port); i++) {
        ShardLocation *shard = shard_at(workspace, sharding ? (int)sharding->devices[i] : 0, index);
        shard->offset = sharding ? tile_offset(sharding, port, strides, i / copies) : 0;
        shard->is_copy = i % copies != 0;
        if (is_direct && !(is_result && shard->is_copy))
            continue;
        workspace->has_staged = true;
        Error *error = memory_allocate(port_size(port), &shard->staged);
        if (error)
            return error;
    }
    return NULL;
}

static Error *fill_workspace(Workspace *workspace)
{
    size_t devices = (size_t)workspace->description->device_count;
    size_t ports = (size_t)workspace->port_count;
    workspace->shards = calloc(devices * ports + 1, sizeof(ShardLocation));
    workspace->addresses = calloc(devices * ports + 1, sizeof(void *));
    workspace->address_lists = calloc(devices, sizeof(void **));
    workspace->ordinals = calloc(devices, sizeof(int));
    workspace->aliased_results = calloc(ports + 1, sizeof(int));
    workspace->by_address = calloc(ports + 1, sizeof(int));
    if (!workspace->shards || !workspace->addresses || !workspace->address_lists ||
        !workspace->ordinals || !workspace->aliased_results || !workspace->by_address)
        return error_out_of_memory();
    for (size_t device = 0; device < devices; device++)
        workspace->address_lists[device] = workspace->addresses + device * ports;
    for (int i = 0; i < workspace->port_count; i++) {
        workspace->by_address[i] = i;
        int alias = signature_port(signature_of(workspace), i)->alias;
        if (alias != NO_ALIAS)
            workspace->aliased_results[alias] = i;
        Error *error = place_shards(workspace, i);
        if (error)
            return error;
    }
    if (!runs_directly(workspace))
        return NULL;
    workspace->scratch_size = program_scratch_size(workspace->program);
    return memory_allocate(workspace->scratch_size, &workspace->scratch);
}

Error *workspace_create(const LoadedProgram *program, const SpratDescription *description,
                        Workspace **out)
{
    Workspace *workspace = malloc(sizeof *workspace);
    if (!workspace)
        return error_out_of_memory();
    *workspace = (Workspace){program, description,
                             .port_count = signature_port_count(&program->parts->signature)};
    Error *error = fill_workspace(workspace);
    if (error)
        workspace_free(workspace);
    else
        *out = workspace;
    return error;
}

void workspace_free(Workspace *workspace)
{
    if (!workspace)
        return;
    for (int device = 0; workspace->shards && device < workspace->description->device_count;
         device++)
        for (int i = 0; i < workspace->port_count; i++)
            memory_free(shard_at(workspace, device, i)->staged);
    memory_free(workspace->scratch);
    free(workspace->shards);
    free((void *)workspace->addresses);
    free((void *)workspace->address_lists);
    free(workspace->ordinals);
    free(workspace->aliased_results);
    free(workspace->by_address);
    free(workspace);
}

typedef struct {
    const SpratArray *arguments, *results;
    int argument_count;
} Arrays;

static const SpratArray *array_at(Arrays arrays, int index)
{
    int result = index - arrays.argument_count;
    return result < 0 ? &arrays.arguments[index] : &arrays.results[result];
}

static uintptr_t start_of(Arrays arrays, int index)
{
    return (uintptr_t)array_at(arrays, index)->data;
}

/* This is an insertion sort that starts from the last run's order. Callers mostly pass the same
 * memory again, and then it takes one pass. */
static void sort_by_address(const Workspace *workspace, Arrays arrays)
{
    int *order = workspace->by_address;
    for (int i = 1; i < workspace->port_count; i++) {
        int port = order[i], at = i;
        for (; at > 0 && start_of(arrays, order[at - 1]) > start_of(arrays, port); at--)
            order[at] = order[at - 1];
        order[at] = port;
    }
}

/* Whether the port is a donated argument that the caller has passed as its result too. */
static bool is_replaced(const Workspace *workspace, Arrays arrays, int index)
{
    int result = workspace->aliased_results[index];
    return result && start_of(arrays, result) == start_of(arrays, index);
}

static Error *check_overlaps(const Workspace *workspace, Arrays arrays)
{
    sort_by_address(workspace, arrays);
    uintptr_t read_end = 0, written_end = 0;
    int last_written = 0;
    for (int i = 0; i < workspace->port_count; i++) {
        int port = workspace->by_address[i], result = port - arrays.argument_count;
        uintptr_t start = start_of(arrays, port), end = start + array_at(arrays, port)->size;
        if (start == end || is_replaced(workspace, arrays, port))
            continue;
        if (start < written_end || (result >= 0 && start < read_end))
            return errorf(ERROR_INVALID_ARGUMENT,
                          "result %d overlaps another array; only a donated argument may be its "
                          "own result",
                          start < written_end ? last_written : result);
        if (result >= 0) {
            written_end = end;
            last_written = result;
        } else if (end > read_end) {
            read_end = end;
        }
    }
    return NULL;
}

static void locate_shards(const Workspace *workspace, Arrays arrays, int device)
{
    for (int i = 0; i < workspace->port_count; i++) {
        const ShardLocation *shard = shard_at(workspace, device, i);
        workspace->address_lists[device][i] =
            shard->staged ? shard->staged : (void *)(start_of(arrays, i) + shard->offset);
    }
}

/* Copies a device's staged arguments from the whole arrays if `in` is set, and otherwise its staged
 * results to them. */
static void copy_staged(const Workspace *workspace, Arrays arrays, int device, bool in)
{
    int end = in ? arrays.argument_count : workspace->port_count;
    for (int i = in ? 0 : arrays.argument_count; i < end; i++) {
        const ShardLocation *shard = shard_at(workspace, device, i);
        if (!shard->staged || (!in && shard->is_copy))
            continue;
        const Port *port = signature_port(signature_of(workspace), i);
        char *whole = (char *)array_at(arrays, i)->data + shard->offset;
        int64_t strides[MAX_RANK];
        whole_strides(workspace, i, strides);
        if (in)
            strided_copy(port, shard->staged, whole, strides);
        else
            strided_spread(port, whole, strides, shard->staged);
    }
}

/* Generated code expects a result with an alias to be at its argument's address. So this copies the
 * argument into the result, and passes the result's address for both. */
static void start_aliases(const Workspace *workspace, int device)
{
    const Signature *signature = signature_of(workspace);
    void **addresses = workspace->address_lists[device];
    for (int i = 0; i < signature->result_count; i++) {
        const Port *port = &signature->results[i];
        void *result = addresses[signature->argument_count + i];
        if (port->alias == NO_ALIAS || addresses[port->alias] == result)
            continue;
        if (port_size(port))
            memcpy(result, addresses[port->alias], port_size(port));
        addresses[port->alias] = result;
    }
}

static Error *run_devices(const Workspace *workspace, const RunOptions *options)
{
    for (int device = 0; device < workspace->description->device_count; device++)
        workspace->ordinals[device] = options->device_ordinal + device;
    return program_call_from_host(workspace->program, &(Placement){.ordinals = workspace->ordinals},
                                  (void *const *const *)workspace->address_lists, options);
}

Error *workspace_run(Workspace *workspace, const SpratArray *arguments, const SpratArray *results,
                     RunOptions options)
{
    Arrays arrays = {arguments, results, workspace->description->argument_count};
    Error *error = check_overlaps(workspace, arrays);
    if (error)
        return error_context(error, "calling %s", workspace->description->name);
    int devices = workspace->description->device_count;
    for (int device = 0; device < devices; device++) {
        locate_shards(workspace, arrays, device);
        if (workspace->has_staged)
            copy_staged(workspace, arrays, device, true);
    }
    for (int device = 0; device < devices; device++)
        start_aliases(workspace, device);

    options.scratch = workspace->scratch;
    options.scratch_size = workspace->scratch_size;
    error = runs_directly(workspace)
                ? program_call(workspace->program, workspace->addresses, &options)
                : run_devices(workspace, &options);
    for (int device = 0; !error && workspace->has_staged && device < devices; device++)
        copy_staged(workspace, arrays, device, false);
    return error;
}
