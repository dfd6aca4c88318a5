/* Matrix products, tiled in local memory.
 *
 * A group is a square of items, and makes one tile of the result. For each slab of k it copies the
 * parts of both operands that the tile needs into its memory, with zeros past their edges. Each
 * item sums a few rows by a few columns, which lie a side of the square apart. */
#include "base/numbers.h"
#include "lower/gpu/gpu.h"

enum {
    SIDE = 16,
    ITEMS = SIDE * SIDE,
    SLAB = 16,
    MAX_SHARE = 4,   /* rows, or columns, of one item */
    SUM_BLOCK = 512, /* steps of k that are summed from zero, to bound the rounding error */
};

/* An operand, as a matrix of its free dimension by k. */
typedef struct {
    Place place, local;
    int64_t size, share;
    int64_t batch_stride, k_stride;
    int64_t panel_width, panel_stride, free_stride;
    Index batch, first; /* of the group's tile */
} Operand;

typedef struct {
    Lowering *l;
    ElementType type;
    int64_t depth;
    Operand lhs, rhs;
    Index row, column; /* of the item in the square */
    int sum_count;
} Product;

static int64_t tile_of(const Operand *operand)
{
    return operand->share * SIDE;
}

/* A row of the local copy has one more element, so that a column is not all in one bank. */
static Index local_index(Lowering *l, const Operand *operand, Index free, Index along_k)
{
    return index_add(l->x, free, along_k, tile_of(operand) + 1);
}

static Condition is_below(Lowering *l, Index index, int64_t bound)
{
    return condition_not(l->x, index_at_least(l->x, index, bound));
}

static KValue zero_of(const Product *p)
{
    return k_bits(p->l->k, element_kind(p->type), 0);
}

static KValue padded_element(const Product *p, const Operand *operand, Index free, Index along_k)
{
    Lowering *l = p->l;
    Condition within_depth = is_below(l, along_k, p->depth);
    Condition inside = condition_and(l->x, is_below(l, free, operand->size), within_depth);
    if (inside.when == NEVER)
        return zero_of(p);
    Index within;
    Index panel = index_divide(l->x, index_clamp(l->x, free, 0, operand->size - 1),
                               operand->panel_width, &within);
    Index at = index_add(l->x, index_constant(0), operand->batch, operand->batch_stride);
    at = index_add(l->x, at, panel, operand->panel_stride);
    at = index_add(l->x, at, within, operand->free_stride);
    at = index_add(l->x, at, index_clamp(l->x, along_k, 0, p->depth - 1), operand->k_stride);
    KValue element = load_at(l, operand->place, p->type, at);
    return inside.when == ALWAYS ? element : k_select(l->k, inside.mask, element, zero_of(p));
}

/* Neighbouring items read along whichever dimension is the denser in memory. */
static void copy_slab(const Product *p, const Operand *operand, Index slab)
{
    Lowering *l = p->l;
    bool k_is_dense = operand->k_stride == 1;
    Index along_k = k_is_dense ? p->column : p->row;
    for (int64_t i = 0; i < operand->share; i++) {
        Index free = index_offset(k_is_dense ? p->row : p->column, i * SIDE);
        Index depth = index_add(l->x, slab, along_k, 1);
        KValue element =
            padded_element(p, operand, index_add(l->x, operand->first, free, 1), depth);
        store_at(l, operand->local, p->type, local_index(l, operand, free, along_k), element);
    }
}

static void read_share(const Product *p, const Operand *operand, Index free, Index along_k,
                       KValue *elements)
{
    for (int64_t i = 0; i < operand->share; i++)
        elements[i] = load_at(p->l, operand->local, p->type,
                              local_index(p->l, operand, index_offset(free, i * SIDE), along_k));
}

static void multiply_slab(const Product *p, KValue *sums)
{
    KBuilder *k = p->l->k;
    KValue step = k_begin_for(k, k_int(k, 0), k_int(k, SLAB), 1, p->sum_count, sums);
    Index along_k = index_variable(p->l->x, step, 0, SLAB - 1);
    KValue left[MAX_SHARE], right[MAX_SHARE];
    read_share(p, &p->lhs, p->row, along_k, left);
    read_share(p, &p->rhs, p->column, along_k, right);
    for (int i = 0; i < p->sum_count; i++)
        sums[i] = k_fma(k, left[i / p->rhs.share], right[i % p->rhs.share], sums[i]);
    k_end_for(k, sums);
}

