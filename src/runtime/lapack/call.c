/* Calls a routine on each matrix of a batch. */
#include "runtime/lapack/call.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/ffi/host.h"
#include "runtime/memory.h"
#include "runtime/pool.h"

enum {
    TASK_WORK = 200000,         /* multiplications that are worth waking a thread for */
    SELF_THREADED_SIZE = 10000, /* elements, from which OpenBLAS shares out a matrix by itself */
};

/* Memory for the routine to work in, with a slice for each worker. */
struct LapackWorkspace {
    int workers;
    _Alignas(BLOCK_ALIGNMENT) char bytes[];
};

/* Fortran takes each argument by address, and after them all the length of each string. Every one
 * is a word, and the caller clears the stack, so one type of function serves all the routines. */
typedef uintptr_t Word;
typedef void (*FortranFunction)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                                Word, Word, Word, Word, Word);

/* `memory` has the address of each buffer and workspace. */
static void call_fortran(const LapackCall *call, char *const *memory, const int32_t *sizes)
{
    static const float single_one[2] = {1, 0};
    static const double double_one[2] = {1, 0};
    Word w[MAX_FORTRAN_ARGUMENTS];
    int count = 0;
    for (const uint8_t *slot = call->routine->arguments; *slot; slot++) {
        if ((*slot == REAL_WORK || *slot == REAL_WORK_SIZE) && call->element == call->real_element)
            continue;
        if (*slot == ONE)
            w[count++] = call->real_element == ELEMENT_F32 ? (Word)single_one : (Word)double_one;
        else if (slot_is_letter(*slot))
            w[count++] = (Word)&call->letters[*slot];
        else
            w[count++] = slot_is_size(*slot) ? (Word)&sizes[*slot] : (Word)memory[*slot];
    }
    while (count < MAX_FORTRAN_ARGUMENTS)
        w[count++] = 1;
    ((FortranFunction)call->function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9],
                                      w[10], w[11], w[12], w[13], w[14], w[15]);
}

static double read_real(const LapackCall *call, const void *reals, int64_t index)
{
    return call->real_element == ELEMENT_F32 ? ((const float *)reals)[index]
                                             : ((const double *)reals)[index];
}

/* ---- Workspaces ---- */

/* Given a size of -1, a routine only writes the size that it wants at the start of WORK. */
static double query_work_size(const LapackCall *call)
{
    char *memory[SLOT_COUNT];
    _Alignas(double) char answers[SLOT_COUNT][2 * sizeof(double)] = {{0}};
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        memory[slot] = answers[slot];
    int32_t sizes[SLOT_COUNT];
    memcpy(sizes, call->sizes, sizeof sizes);
    sizes[WORK_SIZE] = -1;
    call_fortran(call, memory, sizes);
    double size = read_real(call, memory[WORK], 0);
    return size + size * FLT_EPSILON; /* a float may have rounded it down */
}

static void set_workspace(LapackCall *call, LapackSlot slot, LapackSlot size, int64_t count,
                          ElementType element)
{
    call->sizes[size] = (int32_t)MIN(count, INT32_MAX);
    call->bytes[slot] = (size_t)round_up(count * element_bytes(element), BLOCK_ALIGNMENT);
}

void lapack_plan_workspaces(LapackCall *call)
{
    const uint8_t *arguments = call->routine->arguments;
    if (!call->bytes[MATRIX] || !slots_contain(arguments, WORK))
        return;
    /* These two meet the documented needs of both heevd and gesdd, which cannot be asked. */
    int64_t rank = call->sizes[RANK], longer = MAX(call->sizes[ROWS], call->sizes[COLUMNS]);
    int64_t reals = lapack_wants_vectors(call) ? MAX(5 * rank + 7, 2 * (longer + rank) + 1) : 7;
    if (slots_contain(arguments, REAL_WORK) && call->element != call->real_element)
        set_workspace(call, REAL_WORK, REAL_WORK_SIZE, rank * reals, call->real_element);
    if (slots_contain(arguments, INTEGER_WORK))
        set_workspace(call, INTEGER_WORK, INTEGER_WORK_SIZE, 8 * rank + 3, ELEMENT_I32);
    /* For a very wide QR the routine's answer overflows, but a workspace of one row is enough
     * there. */
    int64_t wanted = (int64_t)MIN(query_work_size(call), INT32_MAX);
    set_workspace(call, WORK, WORK_SIZE, MAX(wanted, call->sizes[COLUMNS]), call->element);
}

static size_t slice_size(const LapackCall *call)
{
    return call->bytes[WORK] + call->bytes[REAL_WORK] + call->bytes[INTEGER_WORK];
}

