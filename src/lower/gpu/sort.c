/* Sorts and orders: a merge sort with an item for each element. In each pass, an item finds by
 * bisection which element of the two runs belongs at its place. It stays inside its buffers
 * whatever the comparator answers. */
#include "base/numbers.h"
#include "format/convention.h"
#include "lower/gpu/gpu.h"
#include "lower/loops/lines.h"

/* An order of places has two columns: the keys, and their places. */
typedef struct {
    const Op *op;
    const Sequence *comparator;
    Lines lines;
    int passes, column_count;
    ElementType *types;
    int64_t *offsets; /* of each column, in a copy that has one line after another */
    KValue from, to;  /* the two copies */
    KValue pass;
    Place *results;
    KValue *arguments;
} GpuSort;

static Place column_in(const GpuSort *sort, KValue copy, int column)
{
    return (Place){copy, sort->offsets[column], 0};
}

/* The place within its line of a position in a copy; and where that line starts there. */
static Index split_position(Lowering *l, const GpuSort *sort, Index position, Index *line_start)
{
    Index at;
    Index line = index_divide(l->x, position, sort->lines.length, &at);
    *line_start = index_add(l->x, index_constant(0), line, sort->lines.length);
    return at;
}

/* Where a position in an array of `type` is in a copy; and its place within its line. */
static Index position_in_copy(Lowering *l, const GpuSort *sort, TensorType type, Index position,
                              Index *at)
{
    int64_t stride = sort->lines.stride, length = sort->lines.length;
    Index inner;
    Index rest = index_divide(l->x, position, stride, &inner);
    Index outer = index_divide(l->x, rest, type.dims[op_number(sort->op, ATTR_DIM)], at);
    return index_add(l->x, *at, index_add(l->x, inner, outer, stride), length);
}

static void probe_operands(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    const GpuSort *sort = nest->context;
    for (int i = 0; i < sort->op->result_count; i++)
        probe_element(l, probe, sort->op->operands[i], position);
    probe_work(probe, sort->column_count);
}

static void fill_copy(Lowering *l, const LoopNest *nest, Index position)
{
    const GpuSort *sort = nest->context;
    const Op *op = sort->op;
    Index at;
    Index target = position_in_copy(l, sort, op->operands[0]->type, position, &at);
    for (int i = 0; i < sort->column_count; i++) {
        KValue item = i < op->result_count
                          ? element(l, op->operands[i], position)
                          : convert_element(l->k, ELEMENT_I64, ELEMENT_I32, index_value(l->x, at));
        store_at(l, column_in(sort, sort->from, i), sort->types[i], target, item);
    }
}

static KValue load_item(Lowering *l, const GpuSort *sort, Index line_start, int column, KValue at)
{
    int64_t last = sort->lines.length - 1;
    at = k_binary(l->k, K_MIN, at, k_int(l->k, last));
    return load_at(l, column_in(sort, sort->from, column), sort->types[column],
                   index_add(l->x, line_start, index_variable(l->x, at, 0, last), 1));
}

static KValue key_goes_before(KBuilder *k, const GpuSort *sort, KValue a, KValue b)
{
    ElementType type = sort->types[0];
    int64_t gives = op_number(sort->op, ORDER_GIVES);
    Direction direction = gives == GIVES_FALLING ? DIRECTION_GT : DIRECTION_LT;
    if (gives != GIVES_NUMERIC)
        return compare_elements(k, type, direction, true, a, b);
    KValue is_number = compare_elements(k, type, DIRECTION_EQ, false, a, a);
    return k_binary(k, K_AND_NOT, is_number, compare_elements(k, type, DIRECTION_GE, false, a, b));
}

static KValue goes_before(Lowering *l, const GpuSort *sort, Index line_start, KValue a, KValue b)
{
    for (int i = 0; i < 2 * sort->column_count; i++)
        sort->arguments[i] = load_item(l, sort, line_start, i / 2, i % 2 ? b : a);
    if (!sort->comparator)
        return key_goes_before(l->k, sort, sort->arguments[0], sort->arguments[1]);
    KValue answer = 0;
    apply_region(l, sort->comparator, sort->arguments, &answer);
    return answer;
}

/* The place in the line of what goes to `at`, when [begin, middle) and [middle, end) merge. The
 * elements before `at` come from up to `left` and up to `right`. A tie goes to the first run. */
static KValue find_source(Lowering *l, const GpuSort *sort, Index line_start, KValue at,
                          const KValue bounds[3])
{
    KBuilder *k = l->k;
    KValue one = k_int(k, 1), middle = bounds[1], end = bounds[2];
    KValue sum = k_binary(k, K_ADD, at, middle); /* of `left` and `right` */
    KValue range[] = {k_binary(k, K_MAX, bounds[0], k_binary(k, K_SUB, sum, end)),
                      k_binary(k, K_MIN, at, middle)};
    k_begin_while(k, 2, range);
    k_while_test(k, k_compare(k, K_LT, range[0], range[1]));
    KValue guess = k_binary(k, K_SHR, k_binary(k, K_ADD, range[0], range[1]), one);
    KValue next = k_binary(k, K_ADD, guess, one);
    KValue too_far = goes_before(l, sort, line_start, k_binary(k, K_SUB, sum, next), guess);
    range[0] = k_select(k, too_far, range[0], next);
    range[1] = k_select(k, too_far, guess, range[1]);
    k_end_while(k, range);

    KValue left = range[0], right = k_binary(k, K_SUB, sum, left);
    KValue left_is_spent = k_compare(k, K_GE, left, middle);
    KValue takes_right =
        k_binary(k, K_OR, goes_before(l, sort, line_start, right, left), left_is_spent);
    return k_select(k, k_binary(k, K_AND, takes_right, k_compare(k, K_LT, right, end)), right,
                    left);
}

