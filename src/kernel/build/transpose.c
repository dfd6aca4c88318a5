/* Plans the shuffles that interleave registers and that undo it. A transposition is both.
 *
 *     a0 a1 a2 a3    b0 b1 b2 b3    c0 c1 c2 c3    <->    a0 b0 c0 a1    b1 c1 a2 b2    c2 a3 b3 c3
 *
 * All shuffles stay within *spans* of lanes, and treat each span alike, since machines do that in
 * one quick instruction. An *item* is some adjacent lanes that move as one.
 *
 * An even number of registers is zipped in pairs, which leaves two problems of half the size with
 * items twice as long. An odd number has no factor in common with the items of a span, so the items
 * of one register all end in different places. One shuffle puts them there, and blends then pass
 * each place to its register. Either way, n registers take about n * log2(n) instructions. */
#include "kernel/build/graph.h"

#include <string.h>

typedef struct {
    KBuilder *k;
    int lanes, span;
    int item, items; /* the lanes of an item, and the items of a span */
} Network;

static Network with_longer_items(Network n, int factor)
{
    n.item *= factor;
    n.items /= factor;
    return n;
}

/* Item i of each span becomes item picks[i] of that span of `a` followed by that span of `b`. */
static KValue shuffle_items(Network n, KValue a, KValue b, const int *picks)
{
    int64_t lanes[K_MAX_LANES];
    for (int lane = 0; lane < n.lanes; lane++) {
        int pick = picks[lane % n.span / n.item];
        lanes[lane] = pick / n.items * n.lanes + lane / n.span * n.span + pick % n.items * n.item +
                      lane % n.item;
    }
    return k_shuffle(n.k, a, b, lanes);
}

static KValue zip(Network n, KValue a, KValue b, int half)
{
    int picks[K_MAX_LANES] = {0};
    for (int i = 0; i < n.items; i++)
        picks[i] = i % 2 * n.items + (half * n.items + i) / 2;
    return shuffle_items(n, a, b, picks);
}

static KValue unzip(Network n, KValue a, KValue b, int parity)
{
    int picks[K_MAX_LANES] = {0};
    for (int i = 0; i < n.items; i++)
        picks[i] = 2 * i + parity;
    return shuffle_items(n, a, b, picks);
}

/* ---- An odd number of registers ---- */

/* At place p, register r takes the item of register r + direction * p, modulo `count`. */
static void rotate_places(Network n, int count, KValue *registers, int direction)
{
    for (int bit = 1; bit < MIN(count, n.items); bit *= 2) {
        KKind kind = k_mask_kind(k_type(n.k, registers[0]).kind);
        KValue old[K_MAX_COLUMNS];
        int64_t moves[K_MAX_LANES];
        memcpy(old, registers, count * sizeof *old);
        for (int lane = 0; lane < n.lanes; lane++)
            moves[lane] = lane % n.span / n.item % count & bit;
        KValue mask = k_vector(n.k, kind, n.lanes, moves);
        for (int r = 0; r < count; r++)
            registers[r] = k_select(n.k, mask, old[(r + count + direction * bit) % count], old[r]);
    }
}

static void interleave_odd(Network n, int count, KValue *registers)
{
    KValue placed[K_MAX_COLUMNS];
    for (int r = 0; r < count; r++) {
        int picks[K_MAX_LANES] = {0};
        for (int i = 0; i < n.items; i++)
            picks[(i * count + r) % n.items] = i;
        placed[r] = shuffle_items(n, registers[r], registers[r], picks);
    }
    rotate_places(n, count, placed, 1);
    for (int r = 0; r < count; r++)
        registers[r] = placed[r * n.items % count];
}

static void deinterleave_odd(Network n, int count, KValue *registers)
{
    KValue placed[K_MAX_COLUMNS];
    for (int r = 0; r < count; r++)
        placed[r * n.items % count] = registers[r];
    rotate_places(n, count, placed, -1);
    for (int r = 0; r < count; r++) {
        int picks[K_MAX_LANES] = {0};
        for (int i = 0; i < n.items; i++)
            picks[i] = (i * count + r) % n.items;
        registers[r] = shuffle_items(n, placed[r], placed[r], picks);
    }
}

