/* The order op. Each task computes the keys of some lines as items, sorts them in its workspace,
 * and delivers the results. Short lines are sorted together, one in each lane. A long one is sorted
 * alone, but is fetched along with those that share its cache lines. */
#include "base/numbers.h"
#include "format/convention.h"
#include "lower/cpu/sort/sorter.h"
#include "lower/loops/lines.h"

enum { MIN_LANES = 4, MANY_LINES = 32, DELIVERED_RUN = 32 };

typedef enum {
    BY_INSERTION, /* these two have a line in each lane */
    BY_NETWORK,
    ONE_BY_ONE,
} Method;

typedef struct {
    const Op *op;
    Value *keys;
    KeyOrder order;
    int64_t length, stride, count;
    Spans wanted;
    Place result;

    /* A task takes `width` lines out of a *sheet*: those that differ in the dimensions after the
     * sorted one or, if those are few, in the dimensions before it. */
    bool goes_across;
    int64_t sheets, sheet_lines, width;
    Method method;
    Sorter sorter;
    int place_bits; /* if a network finds places, they lie in so many bits below the keys */
    int64_t line_step, item_step; /* in the workspace */

    /* The task that is being built. */
    Index sheet, first_line;
    KValue items, sorted_since;
    Index first;    /* the place that a nest starts at, and */
    int64_t places; /* how many it takes of each line */
} Order;

/* ---- Choosing the method ---- */

static bool gives_places(const Order *order)
{
    return order->order.gives == GIVES_PLACES;
}

static int key_bits(const Order *order)
{
    return element_info[order->order.element].bits;
}

static Method choose_method(const Lowering *l, const Order *order)
{
    const Tuning *tuning = l->tuning;
    bool is_tiny = order->length <= MAX_UNROLLED_LENGTH;
    bool fills_lanes = l->vectorize && order->sheet_lines >= MIN_LANES;
    bool sorts_many = order->wanted.count == 0 && order->sheet_lines >= MANY_LINES;
    if (!is_tiny && (!fills_lanes || order->length > tuning->sort.max_tile_length[sorts_many]))
        return ONE_BY_ONE;
    bool can_pack = key_bits(order) <= 32;
    bool is_few = order->count <= tuning->sort.max_inserted[!can_pack] &&
                  order->count * order->length <= tuning->sort.max_insertion_steps;
    if (is_few && (gives_places(order) || !is_tiny))
        return BY_INSERTION;
    if (!gives_places(order))
        return BY_NETWORK;
    bool packs_narrow = key_bits(order) + place_bits(order->length) <= 32;
    bool pays = packs_narrow || order->length <= tuning->sort.max_packed_length;
    return can_pack && pays && !sieve_groups(tuning, order->length, order->count) ? BY_NETWORK
                                                                                  : ONE_BY_ONE;
}

static void choose_items(Lowering *l, Order *order)
{
    if (gives_places(order) && order->method == BY_NETWORK)
        order->place_bits = place_bits(order->length);
    bool may_be_narrow = l->vectorize && order->method != ONE_BY_ONE &&
                         order->sheet_lines >= MIN_LANES &&
                         (order->method == BY_NETWORK || !gives_places(order));
    int size = may_be_narrow ? 1 : 4;
    while (8 * size < key_bits(order) + order->place_bits)
        size *= 2;
    Sorter *s = &order->sorter;
    *s = sorter_for(l, k_integer_of_size(size));
    while (order->method != ONE_BY_ONE && s->lanes > order->sheet_lines)
        s->lanes = s->lanes > MIN_LANES ? s->lanes / 2 : 1;
}

/* The fewest tasks for a sheet, with lines shared evenly among them in multiples of `unit`. */
static int64_t even_width(int64_t lines, int64_t most, int64_t unit)
{
    most = MAX(MIN(most, lines) / unit, 1) * unit;
    return round_up(ceil_div(lines, ceil_div(lines, most)), unit);
}

static void choose_layout(const Lowering *l, Order *order)
{
    const Sorter *s = &order->sorter;
    int64_t line_bytes = order->length * s->size;
    if (order->method != ONE_BY_ONE) {
        bool is_wide = order->length <= MAX_UNROLLED_LENGTH || order->method == BY_INSERTION;
        int64_t most = is_wide ? l->tuning->sort.tile_bytes / line_bytes : 1;
        order->width = even_width(order->sheet_lines, most, s->lanes);
        order->line_step = 1;
        order->item_step = order->width;
        return;
    }
    int64_t most = MIN(BLOCK_ALIGNMENT / 2 / element_bytes(order->order.element),
                       l->tuning->sort.max_fetched_bytes / line_bytes);
    order->width = order->goes_across ? even_width(order->sheet_lines, most, 1) : 1;
    /* An odd number of cache lines keeps the lines in different sets of the cache. */
    int64_t unit = BLOCK_ALIGNMENT / s->size;
    int64_t room = gives_places(order) ? order->length : line_room(s, order->length);
    order->line_step = (ceil_div(room, unit) | 1) * unit;
    order->item_step = 1;
}

