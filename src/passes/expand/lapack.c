/* Replaces calls to jaxlib's LAPACK handlers for small matrices by inline code: recognises the
 * calls, takes their operands apart into entries, and puts their results together. */
#include <string.h>

#include "base/numbers.h"
#include "format/call_site.h"
#include "format/port.h"
#include "passes/expand/lapack.h"

enum { BATCH, ROWS, COLUMNS };
enum { DIAG, SIDE, TRANS, UPLO, OPTION_COUNT }; /* in the order of their names */
enum {
    MAX_MASK_DEPTH = 12, /* of views and selects */
};

typedef struct {
    Rewriter *rewriter;
    Builder *builder;
    const Op *op;
    char options[OPTION_COUNT];
    int64_t batch;
    int64_t lanes; /* the batch with its padding */
} Call;

/* ---- Arrays and their entries ---- */

/* An operand as [lanes, rows, columns]. */
static Value *operand_matrices(const Call *call, int index, bool transposed)
{
    const Value *old = call->op->operands[index];
    const int64_t *last = old->type.dims + old->type.rank - 2;
    int64_t dims[] = {call->batch, last[0], last[1]};
    Value *x = build_reshape(call->builder, mapped(call->rewriter, old), 3, dims);
    x = array_resized(call->builder, x, BATCH, call->lanes);
    return transposed ? array_swapped(call->builder, x, ROWS, COLUMNS) : x;
}

/* A view of `x` that passes through selects, such as the masks that JAX puts on a factor. It can
 * then reach the entry itself, and neither the factor nor its masked copy need be stored. */
static Value *view_through_masks(Builder *builder, Value *x, const Strided *pattern, int depth)
{
    const Op *op = x->op;
    if (!op || depth == 0)
        return build_strided_view(builder, x, pattern);
    if (op->code == OP_RESHAPE)
        return view_through_masks(builder, op->operands[0], pattern, depth - 1);
    if (op->code == OP_VIEW) {
        Strided view;
        Strided composed;
        Reach reach;
        strided_from_op(&view, op, x->type);
        strided_coalesce(&view);
        if (strided_compose(pattern, &view, &composed, &reach))
            return view_through_masks(builder, op->operands[0], &composed, depth - 1);
    }
    if (op->code != OP_SELECT || op->operands[1]->type.rank == 0 || op->operands[2]->type.rank == 0)
        return build_strided_view(builder, x, pattern);
    Value *condition = op->operands[0];
    if (condition->type.rank > 0)
        condition = build_strided_view(builder, condition, pattern);
    Value *chosen = view_through_masks(builder, op->operands[1], pattern, depth - 1);
    return build_select(builder, condition, chosen,
                        build_strided_view(builder, op->operands[2], pattern));
}

/* For each matrix, `width` elements that start at an entry and lie `step` columns apart. */
static Value *entry_of(Builder *builder, Value *x, int row, int column, int64_t width, int step)
{
    Strided whole;
    Strided pattern;
    strided_whole(&whole, x->type);
    strided_point(&pattern, row * whole.strides[ROWS] + column * whole.strides[COLUMNS]);
    strided_extend(&pattern, whole.dims[BATCH], whole.strides[BATCH]);
    if (pattern.rank > 0 || step != 0)
        strided_extend(&pattern, width, step * whole.strides[COLUMNS]);
    return view_through_masks(builder, x, &pattern, MAX_MASK_DEPTH);
}

/* Each entry is repeated `width` times. */
static void take_apart(Builder *builder, Value *x, int64_t width, Matrix *a)
{
    a->rows = (int)x->type.dims[ROWS];
    a->columns = (int)x->type.dims[COLUMNS];
    for (int i = 0; i < a->rows; i++)
        for (int j = 0; j < a->columns; j++)
            a->at[i][j] = entry_of(builder, x, i, j, width, 0);
}

/* Makes a single column, whose entries are the rows of `x`. */
static void take_rows(Builder *builder, Value *x, Matrix *a)
{
    a->rows = (int)x->type.dims[ROWS];
    a->columns = 1;
    for (int i = 0; i < a->rows; i++)
        a->at[i][0] = entry_of(builder, x, i, 0, x->type.dims[COLUMNS], 1);
}

