/* The vocabulary in which the routines of linear algebra are written.
 *
 * A routine describes the work on one member of a batch, as a textbook would: loops, branches and
 * variables, and the entries of matrices. What code that becomes depends on three numbers:
 *
 *  - With `members` above 1, so many members run side by side, one in each lane. Every number is a
 *    vector, and matrices are interleaved. Where members disagree about a branch, it runs under a
 *    mask, which leaves the variables and the entries of the others as they were.
 *  - With `width` above 1, one member runs at a time, and a loop over the *strips* of a row takes
 *    so many entries at once. Rows are padded with zeros to whole strips, and a strip always starts
 *    at a multiple of the width, so that it is loaded just as it was stored.
 *  - If `unrolled`, each loop with constant bounds is unrolled, and matrices live in registers.
 *
 * With none of these, it is plain scalar code. An Index names the same row or column in every
 * member. A *position* is an integer that may differ between members, such as the row of a pivot.
 *
 * The arithmetic of scalar/math/real.h is for real numbers; that here takes complex ones too. */
#ifndef SPRAT_LOWER_ALGEBRA_MEMBER_H
#define SPRAT_LOWER_ALGEBRA_MEMBER_H

#include "base/numbers.h"
#include "lower/lowering.h"
#include "lower/scalar/math/real.h"

enum { MAX_ALGEBRA_RESULTS = 4 };

typedef struct AlgebraScope AlgebraScope;

typedef struct {
    Lowering *l;
    KBuilder *k;
    Indexer *x;
    const Op *op;
    ElementType element;
    const Real *m; /* the format of a real number, or of each part of a complex one */

    int members, width;
    bool unrolled;
    Index member; /* its place in the batch, with a term for the lane if there are several */

    /* The state of control.c. */
    AlgebraScope *scope;
    KValue mask; /* the lanes that are at work, or 0 for all */
    VEC(KValue *) variables;
    int first_variable; /* those before it belong to the caller of the open kernel */
    /* On a GPU, so many work-items have their scratch interleaved, and this one is `item`. */
    int64_t items;
    Index item;

    /* The state of matrix.c. */
    Place results[MAX_ALGEBRA_RESULTS];
    KValue *result_scalars[MAX_ALGEBRA_RESULTS]; /* for those that never go through memory */
} Algebra;

/* ---- numbers.c. A complex number is a tuple, and may be mixed with real ones. ---- */

KValue number_of(Algebra *a, ElementType element, double value);
KValue real_part(Algebra *a, KValue x);
KValue imaginary_part(Algebra *a, KValue x);
KValue conjugated(Algebra *a, KValue x);
KValue opposite(Algebra *a, KValue x);
KValue sum_of(Algebra *a, KValue x, KValue y);
KValue product_of(Algebra *a, KValue x, KValue y);
KValue plus_product(Algebra *a, KValue x, KValue y, KValue z); /* x + y z */
KValue less_product(Algebra *a, KValue x, KValue y, KValue z); /* x - y z */
KValue reciprocal(Algebra *a, KValue x);
KValue quotient(Algebra *a, KValue x, KValue y);
KValue squared_size(Algebra *a, KValue x);
/* The sum of the magnitudes of the parts, by which LAPACK chooses pivots. */
KValue rough_size(Algebra *a, KValue x);
/* The greatest power of two within `size`, as far as both it and its reciprocal are normal. */
KValue unit_within(Algebra *a, KValue size);
/* The greatest relative error of a rounding. */
double rounding_error(const Algebra *a);
/* Combines the lanes of a strip by `op`, and gives the result in each. */
KValue across_strip(Algebra *a, KOp op, KValue x);

KValue position_of(Algebra *a, Index index);
KValue position_offset(Algebra *a, KValue position, int64_t offset);

/* ---- control.c ---- */

/* The rows or columns from `from` up to, but not including, `to`, which is never less. */
typedef struct {
    Index from, to;
} Span;

static inline Span span_to(int64_t to)
{
    return (Span){index_constant(0), index_constant(to)};
}

static inline Span span_from(Index from, int64_t to)
{
    return (Span){from, index_constant(to)};
}

/* The greatest length that the span can have. */
int64_t span_bound(const Algebra *a, Span span);
/* The span, rounded outward to multiples of `width`. */
Span span_aligned(Algebra *a, Span span, int width);
KValue index_precedes(Algebra *a, Index i, Index j);
Index index_lesser(Algebra *a, Index i, Index j);
Index index_greater(Algebra *a, Index i, Index j);

/* A variable lasts until the end of the pass or branch that makes it. `*variable` reads it. */
KValue *new_variable(Algebra *a, KValue initial);
void assign(Algebra *a, KValue *variable, KValue value);

/* What lies between these is done only for the members for which the condition holds. */
void begin_where(Algebra *a, KValue condition);
void begin_where_rarely(Algebra *a, KValue condition);
void end_where(Algebra *a);

/* A loop that each member stays in while the condition of its `repeat_while` holds. */
void begin_repeat(Algebra *a);
void repeat_while(Algebra *a, KValue condition);
void end_repeat(Algebra *a);

/* One part of a loop: `at` is origin + counter * step, for begin <= counter < end. */
typedef struct {
    Index origin, begin, end;
    int64_t step, size;
    KValue mask;
} Stage;

