/* Copies an array from one arrangement in memory to another. */
#include "runtime/strided.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "format/port.h"

enum { TILE = 32 };

typedef struct {
    int64_t size, to, from; /* the last two are strides in bytes */
} CopyAxis;

/* A nest of loops, innermost first, that moves `run` contiguous bytes at each point. */
typedef struct {
    int64_t run;
    int count;
    CopyAxis axes[MAX_RANK + 2];
} CopyNest;

/* Makes a loop for each dimension, in the port's order in memory. Dimensions that are also adjacent
 * by `strides` share a loop. */
static void plan_nest(CopyNest *nest, const Port *port, const int64_t *strides)
{
    int64_t to = nest->run = element_bytes(port->element);
    nest->count = 0;
    for (int i = 0; i < port->rank; i++) {
        int64_t size = port->dims[port->minor_to_major[i]], from = strides[port->minor_to_major[i]];
        if (size == 1)
            continue;
        CopyAxis *last = nest->count ? &nest->axes[nest->count - 1] : NULL;
        if (!last && from == nest->run)
            nest->run *= size;
        else if (last && from == last->from * last->size)
            last->size *= size;
        else
            nest->axes[nest->count++] = (CopyAxis){size, to, from};
        to *= size;
    }
}

/* The copy is tiled over the two innermost loops. The first is dense in the port's layout, so this
 * makes the second the one with the least stride on the other side. */
static void pair_for_tiling(CopyNest *nest)
{
    for (int i = 2; i < nest->count; i++) {
        CopyAxis axis = nest->axes[i];
        if (llabs(axis.from) < llabs(nest->axes[1].from)) {
            nest->axes[i] = nest->axes[1];
            nest->axes[1] = axis;
        }
    }
    while (nest->count < 2)
        nest->axes[nest->count++] = (CopyAxis){.size = 1};
}

static inline void copy_runs(char *to, const char *from, CopyAxis row, int64_t run)
{
    for (int64_t i = 0; i < row.size; i++)
        memcpy(to + i * row.to, from + i * row.from, (size_t)run);
}

/* A constant size turns each memcpy into one move. */
static void copy_row(char *to, const char *from, CopyAxis row, int64_t run)
{
    switch (run) {
#define CONSTANT_RUN(bytes)              \
    case bytes:                          \
        copy_runs(to, from, row, bytes); \
        break;
        CONSTANT_RUN(1)
        CONSTANT_RUN(2)
        CONSTANT_RUN(4)
        CONSTANT_RUN(8)
#undef CONSTANT_RUN
    default:
        copy_runs(to, from, row, run);
    }
}

static void copy_plane(const CopyNest *nest, char *to, const char *from)
{
    CopyAxis inner = nest->axes[0], outer = nest->axes[1];
    for (int64_t top = 0; top < outer.size; top += TILE)
        for (int64_t left = 0; left < inner.size; left += TILE)
            for (int64_t row = top; row < MIN(top + TILE, outer.size); row++)
                copy_row(to + row * outer.to + left * inner.to,
                         from + row * outer.from + left * inner.from,
                         (CopyAxis){MIN(TILE, inner.size - left), inner.to, inner.from}, nest->run);
}

static void copy_nest(const CopyNest *nest, int level, char *to, const char *from)
{
    if (level < 2) {
        copy_plane(nest, to, from);
        return;
    }
    CopyAxis axis = nest->axes[level];
    for (int64_t i = 0; i < axis.size; i++)
        copy_nest(nest, level - 1, to + i * axis.to, from + i * axis.from);
}

void strided_copy(const Port *port, void *to, const void *from, const int64_t *from_strides)
{
    if (!port_size(port))
        return;
    CopyNest nest;
    plan_nest(&nest, port, from_strides);
    pair_for_tiling(&nest);
    copy_nest(&nest, nest.count - 1, to, from);
}

void strided_spread(const Port *port, void *to, const int64_t *to_strides, const void *from)
{
    if (!port_size(port))
        return;
    CopyNest nest;
    plan_nest(&nest, port, to_strides);
    pair_for_tiling(&nest);
    for (int i = 0; i < nest.count; i++)
        nest.axes[i] = (CopyAxis){nest.axes[i].size, nest.axes[i].from, nest.axes[i].to};
    copy_nest(&nest, nest.count - 1, to, from);
}

bool strides_match(const Port *port, const int64_t *strides)
{
    CopyNest nest;
    plan_nest(&nest, port, strides);
    return nest.count == 0;
}
