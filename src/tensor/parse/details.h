/* Reads what the IR holds in structs of their own: signatures, call sites and shardings. */
#ifndef SPRAT_TENSOR_PARSE_DETAILS_H
#define SPRAT_TENSOR_PARSE_DETAILS_H

#include "tensor/builder.h"
#include "tensor/parse/scanner.h"

typedef struct {
    const TensorType *at;
    int count;
} TypeList;

/* Reads the lines before the functions. Returns whether they give a signature. */
bool parse_module_header(Scanner *s, Module *module);

/* Gives the module the signature that its entry implies, or checks the one that it was given. */
void settle_signature(Scanner *s, Module *module, bool is_given, TextPosition entry);

/* Reads what follows the attributes of an op, into the `data` and `sharding` of its spec. */
void parse_op_details(Scanner *s, OpSpec *spec, TypeList results, int device_count);

#endif
