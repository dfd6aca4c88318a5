/* Orders: the places of the least keys of each line. Tiny lines go through a network, with a line
 * in each lane. A longer one has its keys put in memory and sorted there; if only a few places are
 * wanted, most keys are sifted out first. */
#include "base/numbers.h"
#include "lower/cpu/sort.h"

enum {
    MAX_NETWORK_LENGTH = 9,
    GROUP_LANES = 16,
    SIEVE_LANES = 8,
};

typedef struct {
    Value *keys;
    KKind kind;
    int64_t length, stride;
    int64_t count;  /* of places wanted */
    int64_t groups; /* whose minima set the bound of the sieve; 0 for none */
    Place result;
} Order;

/* One line, and the memory in which it is sorted. */
typedef struct {
    const Order *order;
    Index number;
    KeySorter sorter;
    KValue keys;
    KValue minima, places; /* of the groups, and of the keys that pass the sieve */
    KValue sorted;
} Line;

/* The index of element `at` of a line, in an array whose lines have this length. */
static Index index_in_line(Lowering *l, const Order *order, Index number, int64_t length, Index at)
{
    Index inner;
    Index outer = index_divide(l->x, number, order->stride, &inner);
    Index start = index_add(l->x, inner, outer, length * order->stride);
    return index_add(l->x, start, at, order->stride);
}

static int64_t least_key(KKind kind)
{
    return kind == K_I32 ? INT32_MIN : INT64_MIN;
}

/* As a signed integer, since not every target compares unsigned vectors. */
static KValue signed_key(Lowering *l, const Order *order, Index number, Index at)
{
    KValue key = element(l, order->keys, index_in_line(l, order, number, order->length, at));
    return k_binary(l->k, K_XOR, key, k_bits(l->k, order->kind, least_key(order->kind)));
}

static void probe_key(Lowering *l, const Order *order, Probe *probe, Index number, Index at)
{
    probe_element(l, probe, order->keys, index_in_line(l, order, number, order->length, at));
}

/* ---- Tiny lines ---- */

static void probe_network(Lowering *l, const LoopNest *nest, Probe *probe, Index number)
{
    const Order *order = nest->context;
    for (int i = 0; i < order->length; i++)
        probe_key(l, order, probe, number, index_constant(i));
    for (int i = 0; i < order->count; i++)
        probe_access(l, probe, ELEMENT_I32,
                     index_in_line(l, order, number, order->count, index_constant(i)));
    probe_work(probe,
               (int)(l->tuning->sort.exchange_cost * order->length * (order->length - 1) / 2));
}

static void exchange(KBuilder *k, KValue condition, KValue *pair)
{
    KValue first = k_select(k, condition, pair[1], pair[0]);
    pair[1] = k_select(k, condition, pair[0], pair[1]);
    pair[0] = first;
}

/* Only neighbours are exchanged, so it is stable. */
static void order_by_network(Lowering *l, const LoopNest *nest, Index number)
{
    KBuilder *k = l->k;
    const Order *order = nest->context;
    KValue keys[MAX_NETWORK_LENGTH] = {0};
    KValue places[MAX_NETWORK_LENGTH] = {0};
    for (int i = 0; i < order->length; i++) {
        keys[i] = signed_key(l, order, number, index_constant(i));
        places[i] = k_bits(k, order->kind, i);
    }
    for (int round = 0; round < order->length; round++) {
        for (int i = round % 2; i + 1 < order->length; i += 2) {
            KValue inverted = k_compare(k, K_GT, keys[i], keys[i + 1]);
            exchange(k, inverted, &keys[i]);
            exchange(k, inverted, &places[i]);
        }
    }
    for (int i = 0; i < order->count; i++) {
        KValue place = k_convert(k, K_NARROW, K_I32, places[i]);
        store_at(l, order->result, ELEMENT_I32,
                 index_in_line(l, order, number, order->count, index_constant(i)), place);
    }
}

/* ---- The sieve ---- */

/* A key that at least `count` keys do not exceed: so many groups have a minimum up to it. Keys go
 * to the groups in turn, which keeps the bound tight on a sorted line too. */