static void sum_block(const Product *p, KValue begin, KValue *sums)
{
    KBuilder *k = p->l->k;
    for (int i = 0; i < p->sum_count; i++)
        sums[i] = zero_of(p);
    KValue end = k_binary(k, K_ADD, begin, k_int(k, SUM_BLOCK));
    end = k_binary(k, K_MIN, end, k_int(k, p->depth));
    KValue first = k_begin_for(k, begin, end, SLAB, p->sum_count, sums);
    Index slab = index_variable(p->l->x, first, 0, (p->depth - 1) / SLAB * SLAB);
    copy_slab(p, &p->lhs, slab);
    copy_slab(p, &p->rhs, slab);
    k_barrier(k);
    multiply_slab(p, sums);
    k_barrier(k);
    k_end_for(k, sums);
}

static void sum_all(const Product *p, KValue *totals)
{
    KBuilder *k = p->l->k;
    for (int i = 0; i < p->sum_count; i++)
        totals[i] = zero_of(p);
    KValue sums[MAX_SHARE * MAX_SHARE];
    sum_block(p, k_begin_for(k, k_int(k, 0), k_int(k, p->depth), SUM_BLOCK, p->sum_count, totals),
              sums);
    for (int i = 0; i < p->sum_count; i++)
        totals[i] = k_binary(k, K_ADD, totals[i], sums[i]);
    k_end_for(k, totals);
}

static void store_totals(const Product *p, Place out, const KValue *totals)
{
    Lowering *l = p->l;
    for (int i = 0; i < p->sum_count; i++) {
        Index row = index_add(l->x, index_offset(p->row, i / p->rhs.share * SIDE), p->lhs.first, 1);
        Index column =
            index_add(l->x, index_offset(p->column, i % p->rhs.share * SIDE), p->rhs.first, 1);
        Condition within_row = is_below(l, column, p->rhs.size);
        Condition inside = condition_and(l->x, is_below(l, row, p->lhs.size), within_row);
        k_begin_if(l->k,
                   inside.when == SOMETIMES ? inside.mask
                                            : k_bits(l->k, K_MASK32, inside.when == ALWAYS),
                   false);
        row = index_add(l->x, row, p->lhs.batch, p->lhs.size);
        store_at(l, out, p->type, index_add(l->x, column, row, p->rhs.size), totals[i]);
        k_end_if(l->k, NULL);
    }
}

static Product describe(Lowering *l, const Op *op)
{
    const int64_t *out = op->results[0].type.dims, *rhs = op->operands[1]->type.dims;
    int64_t m = out[1], n = out[2], depth = rhs[2], width = rhs[3];
    bool transposed = op_number(op, MATMUL_LHS_TRANSPOSED);
    Product p = {l, op->results[0].type.element, .depth = depth};
    p.lhs = (Operand){
        place_of(l, op->operands[0]),   .size = m,        .batch_stride = m * depth,
        .k_stride = transposed ? m : 1, .panel_width = m, .free_stride = transposed ? 1 : depth};
    p.rhs = (Operand){place_of(l, op->operands[1]),
                      .size = n,
                      .batch_stride = rhs[1] * depth * width,
                      .k_stride = width,
                      .panel_width = width,
                      .panel_stride = depth * width,
                      .free_stride = 1};
    p.lhs.share = MIN(ceil_div(m, SIDE), MAX_SHARE);
    p.rhs.share = MIN(ceil_div(n, SIDE), MAX_SHARE);
    p.sum_count = (int)(p.lhs.share * p.rhs.share);
    return p;
}

/* Takes the operand's tile off the end of the group's number, and returns the rest. */
static Index take_tile(Lowering *l, Operand *operand, Index group)
{
    Index tile;
    group = index_divide(l->x, group, ceil_div(operand->size, tile_of(operand)), &tile);
    operand->first = index_add(l->x, index_constant(0), tile, tile_of(operand));
    return group;
}

void gpu_matmul(Lowering *l, const Step *step)
{
    KBuilder *k = l->k;
    const Value *result = step->op->results;
    Product p = describe(l, step->op);
    Place out = begin_result(l, result);
    int64_t groups = result->type.dims[0] * ceil_div(p.lhs.size, tile_of(&p.lhs)) *
                     ceil_div(p.rhs.size, tile_of(&p.rhs));

    Index group = index_variable(l->x, k_begin_groups(k, groups, ITEMS), 0, groups - 1);
    p.lhs.batch = p.rhs.batch = take_tile(l, &p.lhs, take_tile(l, &p.rhs, group));
    p.row = index_divide(l->x, index_variable(l->x, k_item(k), 0, ITEMS - 1), SIDE, &p.column);
    int bytes = SLAB * (MAX_SHARE * SIDE + 1) * element_bytes(p.type);
    p.lhs.local = (Place){k_local(k, 2 * bytes), 0, 0};
    p.rhs.local = (Place){p.lhs.local.base, bytes, 0};

    KValue totals[MAX_SHARE * MAX_SHARE];
    sum_all(&p, totals);
    store_totals(&p, out, totals);
    k_end_kernel(k);
    end_result(l, result, out);
}
