/* Carries cuts from the dimensions of an op's tensors to its factors, and back. */
#ifndef SPRAT_PASSES_PARTITION_FACTORS_H
#define SPRAT_PASSES_PARTITION_FACTORS_H

#include "passes/partition/spread.h"
#include "tensor/dimension_map.h"

/* How the tensors would have each factor cut. The cuts of two factors may clash. */
typedef struct {
    Digits *cuts;  /* by factor */
    int *ranking;  /* the factors that are cut, those with the most elements behind them first */
    int cut_count; /* of those */
} Votes;

Votes count_votes(const Numbering *numbering, const DimensionMap *map, const Spread *spreads);

/* The cuts of a dimension. Those of a factor count only if the factors before it are used up. */
Digits dimension_cuts(const Numbering *numbering, const DimensionMap *map, const Digits *cuts,
                      DimFactors factors);

/* Settles on cuts, by factor, under which each device can run the op on its own shards. The first
 * `operand_count` spreads are what the devices hold, and the others what is wished. */
Digits *choose_cuts(const Numbering *numbering, const DimensionMap *map, const Spread *spreads,
                    int operand_count, DigitSet taken);

#endif