static KValue find_bound(const Line *line)
{
    const Order *order = line->order;
    KBuilder *k = line->sorter.k;
    KKind kind = order->kind;
    int lanes = line->sorter.vectorize ? GROUP_LANES : 1;
    KValue groups = k_int(k, order->groups);
    KValue group = k_begin_for(k, k_int(k, 0), groups, lanes, 0, NULL);
    KValue least = k_splat(k, k_bits(k, kind, ~least_key(kind)), lanes);
    KValue end = k_int(k, order->length / order->groups * order->groups);
    KValue at = k_begin_for(k, group, end, order->groups, 1, &least);
    least = k_binary(k, K_MIN, least, k_load(k, kind, array_access(line->keys, kind, at, lanes)));
    k_end_for(k, &least);
    array_store(k, line->minima, group, least);
    k_end_for(k, NULL);

    KValue sorted = sort_keys(&line->sorter, line->minima, groups);
    return array_load(k, line->minima, kind, item_place(k, sorted, k_int(k, order->count - 1)));
}

/* Appends those of the keys from `first` on that are within the bound to the `kept` ones. */
static KValue keep_keys(const Line *line, KValue first, int count, KValue bound, KValue kept)
{
    KBuilder *k = line->sorter.k;
    KValue keys[SIEVE_LANES];
    for (int i = 0; i < count; i++)
        keys[i] =
            array_load(k, line->keys, line->order->kind, k_binary(k, K_ADD, first, k_int(k, i)));
    for (int i = 0; i < count; i++) {
        KValue at = k_binary(k, K_ADD, first, k_int(k, i));
        array_store(k, line->keys, kept, keys[i]);
        array_store(k, line->places, kept, k_convert(k, K_NARROW, K_I32, at));
        KValue passes = k_compare(k, K_LE, keys[i], bound);
        kept = k_binary(k, K_ADD, kept, k_select(k, passes, k_int(k, 1), k_int(k, 0)));
    }
    return kept;
}

/* Moves the keys that may be among the least to the front, and returns how many they are. */
static KValue sift_keys(const Line *line)
{
    const Order *order = line->order;
    KBuilder *k = line->sorter.k;
    KKind kind = order->kind;
    int lanes = line->sorter.vectorize ? SIEVE_LANES : 1;
    int64_t whole = order->length / lanes * lanes;
    KValue bound = find_bound(line);
    /* Once there are enough keys, a later one that only ties with the bound cannot count. */
    KValue above_least = k_binary(k, K_MAX, bound, k_bits(k, kind, least_key(kind) + 1));
    KValue tighter = k_binary(k, K_SUB, above_least, k_bits(k, kind, 1));

    enum { KEPT, BOUNDS, CARRIES };
    KValue state[] = {[KEPT] = k_int(k, 0), [BOUNDS] = k_splat(k, bound, lanes)};
    KValue at = k_begin_for(k, k_int(k, 0), k_int(k, whole), lanes, CARRIES, state);
    KValue keys = k_load(k, kind, array_access(line->keys, kind, at, lanes));
    k_begin_if(k, k_any(k, k_compare(k, K_LE, keys, state[BOUNDS])), true);
    KValue kept = keep_keys(line, at, lanes, k_extract(k, state[BOUNDS], 0), state[KEPT]);
    KValue enough = k_compare(k, K_GE, kept, k_int(k, order->count));
    k_else(k, CARRIES, (KValue[]){kept, k_splat(k, k_select(k, enough, tighter, bound), lanes)});
    k_end_if(k, state);
    k_end_for(k, state);
    return keep_keys(line, k_int(k, whole), (int)(order->length - whole), bound, state[KEPT]);
}

/* ---- Longer lines ---- */

static void probe_fill(Lowering *l, const LoopNest *nest, Probe *probe, Index at)
{
    const Line *line = nest->context;
    probe_key(l, line->order, probe, line->number, at);
    probe_access(l, probe, line->order->keys->type.element, at);
}

static void fill_key(Lowering *l, const LoopNest *nest, Index at)
{
    const Line *line = nest->context;
    store_at(l, (Place){.base = line->keys}, line->order->keys->type.element, at,
             signed_key(l, line->order, line->number, at));
}