enum { MAX_STAGES = 8 };

/* A counted loop, which is written as
 *
 *     for (Loop i = each(a, rows); next_pass(&i);)
 *         ... i.at ...
 *
 * The C loop runs once for each copy of the body that the code needs. */
typedef struct {
    Index at;
    Span block; /* what this pass covers; it starts at `at` */

    Algebra *a;
    Stage stages[MAX_STAGES];
    int stage_count, stage, lanes;
    int64_t pass, most_unrolled;
    enum { LOOP_PLAIN, LOOP_CUT_SHORT, LOOP_MOVED_BACK } ending; /* of the last block */
    Index limit;
    KValue low, high; /* if not 0, the positions between which each member takes part */
    bool is_branch_free;
    double cost; /* of a pass, if the passes may run at once */
} Loop;

bool next_pass(Loop *loop);

Loop each(Algebra *a, Span span);
/* The same for a large body, which is not unrolled merely because the span is short. */
Loop each_rolled(Algebra *a, Span span);
Loop each_downward(Algebra *a, Span span);
/* For each member, from its own position `low` up to its own `high`. Both lie within the span. */
Loop each_between(Algebra *a, Span span, KValue low, KValue high);
/* For each member, just its own position. */
Loop only_at(Algebra *a, Span span, KValue position);

/* Blocks of `size`, and then shorter ones. The length of each is a constant. */
Loop blocks(Algebra *a, Span span, int64_t size);
/* Blocks of `size`, of which the last is cut short at run time. They need one copy of the body. */
Loop pieces(Algebra *a, Span span, int64_t size);
/* Blocks of `size`, of which the last overlaps the one before it. `size` is at most `count`. */
Loop overlapping(Algebra *a, int64_t count, int64_t size);

/* The strips that cover the columns of a row. The columns end with the row, or with a strip. In the
 * first form, the lanes ahead of them are masked; in the second they take part. */
Loop strips(Algebra *a, int width, Span columns);
Loop whole_strips(Algebra *a, int width, Span columns);
/* The columns of the strip that starts at `column`. */
Index strip_at(Algebra *a, int width, Index column);

/* The same loop, with passes that threads or work-items may share out, if that pays at `cost`
 * instructions for each. The body assigns to no variable from outside. */
Loop shared(Loop loop, double cost);

/* ---- matrix.c ---- */

typedef enum { IN_SCRATCH, IN_REGISTERS, IN_OPERAND, IN_RESULT } Storage;

/* A view of a matrix. A vector is a matrix with one column. */
typedef struct {
    ElementType element;
    int64_t rows, columns;
    int width; /* of its strips */
    Storage storage;
    Index origin;
    int64_t row_stride, column_stride;
    int64_t part_stride; /* in scratch and in registers, imaginary parts lie this far on */
    Place place;
    KValue **cells; /* in registers, a variable for each strip */
    int number;     /* among the op's operands or results */
} Matrix;

/* These start with any contents, and last until the end of the pass or of the routine. */
Matrix new_matrix(Algebra *a, ElementType element, int64_t rows, int64_t columns);
Matrix new_vector(Algebra *a, ElementType element, int64_t length);
/* This member's part of an operand, which can only be read, or of a result, only written. */
Matrix operand_matrix(const Algebra *a, int number);
Matrix result_matrix(const Algebra *a, int number);

Matrix transposed(Matrix matrix);
Matrix upside_down(Matrix matrix);
Matrix reversed(Matrix matrix); /* both the rows and the columns */
Matrix some_columns(const Algebra *a, Matrix matrix, Index first, int64_t count);
/* Of a matrix in scratch or in registers. */
Matrix real_parts(Matrix matrix);

/* The column may be that of a strip. */
KValue entry(Algebra *a, Matrix matrix, Index row, Index column);
void set_entry(Algebra *a, Matrix matrix, Index row, Index column, KValue value);
KValue component(Algebra *a, Matrix vector, Index index);
void set_component(Algebra *a, Matrix vector, Index index, KValue value);
KValue component_at(Algebra *a, Matrix vector, KValue position);

/* Exchanges `row` with the row at each member's `position`: itself, or one of `others`. */
void exchange_rows(Algebra *a, const Matrix *matrices, int count, Index row, KValue position,
                   Span others);
void scale_row(Algebra *a, Matrix matrix, Index row, Span columns, KValue factor);
/* Ones on the diagonal, and zeros elsewhere. */
void set_identity(Algebra *a, Matrix matrix);

void begin_results(Algebra *a);
void end_results(Algebra *a);

/* ---- copy.c ---- */

/* With UPPER_TRIANGLE, what lies below the diagonal may be copied or not. */
typedef enum { ALL_ENTRIES, UPPER_TRIANGLE } Entries;

/* A copy of a view of an operand. */
Matrix copied_in(Algebra *a, Matrix operand, Entries entries);
void copy_out(Algebra *a, Matrix result, Matrix from, Entries entries);
/* The strip that starts at `column`, as far as the row goes. It is read with zeros after that. */
KValue read_strip(Algebra *a, Matrix operand, Index row, int64_t column);
void write_strip(Algebra *a, Matrix result, Index row, int64_t column, KValue value);

#endif
