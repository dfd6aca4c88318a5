/* Times a trial. Starting a run costs far more than a small collective. So this times a run that
 * goes round its loop once, and runs that go round many times, and takes the difference. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "runtime/gpu/mirror.h"
#include "runtime/memory.h"
#include "tables/sweep/sweep.h"

enum { LEAST_RUN_NANOSECONDS = 400000, MOST_TRIPS = 1 << 22 };

typedef struct {
    int64_t value, code;
} Vote;

Error *processes_agree(SweepProcesses *processes, Error *error, int64_t *value)
{
    if (!processes->over_mpi || processes->has_failed)
        return error;
    Vote *votes = calloc((size_t)processes->world.size, sizeof *votes);
    Vote own = {value ? *value : 0, error ? error->code : 0};
    Error *others = votes ? world_gather(&own, sizeof own, votes) : error_out_of_memory();
    for (int rank = 0; votes && !others && rank < processes->world.size; rank++) {
        if (value)
            *value = MAX(*value, votes[rank].value);
        if (votes[rank].code)
            others = errorf((ErrorCode)votes[rank].code, "process %d %s", rank,
                            votes[rank].code == ERROR_CANCELLED ? "stopped the sweep" : "failed");
    }
    free(votes);
    processes->has_failed = error || others;
    return error_first(error, others);
}

/* A loaded trial, with the memory of the devices in this process. */
typedef struct {
    const Trial *trial;
    SweepProcesses *processes;
    LoadedProgram *program;
    int first, count;
    void *(*addresses)[TRIAL_ADDRESSES];
    Mirror *mirrors; /* on GPUs, the copies of those arrays */
    void ***lists;   /* what a run is given */
    int *ranks;
    int32_t trips;
    bool never;
} Bench;

static Error *equip_device(Bench *bench, int index)
{
    const Trial *trial = bench->trial;
    size_t width = element_bytes(trial->point.element);
    void **addresses = bench->lists[index] = bench->addresses[index];
    Error *error = memory_allocate(trial_operand_count(trial) * width, &addresses[TRIAL_OPERAND]);
    if (!error)
        error = memory_allocate(trial_result_count(trial) * width, &addresses[TRIAL_RESULT]);
    if (error)
        return error;
    addresses[TRIAL_TRIPS] = &bench->trips;
    addresses[TRIAL_FALSE] = &bench->never;
    addresses[TRIAL_KEPT] = addresses[TRIAL_OPERAND];
    trial_fill(trial, bench->first + index, addresses[TRIAL_OPERAND]);
    memset(addresses[TRIAL_RESULT], 0xff, trial_result_count(trial) * width);
    return NULL;
}

static Placement placement_of(const Bench *bench)
{
    return (Placement){.processes = bench->processes->over_mpi ? bench->ranks : NULL};
}

static Error *move_to_accelerators(Bench *bench)
{
    Placement placement = placement_of(bench);
    bench->mirrors = calloc((size_t)bench->count + 1, sizeof *bench->mirrors);
    if (!bench->mirrors)
        return error_out_of_memory();
    Error *error = NULL;
    for (int i = 0, device = -1; !error && i < bench->count; i++) {
        Mirror *mirror = &bench->mirrors[i];
        *mirror = (Mirror){&bench->program->parts->signature, .originals = bench->addresses[i]};
        error = next_gpu(bench->program, &placement, &device, &mirror->callee);
        if (!error)
            error = mirror_open(mirror);
        bench->lists[i] = mirror->copies;
    }
    return error;
}

/* Under MPI, device i is process i. */
static Error *equip(Bench *bench)
{
    int devices = bench->trial->device_count;
    bench->addresses = calloc((size_t)devices, sizeof *bench->addresses);
    bench->lists = calloc((size_t)devices, sizeof *bench->lists);
    bench->ranks = calloc((size_t)devices, sizeof *bench->ranks);
    if (!bench->addresses || !bench->lists || !bench->ranks)
        return error_out_of_memory();
    for (int device = 0; device < devices; device++)
        bench->ranks[device] = device;
    bench->first = bench->processes->world.rank;
    bench->count = bench->processes->over_mpi ? bench->first < devices : devices;
    Error *error = NULL;
    for (int i = 0; !error && i < bench->count; i++)
        error = equip_device(bench, i);
    return error || !bench->program->gpu_code ? error : move_to_accelerators(bench);
}

static void dismantle(const Bench *bench)
{
    for (int i = 0; i < bench->count; i++) {
        if (bench->mirrors)
            mirror_close(&bench->mirrors[i]);
        memory_free(bench->addresses[i][TRIAL_OPERAND]);
        memory_free(bench->addresses[i][TRIAL_RESULT]);
    }
    free(bench->addresses);
    free(bench->mirrors);
    free(bench->lists);
    free(bench->ranks);
    program_unload(bench->program);
}

static Error *send_trips(Bench *bench)
{
    Error *error = NULL;
    for (int i = 0; bench->mirrors && !error && i < bench->count; i++)
        error = gpu_copy((MemoryAddress){bench->mirrors[i].callee, bench->lists[i][TRIAL_TRIPS]},
                         (MemoryAddress){NULL, &bench->trips}, sizeof bench->trips);
    return error;
}

