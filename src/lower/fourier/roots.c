/* Tables of twiddle factors, which are computed while compiling. */
#include "lower/fourier/fourier.h"

static Bytes fill_table(Fourier *f, Roots roots)
{
    int64_t blocks = ceil_div(roots.columns, roots.lanes), at = 0;
    size_t count = (size_t)(blocks * roots.rows * roots.lanes * 2);
    void *numbers = arena_alloc(f->l->arena, count, (size_t)f->size);
    for (int64_t block = 0; block < blocks; block++) {
        int64_t first = MIN(block * roots.lanes, roots.columns - roots.lanes);
        for (int64_t row = 0; row < roots.rows; row++, at += 2 * roots.lanes) {
            for (int lane = 0; lane < roots.lanes; lane++) {
                int64_t column = first + lane_order(f, roots.is_shuffled, lane);
                Phasor root = root_of_unity(roots.step * column * (roots.first_row + row), roots.n);
                set_real(numbers, f->size, at + lane, root.re);
                set_real(numbers, f->size, at + roots.lanes + lane, root.im);
            }
        }
    }
    return (Bytes){numbers, count * (size_t)f->size};
}

/* The loads are not pure, so that none is hoisted and then spilled. */
Lines root_lines(Fourier *f, Roots roots, Index block)
{
    Lowering *l = f->l;
    const struct {
        Roots roots;
        int64_t size;
    } key = {roots, f->size};
    TableEntry *entry = table_entry_for(l->arena, &l->root_tables, &key, sizeof key);
    if (!entry->number)
        entry->number = 1 + pool_constant(l->arena, &l->constants, fill_table(f, roots));
    Lines lines = {.place = {k_constants(f->k), entry->number - 1, 0},
                   .origin = index_constant(-2 * roots.lanes * roots.first_row),
                   .step = 2 * roots.lanes,
                   .lane = roots.lanes > 1,
                   .imaginary = roots.lanes};
    return moved(f, lines, block, roots.rows * lines.step);
}

static Complex entry_of(Fourier *f, Roots roots, Index block, Index row)
{
    Lines lines = root_lines(f, roots, block);
    return load_point(f, &lines, row);
}

/* A large table has its rows counted in two digits; or its columns, if those are more and are not
 * in vectors. */
Complex root_at(Fourier *f, Roots roots, Index block, Index row)
{
    bool by_row = roots.first_row == 0 && (roots.lanes > 1 || roots.rows > roots.columns);
    int64_t count = by_row ? roots.rows : roots.columns;
    if (roots.rows * roots.columns * 2 * f->size <= f->l->tuning->fourier.max_table_bytes ||
        count <= MAX_UNROLLED_RADIX)
        return entry_of(f, roots, block, row);
    int64_t base = f->lanes;
    while (base * base < count)
        base *= 2;
    Roots coarse = roots, fine = roots;
    Index low, high = index_divide(f->x, by_row ? row : block, base, &low);
    coarse.step = base;
    *(by_row ? &coarse.rows : &coarse.columns) = ceil_div(count, base);
    *(by_row ? &fine.rows : &fine.columns) = base;
    Complex first = entry_of(f, coarse, by_row ? block : high, by_row ? high : row);
    return complex_product(f, first, entry_of(f, fine, by_row ? block : low, by_row ? low : row));
}
