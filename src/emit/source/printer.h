/* What the files of the source printer share. Integers are unsigned, so that they wrap. */
#ifndef SPRAT_EMIT_SOURCE_PRINTER_H
#define SPRAT_EMIT_SOURCE_PRINTER_H

#include "kernel/ir.h"

typedef struct {
    Text *text;
    const KFunction *function;
    const bool *takes_frame; /* by value: the parameters that point into a caller's stack area */
} SourcePrinter;

extern const char *const source_types[];

/* A variable, or a leaf such as a constant. */
void source_value(const SourcePrinter *p, KValue value);

/* What an instruction without blocks computes or stores, as an expression. */
void source_expression(const SourcePrinter *p, const KInst *inst);

#endif
