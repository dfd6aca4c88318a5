/* What each op of an artifact becomes in the tensor IR. */
#ifndef SPRAT_READER_OPERATIONS_H
#define SPRAT_READER_OPERATIONS_H

#include "reader/functions.h"
#include "reader/shardings.h"
#include "tensor/builder.h"

enum { MAX_ATTRS = 7 };
#define NO_OPCODE OP_COUNT

typedef enum {
    FORM_PLAIN,
    FORM_RETURN,   /* ends a region */
    FORM_MANUAL,   /* with one partition, its region takes its operands and stands in its place */
    FORM_LOOP,     /* its regions take arguments of its operands' types */
    FORM_CALL,     /* like a return, it passes a tuple as the values in it */
    FORM_ON_TUPLES /* its operands and results may be tuples */
} OpForm;

typedef struct OpRow OpRow;

/* One op on its way from the artifact to the builder. */
typedef struct {
    Builder *builder;
    Decoder *decoder;
    Devices *devices;
    FunctionTable *functions;
    const OpRow **rows; /* by op name, as they are met */
    SourceFunction *function;
    const OpHeader *header;
    int depth; /* of the regions, and of the calls being read, that lie around the op */

    VEC(Value *) operands;
    Value **result_shapes; /* operands of a custom call, one for each result; or NULL */
    int region_count;
    Block **regions;
    VEC(Value *) results;
    bool has_read_sharding; /* or else the op's sharding constrains its results */

    /* From the op's row and its first declared result type, for its translator to adjust. */
    OpSpec spec;
    Ints attrs[MAX_ATTRS];
} Translation;

struct OpRow {
    const char *name; /* without the version */
    unsigned versions;
    Opcode code; /* or NO_OPCODE, if it is all up to the translator */
    /* The property that gives each attribute of `code`, as a position for op_property. */
    int attr_count;
    int properties[MAX_ATTRS];
    OpForm form;
    void (*translate)(Translation *t); /* if more is needed than to build `code` */
};

/* Fails with ERROR_UNIMPLEMENTED if there is none. */
const OpRow *find_op_row(const Bytecode *file, const OpName *name);

/* Builds the op from its operands and regions, and sets its results. */
void translate_op(Translation *t, const OpRow *row);

/* A tuple exists in the reader only: it is a value with no block, whose op lists the items. */
Value *new_tuple(Arena *arena, int count, Value *const *items);

static inline bool is_tuple(const Value *value)
{
    return !value->block;
}

#endif