/* ---- Fetching and delivering ---- */

typedef struct {
    Index at; /* along the line */
    Index in_array, in_workspace;
} Position;

/* A nest goes through the task's lines in the order of the array, whose lines have this length. */
static Position locate(Lowering *l, const Order *order, Index position, int64_t length)
{
    Indexer *x = l->x;
    Index line, at, zero = index_constant(0);
    if (order->goes_across)
        at = index_divide(x, position, order->width, &line);
    else
        line = index_divide(x, position, order->places, &at);
    at = index_add(x, at, order->first, 1);
    Position found = {at, .in_array = index_add(x, zero, at, order->stride)};
    Index number = index_add(x, order->first_line, line, 1);
    Index inner = order->goes_across ? number : order->sheet;
    Index outer = order->goes_across ? order->sheet : number;
    found.in_array = index_add(x, found.in_array, inner, 1);
    found.in_array = index_add(x, found.in_array, outer, length * order->stride);
    found.in_workspace = index_add(x, zero, at, order->item_step);
    found.in_workspace = index_add(x, found.in_workspace, line, order->line_step);
    return found;
}

static ElementType item_element(const Order *order)
{
    int size = order->sorter.size;
    return size == 1 ? ELEMENT_I8 : size == 2 ? ELEMENT_I16 : size == 4 ? ELEMENT_I32 : ELEMENT_I64;
}

static ElementType result_element(const Order *order)
{
    return gives_places(order) ? ELEMENT_I32 : order->order.element;
}

static void probe_fetch(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    const Order *order = nest->context;
    Position found = locate(l, order, position, order->length);
    probe_element(l, probe, order->keys, found.in_array);
    probe_access(l, probe, item_element(order), found.in_workspace);
}

static void fetch_item(Lowering *l, const LoopNest *nest, Index position)
{
    KBuilder *k = l->k;
    const Order *order = nest->context;
    const Sorter *s = &order->sorter;
    Position found = locate(l, order, position, order->length);
    KValue item = item_of_element(s, order->order, element(l, order->keys, found.in_array));
    if (order->place_bits) {
        item = k_binary(k, K_SHL, item, k_bits(k, s->kind, order->place_bits));
        item = k_binary(k, K_OR, item, k_resize(k, s->kind, index_value(l->x, found.at), false));
    }
    store_at(l, (Place){.base = order->items}, item_element(order), found.in_workspace, item);
}

static void probe_delivery(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    const Order *order = nest->context;
    Position found = locate(l, order, position, order->count);
    probe_access(l, probe, item_element(order), found.in_workspace);
    probe_access(l, probe, result_element(order), found.in_array);
}

static void deliver_item(Lowering *l, const LoopNest *nest, Index position)
{
    KBuilder *k = l->k;
    const Order *order = nest->context;
    const Sorter *s = &order->sorter;
    Position found = locate(l, order, position, order->count);
    Place sorted = {order->items, 0, order->sorted_since};
    KValue item = load_at(l, sorted, item_element(order), found.in_workspace);
    if (order->place_bits)
        item = k_binary(k, K_AND, item, k_bits(k, s->kind, (1 << order->place_bits) - 1));
    item = gives_places(order) ? k_resize(k, K_I32, item, false)
                               : element_of_item(s, order->order, item);
    store_at(l, order->result, result_element(order), found.in_array, item);
}

static void emit_nest(Lowering *l, Order *order, LoopNest nest, Index first, int64_t places)
{
    order->first = first;
    order->places = places;
    nest.context = order;
    nest.only_writes = true;
    emit_loop_nest(l, &nest, flat_space(index_constant(0), order->width * places));
}

/* A span goes in runs of places, each of which stays inside the results. */
static void deliver(Lowering *l, Order *order)
{
    KBuilder *k = l->k;
    LoopNest nest = {probe_delivery, .body = deliver_item};
    order->sorted_since = k_snapshot(k);
    if (order->op->operand_count == 1)
        emit_nest(l, order, nest, index_constant(0), order->count);
    int64_t run = order->width > 1 ? 1 : MIN(order->count, DELIVERED_RUN);
    for (int i = 0; i < order->op->operand_count / 2; i++) {
        Span span = order->wanted.at[i];
        KValue first = k_begin_for(k, span.first, plus(k, span.last, 1), run, 0, NULL);
        first = k_binary(k, K_MIN, first, k_int(k, order->count - run));
        emit_nest(l, order, nest, index_variable(l->x, first, 0, order->count - run), run);
        k_end_for(k, NULL);
    }
}