/* The matrices as [batch, rows, columns], without the padding. */
static Value *put_together(const Call *call, const Matrix *a)
{
    Builder *builder = call->builder;
    Value *pieces[MAX_MATRIX_SIZE * MAX_MATRIX_SIZE];
    int64_t count = a->at[0][0]->type.count;
    for (int i = 0; i < a->rows; i++)
        for (int j = 0; j < a->columns; j++)
            pieces[i * a->columns + j] = build_reshape(builder, a->at[i][j], 1, &count);
    int64_t width = count / call->lanes;
    Strided pattern;
    strided_point(&pattern, 0);
    strided_append(&pattern, call->batch, width);
    strided_append(&pattern, a->rows, a->columns * count);
    strided_append(&pattern, a->columns * width, width > 1 ? 1 : count);
    return build_strided_view(builder, array_join(builder, a->rows * a->columns, pieces, 0),
                              &pattern);
}

static void bind_result(const Call *call, int index, Value *x)
{
    const Value *old = &call->op->results[index];
    bind_value(call->rewriter, old, array_reshaped(call->builder, x, old->type));
}

static void bind_matrices(const Call *call, const Matrix *a, bool transposed)
{
    Value *x = put_together(call, a);
    bind_result(call, 0, transposed ? array_swapped(call->builder, x, ROWS, COLUMNS) : x);
}

static void bind_info(const Call *call, Value *info)
{
    info = build_reshape(call->builder, info, 1, &call->lanes);
    bind_result(call, call->op->result_count - 1,
                array_resized(call->builder, info, BATCH, call->batch));
}

/* ---- The routines ---- */

static void expand_potrf(const Call *call)
{
    bool upper = call->options[UPLO] == 'U';
    Matrix a;
    take_apart(call->builder, operand_matrices(call, 0, upper), 1, &a);
    bind_info(call, matrix_cholesky(call->builder, &a));
    bind_matrices(call, &a, upper);
}

static void expand_getrf(const Call *call)
{
    Matrix a;
    Matrix pivots;
    take_apart(call->builder, operand_matrices(call, 0, false), 1, &a);
    bind_info(call, matrix_lu(call->builder, &a, &pivots));
    bind_matrices(call, &a, false);
    bind_result(call, 1, put_together(call, &pivots));
}

static void expand_trsm(const Call *call)
{
    Builder *builder = call->builder;
    bool on_right = call->options[SIDE] == 'R';
    bool transposed = (call->options[TRANS] != 'N') != on_right;
    Value *triangles = operand_matrices(call, 0, transposed);
    Value *sides = operand_matrices(call, 1, on_right);
    if (call->options[TRANS] == 'C')
        triangles = array_conjugated(builder, triangles);
    Matrix a;
    Matrix b;
    int64_t width = sides->type.dims[COLUMNS];
    if (call->batch > 1 && width <= call->rewriter->target->tuning->algebra.max_separate_columns) {
        take_apart(builder, triangles, 1, &a);
        take_apart(builder, sides, 1, &b);
    } else {
        take_apart(builder, triangles, width, &a);
        take_rows(builder, sides, &b);
    }
    matrix_solve(builder, &a, &b, (call->options[UPLO] == 'L') != transposed,
                 call->options[DIAG] == 'U');
    bind_matrices(call, &b, on_right);
}

/* ---- Recognising a call ---- */

static int64_t rows_of(TensorType type)
{
    return type.dims[type.rank - 2];
}

static int64_t columns_of(TensorType type)
{
    return type.dims[type.rank - 1];
}

/* Whether `type` is the batch of the first operand, with `more` dimensions after it. */
static bool is_batch_of(const Call *call, TensorType type, ElementType element, int more)
{
    TensorType first = call->op->operands[0]->type;
    if (type.element != element || type.rank != first.rank - 2 + more || type.count == 0)
        return false;
    for (int d = 0; d < first.rank - 2; d++)
        if (type.dims[d] != first.dims[d])
            return false;
    return true;
}

static bool fits_potrf(const Call *call)
{
    TensorType a = call->op->operands[0]->type;
    return rows_of(a) == columns_of(a) &&
           is_batch_of(call, call->op->results[1].type, ELEMENT_I32, 0);
}

static bool fits_getrf(const Call *call)
{
    TensorType a = call->op->operands[0]->type;
    TensorType pivots = call->op->results[1].type;
    return is_batch_of(call, pivots, ELEMENT_I32, 1) &&
           columns_of(pivots) == MIN(rows_of(a), columns_of(a)) &&
           is_batch_of(call, call->op->results[2].type, ELEMENT_I32, 0);
}

static bool fits_trsm(const Call *call)
{
    TensorType a = call->op->operands[0]->type;
    TensorType b = call->op->operands[1]->type;
    return rows_of(a) == columns_of(a) && is_batch_of(call, b, a.element, 2) &&
           rows_of(a) == (call->options[SIDE] == 'L' ? rows_of(b) : columns_of(b));
}

