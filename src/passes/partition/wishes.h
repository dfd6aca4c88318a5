/* Propagation: from the shardings that a program states, a wished spread for each of its values. */
#ifndef SPRAT_PASSES_PARTITION_WISHES_H
#define SPRAT_PASSES_PARTITION_WISHES_H

#include "base/bytes.h"
#include "passes/partition/spread.h"
#include "tensor/dimension_map.h"

typedef struct Link Link;
typedef struct RuleCall RuleCall;
typedef struct Wish Wish;

/* Its spread only ever gains digits, so propagation ends in time linear in the program. */
struct Wish {
    TensorType type;
    Spread spread;
    uint64_t open_dims; /* a bit for each dimension that may be cut further */
    DigitSet barred;
    bool is_made_anywhere;
    bool may_be_unreduced; /* if an equal value is */
    Wish *outside;         /* of an argument of a manual region: the array that it is a part of */
    const RuleCall *call;  /* of the first result of a call of `custom_partitioning` */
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
    const PartitionRules *rules;
    Numbering numbering;
    Instance **instances; /* by function index */
} Wishes;

/* links.c: the worklist. */

/* Those that only pass elements on are settled first, since they leave no choice. The user's rules
 * come last, so that they see what is known of their operands. */
typedef enum { LINK_EQUAL, LINK_SIMPLE, LINK_OTHER, LINK_RULES } LinkKind;

typedef struct {
    VEC(Link *) links;
    int next;
} LinkQueue;

typedef struct {
    Wishes *wishes;
    LinkQueue simple, other, rules;
} Worklist;

/* Relates wishes, one for each tensor of the map. It keeps `wishes`. */
void add_link(Worklist *work, LinkKind kind, DimensionMap map, Wish **wishes);
void add_rule_link(Worklist *work, const RuleCall *call);
void settle_links(Worklist *work);

/* These queue the links of a wish that they change. The first adds what it can of `wanted`. */
void extend_wish(Worklist *work, Wish *wish, Spread wanted);
void open_all_dims(Worklist *work, Wish *wish);

/* wishes.c */

/* `rules` is NULL unless the wishes are only to be shown to them. What a rule does may depend on
 * the shards, so those follow XLA's further: they may be uneven, and no constant ties its users. */
Wishes *propagate(Arena *arena, const Module *module, const ShardingOptions *options,
                  const PartitionRules *rules);

/* The ports are the arguments, then the results. */
Wish *port_wish(const Instance *entry, int port);

Scope region_scope(Wishes *wishes, const Op *op, Scope outer);

/* NULL if no call in that scope has been seen. */
Instance *find_instance(const Wishes *wishes, const Function *function, Scope scope);

#endif
