/* Runs a sweep: checks all that can be checked first, then measures each point and saves rows. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/os/machine.h"
#include "tables/sweep/sweep.h"

/* A point but for its size. */
typedef struct {
    CollectiveKind kind;
    const ReplicaGroups *groups;
    ElementType element;
    int variant; /* the pattern of a permute, or the dimensions beyond one of an all-gather */
} Series;

typedef struct {
    const SpratSweep *sweep;
    SpratSweepObserver observer;
    void *observer_context;
    Party party;
    Client client;
    const char *device;
    VEC(Series) series;
    size_t total;

    bool has_started;
    CollectiveTable *table;
    size_t saved;      /* rows */
    int64_t next_save; /* by the clock */
    const Series *current;
    int64_t size;
} Job;

static void require(Arena *arena, Error *error)
{
    if (error)
        arena_fail(arena, error);
}

static void check_processes(Arena *arena, const Job *job)
{
    const SpratSweep *sweep = job->sweep;
    World world = job->party.world;
    bool agrees = (sweep->process_count == NOT_GIVEN || sweep->process_count == world.size) &&
                  (sweep->rank == NOT_GIVEN || sweep->rank == world.rank);
    if (!agrees && job->party.over_mpi)
        arena_failf(arena, ERROR_INVALID_ARGUMENT,
                    "mpirun made this process %d of %d; leave out num_nodes and task_id",
                    world.rank, world.size);
    if (!agrees && !sweep->dry_run)
        arena_failf(arena, ERROR_INVALID_ARGUMENT,
                    "to measure across processes, start them with mpirun, and leave out num_nodes "
                    "and task_id");
}

static const char *default_groups(Arena *arena, const Party *party)
{
    if (!party->over_mpi)
        return "[1,2]<=[2];[1,4]<=[4];[2,2]<=[4]";
    Text text = {.arena = arena};
    int ranks = party->world.size;
    text_printf(&text, "[1,%d]<=[%d]", ranks, ranks);
    if (ranks % 2 == 0 && ranks > 2)
        text_printf(&text, ";[2,%d]<=[%d]", ranks / 2, ranks);
    if (ranks % 2 == 0 && ranks > 4)
        text_printf(&text, ";[%d,2]<=[%d]", ranks / 2, ranks);
    return text_string(&text);
}

static _Noreturn void fail_too_many(Arena *arena)
{
    arena_failf(arena, ERROR_INVALID_ARGUMENT, "a sweep may have at most %d points",
                MAX_TABLE_ROWS);
}

static void add_variants(Arena *arena, Job *job, Series series)
{
    const SpratSweep *sweep = job->sweep;
    bool permutes = series.kind == COLLECTIVE_PERMUTE;
    /* A permute ignores the grouping, so the other default groups would only repeat it. */
    if (permutes && !sweep->groups && series.groups->group_count > 1)
        return;
    int count = permutes ? sweep->patterns.count
                         : 1 + (series.kind == COLLECTIVE_ALL_GATHER && sweep->has_2d_shapes);
    for (int i = 0; i < count; i++) {
        series.variant = permutes ? sweep->patterns.at[i] : i;
        if (permutes && series.variant != PERMUTE_NON_MUTUAL &&
            replica_groups_reach(series.groups) % 2)
            continue;
        if (job->series.count == MAX_TABLE_ROWS)
            fail_too_many(arena);
        PUSH(arena, job->series, series);
    }
}