/* ---- Any number ---- */

static void interleave(Network n, int count, KValue *registers)
{
    if (count == 1 || n.items == 1)
        return;
    if (count % 2) {
        interleave_odd(n, count, registers);
        return;
    }
    KValue old[K_MAX_COLUMNS];
    memcpy(old, registers, count * sizeof *old);
    for (int r = 0; r < count; r += 2)
        for (int half = 0; half < 2; half++)
            registers[(half * count + r) / 2] = zip(n, old[r], old[r + 1], half);
    interleave(with_longer_items(n, 2), count / 2, registers);
    interleave(with_longer_items(n, 2), count / 2, registers + count / 2);
}

/* `count` is a power of two, and at most the items of a span. Narrow lanes cannot be unzipped at
 * once, so each register is sorted by where its items go, and the square of those is transposed. */
static void deinterleave_power(Network n, int count, KValue *registers)
{
    KValue first = registers[0];
    if (count == 2 && !k_kind_is_narrow(k_type(n.k, first).kind)) {
        registers[0] = unzip(n, first, registers[1], 0);
        registers[1] = unzip(n, first, registers[1], 1);
        return;
    }
    int share = n.items / count;
    int picks[K_MAX_LANES] = {0};
    for (int i = 0; i < n.items; i++)
        picks[i] = i % share * count + i / share;
    for (int r = 0; r < count && share > 1; r++)
        registers[r] = shuffle_items(n, registers[r], registers[r], picks);
    interleave(with_longer_items(n, share), count, registers);
}

static void deinterleave(Network n, int count, KValue *registers)
{
    int power = MIN(count & -count, n.items);
    int rest = count / power;
    KValue parts[K_MAX_COLUMNS];
    memcpy(parts, registers, count * sizeof *parts);
    for (int r = 0; r < count && rest > 1 && power < n.items; r += rest)
        deinterleave_odd(with_longer_items(n, power), rest, parts + r);
    for (int r = 0; r < count; r++)
        registers[r] = parts[r % power * rest + r / power];
    for (int r = 0; r < count && power > 1; r += power)
        deinterleave_power(n, power, registers + r);
}

static Network network_for(KBuilder *k, KValue first, int span)
{
    return (Network){k, k_type(k, first).lanes, span, .item = 1, .items = span};
}

void k_interleave_spans(KBuilder *k, int count, KValue *registers, int span)
{
    interleave(network_for(k, registers[0], span), count, registers);
}

void k_deinterleave_spans(KBuilder *k, int count, KValue *registers, int span)
{
    deinterleave(network_for(k, registers[0], span), count, registers);
}

int k_shuffle_span(const KBuilder *k, KType type)
{
    bool reaches_all = k->target->can.has_full_shuffles && !k_kind_is_narrow(type.kind);
    return reaches_all ? type.lanes : MIN(type.lanes, K_BLOCK_BYTES / k_kind_bytes(type.kind));
}

/* Each group of as many vectors as a block has lanes is transposed within its blocks. Then whole
 * blocks change places between the groups. */
void k_transpose(KBuilder *k, int count, KValue *vectors)
{
    if (count == 1)
        return;
    for (int r = 0; r < count; r++)
        vectors[r] = k_splat(k, vectors[r], count);
    int block = MIN(count, K_BLOCK_BYTES / k_kind_bytes(k_type(k, vectors[0]).kind));
    for (int r = 0; r < count; r += block)
        k_interleave_spans(k, block, vectors + r, block);
    for (int step = block; step < count; step *= 2) {
        Network n = {k, count, .span = 2 * step, .item = step, .items = 2};
        for (int r = 0; r < count; r++) {
            if (r & step)
                continue;
            KValue first = vectors[r];
            vectors[r] = zip(n, first, vectors[r + step], 0);
            vectors[r + step] = zip(n, first, vectors[r + step], 1);
        }
    }
}
