/* The state that the parts of the lowering share, and what each offers the others. */
#ifndef SPRAT_LOWER_LOWERING_H
#define SPRAT_LOWER_LOWERING_H

#include "lower/index.h"
#include "lower/lower.h"
#include "lower/scalar.h"

/* Where an array starts. The offset ends up in the displacement of each access. */
typedef struct {
    KValue base;
    int64_t offset;
    KValue snapshot; /* 0 while it is being written */
} Place;

/* What a tensor value has become. */
typedef struct {
    KValue *scalars; /* an SSA home */
    int depth;       /* of the block in which those were made */
    KValue snapshot; /* since it has been in its buffer; 0 if an SSA home is not there */
    const int64_t *piece_starts; /* of a concatenation, along its dimension */
    /* The element that was last computed. One is enough: fuse lets a computed value into a step
     * only if it is read at one index for each point of the loops. */
    int epoch;
    Index index;
    KValue element;
    AxisSet axes; /* in place of the element, while probing */
} Binding;

typedef struct {
    int kernel_function;
    int64_t scratch_size;
} Callee;

typedef struct {
    PooledConstants pooled;
    int64_t size;
    int *slots; /* a hash table of `pooled` */
    size_t slot_count;
} ConstantPool;

typedef struct Probe Probe;
typedef struct Space Space;
typedef struct Sweep Sweep;
typedef struct Schedules Schedules;

typedef struct {
    Arena *arena;
    KBuilder *k;
    const Target *target;
    Indexer *x;
    bool vectorize;
    const Schedules *schedules;
    Callee *callees; /* by index in the module */
    ConstantPool constants;
    CallSites call_sites;
    int64_t worker_scratch_size;

    /* The function being lowered. */
    const Plan *plan;
    Binding *bindings; /* by value id */
    KValue *addresses; /* by buffer id, for the buffers in a ring */
    KValue buffers, scratch, entry_snapshot;
    KValue *ports; /* in source, in place of `buffers` */
    int entry_depth;
    int64_t scratch_top, scratch_size; /* temporaries lie above the planned buffers */

    const Step *step;
    int epoch, epochs; /* remembered elements hold for one step, or one probe */
    Index tile;        /* of the band that is open */
    int64_t tiles;     /* 1 outside bands */
} Lowering;

static inline Binding *binding_of(const Lowering *l, const Value *value)
{
    return &l->bindings[value->id];
}

/* ---- constant_pool.c ---- */

/* Returns the offset of the bytes among the constants. */
int64_t pool_constant(Arena *arena, ConstantPool *pool, Bytes bytes);
Bytes pool_contents(Arena *arena, const ConstantPool *pool);

/* ---- memory.c ---- */

Place buffer_place(Lowering *l, const Buffer *buffer);
/* The memory that the caller gave for an argument or a result, by its place among them. */
Place port_place(Lowering *l, int64_t port);
/* Scratch that lasts until the end of the step. */
Place temporary(Lowering *l, int64_t bytes);
/* Where the elements of a stored value or a constant can be read; an SSA home is put in memory. */
Place place_of(Lowering *l, Value *value);
KValue place_address(Lowering *l, Place place);

KValue load_at(Lowering *l, Place place, ElementType type, Index index);
void store_at(Lowering *l, Place place, ElementType type, Index index, KValue element);
KValue load_stored(Lowering *l, Value *value, Index index);
void store_result(Lowering *l, const Value *value, Index index, KValue element);

/* For ops that write their results in memory, whatever their home. */
Place begin_result(Lowering *l, const Value *value);
void end_result(Lowering *l, const Value *value, Place place);

/* Says that a value now exists: as `scalars`, which are kept, or else in its buffer. */
void bind(Lowering *l, const Value *value, KValue *scalars);

/* ---- movement.c ---- */

/* An element of an operand, which is the result's where `truth` holds and no later source does. */
typedef struct {
    Value *value;
    Index index;
    Truth truth;
} Source;

