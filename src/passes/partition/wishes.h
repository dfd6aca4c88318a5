/* Propagation: from the shardings that a program states, a wished spread for each of its values. */
#ifndef SPRAT_PASSES_PARTITION_WISHES_H
#define SPRAT_PASSES_PARTITION_WISHES_H

#include "base/bytes.h"
#include "passes/partition/spread.h"
#include "tensor/dimension_map.h"

typedef struct Link Link;
typedef struct Wish Wish;

/* Its spread only ever gains digits, so propagation ends in time linear in the program. */
struct Wish {
    TensorType type;
    Spread spread;
    uint64_t open_dims; /* a bit for each dimension that may be cut further */
    DigitSet barred;
    bool may_be_unreduced; /* if an equal value is */
    Wish *outside;         /* of an argument of a manual region: the array that it is a part of */
    VEC(Link *) links;
};

/* What holds throughout a region. */
typedef struct {
    DigitSet manual;      /* the digits that are not the compiler's to use */
    const int64_t *order; /* the device at each position; may be NULL */
} Scope;

/* A function is partitioned once for each scope in which it is called. */
typedef struct Instance Instance;
struct Instance {
    const Function *function;
    Scope scope;
    Wish *wishes;  /* by value id */
    Wish *results; /* what it returns, which may differ from what it yields */
    Function *rewritten;
    Instance *next; /* of the same function */
};

typedef struct {
    const ShardingOptions *options;
    Numbering numbering;
    Instance **instances; /* by function index */
} Wishes;

/* links.c: the worklist. */

/* Those that only pass elements on are settled first, since they leave no choice. */
typedef enum { LINK_EQUAL, LINK_SIMPLE, LINK_OTHER } LinkKind;

typedef struct {
    VEC(Link *) links;
    int next;
} LinkQueue;

typedef struct {
    const Numbering *numbering;
    LinkQueue simple, other;
} Worklist;

/* Relates wishes, one for each tensor of the map. It keeps `wishes`. */
void add_link(Worklist *work, LinkKind kind, DimensionMap map, Wish **wishes);
void settle_links(Worklist *work);

/* wishes.c */

Wishes *propagate(Arena *arena, const Module *module, const ShardingOptions *options);

/* The ports are the arguments, then the results. */
Wish *port_wish(const Instance *entry, int port);

Scope region_scope(Wishes *wishes, const Op *op, Scope outer);

/* NULL if no call in that scope has been seen. */
Instance *find_instance(const Wishes *wishes, const Function *function, Scope scope);

#endif