/* Times one run, as the slowest process saw it. Agreeing on that time also makes the processes
 * start the next run together. */
static Error *time_run(Bench *bench, int64_t *nanoseconds)
{
    Placement placement = placement_of(bench);
    Error *error = send_trips(bench);
    int64_t start = now_in_nanoseconds();
    if (error)
        error = placement_fail(bench->program, &placement, bench->count, error);
    else if (bench->count)
        error = program_call_devices(bench->program, &placement, (void *const *const *)bench->lists,
                                     &(RunOptions){0});
    *nanoseconds = MAX(now_in_nanoseconds() - start, 1);
    return processes_agree(bench->processes, error, nanoseconds);
}

static Error *time_best_run(Bench *bench, int runs, int64_t *best)
{
    Error *error = NULL;
    *best = INT64_MAX;
    for (int64_t time = 0; !error && runs--; *best = MIN(*best, time))
        error = time_run(bench, &time);
    return error;
}

static void lengthen(Bench *bench, double time, double wanted)
{
    enum { FASTEST_GROWTH = 32 };
    double growth = fmin(1.2 * wanted / time, FASTEST_GROWTH);
    bench->trips = (int32_t)fmin(ceil(bench->trips * growth), MOST_TRIPS);
}

/* Finds enough trips to dwarf the fixed cost. These runs are also the warm-up. */
static Error *calibrate(Bench *bench, int64_t *one_trip)
{
    bench->trips = 1;
    Error *error = time_best_run(bench, 4, one_trip);
    double wanted = fmax(LEAST_RUN_NANOSECONDS, 2.5 * (double)*one_trip);
    for (int64_t time = *one_trip; !error && (double)time < wanted && bench->trips < MOST_TRIPS;) {
        lengthen(bench, (double)time, wanted);
        error = time_best_run(bench, 2, &time);
    }
    return error;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static double quantile(const int64_t *sorted, int count, double share)
{
    double place = share * (count - 1), beyond = place - floor(place);
    return (double)sorted[(int)place] * (1 - beyond) + (double)sorted[(int)ceil(place)] * beyond;
}

/* Times the repeats, and sorts the times. If the runs are too short, noise has misled the
 * calibration, so it lengthens them and tries again. */
static Error *time_repeats(Bench *bench, int repeats, int64_t *times)
{
    for (int attempts = 3;;) {
        for (int i = 0; i < repeats; i++) {
            Error *error = time_run(bench, &times[i]);
            if (error)
                return error;
        }
        qsort(times, repeats, sizeof *times, compare_times);
        double median = quantile(times, repeats, 0.5);
        if (2 * median >= LEAST_RUN_NANOSECONDS || bench->trips == MOST_TRIPS || --attempts == 0)
            return NULL;
        lengthen(bench, median, LEAST_RUN_NANOSECONDS);
    }
}

static Timing summarize(const int64_t *times, int repeats, int trips, int64_t one_trip)
{
    double median = quantile(times, repeats, 0.5);
    /* After calibration, a run of one trip takes less than half as long as these. If it does not,
     * its time was disturbed, and is not subtracted. */
    double each =
        (double)one_trip < median / 2 ? (median - (double)one_trip) / (trips - 1) : median / trips;
    double range = (quantile(times, repeats, 0.75) - quantile(times, repeats, 0.25)) / trips;
    return (Timing){fmax(round(each * 1e3), 1) / 1e12, round(range / each * 1e4) / 1e4, repeats};
}

static Error *run_trial(Bench *bench, int repeats, Timing *out)
{
    int64_t one_trip = 0, times[MOST_REPEATS] = {0};
    Error *error = calibrate(bench, &one_trip);
    if (!error)
        error = time_repeats(bench, repeats, times);
    for (int i = 0; bench->mirrors && !error && i < bench->count; i++)
        error = mirror_return_results(&bench->mirrors[i]);
    for (int i = 0; !error && i < bench->count; i++)
        error = trial_check(bench->trial, bench->first + i, bench->addresses[i][TRIAL_RESULT]);
    error = processes_agree(bench->processes, error, NULL);
    if (!error)
        *out = summarize(times, repeats, bench->trips, one_trip);
    return error;
}

Error *trial_measure(const Trial *trial, const Client *client, SweepProcesses *processes,
                     int repeats, Timing *out)
{
    Bench bench = {.trial = trial, .processes = processes};
    Program program = {.build = trial_build, .build_context = trial};
    Settings settings = settings_snapshot();
    Executable *executable = NULL;
    Error *error = client_compile(client, &program, &settings, &executable);
    settings_release(&settings);
    if (!error && !client->compiles_only)
        error = client_load(client, executable, &bench.program);
    if (!error && bench.program)
        error = equip(&bench);
    error = processes_agree(processes, error, NULL);
    *out = (Timing){0};
    if (!error && bench.program)
        error = run_trial(&bench, repeats, out);
    dismantle(&bench);
    executable_release(executable);
    return error;
}