typedef VEC(Source) Sources;

bool moves_elements(const Op *op);
/* `starts` is the sum that a take adds to its index. */
Sources find_sources(Lowering *l, const Op *op, Index index, Index starts);
/* The index of a view, take or put, but for its starts. */
Index strided_index(Lowering *l, const Op *op, TensorType shape, Index index);
Index iota_index(Lowering *l, const Op *op, Index index);

/* ---- element.c ---- */

KValue element(Lowering *l, Value *value, Index index);
/* Whether the current step reads `value` from its home, and does not compute it. */
bool is_stored(const Lowering *l, const Value *value);
void read_scalars(Lowering *l, Value *value, KValue *scalars);
void copy_scalars(Lowering *l, Value *value, Place to);
/* The sum of the starts of a take or put. With `inside`, they are tested rather than clamped. */
Index start_offset(Lowering *l, const Op *op, Index index, KValue *inside);
/* Operand `i` of an op whose operands are scalars or of one shape. */
static inline Index operand_index(const Op *op, int i, Index index)
{
    return op->operands[i]->type.rank == 0 ? index_constant(0) : index;
}

/* ---- steps.c, call.c and control.c ---- */

/* All steps but the yield, whose reads are then open to `element`. */
void lower_steps(Lowering *l, const Sequence *sequence);
/* A region from scalars to scalars. A simple one takes vectors too, and may run on any thread. */
void apply_region(Lowering *l, const Sequence *region, const KValue *arguments, KValue *yields);
bool is_simple_region(const Sequence *region);
/* Copies a value to a buffer, unless it is there already. */
void move_to_buffer(Lowering *l, Value *value, const Buffer *buffer);
/* The same for a result that starts as `value`, at the place that `begin_result` gave. */
void move_to_result(Lowering *l, Value *value, const Value *result, Place place);
/* The current addresses of the buffers that trade places inside a step. */
KValue *moving_addresses(Lowering *l, const Step *step);
void set_moving_addresses(Lowering *l, const Step *step, const KValue *addresses);
void lower_call(Lowering *l, const Step *step);
void lower_custom_call(Lowering *l, const Step *step);
void lower_control(Lowering *l, const Step *step);

/* ---- loops/ ---- */

void lower_nest(Lowering *l, const Step *step);
void lower_copy(Lowering *l, Value *value, Place to);
void lower_copy_memory(Lowering *l, TensorType type, Place from, Place to);
/* The results of a fold or reduce at one index. */
void lower_reduction(Lowering *l, const Op *op, Index index, KValue *results);
void lower_put(Lowering *l, const Step *step);
void lower_scan(Lowering *l, const Step *step);

/* ---- cpu/ and device/ ---- */

typedef void (*StepLowering)(Lowering *l, const Step *step);

/* What each kind of machine does in its own way. The last three may be NULL. */
struct Schedules {
    /* Emits a piece of a sweep whose positions may go in any order, unless the probe is serial. */
    void (*independent)(Lowering *l, const Sweep *sweep, Space *space, const Probe *probe);
    StepLowering matmul, sort, order, band;
    /* Lowers a nest or scalars and returns true, if it has a better way for that fold. */
    bool (*fold)(Lowering *l, const Step *step);
    /* Combines an update into an element that other positions may be updating. */
    void (*update_atomically)(Lowering *l, const Sequence *region, Place place, ElementType type,
                              Index index, KValue update);
};

extern const Schedules cpu_schedules, vectorized_c_schedules, device_schedules;

/* ---- combine.c ---- */

/* What an accumulator starts as, if `initial` is combined elsewhere. */
KValue neutral_element(Lowering *l, Combiner combiner, ElementType type, KValue initial);
/* Folds `inputs` into `totals`. `types` are those of the totals. */
void combine(Lowering *l, Combiner combiner, const ElementType *types, KValue *totals,
             const KValue *inputs);

#endif