/* In each, the first result has the type of the last operand. */
typedef struct {
    const char *suffix;
    int operand_count, result_count;
    int first_option; /* it takes this one and all after it */
    int max_size, max_complex_size;
    bool (*fits)(const Call *call);
    void (*expand)(const Call *call);
} Routine;

static const Routine routines[] = {
    {"potrf_ffi", 1, 2, UPLO, MAX_MATRIX_SIZE, 4, fits_potrf, expand_potrf},
    {"getrf_ffi", 1, 3, OPTION_COUNT, 8, 4, fits_getrf, expand_getrf},
    {"trsm_ffi", 2, 1, DIAG, MAX_MATRIX_SIZE, 4, fits_trsm, expand_trsm},
};

static const Routine *find_routine(const char *target, ElementType element)
{
    static const char *const prefixes[ELEMENT_COUNT] = {
        [ELEMENT_F32] = "lapack_s",
        [ELEMENT_F64] = "lapack_d",
        [ELEMENT_C64] = "lapack_c",
        [ELEMENT_C128] = "lapack_z",
    };
    const char *prefix = prefixes[element];
    if (!prefix || strncmp(target, prefix, strlen(prefix)) != 0)
        return NULL;
    for (size_t i = 0; i < sizeof routines / sizeof *routines; i++)
        if (strcmp(target + strlen(prefix), routines[i].suffix) == 0)
            return &routines[i];
    return NULL;
}

static bool read_options(Bytes dictionary, int first, char *options)
{
    static const struct {
        const char *name, *letters;
    } known[] = {
        [DIAG] = {"diag", "NU"},
        [SIDE] = {"side", "LR"},
        [TRANS] = {"trans_x", "NTC"},
        [UPLO] = {"uplo", "LU"},
    };
    for (int i = first; i < OPTION_COUNT; i++) {
        CallAttribute option;
        if (!call_attribute_take(&dictionary, &option) || option.kind != ATTRIBUTE_SCALAR ||
            option.element != ELEMENT_U8 || option.name.size != strlen(known[i].name) ||
            memcmp(option.name.at, known[i].name, option.name.size) != 0 ||
            !memchr(known[i].letters, option.value.at[0], strlen(known[i].letters)))
            return false;
        options[i] = (char)option.value.at[0];
    }
    return dictionary.size == 0;
}

/* Whether matrices, which have the given rank, are column-major, and all else is row-major. */
static bool have_lapack_layouts(const Port *ports, int count, int matrix_rank)
{
    for (int i = 0; i < count; i++) {
        const Port *port = &ports[i];
        const int64_t *order =
            port->minor_to_major ? port->minor_to_major : port_row_major(port->rank);
        for (int d = 0; d < port->rank; d++) {
            int place = port->rank == matrix_rank && d < 2 ? 1 - d : d;
            if (order[d] != port->rank - 1 - place)
                return false;
        }
    }
    return true;
}

static bool is_small_call(Call *call, const Routine *routine)
{
    const Op *op = call->op;
    const CallSite *site = op->data;
    const Signature *signature = &site->signature;
    TensorType a = op->operands[0]->type;
    if (site->api_version != API_TYPED || op_number(op, CUSTOM_CALL_HAS_EFFECTS) ||
        op->operand_count != routine->operand_count || op->result_count != routine->result_count ||
        a.rank < 2 || a.count == 0)
        return false;
    bool is_complex = element_is(a.element, CLASS_COMPLEX);
    int max_size = is_complex ? routine->max_complex_size : routine->max_size;
    return MAX(rows_of(a), columns_of(a)) <= max_size &&
           same_type(op->results[0].type, op->operands[op->operand_count - 1]->type) &&
           have_lapack_layouts(signature->arguments, signature->argument_count, a.rank) &&
           have_lapack_layouts(signature->results, signature->result_count, a.rank) &&
           read_options(site->attributes, routine->first_option, call->options) &&
           routine->fits(call);
}

bool expand_lapack_call(Rewriter *rewriter, const Op *op)
{
    if (op->operand_count == 0)
        return false;
    TensorType a = op->operands[0]->type;
    const Routine *routine = find_routine(((const CallSite *)op->data)->target, a.element);
    Call call = {.rewriter = rewriter, .builder = &rewriter->builder, .op = op};
    if (!routine || !is_small_call(&call, routine))
        return false;
    call.batch = dims_product(a, 0, a.rank - 2);
    /* A batch of whole vectors lives in memory, and so gets loops. */
    const Tuning *tuning = rewriter->target->tuning;
    bool padded = call.batch > tuning->algebra.max_scalar_batch &&
                  call.batch < tuning->registers.max_elements;
    call.lanes = padded ? round_up(call.batch, tuning->registers.vector_row) : call.batch;
    routine->expand(&call);
    return true;
}
