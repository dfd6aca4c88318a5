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

void cpu_band(Lowering *l, const Step *band)
{
    int64_t grain = ceil_div(l->tuning->bands.grain_bytes,
                             band->largest_bytes / band->tiles * band->members.count);
    grain = k_in_kernel(l->k) ? 0 : grain;
    l->tiles = band->tiles;
    l->tile = index_variable(l->x, begin_tasks(l, l->tiles, grain), 0, l->tiles - 1);
    for (int m = 0; m < band->members.count; m++)
        lower_step(l, band->members.at[m]);
    end_tasks(l, grain);
    l->tiles = 1;
    l->tile = index_constant(0);
    for (int m = 0; m < band->members.count; m++)
        for (int i = 0; i < band->members.at[m]->results.count; i++)
            bind(l, band->members.at[m]->results.at[i], NULL);
}
