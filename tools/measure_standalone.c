/* Measures what Sprat costs a C program. `make standalone` runs it on the example.
 *
 *   measure_standalone EXECUTABLE [COMMAND...]
 *
 * It counts the allocations of runs. Given a command that prints a result, it also times that from
 * its start to its first output, and times later runs beside the bare generated code. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/memory.h"
#include "runtime/program.h"
#include "sprat.h"

enum { COUNTED_RUNS = 20, ROUNDS = 101, RUNS_IN_ROUND = 1000, MOST_PORTS = 256 };

/* ---- The allocator, counted. The runtime is linked in with --wrap for each of these. ---- */

static atomic_int allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses the names. */
#define COUNTED(name, parameters, arguments) \
    void *__real_##name parameters;          \
    void *__wrap_##name parameters;          \
    void *__wrap_##name parameters           \
    {                                        \
        allocations++;                       \
        return __real_##name arguments;      \
    }
COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *old, size_t size), (old, size))
COUNTED(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNTED(mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
        (at, size, access, flags, file, offset))
/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- Measurements ---- */

typedef struct {
    SpratLoadedExecutable *loaded;
    LoadedProgram *program; /* the same code, to enter directly */
    int argument_count, result_count;
    SpratArray arrays[MOST_PORTS];
    void *addresses[MOST_PORTS];
} Model;

static void require(bool condition, const char *fault)
{
    if (!condition) {
        fprintf(stderr, "measure_standalone: %s\n", fault);
        exit(EXIT_FAILURE);
    }
}

static void check(SpratError *error)
{
    require(!error, error ? sprat_error_message(error) : "");
}

/* The arguments are zeros. */
static void load(const char *path, Model *model)
{
    SpratExecutable *executable = NULL;
    check(sprat_executable_read(path, &executable));
    check(sprat_load(executable, NULL, &model->loaded));
    check(program_load(executable, &model->program));
    sprat_executable_free(executable);
    const SpratDescription *about = sprat_loaded_description(model->loaded);
    int arguments = model->argument_count = about->argument_count;
    model->result_count = about->result_count;
    require(arguments + model->result_count <= MOST_PORTS, "the model has too many arrays");
    for (int i = 0; i < arguments + model->result_count; i++) {
        SpratArray *array = &model->arrays[i];
        *array = (i < arguments ? about->arguments[i] : about->results[i - arguments])->array;
        model->addresses[i] = array->data = calloc(array->size + 1, 1);
    }
}

static void run(const Model *model, int times)
{
    for (int i = 0; i < times; i++)
        check(sprat_run(model->loaded, model->arrays, model->argument_count,
                        model->arrays + model->argument_count, model->result_count));
}

static int compare(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double median(double *samples)
{
    qsort(samples, ROUNDS, sizeof *samples, compare);
    return samples[ROUNDS / 2];
}

static void count_allocations(const Model *model)
{
    allocations = 0;
    run(model, 1);
    printf("allocations in the first run: %d\n", atomic_exchange(&allocations, 0));
    run(model, COUNTED_RUNS);
    printf("allocations in %d later runs: %d\n", COUNTED_RUNS, (int)allocations);
}

/* The two take turns, so that a change in the machine's speed falls on both. */
static void time_runs(const Model *model)
{
    const LoadedProgram *program = model->program;
    RunContext context = {.constants = program->parts->constants.at};
    void *scratch = NULL;
    check(memory_allocate(program->parts->scratch_size, &scratch));
    check(memory_allocate(program->parts->worker_scratch_size, &context.worker_scratch));
    double bare[ROUNDS], added[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = now_in_nanoseconds();
        for (int i = 0; i < RUNS_IN_ROUND; i++)
            program->entry(&context, model->addresses, scratch);
        int64_t middle = now_in_nanoseconds();
        run(model, RUNS_IN_ROUND);
        bare[round] = (double)(middle - start) / RUNS_IN_ROUND;
        added[round] = (double)(now_in_nanoseconds() - middle) / RUNS_IN_ROUND - bare[round];
    }
    printf("the bare generated code: %.0f ns\n", median(bare));
    printf("sprat_run adds: %.0f ns\n", median(added));
    memory_free(context.worker_scratch);
    memory_free(scratch);
}

static double time_to_first_output(char **command)
{
    int ends[2], status = 0;
    require(pipe2(ends, O_CLOEXEC) == 0, "cannot make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);

    pid_t child = 0;
    char output[BUFSIZ];
    int64_t start = now_in_nanoseconds();
    require(posix_spawnp(&child, *command, &actions, NULL, command, environ) == 0,
            "cannot start the command");
    close(ends[1]);
    require(read(ends[0], output, sizeof output) > 0, "the command printed nothing");
    int64_t time = now_in_nanoseconds() - start;

    while (read(ends[0], output, sizeof output) > 0)
        continue;
    close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    require(waitpid(child, &status, 0) == child && status == 0, "the command failed");
    return (double)time;
}

int main(int argc, char **argv)
{
    require(argc > 1, "usage: measure_standalone EXECUTABLE [COMMAND...]");
    if (argc > 2) {
        double times[ROUNDS];
        for (int round = 0; round < ROUNDS; round++)
            times[round] = time_to_first_output(argv + 2);
        printf("from process start to the first result: %.2f ms\n", median(times) / 1e6);
    }
    static Model model;
    SpratCanceller *canceller = NULL; /* the dearer case */
    check(sprat_canceller_create(&canceller));
    sprat_set_canceller(canceller);
    load(argv[1], &model);
    count_allocations(&model);
    /* Code that has imports or donated arguments cannot do without the runtime. */
    const SpratDescription *about = sprat_loaded_description(model.loaded);
    if (argc > 2 && !model.program->parts->import_count && !about->aliased_bytes)
        time_runs(&model);
    return EXIT_SUCCESS;
}
