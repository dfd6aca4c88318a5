/* Sprat keeps an element to a byte, whereas handlers expect those of 2 and 4 bits packed. */
#ifndef SPRAT_RUNTIME_FFI_PACKING_H
#define SPRAT_RUNTIME_FFI_PACKING_H

#include "runtime/ffi/site.h"

/* Gives the addresses that the handler is to see: of packed copies where needed, else the same. */
Error *pack_operands(const BoundSite *bound, void *const *addresses, void ***out);
void unpack_results(const BoundSite *bound, void *const *packed, void *const *addresses);
void free_packed(void **packed);

#endif
