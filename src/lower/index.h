/* Indices: affine forms over variables with known ranges.
 *
 * The tensor IR names an element by its flat, row-major index. A view takes that index apart by
 * division and puts it together with other strides. Done at run time, that would cost a division
 * for every element and rule out vector loads. So an index is kept as a sum of terms, and the
 * ranges of the variables usually let the division be done on the sum itself. To transpose
 * f32[4,8]:
 *
 *     result index     4*i + j        with 0 <= i < 8 and 0 <= j < 4
 *     divided by 4     i, and j left  since j cannot reach 4
 *     operand index    8*j + i
 *
 * Where the ranges do not settle a division or a test, it is computed at run time, and its result
 * becomes a new variable. While a loop nest is being probed (loops/loop_nest.h), the nest is asked
 * instead to split its loops so that they do. One loop over 0 <= n < 32 thus becomes the two above.
 *
 * Invariants: the terms are sorted by variable, none has a coefficient of 0, and each variable lies
 * within its range wherever the result matters. An Index is a value, and is never changed. */
#ifndef SPRAT_LOWER_INDEX_H
#define SPRAT_LOWER_INDEX_H

#include "kernel/builder.h"
#include "tensor/ir.h"

/* A variable is a kernel value, or one of these. VARIABLE_ROW is always 0. Its range is that of the
 * other rows of a tile (loops/loop_nest.h), so an access can tell what those will read. */
enum { VARIABLE_LANE = -1, VARIABLE_ROW = -2, VARIABLE_FIRST_AXIS = -3, MAX_AXES = 64 };
enum { MAX_LANES = K_MAX_LANES };
enum { VARIABLE_FIRST_UNKNOWN = VARIABLE_FIRST_AXIS - MAX_AXES };

/* A set of the axes being probed. */
typedef uint64_t AxisSet;

typedef struct {
    int32_t variable;
    int64_t coefficient;
    int64_t low, high;
    AxisSet axes; /* while probing: those along which the variable changes */
} Term;

/* The terms are in order of variable, and never change. */
typedef struct {
    int64_t constant;
    int count;
    const Term *terms;
} Index;

/* How a loop would have to change for an index to stay affine. */
typedef struct {
    enum { SPLIT_NONE, SPLIT_RANGE, SPLIT_FACTOR } kind;
    int axis;
    int64_t at; /* where the second range starts, or the extent of the new inner loop */
} Split;

typedef struct {
    Arena *arena;
    KBuilder *k;
    int lanes, active; /* of the open vector loop; 1 if there is none */
    bool probing;
    bool splits_ranges; /* from the tuning */
    AxisSet splittable;
    Split split; /* the first that was asked for */
    int unknowns;
} Indexer;

/* Whether something holds at an index: known, or else a mask (none while probing). */
typedef struct {
    enum { NEVER, SOMETIMES, ALWAYS } when;
    KValue mask;
    AxisSet axes;
} Condition;

static inline Index index_constant(int64_t constant)
{
    return (Index){.constant = constant};
}

static inline Index index_offset(Index index, int64_t offset)
{
    index.constant += offset;
    return index;
}

static inline int64_t index_coefficient(Index index, int32_t variable)
{
    for (int i = 0; i < index.count; i++)
        if (index.terms[i].variable == variable)
            return index.terms[i].coefficient;
    return 0;
}

/* In an index that is being emitted, no other variable comes before the row. */
static inline Index index_without_row(Index index)
{
    if (index.count == 0 || index.terms[0].variable != VARIABLE_ROW)
        return index;
    return (Index){index.constant, index.count - 1, index.terms + 1};
}

/* An integer value that lies in [low, high] wherever it matters. */
Index index_variable(Indexer *x, KValue value, int64_t low, int64_t high);
Index index_lane(Indexer *x);
Index index_row(Indexer *x, int64_t before, int64_t after);
Index index_axis(Indexer *x, int axis, int64_t extent);
Index index_unknown(Indexer *x, AxisSet axes, int64_t low, int64_t high);

Index index_add(Indexer *x, Index a, Index b, int64_t times); /* a + b * times */
bool index_equal(Index a, Index b);
KRange index_range(Index index);
AxisSet index_axes(Index index);

/* The index is not negative wherever it matters. Returns the quotient. */
Index index_divide(Indexer *x, Index index, int64_t divisor, Index *remainder);
Index index_clamp(Indexer *x, Index index, int64_t low, int64_t high);
Condition index_at_least(Indexer *x, Index index, int64_t bound);
Condition condition_not(Indexer *x, Condition condition);
Condition condition_and(Indexer *x, Condition a, Condition b);

/* sum(i[d] * strides[d]), where `flat` is the index of i in the shape `dims`. */
Index index_strided(Indexer *x, Index flat, int rank, const int64_t *dims, const int64_t *strides);

/* Whether the lanes are at places that are known only at run time. */
bool index_gathers(const Indexer *x, Index index);

/* The index as a signed integer: K_I64, or a vector of K_I32 if it fits. */
KValue index_value(Indexer *x, Index index);

/* The access to element `index` of an array of `size`-byte elements at base + offset. */
KAccess index_access(Indexer *x, Index index, KValue base, int64_t offset, int size);

#endif