static void list_series(Arena *arena, Job *job)
{
    const SpratSweep *sweep = job->sweep;
    const ReplicaGroups *groups = NULL;
    int count = parse_groups_list(
        arena, sweep->groups ? sweep->groups : default_groups(arena, &job->party), &groups);
    for (int g = 0; job->party.over_mpi && !sweep->dry_run && g < count; g++)
        if (replica_groups_reach(&groups[g]) > job->party.world.size)
            arena_failf(arena, ERROR_INVALID_ARGUMENT,
                        "%.80s needs %d devices, but mpirun started %d processes, of one each",
                        replica_groups_text(arena, &groups[g]), replica_groups_reach(&groups[g]),
                        job->party.world.size);
    for (int k = 0; k < sweep->kinds.count; k++)
        for (int g = 0; g < count; g++)
            for (int e = 0; e < sweep->elements.count; e++)
                add_variants(arena, job,
                             (Series){(CollectiveKind)sweep->kinds.at[k], &groups[g],
                                      .element = (ElementType)sweep->elements.at[e]});
    if (!job->series.count)
        arena_failf(arena, ERROR_INVALID_ARGUMENT,
                    "there is nothing to measure: these patterns need an even number of devices");
}

/* Enough for `size` bytes, in whole blocks. */
static int64_t element_count(const Series *series, int64_t size)
{
    int64_t blocks = collective_has_blocks(series->kind) ? series->groups->group_size : 1;
    return round_up(ceil_div(8 * size, element_info[series->element].bits), blocks);
}

/* Each device has an operand, a result and a temporary. Narrow types are summed in wider copies. */
static void check_memory(Arena *arena, const Job *job, int64_t size)
{
    const char *neighbours = job->party.over_mpi ? getenv("OMPI_COMM_WORLD_LOCAL_SIZE") : NULL;
    double most_devices = neighbours ? (double)strtol(neighbours, NULL, 10) : MAX_DEVICES;
    double needed = 0, present = os_memory_size(), gibibyte = 1 << 30;
    for (int i = 0; i < job->series.count; i++) {
        const Series *series = &job->series.at[i];
        int width = element_bytes(series->element);
        int copies = collective_reduces(series->kind) && width < 4 ? 2 * 4 : 0;
        needed = fmax(needed, (double)element_count(series, size) * (3 * width + copies) *
                                  fmin(replica_groups_reach(series->groups), most_devices));
    }
    if (needed > present)
        arena_failf(arena, ERROR_RESOURCE_EXHAUSTED,
                    "a size of %" PRId64 " bytes needs about %.1f GiB on this machine, which has "
                    "%.1f GiB; lower the stop of tensor_size_bytes_spec",
                    size, needed / gibibyte, present / gibibyte);
}

static void count_points(Arena *arena, Job *job)
{
    Sizes sizes = job->sweep->sizes;
    int64_t largest = 0;
    for (int64_t size = sizes.start; size <= sizes.stop; size = next_size(sizes, size)) {
        largest = size;
        job->total += job->series.count;
        if (job->total > MAX_TABLE_ROWS)
            fail_too_many(arena);
    }
    if (!job->sweep->dry_run)
        check_memory(arena, job, largest);
}

/* mpirun may follow Ctrl-C with a kill, so even the first row cannot wait for the end. */
static bool is_time_to_save(const Job *job)
{
    return !job->saved || job->table->count == job->total || now_in_nanoseconds() >= job->next_save;
}

static Error *save(Job *job)
{
    if (!job->sweep->output || job->party.world.rank != 0)
        return NULL;
    CollectiveTable fresh = {.count = job->table->count - job->saved};
    fresh.rows = fresh.count ? job->table->rows + job->saved : NULL;
    int64_t start = now_in_nanoseconds();
    Error *error = table_append(&fresh, job->sweep->output);
    int64_t end = now_in_nanoseconds();
    /* Each second, unless that would take over a tenth of the time. */
    job->next_save = end + MAX(1000000000, 10 * (end - start));
    job->saved += error ? 0 : fresh.count;
    return error;
}

/* The device key must hold for every row, so the target stays whatever the setting does. */
static void start_client(Arena *arena, Job *job)
{
    require(arena, job->sweep->dry_run ? client_init_compile_only(&job->client, NULL, MAX_DEVICES)
                                       : client_init(&job->client, MAX_DEVICES));
    job->client.keeps_target = true;
    Text key = {.arena = arena};
    text_printf(&key, "%s%s", job->client.target->name, job->party.over_mpi ? MPI_KEY_SUFFIX : "");
    job->device = text_string(&key);
}

