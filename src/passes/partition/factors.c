/* Carries cuts from the dimensions of an op's tensors to its factors, and back. */
#include "passes/partition/factors.h"

#include <stdlib.h>

#include "base/numbers.h"

/* In elements. To gather a smaller array costs no more than to cut it another way. */
enum { WORTH_RECUTTING = 4096 };

typedef struct {
    double weight;
    int first_tensor, factor;
} Tally;

static void vote(Digits *cuts, Tally *tally, Digits wanted, double weight, int tensor)
{
    int common = common_prefix(*cuts, wanted);
    if (common == 0 && weight > tally->weight) {
        *cuts = wanted;
        *tally = (Tally){weight, tensor, tally->factor};
    } else if (common > 0) {
        *cuts = common == cuts->count ? wanted : *cuts;
        tally->weight += weight;
    }
}

static int by_weight(const void *a, const void *b)
{
    const Tally *first = a, *second = b;
    if (first->weight != second->weight)
        return first->weight > second->weight ? -1 : 1;
    if (first->first_tensor != second->first_tensor)
        return first->first_tensor - second->first_tensor;
    return first->factor - second->factor;
}

Votes count_votes(const Numbering *numbering, const DimensionMap *map, const Spread *spreads)
{
    int count = map->factors.count;
    Votes votes = {NEW_ARRAY(map->arena, Digits, count), NEW_ARRAY(map->arena, int, count), 0};
    Tally *tallies = NEW_ARRAY(map->arena, Tally, count);
    for (int i = 0; i < count; i++)
        tallies[i].factor = i;
    for (int i = 0; i < map->tensor_count; i++) {
        for (int d = 0; d < map->types[i].rank; d++) {
            Digits left = spreads[i].dims[d];
            for (int k = 0; k < map->dims[i][d].count && left.count > 0; k++) {
                int factor = map->dims[i][d].at[k];
                int64_t size = map->factors.at[factor].size;
                bool is_lax = map->allows_uneven && map->dims[i][d].count == 1;
                Digits part = usable_prefix(numbering, left, 0, is_lax ? ANY_SIZE : size);
                if (part.count > 0 && map->factors.at[factor].role != FACTOR_WHOLE)
                    vote(&votes.cuts[factor], &tallies[factor], part,
                         (double)MAX(map->types[i].count, 1), i);
                if (parts_of(numbering, part) != size)
                    break;
                left = digits_between(left, part.count, left.count);
            }
        }
    }
    qsort(tallies, count, sizeof *tallies, by_weight);
    for (; votes.cut_count < count && tallies[votes.cut_count].weight > 0; votes.cut_count++)
        votes.ranking[votes.cut_count] = tallies[votes.cut_count].factor;
    return votes;
}

/* How many of the factors of a dimension may be cut. */
static int reached_factors(const Numbering *numbering, const DimensionMap *map, const Digits *cuts,
                           DimFactors factors)
{
    for (int k = 0; k < factors.count; k++)
        if (parts_of(numbering, cuts[factors.at[k]]) != map->factors.at[factors.at[k]].size)
            return k + 1;
    return factors.count;
}

Digits dimension_cuts(const Numbering *numbering, const DimensionMap *map, const Digits *cuts,
                      DimFactors factors)
{
    Digits digits = {0};
    for (int k = 0, end = reached_factors(numbering, map, cuts, factors); k < end; k++)
        append_digits(&digits, cuts[factors.at[k]]);
    return digits;
}

/* A shard is one range of a dimension, so a factor stays whole if one before it is not used up. */
static void drop_unreached_cuts(const Numbering *numbering, const DimensionMap *map, Digits *cuts)
{
    for (bool has_dropped = true; has_dropped;) {
        has_dropped = false;
        for (int i = 0; i < map->tensor_count; i++) {
            for (int d = 0; d < map->types[i].rank; d++) {
                DimFactors factors = map->dims[i][d];
                int first = reached_factors(numbering, map, cuts, factors);
                for (int k = first; k < factors.count; k++) {
                    has_dropped |= cuts[factors.at[k]].count > 0;
                    cuts[factors.at[k]].count = 0;
                }
            }
        }
    }
}

static DigitSet cut_further(const Numbering *numbering, Factor factor, Digits *cuts, Digits more,
                            DigitSet taken)
{
    more = usable_prefix(numbering, more, taken, factor.size / parts_of(numbering, *cuts));
    append_digits(cuts, more);
    return taken | digit_set(more);
}

/* Where the op cannot keep a cut of an operand, an all-to-all can move it to another dimension. */
static DigitSet recut_operand(const Numbering *numbering, const DimensionMap *map, int operand,
                              Digits held, Digits *cuts, DigitSet taken)
{
    for (int i = 0; i < held.count; i++) {
        for (int d = 0; d < map->types[operand].rank; d++) {
            DimFactors factors = map->dims[operand][d];
            if (factors.count > 0 && map->factors.at[factors.at[0]].role == FACTOR_FREE)
                taken = cut_further(numbering, map->factors.at[factors.at[0]], &cuts[factors.at[0]],
                                    digits_between(held, i, i + 1), taken);
        }
    }
    return taken;
}

Digits *choose_cuts(const Numbering *numbering, const DimensionMap *map, const Spread *spreads,
                    int operand_count, DigitSet taken)
{
    Votes votes = count_votes(numbering, map, spreads);
    Digits *cuts = NEW_ARRAY(map->arena, Digits, map->factors.count);
    DigitSet used = taken;
    for (int i = 0; i < votes.cut_count; i++) {
        int factor = votes.ranking[i];
        if (map->factors.at[factor].role != FACTOR_MOVED)
            used = cut_further(numbering, map->factors.at[factor], &cuts[factor],
                               votes.cuts[factor], used);
    }
    drop_unreached_cuts(numbering, map, cuts);
    for (int factor = 0; factor < map->factors.count; factor++)
        taken |= digit_set(cuts[factor]);
    for (int i = 0; i < operand_count; i++)
        if (map->types[i].count >= WORTH_RECUTTING)
            taken = recut_operand(numbering, map, i, spread_cuts(spreads[i]), cuts, taken);
    drop_unreached_cuts(numbering, map, cuts);
    return cuts;
}
