/* The functions of an artifact, and the order in which they call each other.
 *
 * A call needs only its callee's type. So a function is declared when the first call reaches it,
 * and its body waits in a queue: nothing recurses along the call graph. */
#ifndef SPRAT_READER_FUNCTIONS_H
#define SPRAT_READER_FUNCTIONS_H

#include "reader/attributes.h"

/* The properties of vhlo.func. */
enum { FUNC_ARGUMENT_ATTRIBUTES, FUNC_TYPE, FUNC_RESULT_ATTRIBUTES, FUNC_NAME };

typedef enum { ORDER_UNSEEN, ORDER_OPEN, ORDER_PLACED } OrderState;

typedef struct SourceFunction {
    OpHeader header;
    /* NULL until it is reached. Until its body is read, it yields stand-ins of the right types. */
    Function *function;
    const Location *call_site; /* the last line of the user's on one way here from the entry */
    VEC(struct SourceFunction *) callees;
    OrderState state;
    int callees_placed;
} SourceFunction;

typedef struct {
    Decoder *decoder;
    SourceFunction **by_name; /* by the index of the name: equal attributes are stored once */
    VEC(SourceFunction *) reached;
} FunctionTable;

FunctionTable new_function_table(Decoder *decoder);
void list_function(FunctionTable *table, const OpHeader *header);

/* Declares and queues the function, if it is new. `caller` is NULL for the entry. */
SourceFunction *reach_function(FunctionTable *table, int name, SourceFunction *caller);

/* A dictionary for each of a function's `count` arguments or results, or NO_ENTRY for all. */
int *port_dictionaries(Decoder *d, const SourceFunction *source, int property, int count);

/* Adds `entry` and all that it reaches to the module, callees first. Recursion is an error. */
void add_in_call_order(const FunctionTable *table, SourceFunction *entry, Module *module);

#endif
