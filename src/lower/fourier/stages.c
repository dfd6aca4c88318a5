/* The stages of a tile, by decimation in time.
 *
 * Before a stage, the work area holds the spectra of interleaved subsequences of the line, each
 * `done` points long. The stage joins `radix` neighbours among those into one, in place. The first
 * stage gathers the points from their places in the line, so the last leaves them in order.
 *
 * The spectrum of real numbers mirrors itself. So on real lines each stage runs only the first half
 * of its butterflies, and stores the second half of their outputs as their mirror images. */
#include <assert.h>

#include "lower/fourier/fourier.h"

/* ---- Radices ---- */

/* Adds `count` radices of at most `most`, as alike as can be, whose product is `length`. */
static bool add_radices(Stages *stages, int64_t length, int count, int most)
{
    if (count == 0)
        return length == 1;
    for (int radix = 2; radix <= most; radix++) {
        double reach = 1;
        for (int i = 0; i < count; i++)
            reach *= radix;
        if (length % radix || reach < (double)length)
            continue;
        stages->radices[stages->count++] = radix;
        if (add_radices(stages, length / radix, count - 1, radix))
            return true;
        stages->count--;
    }
    return false;
}

/* There are as few as can be. The largest goes first, where it needs no twiddle factors. */
Stages choose_stages(const Tuning *tuning, int64_t length)
{
    int most = tuning->fourier.max_radix;
    Stages stages = {length == 1, {1}};
    int64_t rough = without_factors(length, most);
    length /= rough;
    for (int prime = most + 1; rough > 1; prime++)
        for (; rough % prime == 0; rough /= prime)
            stages.radices[stages.count++] = prime;
    for (int count = 0; !add_radices(&stages, length, count, most); count++)
        assert(count < MAX_STAGES);
    return stages;
}

double stages_cost(const Tuning *tuning, int64_t length)
{
    double cost = choose_stages(tuning, length).count * tuning->fourier.stage_cost;
    for (int prime = 2; length > 1; prime++)
        for (; length % prime == 0; length /= prime)
            cost += 1.5 * prime;
    return cost;
}

bool is_one_butterfly(const Tuning *tuning, int64_t length)
{
    return length <= tuning->fourier.max_unrolled && choose_stages(tuning, length).count == 1;
}

/* ---- One butterfly of a stage ---- */

typedef struct {
    Ends ends;
    Fourier *f;
    int radix;
    int64_t done;
    bool is_real;
    Index k; /* the frequency that it takes from each of the spectra */
    Lines from;
    int64_t from_step;
    Lines to;
} Stage;

static Complex stage_input(const Ends *ends, Index j)
{
    const Stage *s = (const Stage *)ends;
    Fourier *f = s->f;
    Complex z = load_point(f, &s->from, index_sum(f, s->k, j, s->from_step));
    if (s->done == 1 || index_range(j).high == 0)
        return z;
    Roots roots = {s->done * s->radix,
                   1,
                   .columns = s->is_real ? s->done / 2 + 1 : s->done,
                   .lanes = 1,
                   .first_row = 1,
                   .rows = s->radix - 1};
    return complex_product(f, z, root_at(f, roots, s->k, j));
}

static void stage_output(const Ends *ends, Index q, Complex z)
{
    const Stage *s = (const Stage *)ends;
    Fourier *f = s->f;
    Index at = index_sum(f, s->k, q, s->done);
    if (!s->is_real || index_range(q).high <= s->radix / 2)
        store_point(f, &s->to, at, z);
    else if (s->done > 1)
        store_point(f, &s->to, index_sum(f, index_constant(s->radix * s->done), at, -1),
                    conjugated(z));
}

/* ---- The butterfly of a large prime, which is `odd_butterfly` as loops ---- */

enum { MAX_OUTPUT_PAIRS = 6 };

static Index open_sums(Fourier *f, int64_t last, int count, KValue *sums)
{
    for (int i = 0; i < count; i++)
        sums[i] = k_splat(f->k, sums[i], f->lanes);
    KValue first = k_int(f->k, 1);
    KValue j = k_begin_for(f->k, first, k_int(f->k, last + 1), 1, count, sums);
    return index_variable(f->x, j, 1, last);
}

static Index mirror_of(const Stage *s, Index j)
{
    return index_sum(s->f, index_constant(s->radix), j, -1);
}

/* Stores the sum and the difference of each pair of inputs in their places in `pairs`. */
static Complex pair_inputs(const Stage *s, const Lines *pairs)
{
    Fourier *f = s->f;
    Complex first = stage_input(&s->ends, index_constant(0));
    store_point(f, pairs, index_constant(0), first);
    KValue totals[2] = {part_value(f, first.re)};
    totals[1] = part_value(f, first.im);
    Index j = open_sums(f, s->radix / 2, 2, totals);
    Complex a = stage_input(&s->ends, j);
    Complex b = stage_input(&s->ends, mirror_of(s, j));
    Complex sum = complex_sum(f, a, b);
    store_point(f, pairs, j, sum);
    store_point(f, pairs, mirror_of(s, j), complex_difference(f, a, b));
    totals[0] = part_sum(f, (Part){totals[0], 1}, sum.re).value;
    totals[1] = part_sum(f, (Part){totals[1], 1}, sum.im).value;
    k_end_for(f->k, totals);
    return (Complex){{totals[0], 1}, {totals[1], first.im.factor}};
}