static void probe_delivery(Lowering *l, const LoopNest *nest, Probe *probe, Index at)
{
    const Line *line = nest->context;
    probe_access(l, probe, ELEMENT_I64, at);
    probe_access(l, probe, ELEMENT_I32,
                 index_in_line(l, line->order, line->number, line->order->count, at));
}

static void deliver_place(Lowering *l, const LoopNest *nest, Index at)
{
    const Line *line = nest->context;
    const Order *order = line->order;
    KValue item = load_at(l, (Place){.base = line->sorted}, ELEMENT_I64, at);
    KValue place = k_convert(l->k, K_NARROW, K_I32, item);
    if (order->groups)
        place = load_at(l, (Place){.base = line->places}, ELEMENT_I32,
                        index_variable(l->x, place, 0, order->length - 1));
    store_at(l, order->result, ELEMENT_I32, index_in_line(l, order, line->number, order->count, at),
             place);
}

static Line begin_line(Lowering *l, const Order *order, Index number)
{
    int64_t room = round_up(order->length, KEY_PADDING);
    int key_size = k_kind_bytes(order->kind);
    bool keys_in_spare = order->kind == K_I32 && !order->groups;
    Line line = {order, number,
                 .sorter = {l->k, l->tuning, order->kind, l->vectorize,
                            .usual_count = order->groups ? order->groups : order->length}};
    const struct {
        KValue *address;
        int64_t size;
    } parts[] = {
        {&line.minima, round_up(order->groups, KEY_PADDING) * key_size},
        {&line.sorter.counters, sorter_counter_bytes(&line.sorter)},
        {&line.sorter.items, room * 8},
        {&line.places, order->groups ? room * 4 : 0},
        {&line.keys, keys_in_spare ? 0 : room * key_size},
        {&line.sorter.spare, room * 8},
    };
    int64_t size = 0;
    for (int i = 0; i < COUNT_OF(parts); i++)
        size += parts[i].size;
    KValue base = line_workspace(l, size);
    int64_t offset = 0;
    for (int i = 0; i < COUNT_OF(parts); offset += parts[i++].size)
        *parts[i].address = k_binary(l->k, K_ADD, base, k_int(l->k, offset));
    return line;
}

static void probe_line(Lowering *l, const LoopNest *nest, Probe *probe, Index number)
{
    const Order *order = nest->context;
    Probe inner = {.axis_count = probe->axis_count, .scalar_only = ~(AxisSet)0};
    probe_key(l, order, &inner, number, index_unknown(l->x, 0, 0, order->length - 1));
    probe_work(&inner, order->groups ? l->tuning->sort.sieve_cost
                                     : sorter_cost(l->tuning, order->kind, order->length));
    probe_loop(probe, &inner, (double)order->length, inner.scalar_work);
}

static void order_line(Lowering *l, const LoopNest *nest, Index number)
{
    const Order *order = nest->context;
    Line line = begin_line(l, order, number);
    emit_loop_nest(l, &(LoopNest){probe_fill, fill_key, .context = &line},
                   flat_space(index_constant(0), order->length));
    KValue count = order->groups ? sift_keys(&line) : k_int(l->k, order->length);
    line.sorted = sort_keys(&line.sorter, line.keys, count);
    emit_loop_nest(l, &(LoopNest){probe_delivery, deliver_place, .context = &line},
                   flat_space(index_constant(0), order->count));
}

void cpu_order(Lowering *l, const Step *step)
{
    const Op *op = step->op;
    TensorType type = op->operands[0]->type;
    Lines lines = lines_along(type, op_number(op, ORDER_DIM));
    Order order = {
        op->operands[0], element_kind(type.element), lines.length,
        lines.stride,    op_number(op, ORDER_COUNT), .result = begin_result(l, op->results)};
    int64_t groups = round_up(2 * order.count, GROUP_LANES);
    order.groups = order.length >= l->tuning->sort.min_group_length * groups ? groups : 0;
    LoopNest nest = {probe_line, order_line, .context = &order};
    if (order.length <= MAX_NETWORK_LENGTH)
        nest = (LoopNest){probe_network, order_by_network, .context = &order};
    emit_loop_nest(l, &nest, flat_space(index_constant(0), type.count / order.length));
    end_result(l, op->results, order.result);
}
