/* How an array is spread over devices, in the form that the partitioner works on.
 *
 * Each axis of a mesh is split into digits of prime size, so axes never need splitting or merging
 * later: two digits are the same, are independent, or clash. Every cut is even. */
#ifndef SPRAT_PASSES_PARTITION_SPREAD_H
#define SPRAT_PASSES_PARTITION_SPREAD_H

#include "tensor/sharding.h"

enum { MAX_DIGITS = 64, MAX_CUTS = 16 };
_Static_assert(1 << MAX_CUTS >= MAX_DEVICES, "no more digits can be independent");

typedef uint64_t DigitSet;
#define ALL_DIGITS UINT64_MAX

/* From major to minor. */
typedef struct {
    uint8_t count, at[MAX_CUTS];
} Digits;

/* The digits of one program. */
typedef struct {
    Arena *arena;
    int device_count, count;
    MeshAxis digits[MAX_DIGITS];
    DigitSet clashes[MAX_DIGITS]; /* each includes itself */
    VEC(Digits) axes;             /* those that the program names */
} Numbering;

typedef struct {
    int rank;
    Digits *dims;
    DigitSet unreduced; /* the array is the sum of the shards along these */
} Spread;

Digits axes_digits(Numbering *numbering, MeshAxes axes);
DigitSet digit_set(Digits digits);
Digits digit_list(DigitSet set);
Digits digits_in_mesh_order(const Numbering *numbering, DigitSet set);
Digits digits_between(Digits digits, int first, int end);
void append_digits(Digits *digits, Digits more);
int common_prefix(Digits a, Digits b);

static inline bool has_digit(DigitSet set, int digit)
{
    return set >> digit & 1;
}

int64_t parts_of(const Numbering *numbering, Digits digits);
DigitSet clashing(const Numbering *numbering, DigitSet set);

enum { ANY_SIZE = 0 }; /* everything divides it */

/* The longest prefix that divides `size`, and clashes neither with `taken` nor with itself. */
Digits usable_prefix(const Numbering *numbering, Digits digits, DigitSet taken, int64_t size);

/* The longest prefix made of whole axes, which JAX can name; and those axes. */
Digits nameable_prefix(const Numbering *numbering, Digits digits);
MeshAxes named_axes(const Numbering *numbering, Digits digits);

/* Every device, sorted by the number that the digits of its position form, then by position.
 * `order` gives the device at each position, and may be NULL. */
int64_t *devices_by_digits(const Numbering *numbering, Digits digits, const int64_t *order);
bool same_order(const Numbering *numbering, const int64_t *a, const int64_t *b);

Spread whole_spread(Arena *arena, int rank);
Spread copy_spread(Arena *arena, Spread spread);
Spread spread_without(Arena *arena, Spread spread, DigitSet dropped);
bool same_spread(Spread a, Spread b);

/* Those of all the dimensions, in order. */
Digits spread_cuts(Spread spread);

static inline DigitSet spread_digits(Spread spread)
{
    return digit_set(spread_cuts(spread)) | spread.unreduced;
}

/* The type of one device's shard. */
TensorType shard_type(const Numbering *numbering, TensorType whole, Spread spread);

/* As a user sees it: along whole axes, with every sum complete. */
Spread visible_spread(const Numbering *numbering, Spread spread);
Sharding sharding_of(const Numbering *numbering, Spread spread, const int64_t *order);

#endif
