/* A borrowed run of bytes. */
#ifndef SPRAT_BASE_BYTES_H
#define SPRAT_BASE_BYTES_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at;
    size_t size;
} Bytes;

#endif
