/* A K_SHUFFLE as a pattern of bytes, which the emitters match against their instructions. */
#ifndef SPRAT_EMIT_PATTERN_H
#define SPRAT_EMIT_PATTERN_H

#include "kernel/ir.h"

/* Lane i of the result is lane picks[i] of sources[sides[i]]. The first lane is from the first
 * source, and if it alone is used, the two are the same. */
typedef struct {
    int width, lanes; /* the bytes of a lane, and how many lanes matter */
    int sources[2];   /* registers */
    uint8_t sides[K_MAX_LANES], picks[K_MAX_LANES];
} Pattern;

/* `registers` hold the two args. */
Pattern pattern_of(const KInst *shuffle, const int *registers);

/* Gives the pattern lanes of another width, and says whether it could. Wider ones need neighbours
 * that move together. */
bool pattern_resize(Pattern *p, int width);

static inline int pattern_source(const Pattern *p, int lane)
{
    return p->sources[p->sides[lane]];
}

static inline bool pattern_has_one_source(const Pattern *p)
{
    return p->sources[0] == p->sources[1];
}

bool pattern_stays_in_place(const Pattern *p);

/* An instruction that shuffles two operands of `lanes` lanes. For lane i of its result, it gives a
 * lane of the first operand followed by the second. `variant` tells related instructions apart. */
typedef int (*ShuffleForm)(int i, int lanes, int variant);

int zipping_form(int i, int lanes, int half);
int sliding_form(int i, int lanes, int distance);

/* Whether the form does the whole pattern, if it works on each `lanes` lanes by themselves. If so,
 * `operands` gets its two registers. */
bool pattern_matches(const Pattern *p, ShuffleForm form, int lanes, int variant, int *operands);

#endif
