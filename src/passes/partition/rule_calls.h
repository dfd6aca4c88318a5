/* Calls of `custom_partitioning`, whose rules are the user's: what they are asked, and when. */
#ifndef SPRAT_PASSES_PARTITION_RULE_CALLS_H
#define SPRAT_PASSES_PARTITION_RULE_CALLS_H

#include "passes/partition/wishes.h"

struct RuleCall {
    const Op *op;
    Scope scope;
    Wish **ports;  /* of the operands, then the results, as the rules are shown them */
    Wish **values; /* likewise, of the values themselves; often the same wishes */
};

/* As much of a wish as cuts evenly, along whole axes. */
Spread shown_spread(const Numbering *numbering, const Wish *wish);

/* Shows a rule these wishes for the ports of the call, and checks the shardings that it answers
 * with: those of the module's ports, which stand for the call's. NULL if there is no such rule. */
const Module *ask_rule(Wishes *wishes, const RuleCall *call, RuleKind kind, Wish *const *shown);

/* For a call without a factor rule: finds the wishes of its results from its operands and users. */
void propagate_by_rules(Worklist *work, const RuleCall *call);

#endif