/* Each run leaves its workspace for the next. */
static Error *take_workspace(LapackCall *call, int workers, LapackWorkspace **out)
{
    *out = atomic_exchange(&call->spare, NULL);
    if (*out && (*out)->workers >= workers)
        return NULL;
    memory_free(*out);
    void *memory = NULL;
    Error *error =
        memory_allocate(sizeof(LapackWorkspace) + (size_t)workers * slice_size(call), &memory);
    if (error)
        return error;
    *out = memory;
    (*out)->workers = workers;
    return NULL;
}

void lapack_call_free(void *object)
{
    LapackCall *call = object;
    memory_free(call->spare);
    free(call);
}

/* ---- The batch ---- */

/* Whether all that the routine would read of the matrix is finite. */
static bool is_finite(const LapackCall *call, const void *matrix)
{
    int64_t rows = call->sizes[ROWS], parts = call->element == call->real_element ? 1 : 2;
    for (int64_t column = 0; column < call->sizes[COLUMNS]; column++) {
        int64_t first = call->letters[UPLO] == 'L' ? column : 0;
        int64_t end = call->letters[UPLO] == 'U' ? column + 1 : rows;
        for (int64_t i = first * parts; i < end * parts; i++)
            if (!isfinite(read_real(call, matrix, column * rows * parts + i)))
                return false;
    }
    return true;
}

static void call_on_matrix(const LapackCall *call, char *const *memory)
{
    const LapackRoutine *routine = call->routine;
    int32_t *info = (int32_t *)memory[INFO];
    *info = 0;
    if (!call->bytes[MATRIX])
        return;
    if (memory[MATRIX] != memory[INPUT])
        memcpy(memory[MATRIX], memory[INPUT], call->bytes[MATRIX]);
    if (!routine->largest_rank || is_finite(call, memory[MATRIX])) {
        call_fortran(call, memory, call->sizes);
        return;
    }
    /* Given a NaN or an infinity, an iterative routine may print, exit or never end. So it is not
     * called, and its results are filled with ones in every bit, which is a NaN. */
    for (const uint8_t *slot = routine->results; *slot; slot++)
        memset(memory[*slot], 0xff, call->bytes[*slot]);
    *info = -4; /* as gesdd reports a NaN: its fourth argument is at fault, and so is syevd's */
}

typedef struct {
    const LapackCall *call;
    char *buffers[INFO + 1];
    LapackWorkspace *workspace;
} BatchedCall;

static int32_t call_on_range(void *context, int64_t begin, int64_t end, int worker)
{
    const BatchedCall *batch = context;
    const LapackCall *call = batch->call;
    int32_t unused_info;
    char *memory[SLOT_COUNT] = {[INFO] = (char *)&unused_info};
    memory[WORK] = batch->workspace->bytes + (size_t)worker * slice_size(call);
    memory[REAL_WORK] = memory[WORK] + call->bytes[WORK];
    memory[INTEGER_WORK] = memory[REAL_WORK] + call->bytes[REAL_WORK];
    for (int64_t i = begin; i < end; i++) {
        for (LapackSlot slot = INPUT; slot <= INFO; slot++)
            if (batch->buffers[slot])
                memory[slot] = batch->buffers[slot] + (size_t)i * call->bytes[slot];
        call_on_matrix(call, memory);
    }
    return 0;
}

static ParallelLoop loop_over(BatchedCall *batch, int threads)
{
    const LapackCall *call = batch->call;
    int64_t size = (int64_t)call->sizes[ROWS] * call->sizes[COLUMNS];
    ParallelLoop loop = {call_on_range, batch, .grid = call->batch, .grain = 1, .threads = 1};
    if (size < SELF_THREADED_SIZE) {
        loop.grain = ceil_div(TASK_WORK, size * call->sizes[RANK] + 1);
        loop.threads = (int)MIN(threads, ceil_div(loop.grid, loop.grain));
    }
    return loop;
}

FfiError *lapack_execute(FfiCallFrame *frame)
{
    LapackCall *call = frame->context->instance->object;
    if (!call->batch || (!call->bytes[MATRIX] && !call->bytes[INFO]))
        return NULL;
    BatchedCall batch = {.call = call};
    for (int i = 0; i < frame->operands.count; i++)
        batch.buffers[call->routine->operands[i]] = frame->operands.buffers[i]->data;
    for (int i = 0; i < frame->results.count; i++)
        batch.buffers[call->routine->results[i]] = frame->results.buffers[i]->data;

    ParallelLoop loop = loop_over(&batch, frame->context->run->threads);
    Error *error = take_workspace(call, loop.threads, &batch.workspace);
    if (error)
        return error;
    pool_run(&loop);
    memory_free(atomic_exchange(&call->spare, batch.workspace));
    return NULL;
}
