/* Lets a compile call the rules of `custom_partitioning`, through the function that a binding has
 * registered. */
#ifndef SPRAT_CLIENT_PARTITION_RULES_H
#define SPRAT_CLIENT_PARTITION_RULES_H

#include "compiler/compiler.h"

/* For the `ask_rule` of a Program. NULL if nothing is registered. */
RuleFunction registered_rules(void);

#endif
