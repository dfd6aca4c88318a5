/* Shares work among threads: when that pays, and the tiles of a band. */
#include "base/numbers.h"
#include "lower/cpu/cpu.h"

int64_t grain_for(const Lowering *l, int64_t steps, double step_cost)
{
    if (l->target->can.parallelism != PARALLEL_THREADS || k_in_kernel(l->k) || steps < 2 ||
        (double)steps * step_cost < l->tuning->parallel.min_cost)
        return 0;
    return 1 + (int64_t)(l->tuning->parallel.grain_cost / step_cost);
}

KValue begin_tasks(Lowering *l, int64_t count, int64_t grain)
{
    KBuilder *k = l->k;
    return grain > 0 ? k_begin_kernel(k, count, grain)
                     : k_begin_for(k, k_int(k, 0), k_int(k, count), 1, 0, NULL);
}

void end_tasks(Lowering *l, int64_t grain)
{
    if (grain > 0)
        k_end_kernel(l->k);
    else
        k_end_for(l->k, NULL);
}

/* Opens a loop over the tiles of a task, and returns the first row of each. The last task of a
 * section has two, so that no two threads write the rows that those share. */
static Index begin_overlapping_tiles(Lowering *l, const Step *band, Index task)
{
    KBuilder *k = l->k;
    int64_t whole = band->section_rows / band->tile_rows,
            last_start = band->section_rows - band->tile_rows;
    Index within;
    Index section = index_divide(l->x, task, whole, &within);
    KValue first = index_value(l->x, within);
    KValue is_last = k_compare(k, K_EQ, first, k_int(k, whole - 1));
    KValue end = k_binary(k, K_ADD, first, k_int(k, 1));
    end = k_select(k, is_last, k_int(k, whole + 1), end);
    KValue start = k_begin_for(k, first, end, 1, 0, NULL);
    start = k_binary(k, K_MUL, start, k_int(k, band->tile_rows));
    start = k_binary(k, K_MIN, start, k_int(k, last_start));
    return index_add(l->x, index_variable(l->x, start, 0, last_start), section, band->section_rows);
}

void cpu_band(Lowering *l, const Step *band)
{
    int64_t tasks = band->rows / band->section_rows * (band->section_rows / band->tile_rows);
    int64_t grain =
        ceil_div(l->tuning->bands.grain_bytes, band->largest_bytes / tasks * band->members.count);
    grain = k_in_kernel(l->k) ? 0 : grain;
    bool overlaps = band->section_rows % band->tile_rows != 0;
    Index task = index_variable(l->x, begin_tasks(l, tasks, grain), 0, tasks - 1);
    l->band = band;
    l->first_row = overlaps ? begin_overlapping_tiles(l, band, task)
                            : index_add(l->x, index_constant(0), task, band->tile_rows);
    for (int m = 0; m < band->members.count; m++)
        lower_step(l, band->members.at[m]);
    if (overlaps)
        k_end_for(l->k, NULL);
    end_tasks(l, grain);
    l->band = NULL;
    for (int m = 0; m < band->members.count; m++)
        for (int i = 0; i < band->members.at[m]->results.count; i++)
            bind(l, band->members.at[m]->results.at[i], NULL);
}
