/* The plan of a function: which values are stored, by which loops, in what order, and where.
 *
 * `fuse` makes the steps, `schedule` orders them, and `plan_memory` gives out buffers. The tensor
 * IR does not change any more; the lowering reads it through the plan. */
#ifndef SPRAT_TENSOR_PLAN_H
#define SPRAT_TENSOR_PLAN_H

#include "format/call_site.h"
#include "tensor/ir.h"

typedef enum {
    HOME_NONE,   /* not stored: computed wherever it is read, or empty */
    HOME_SSA,    /* a kernel value for each element */
    HOME_MEMORY, /* row-major, in a buffer */
} Home;

typedef enum {
    AREA_SCRATCH,
    AREA_WORKER, /* one tile of a value, in the scratch of whichever thread runs the tile */
    AREA_ARGUMENT,
    AREA_RESULT,
} Area;

/* A block of memory that holds one value at a time. Buffers that trade places form a ring: their
 * addresses are then variables of the program, and a loop or a branch swaps them, not the data. */
typedef struct Buffer {
    Area area;
    int id;
    int64_t size;
    int64_t offset;      /* in scratch; or the place of an argument or result among the pointers */
    struct Buffer *ring; /* NULL if its address is fixed; else leads to the ring's first member */
    int birth, death;    /* on the planner's clock */
} Buffer;

typedef VEC(Buffer *) Buffers;

typedef struct {
    Buffer *a, *b;
} Swap;

/* A stored value that a step reads, however many fused operations lie between. */
typedef struct {
    Value *value;
    /* Overwriting it is safe: the step reads each element only where it writes that of its own
     * results, or only takes the buffer over. */
    bool in_place;
    /* Cut this value and the step's results into this many equal parts (or any divisor of it), and
     * each part of the results needs only the same part of this value. */
    int64_t parts;
    bool takes; /* the step, or one inside it, updates the value or passes it on */
} Read;

typedef VEC(Read) Reads;

typedef enum {
    STEP_SCALARS, /* the elements of one op's small results, one by one */
    STEP_NEST,    /* one loop nest, which stores values of one size */
    STEP_OWN,     /* an op with loops of its own, or a control */
    STEP_BAND,    /* nests that share an outer loop over tiles, so that data stays in the cache */
    STEP_YIELD,   /* the last of each sequence */
} StepKind;

typedef struct Step Step;
typedef struct Sequence Sequence;
typedef VEC(Step *) Steps;

struct Step {
    StepKind kind;
    const Op *op; /* the last of its ops */
    int position; /* of that op in its block */
    int size;     /* operations and operands fused into it */
    int64_t span; /* bytes of the largest value that it visits in full */
    int64_t
        even_parts; /* cut into this many parts or a divisor, each has the same affine indices */
    VEC(Value *) results;
    Reads reads;
    int region_count;
    Sequence **regions; /* of `op` */
    Steps members;      /* of a band */
    int64_t tiles;      /* of a band */
    double runs;        /* of a control, in one run of the program, once the cost is counted */
    Buffers moving;     /* of a control: the buffers that trade places somewhere inside it */
};

struct Sequence {
    const Block *block;
    Steps steps;
    Reads captures;         /* what it reads from outside */
    Buffer **yield_buffers; /* where each yield must be at the end; NULL for those not in memory */
    VEC(Swap) swaps;        /* and then, how those buffers trade places with the control's */
};

typedef struct {
    Home home;
    Step *step;     /* that stores it; NULL for an argument of a block */
    Buffer *buffer; /* for an SSA home, where it is put if it is read at a varying index */
    bool updated;   /* some op wants to change it in place */
} Placement;

typedef struct {
    const Function *function;
    const Signature *signature; /* of the entry; NULL for any other function */
    bool fuse_loops, forms_bands;
    Placement *placements; /* by value id */
    Sequence *body;
    Buffers buffers; /* by id */
    Buffer **result_buffers;
    int64_t scratch_size, worker_scratch_size;
} Plan;

void print_plan(Text *text, const Plan *plan);

enum { MAX_SSA_ELEMENTS = 16 };

/* The home of any stored value of this type. Whole vectors do better in memory. */
static inline Home home_for(TensorType type)
{
    if (type.count == 0)
        return HOME_NONE;
    int last = type.rank - 1;
    while (last > 0 && type.dims[last] == 1)
        last--;
    bool whole_vectors = last >= 0 && type.dims[last] % 8 == 0;
    return type.count <= MAX_SSA_ELEMENTS && !whole_vectors ? HOME_SSA : HOME_MEMORY;
}

static inline Placement *placement_of(const Plan *plan, const Value *value)
{
    return &plan->placements[value->id];
}

/* The value whose bytes `value` has, under the reshapes that are not stored. */
static inline Value *storage_of(const Plan *plan, Value *value)
{
    while (defined_by(value, OP_RESHAPE) && placement_of(plan, value)->home == HOME_NONE)
        value = value->op->operands[0];
    return value;
}

/* The operand that a result starts as, and whose memory it would take; -1 if there is none. */
static inline int updated_operand(const Op *op, int result)
{
    if (op->code == OP_CUSTOM_CALL) {
        const Signature *signature = &((const CallSite *)op->data)->signature;
        return result < signature->result_count ? signature->results[result].alias : -1;
    }
    if (op->code == OP_FOR)
        return 2 + result;
    return op->code == OP_PUT || op->code == OP_WHILE ? result : -1;
}

static inline bool is_updated_operand(const Op *op, int operand)
{
    if (op->code == OP_CUSTOM_CALL) {
        const Signature *signature = &((const CallSite *)op->data)->signature;
        return operand < signature->argument_count && signature->arguments[operand].donated;
    }
    int first = updated_operand(op, 0);
    return first >= 0 && operand >= first && operand < first + op->result_count;
}

/* The results that the caller has memory for. The entry may yield one more, for its effects. */
static inline int delivered_count(const Plan *plan)
{
    return plan->signature ? plan->signature->result_count : plan->function->body->yield_count;
}

static inline Buffer *ring_of(Buffer *buffer)
{
    while (buffer->ring && buffer->ring != buffer)
        buffer = buffer->ring = buffer->ring->ring;
    return buffer;
}

#endif