/* ---- Sorting ---- */

/* In instructions, roughly. */
static double line_cost(const Lowering *l, const Order *order)
{
    bool sorts_all = order->wanted.count == 0 || order->method == BY_NETWORK;
    int levels = sorts_all ? place_bits(order->length) : 1;
    return (double)order->length * (1 + levels) * l->tuning->sort.level_cost;
}

static void sort_items(const Order *order, Tile tile)
{
    const Sorter *s = &order->sorter;
    Line line = {tile.items, k_int(s->k, tile.length), tile.length, order->wanted, true};
    SavedTies saved = save_ties(s, order->order, tile);
    if (order->method == BY_INSERTION)
        select_in_tile(s, tile, (int)order->count, gives_places(order));
    else if (order->method == BY_NETWORK)
        sort_tile(s, tile, order->wanted);
    else if (gives_places(order))
        find_places(s, line, key_bits(order), order->count);
    else if (prefers_digits(s, line))
        sort_by_digits(s, line, 0, k_int(s->k, (int64_t)8 * s->size));
    else
        sort_line(s, line);
    restore_ties(s, order->order, tile, saved);
}

static void run_task(Lowering *l, Order *order)
{
    KBuilder *k = l->k;
    const Sorter *s = &order->sorter;
    Tile tile = {0, order->length, order->item_step};
    int64_t room = order->method == ONE_BY_ONE ? order->width * order->line_step : tile_room(tile);
    tile.items = order->items = sort_workspace(l, room * s->size);
    emit_nest(l, order, (LoopNest){probe_fetch, .body = fetch_item}, index_constant(0),
              order->length);
    if (order->method == ONE_BY_ONE) {
        int64_t grain = grain_for(l, order->width, line_cost(l, order));
        KValue line = begin_tasks(l, order->width, grain);
        KValue start = k_binary(k, K_MUL, line, k_int(k, order->line_step));
        tile.items = item_address(s, order->items, start);
        sort_items(order, tile);
        end_tasks(l, grain);
    } else {
        sort_items(order, tile);
    }
    deliver(l, order);
}

/* The op's spans, kept inside the results; or else those results, if they are few. */
static Spans wanted_spans(Lowering *l, const Op *op, int64_t length, int64_t count)
{
    KBuilder *k = l->k;
    int given = op->operand_count / 2;
    Span *spans = NEW_ARRAY(l->arena, Span, given + 1);
    spans[0] = (Span){k_int(k, 0), k_int(k, count - 1)};
    for (int i = 0; i < given; i++) {
        KValue first = element(l, op->operands[1 + 2 * i], index_constant(0));
        KValue last = element(l, op->operands[2 + 2 * i], index_constant(0));
        spans[i].first = k_binary(k, K_MAX, first, k_int(k, 0));
        spans[i].last = k_binary(k, K_MIN, last, k_int(k, count - 1));
    }
    return (Spans){spans, given ? given : 4 * count <= 3 * length};
}

/* The last task of a sheet may overlap the one before it, and then writes the same results. */
void cpu_order(Lowering *l, const Step *step)
{
    const Op *op = step->op;
    TensorType type = op->operands[0]->type;
    Lines lines = lines_along(type, op_number(op, ORDER_DIM));
    Order order = {
        op,           op->operands[0], {type.element, (OrderResult)op_number(op, ORDER_GIVES)},
        lines.length, lines.stride,    .count = op_number(op, ORDER_COUNT)};
    order.wanted = wanted_spans(l, op, order.length, order.count);
    order.result = begin_result(l, op->results);
    int64_t outer = type.count / order.length / order.stride;
    order.goes_across = order.stride > 1 && order.stride >= MIN(outer, 2 * MIN_LANES);
    order.sheets = order.goes_across ? outer : order.stride;
    order.sheet_lines = order.goes_across ? order.stride : outer;
    order.method = choose_method(l, &order);
    choose_items(l, &order);
    choose_layout(l, &order);

    int64_t per_sheet = ceil_div(order.sheet_lines, order.width), tasks = order.sheets * per_sheet;
    int64_t grain = grain_for(l, tasks, (double)order.width * line_cost(l, &order));
    Index task = index_variable(l->x, begin_tasks(l, tasks, grain), 0, tasks - 1), part;
    if (order.goes_across)
        order.sheet = index_divide(l->x, task, per_sheet, &part);
    else
        part = index_divide(l->x, task, order.sheets, &order.sheet);
    order.first_line = index_add(l->x, index_constant(0), part, order.width);
    order.first_line = index_clamp(l->x, order.first_line, 0, order.sheet_lines - order.width);
    run_task(l, &order);
    end_tasks(l, grain);
    end_result(l, op->results, order.result);
}