static TablePoint point_at(Arena *arena, const Series *series, int64_t size)
{
    int64_t count = element_count(series, size);
    TablePoint point = {series->kind, *series->groups, series->element, 1, {count}};
    if (series->kind == COLLECTIVE_PERMUTE) {
        point.groups = permute_pairs_for(arena, (PermutePattern)series->variant,
                                         replica_groups_reach(series->groups));
    } else if (series->variant) {
        /* The operand is as near to a square as it can be. */
        int64_t block = count / point.groups.group_size, rows = (int64_t)sqrt((double)block);
        while (block % rows)
            rows--;
        point.rank = 2;
        point.dims[0] = rows * point.groups.group_size;
        point.dims[1] = block / rows;
    }
    return point;
}

static void add_point(Arena *arena, void *context)
{
    Job *job = context;
    Trial trial = {.point = point_at(arena, job->current, job->size),
                   .device_count = replica_groups_reach(job->current->groups)};
    trial.devices = replica_groups_devices(arena, &trial.point.groups);
    const char *groups = replica_groups_text(arena, &trial.point.groups);
    Timing timing;
    Error *error = trial_measure(&trial, &job->client, &job->party, job->sweep->repeats, &timing);
    if (error)
        arena_fail(arena, error_context(error, "%s of %" PRId64 " bytes over %.80s",
                                        collective_names[trial.point.kind], job->size, groups));
    require(arena, table_add_point(job->table, job->device, &trial.point, timing));
}

static void report_progress(Arena *arena, Job *job)
{
    size_t done = job->table->count;
    SpratSweepProgress progress = {done, job->total,
                                   done ? sprat_table_row(job->table, done - 1) : NULL,
                                   job->party.world.rank};
    if (job->observer && !job->observer(job->observer_context, &progress))
        arena_failf(arena, ERROR_CANCELLED, "the sweep was stopped after %zu of %zu points", done,
                    job->total);
    require(arena, party_agree(&job->party, NULL, NULL));
}

static void run_points(Arena *arena, void *context)
{
    Job *job = context;
    check_processes(arena, job);
    start_client(arena, job);
    list_series(arena, job);
    count_points(arena, job);
    require(arena, save(job));
    require(arena, party_agree(&job->party, NULL, NULL));
    job->has_started = true;
    report_progress(arena, job);
    Sizes sizes = job->sweep->sizes;
    for (job->size = sizes.start; job->size <= sizes.stop; job->size = next_size(sizes, job->size))
        for (int i = 0; i < job->series.count; i++) {
            job->current = &job->series.at[i];
            require(arena, arena_run(add_point, job));
            if (is_time_to_save(job))
                require(arena, save(job));
            report_progress(arena, job);
        }
}

SpratError *sprat_sweep_run(const SpratSweep *sweep, SpratSweepObserver observer, void *context,
                            SpratTable **out)
{
    Job job = {sweep, observer, context, .party = {{0, 1}, .over_mpi = world_is_launched()}};
    *out = NULL;
    Error *error = job.party.over_mpi ? world_join(&job.party.world) : NULL;
    if (error)
        return error;
    job.table = table_create();
    error = job.table ? arena_run(run_points, &job) : error_out_of_memory();
    if (error && job.table && job.saved < job.table->count) {
        Error *unsaved = save(&job);
        if (unsaved) {
            error_free(error);
            error = unsaved;
        }
    }
    /* The others expect one more agreement from a process that has failed on its own. */
    if (error)
        error = party_agree(&job.party, error, NULL);
    if (job.has_started)
        *out = job.table;
    else
        collective_table_free(job.table);
    return error;
}
