/* Sprat keeps an element to a byte, whereas handlers expect those of 2 and 4 bits packed. */
#ifndef SPRAT_RUNTIME_FFI_PACKING_H
#define SPRAT_RUNTIME_FFI_PACKING_H

#include "runtime/ffi/site.h"

/* The bytes that are packed into must be zero. */
void pack_elements(ElementType element, size_t count, const uint8_t *from, uint8_t *to);
void unpack_elements(ElementType element, size_t count, const uint8_t *from, uint8_t *to);

/* Gives the addresses that the handler is to see: those of packed copies where they are needed, and
 * otherwise the originals. */
Error *pack_operands(const BoundSite *bound, void *const *addresses, void ***out);
void unpack_results(const BoundSite *bound, void *const *packed, void *const *addresses);
void free_packed(void **packed);

#endif
