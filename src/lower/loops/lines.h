/* For operations that work on each line of an array along one dimension. */
#ifndef SPRAT_LOWER_LOOPS_LINES_H
#define SPRAT_LOWER_LOOPS_LINES_H

#include "lower/loops/loop_nest.h"

typedef struct {
    Space starts; /* the first position of each line */
    int64_t length, stride;
} Lines;

static inline Lines lines_along(TensorType type, int64_t dim)
{
    Lines lines = {.length = type.dims[dim], .stride = 1};
    for (int64_t d = dim + 1; d < type.rank; d++)
        lines.stride *= type.dims[d];
    space_add(&lines.starts, type.count / (lines.length * lines.stride),
              lines.length * lines.stride);
    space_add(&lines.starts, lines.stride, 1);
    return lines;
}

/* The position of element `at` of a line. While probing, `at` is 0 and stands for any. */
static inline Index line_position(Lowering *l, const Lines *lines, Index start, KValue at)
{
    Index along = at ? index_variable(l->x, at, 0, lines->length - 1)
                     : index_unknown(l->x, 0, 0, lines->length - 1);
    return index_add(l->x, start, along, lines->stride);
}

#endif
