/* A borrowed run of bytes. */
#ifndef SPRAT_BASE_BYTES_H
#define SPRAT_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *at;
    size_t size;
} Bytes;

static inline Bytes bytes_of_string(const char *string)
{
    return (Bytes){(const uint8_t *)string, strlen(string)};
}

static inline bool bytes_equal(Bytes a, Bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.at, b.at, a.size) == 0);
}

#endif
