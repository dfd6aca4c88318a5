/* What the files of the source printer share. Integers are unsigned, so that they wrap. */
#ifndef SPRAT_EMIT_SOURCE_PRINTER_H
#define SPRAT_EMIT_SOURCE_PRINTER_H

#include "kernel/ir.h"

/* What an address points into. One in the group's memory is an offset, and one on the stack is a
 * real pointer: a device may have no integers for those. */
typedef enum { SPACE_GLOBAL, SPACE_LOCAL, SPACE_PRIVATE } AddressSpace;

typedef struct {
    Text *text;
    const KFunction *function;
    const AddressSpace *spaces; /* by value */
} SourcePrinter;

extern const char *const source_types[];

/* A variable or a constant. */
void source_value(const SourcePrinter *p, KValue value);

/* What an instruction without blocks computes or stores, as an expression. */
void source_expression(const SourcePrinter *p, const KInst *inst);

#endif