static void probe_merge(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    (void)l, (void)position;
    const GpuSort *sort = nest->context;
    if (sort->comparator)
        probe_region(probe, sort->comparator);
    probe_work(probe, l->tuning->sort.bisection_cost * sort->passes);
    probe->has_loop = true;
}

static void merge_element(Lowering *l, const LoopNest *nest, Index position)
{
    KBuilder *k = l->k;
    const GpuSort *sort = nest->context;
    Index line_start;
    KValue at = index_value(l->x, split_position(l, sort, position, &line_start));
    KValue run = k_binary(k, K_SHL, k_int(k, 1), sort->pass);
    KValue bounds[3] = {k_binary(k, K_AND, at, k_binary(k, K_MUL, run, k_int(k, -2)))};
    for (int i = 1; i < 3; i++)
        bounds[i] = k_binary(k, K_MIN, k_binary(k, K_ADD, bounds[i - 1], run),
                             k_int(k, sort->lines.length));
    KValue source = find_source(l, sort, line_start, at, bounds);
    for (int i = 0; i < sort->column_count; i++)
        store_at(l, column_in(sort, sort->to, i), sort->types[i], position,
                 load_item(l, sort, line_start, i, source));
}

static void probe_delivery(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    (void)l, (void)position;
    probe_work(probe, 2 * ((const GpuSort *)nest->context)->op->result_count);
}

/* The results are the last columns. */
static void deliver(Lowering *l, const LoopNest *nest, Index position)
{
    const GpuSort *sort = nest->context;
    const Op *op = sort->op;
    Index at;
    Index source = position_in_copy(l, sort, op->results[0].type, position, &at);
    for (int i = 0; i < op->result_count; i++) {
        int column = sort->column_count - op->result_count + i;
        KValue item = load_at(l, column_in(sort, sort->from, column), sort->types[column], source);
        store_at(l, sort->results[i], sort->types[column], position, item);
    }
}

static GpuSort describe(Lowering *l, const Step *step)
{
    const Op *op = step->op;
    TensorType type = op->operands[0]->type;
    int count =
        op->result_count + (op->code == OP_ORDER && op_number(op, ORDER_GIVES) == GIVES_PLACES);
    GpuSort sort = {op, step->region_count ? step->regions[0] : NULL,
                    lines_along(type, op_number(op, ATTR_DIM)), .column_count = count};
    sort.types = NEW_ARRAY(l->arena, ElementType, count);
    sort.offsets = NEW_ARRAY(l->arena, int64_t, count);
    sort.results = NEW_ARRAY(l->arena, Place, count);
    sort.arguments = NEW_ARRAY(l->arena, KValue, 2 * (size_t)count);
    while ((int64_t)1 << sort.passes < sort.lines.length)
        sort.passes++;
    int64_t size = 0;
    for (int i = 0; i < count; i++) {
        sort.types[i] = i < op->result_count ? op->operands[i]->type.element : ELEMENT_I32;
        sort.offsets[i] = size;
        size += round_up(type.count * element_bytes(sort.types[i]), BLOCK_ALIGNMENT);
    }
    sort.from = place_address(l, temporary(l, size));
    sort.to = place_address(l, temporary(l, size));
    return sort;
}

void gpu_sort(Lowering *l, const Step *step)
{
    KBuilder *k = l->k;
    const Op *op = step->op;
    GpuSort sort = describe(l, step);
    Space all = flat_space(index_constant(0), op->operands[0]->type.count);
    emit_loop_nest(l, &(LoopNest){probe_operands, fill_copy, .context = &sort}, all);

    KValue copies[] = {sort.from, sort.to};
    sort.pass = k_begin_for(k, k_int(k, 0), k_int(k, sort.passes), 1, 2, copies);
    sort.from = copies[0];
    sort.to = copies[1];
    emit_loop_nest(l, &(LoopNest){probe_merge, merge_element, .context = &sort}, all);
    KValue swapped[] = {sort.to, sort.from};
    k_end_for(k, swapped);
    sort.from = swapped[0];

    for (int i = 0; i < op->result_count; i++)
        sort.results[i] = begin_result(l, &op->results[i]);
    emit_loop_nest(l, &(LoopNest){probe_delivery, deliver, .context = &sort},
                   flat_space(index_constant(0), op->results[0].type.count));
    for (int i = 0; i < op->result_count; i++)
        end_result(l, &op->results[i], sort.results[i]);
}
