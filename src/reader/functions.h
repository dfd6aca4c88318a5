/* The functions of an artifact, and the order in which they call each other.
 *
 * A call needs only its callee's type. So a function is declared when the first call reaches it,
 * and its body waits in a queue: nothing recurses along the call graph. Symbolic shapes are the
 * exception: see calls.c. */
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
    const struct SourceFunction
        *wrapped; /* of an entry that jax.export made: the user's function */
    OrderState state;
    int callees_placed;

    /* With symbolic shapes, a function has an instance for each way that it is called. */
    bool is_being_read, is_read;
    struct SourceFunction *next_instance; /* in its bucket */
    VEC(const int64_t *) known;           /* the elements of each value, by its id, or NULL */
} SourceFunction;

typedef struct {
    Decoder *decoder;
    SourceFunction **by_name; /* by the index of the name: equal attributes are stored once */
    VEC(SourceFunction *) reached;
    SourceFunction **instances; /* a hash table */
    int op_count;               /* of the regions that have been entered */
} FunctionTable;

FunctionTable new_function_table(Decoder *decoder);
SourceFunction *list_function(FunctionTable *table, const OpHeader *header);

SourceFunction *function_named(const FunctionTable *table, int name);
const char *function_name(Decoder *decoder, const SourceFunction *source);
FunctionType function_type(Decoder *decoder, const SourceFunction *source);

/* Starts the function with arguments of these types, and queues it. */
void declare_function(FunctionTable *table, SourceFunction *source, int count,
                      const TensorType *arguments);

/* Declares a function of static shapes, if it is new. */
SourceFunction *reach_function(FunctionTable *table, int name);

_Noreturn void refuse_recursion(Decoder *decoder, const SourceFunction *source);

/* A dictionary for each of a function's `count` arguments or results, or NO_ENTRY for all. */
int *port_dictionaries(Decoder *d, const SourceFunction *source, int property, int count);

/* Adds `entry` and all that it reaches to the module, callees first. Recursion is an error. */
void add_in_call_order(const FunctionTable *table, SourceFunction *entry, Module *module);

#endif
