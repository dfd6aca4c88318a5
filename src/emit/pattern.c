/* Patterns of shuffles. */
#include "emit/pattern.h"

Pattern pattern_of(const KInst *shuffle, const int *registers)
{
    int lanes = shuffle->type.lanes;
    int first = registers[shuffle->lanes[0] >= lanes];
    Pattern p = {k_kind_bytes(shuffle->type.kind), lanes, .sources = {first, first}};
    for (int i = 0; i < lanes; i++) {
        int source = registers[shuffle->lanes[i] >= lanes];
        p.sides[i] = source != first;
        p.sources[p.sides[i]] = source;
        p.picks[i] = (uint8_t)(shuffle->lanes[i] & (lanes - 1));
    }
    return p;
}

static bool moves_groups(const Pattern *p, int group)
{
    for (int i = 0; i < p->lanes; i++) {
        int first = i - i % group;
        if (p->sides[i] != p->sides[first] || p->picks[i] != p->picks[first] + i % group ||
            p->picks[first] % group)
            return false;
    }
    return p->lanes >= group;
}

bool pattern_resize(Pattern *p, int width)
{
    if (width > p->width) {
        int group = width / p->width;
        if (!moves_groups(p, group))
            return false;
        p->lanes /= group;
        for (int i = 0; i < p->lanes; i++) {
            p->sides[i] = p->sides[i * group];
            p->picks[i] = (uint8_t)(p->picks[i * group] / group);
        }
    } else if (width < p->width) {
        int parts = p->width / width;
        p->lanes *= parts;
        for (int i = p->lanes - 1; i >= 0; i--) {
            p->sides[i] = p->sides[i / parts];
            p->picks[i] = (uint8_t)(p->picks[i / parts] * parts + i % parts);
        }
    }
    p->width = width;
    return true;
}

bool pattern_stays_in_place(const Pattern *p)
{
    for (int i = 0; i < p->lanes; i++)
        if (p->picks[i] != i)
            return false;
    return true;
}

int zipping_form(int i, int lanes, int half)
{
    return i % 2 * lanes + (half * lanes + i) / 2;
}

int sliding_form(int i, int lanes, int distance)
{
    (void)lanes;
    return i + distance;
}

bool pattern_matches(const Pattern *p, ShuffleForm form, int lanes, int variant, int *operands)
{
    operands[0] = operands[1] = -1;
    for (int i = 0; i < p->lanes; i++) {
        int pick = form(i & (lanes - 1), lanes, variant);
        int *operand = &operands[pick >= lanes];
        if (p->picks[i] != (i & -lanes) + (pick & (lanes - 1)) ||
            (*operand >= 0 && *operand != pattern_source(p, i)))
            return false;
        *operand = pattern_source(p, i);
    }
    for (int side = 0; side < 2; side++)
        operands[side] = operands[side] < 0 ? operands[!side] : operands[side];
    return true;
}
