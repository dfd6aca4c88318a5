/* Loads and stores the points of a tile, wherever they lie. */
#include "lower/fourier/fourier.h"

/* ---- Places ---- */

Lines moved(const Fourier *f, Lines lines, Index by, int64_t stride)
{
    lines.origin = index_sum(f, lines.origin, by, stride);
    return lines;
}

/* Work-items do best with neighbours side by side, and a thread with each tile in one piece. */
Lines scratch_lines(Fourier *f, int64_t length, bool is_real)
{
    int64_t point = (is_real ? 1 : 2) * (int64_t)f->lanes;
    Lines lines = {.step = point, .lane = 1, .imaginary = is_real ? 0 : f->lanes};
    if (f->in_registers) {
        lines.registers = NEW_ARRAY(f->l->arena, Complex, length);
        return lines;
    }
    lines.step *= f->has_kernels ? f->inner_count : 1;
    lines.inner = f->has_kernels ? point : point * (length | 1);
    lines.outer = MAX(lines.step * length, lines.inner * f->inner_count);
    lines.place = worker_temporary(f->l, lines.outer * f->outer_count * f->size);
    return lines;
}

static KAccess part_access(Fourier *f, const Lines *lines, Index j, int part)
{
    Index at = index_sum(f, lines->origin, j, lines->step);
    at = index_sum(f, index_sum(f, at, f->outer, lines->outer), f->inner, lines->inner);
    KAccess access = index_access(f->x, index_offset(at, part * lines->imaginary),
                                  lines->place.base, lines->place.offset, f->size);
    access.lanes = access.active = f->lanes;
    access.stride = lines->lane * f->size;
    access.snapshot = lines->place.snapshot;
    int parts = lines->imaginary == 1 ? 2 : 1;
    int ahead = lines->run ? (int)index_sum(f, j, lines->run_start, -1).constant : 0;
    access.before = ahead * parts + part % parts;
    access.after = (int)MAX(lines->run, 1) * parts - 1 - access.before;
    return access;
}

/* ---- Adjacent complex numbers ---- */

bool may_shuffle(const Fourier *f, const Lines *lines)
{
    return lines->imaginary == 1 && lines->lane == 2 && f->lanes > 1;
}

/* Each block of a vector takes half of its lanes from that block of each of two others. */
int lane_order(const Fourier *f, bool is_shuffled, int lane)
{
    int half = MIN(f->lanes, K_BLOCK_BYTES / f->size) / 2;
    if (!is_shuffled || half == 0)
        return lane;
    return lane / half % 2 * (f->lanes / 2) + lane / half / 2 * half + lane % half;
}

static KAccess whole_vector(const Fourier *f, KAccess first_part, int which)
{
    first_part.stride = f->size;
    first_part.offset += (int64_t)which * f->lanes * f->size;
    return first_part;
}

static void load_shuffled(Fourier *f, KAccess access, KValue *parts)
{
    KValue low = k_load(f->k, f->kind, whole_vector(f, access, 0));
    KValue high = k_load(f->k, f->kind, whole_vector(f, access, 1));
    for (int part = 0; part < 2; part++) {
        int64_t picks[K_MAX_LANES];
        for (int lane = 0; lane < f->lanes; lane++)
            picks[lane] = 2 * lane_order(f, true, lane) + part;
        parts[part] = k_shuffle(f->k, low, high, picks);
    }
}

static void store_shuffled(Fourier *f, KAccess access, const KValue *parts)
{
    int64_t picks[2 * K_MAX_LANES];
    for (int i = 0; i < 2 * f->lanes; i++)
        picks[2 * lane_order(f, true, i % f->lanes) + i / f->lanes] = i;
    KValue re = k_splat(f->k, parts[0], f->lanes), im = k_splat(f->k, parts[1], f->lanes);
    for (int which = 0; which < 2; which++) {
        KValue numbers = k_shuffle(f->k, re, im, picks + (ptrdiff_t)which * f->lanes);
        k_store(f->k, whole_vector(f, access, which), numbers);
    }
}

/* ---- Points ---- */

Complex load_point(Fourier *f, const Lines *lines, Index j)
{
    KValue parts[2] = {0};
    if (lines->is_shuffled)
        load_shuffled(f, part_access(f, lines, j, 0), parts);
    else if (!lines->registers)
        for (int part = 0; part < (lines->imaginary ? 2 : 1); part++)
            parts[part] = k_load(f->k, f->kind, part_access(f, lines, j, part));
    Complex z = lines->registers ? lines->registers[j.constant]
                                 : (Complex){{parts[0], 1}, {parts[1], lines->imaginary != 0}};
    if (lines->weights)
        z = complex_product(f, z, load_point(f, lines->weights, j));
    return lines->is_exchanged ? exchanged(z) : z;
}

void store_point(Fourier *f, const Lines *lines, Index j, Complex z)
{
    z = lines->is_exchanged ? exchanged(z) : z;
    z = lines->is_conjugated ? conjugated(z) : z;
    z = lines->divisor ? scaled(z, 1 / lines->divisor) : z;
    if (lines->registers) {
        lines->registers[j.constant] = z;
        return;
    }
    KValue parts[2] = {part_value(f, z.re)};
    parts[1] = part_value(f, z.im);
    if (lines->is_shuffled) {
        store_shuffled(f, part_access(f, lines, j, 0), parts);
        return;
    }
    k_hold_stores(f->k);
    for (int part = 0; part < (lines->imaginary ? 2 : 1); part++)
        k_store(f->k, part_access(f, lines, j, part), parts[part]);
    k_release_stores(f->k);
}

/* ---- Rows, which are transposed on their way into a tile and out of it ---- */

static bool are_rows(const Fourier *f, const Lines *lines)
{
    return f->lanes > 1 && !lines->registers && lines->imaginary <= 1 &&
           lines->step == 1 + lines->imaginary;
}

int64_t run_length(const Fourier *f, const Lines *lines)
{
    return are_rows(f, lines) ? MAX(K_BLOCK_BYTES / f->size / lines->step, 1) : 1;
}

Lines with_run(const Fourier *f, Lines lines, Index first, int64_t count)
{
    if (are_rows(f, &lines) && !lines.run) {
        lines.run_start = first;
        lines.run = count;
    }
    return lines;
}

void copy_lines(Fourier *f, const Lines *from, const Lines *to, int64_t length)
{
    int64_t run = MAX(run_length(f, from), run_length(f, to));
    for (Blocks b = blocks_of(f, length, MIN(run > 1 ? 2 * run : 1, length)); next_block(&b);) {
        Lines source = with_run(f, *from, b.first, b.size);
        k_hold_stores(f->k);
        for (int i = 0; i < b.size; i++) {
            Index j = index_offset(b.first, i);
            store_point(f, to, j, load_point(f, &source, j));
        }
        k_release_stores(f->k);
    }
}
