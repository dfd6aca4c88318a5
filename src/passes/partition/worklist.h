/* The worklist of propagation, which passes cuts along links until no hint changes. */
#ifndef SPRAT_PASSES_PARTITION_WORKLIST_H
#define SPRAT_PASSES_PARTITION_WORKLIST_H

#include "passes/partition/propagation.h"

/* Links wait in three queues. Those that leave no choice are settled first. The user's rules come
 * last, so that they see all that is known of their operands. */
typedef enum {
    LINK_EQUAL,  /* two values should be sharded alike, down to their partial sums */
    LINK_SIMPLE, /* an op only passes elements on; these share the first queue with the above */
    LINK_OTHER,
    LINK_RULES, /* a call of `custom_partitioning` has no dimension map, but has functions to ask */
} LinkKind;

typedef struct {
    VEC(Link *) links;
    int next;
} LinkQueue;

typedef struct Worklist {
    Propagation *propagation;
    LinkQueue simple, other, rules;
    /* Settles a link of the kind LINK_RULES. */
    void (*follow_rules)(struct Worklist *work, const RuleCall *call);
} Worklist;

/* Links hints, one for each tensor of the map. It keeps `hints`. */
void add_link(Worklist *work, LinkKind kind, DimensionMap map, ShardingHint **hints);

/* The call's rules are followed once, and then again whenever one of the hints changes. */
void add_rule_link(Worklist *work, const RuleCall *call, ShardingHint *const *hints, int count);

void settle_links(Worklist *work);

/* These change a hint, and queue its links if that did anything. The first adds what it can of
 * `wanted`. */
void extend_hint(Worklist *work, ShardingHint *hint, ArraySharding wanted);
void open_all_dims(Worklist *work, ShardingHint *hint);

#endif
