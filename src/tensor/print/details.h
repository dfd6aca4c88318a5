/* Prints what the IR holds in structs of their own: signatures, call sites and shardings. */
#ifndef SPRAT_TENSOR_PRINT_DETAILS_H
#define SPRAT_TENSOR_PRINT_DETAILS_H

#include "tensor/print.h"

/* The lines that come before the functions. Whatever has its default value is left out. */
void print_module_header(Text *text, const Module *module);

/* What follows the attributes of an op whose `data` is not a constant's. */
void print_op_details(Text *text, const Op *op, int device_count, PrintStyle style);

/* The word for a port's kind of memory, by MemoryKind. */
extern const char *const memory_words[MEMORY_UNPINNED_HOST + 1];

#endif