/* Makes `count` outputs from `first` on, and their mirror images. Each has four sums: of the real
 * and the imaginary parts, with cosines and with sines. */
static void sum_outputs(const Stage *s, const Lines *pairs, Index first, int count)
{
    Fourier *f = s->f;
    int half = s->radix / 2, parts = pairs->imaginary ? 2 : 1;
    KValue sums[4 * MAX_OUTPUT_PAIRS];
    for (int i = 0; i < 4 * count; i++)
        sums[i] = k_float(f->k, f->kind, 0);
    Index j = open_sums(f, half, 4 * count, sums);
    Lines roots = root_lines(f, (Roots){s->radix, 1, half + 1, 1, false, 1, half}, j);
    for (int side = 0; side < 2; side++) {
        Complex z = load_point(f, pairs, side ? mirror_of(s, j) : j);
        for (int i = 0; i < count; i++) {
            Complex root = load_point(f, &roots, index_offset(first, i));
            KValue weight = k_splat(f->k, side ? root.im.value : root.re.value, f->lanes);
            for (int part = 0; part < parts; part++) {
                KValue *sum = &sums[4 * i + 2 * side + part];
                *sum = k_multiply_add(f->k, part ? z.im.value : z.re.value, weight, *sum);
            }
        }
    }
    k_end_for(f->k, sums);
    for (int i = 0; i < count; i++) {
        const KValue *own = &sums[(ptrdiff_t)4 * i];
        Complex even = {{own[0], 1}, {own[1], parts - 1}};
        Complex odd = times_i((Complex){{own[2], 1}, {own[3], parts - 1}});
        even = complex_sum(f, even, load_point(f, pairs, index_constant(0)));
        Index k = index_offset(first, i);
        stage_output(&s->ends, k, complex_sum(f, even, odd));
        stage_output(&s->ends, mirror_of(s, k), complex_difference(f, even, odd));
    }
}

static void looped_butterfly(const Stage *s)
{
    Fourier *f = s->f;
    Fourier alone = *f;
    alone.outer_count = alone.inner_count = 1;
    Lines pairs = scratch_lines(&alone, s->radix, !s->from.imaginary);
    pairs.outer = pairs.inner = 0;
    stage_output(&s->ends, index_constant(0), pair_inputs(s, &pairs));
    int count = MIN(f->l->tuning->algebra.tile_registers / 4, (int)MAX_OUTPUT_PAIRS);
    for (Blocks b = blocks_of(&alone, s->radix / 2, count); next_block(&b);)
        sum_outputs(s, &pairs, index_offset(b.first, 1), count);
}

static void run_butterfly(const Stage *s)
{
    if (s->radix <= s->f->l->tuning->fourier.max_unrolled)
        butterfly(s->f, s->radix, &s->ends);
    else
        looped_butterfly(s);
}

/* ---- Stages ---- */

/* The butterflies go in the order of their inputs. The digits of that count, one for each later
 * stage, are the other way round in the place of their outputs. */
static void run_first_stage(Stage s, const Stages *stages, int64_t length)
{
    Fourier *f = s.f;
    int64_t extents[MAX_STAGES] = {1};
    Index digits[MAX_STAGES] = {0};
    for (int i = 1; i < stages->count; i++)
        extents[i] = stages->radices[i];
    Loops loops = f->in_registers ? (Loops){0} : open_loops(f, stages->count, extents, digits);
    s.from_step = length / s.radix;
    int64_t done = s.radix;
    for (int i = 1; i < stages->count; done *= extents[i++]) {
        s.from = moved(f, s.from, digits[i], length / done / extents[i] * s.from.step);
        s.to = moved(f, s.to, digits[i], done * s.to.step);
    }
    run_butterfly(&s);
    close_loops(f, loops);
}

static void run_later_stage(Stage s, int64_t length)
{
    Fourier *f = s.f;
    int64_t joined = s.done * s.radix;
    Index at[2];
    Loops loops =
        open_loops(f, 2, (int64_t[]){length / joined, s.is_real ? s.done / 2 + 1 : s.done}, at);
    s.k = at[1];
    s.from_step = s.done;
    s.from = moved(f, s.from, at[0], joined * s.from.step);
    s.to = moved(f, s.to, at[0], joined * s.to.step);
    run_butterfly(&s);
    close_loops(f, loops);
}

void run_stages(Fourier *f, int64_t length, const Lines *from, const Lines *work, const Lines *to)
{
    Stages stages = choose_stages(f->l->tuning, length);
    Stage s = {{stage_input, stage_output}, f, .done = 1, .is_real = !from->imaginary};
    for (int i = 0; i < stages.count; i++, s.done *= s.radix) {
        s.radix = stages.radices[i];
        s.from = i == 0 ? *from : *work;
        s.to = i == stages.count - 1 ? *to : *work;
        if (i == 0)
            run_first_stage(s, &stages, length);
        else
            run_later_stage(s, length);
    }
}
