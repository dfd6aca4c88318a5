/* Reads back the text that tensor/print.h prints. docs/tensor-ir.md describes that text.
 *
 * Only tests and fuzzers use the parser, so the build leaves it out of the libraries. */
#ifndef SPRAT_TENSOR_PARSE_H
#define SPRAT_TENSOR_PARSE_H

#include "tensor/ir.h"

enum { MAX_TEXT_BYTES = 1 << 28 };

/* Builds the module, and so checks each op by its type rule. Values are numbered afresh, in the
 * order in which the builder meets them: an op's regions come before its results.
 *
 * A fault ends the arena's job with "file:line:column: message". The limits are MAX_TEXT_BYTES,
 * MAX_NESTING, MAX_RANK, MAX_ELEMENTS and MAX_DEVICES. Time and memory are linear in the text. */
Module *parse_module(Arena *arena, const char *file, Bytes text);

#endif
