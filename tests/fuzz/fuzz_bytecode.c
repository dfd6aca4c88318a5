/* Fuzzes MLIR bytecode through the whole compiler, with each stage verified, and runs the code.
 *
 * Sprat skips the name of an artifact's producer, so its first bytes choose how to compile. */
#include "base/numbers.h"
#include "compiler/compiler.h"
#include "fuzz.h"
#include "guarded_run.h"
#include "mutate.h"
#include "reader/bytecode/bytecode.h"
#include "reader/translate/functions.h"
#include "runtime/machine.h"

enum { PRODUCER_START = 5 };
enum { CHOICE_TARGET, CHOICE_FLAGS, CHOICE_SYMBOLIC_SIZE, CHOICE_COUNT };

/* It is 0 in an artifact as StableHLO wrote it. */
static int choice(Bytes artifact, int which)
{
    return artifact.at[PRODUCER_START + which] ^ "StableHLO"[which];
}

static CompileOptions chosen_options(Bytes artifact)
{
    static const char *const targets[] = {"x86-64-v3", "x86-64-v4", "opencl", "aarch64"};
    int off = choice(artifact, CHOICE_FLAGS);
    CompileOptions options = {.target = &c_target_id,
                              .flush_denormals = !(off & 1),
                              .fuse_multiply_add = !(off & 2),
                              .fuse_loops = !(off & 4),
                              .vectorize = !(off & 8),
                              .verifies = true};
    int target = choice(artifact, CHOICE_TARGET) % (COUNT_OF(targets) + 1);
    if (target < COUNT_OF(targets))
        require(target_find(targets[target], &options.target));
    return options;
}

static void give_sizes(MlirModule *mlir, Program *program)
{
    Arena *arena = mlir->arena;
    FunctionTable functions = list_functions(mlir);
    FunctionType type = function_type(mlir, function_named(&functions, "main")->written);
    Port *ports = NEW_ARRAY(arena, Port, type.argument_count);
    for (int i = 0; i < type.argument_count; i++) {
        TensorType declared = type.arguments[i];
        int64_t *dims = arena_copy(arena, declared.dims, declared.rank, sizeof *dims);
        for (int d = 0; d < declared.rank; d++)
            if (dims[d] == SYMBOLIC)
                dims[d] = choice(program->artifact, CHOICE_SYMBOLIC_SIZE) ^ 6;
        ports[i] = (Port){declared.element, declared.rank, .dims = dims};
    }
    program->arguments = ports;
    program->argument_count = type.argument_count;
}

static Bytes own_artifact;

/* The program stands in for the answers of its own partition rules. */
static Error *answer_rule(RuleKind kind, const CallSite *site, int device_count, void **artifact,
                          size_t *size)
{
    (void)kind, (void)site, (void)device_count;
    *size = own_artifact.size;
    *artifact = malloc(*size);
    CHECK(*artifact);
    memcpy(*artifact, own_artifact.at, *size);
    return NULL;
}

static void compile_and_run(Arena *arena, void *context)
{
    Program *program = context;
    own_artifact = program->artifact;
    program->ask_rule = answer_rule;
    MlirModule *mlir = decode_bytecode(arena, program->artifact);
    if (mlir->has_symbolic_shapes)
        give_sizes(mlir, program);
    CompileOptions options = chosen_options(program->artifact);
    Executable *executable = NULL;
    CSource source = {0};
    Error *error = options.target == &c_target_id
                       ? compile_to_c(program, &options, "model", &source)
                       : compile(program, &options, &executable);
    c_source_free(source);
    if (error)
        arena_fail(arena, error);
    if (!executable)
        return;

    const ExecutableParts *parts = executable_parts(executable);
    uint8_t *kept = arena_uninitialized(arena, source_size(&parts->source));
    source_restore(&parts->source, parts->constants, kept);
    CHECK(bytes_equal((Bytes){kept, source_size(&parts->source)}, program->artifact));
    if (!target_is_gpu(options.target) && !(parts->features & ~machine_features()))
        run_guarded(parts);
    executable_release(executable);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= PRODUCER_START + CHOICE_COUNT)
        note_outcome(arena_run(compile_and_run, &(Program){.artifact = {data, size}}));
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    return mutate_artifact(data, size, room, seed, (Bytes){data + PRODUCER_START, CHOICE_COUNT});
}
