/* Small integer helpers. */
#ifndef SPRAT_BASE_NUMBERS_H
#define SPRAT_BASE_NUMBERS_H

#include <stdint.h>
#include <string.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* The divisor is positive in these three. */
static inline int64_t floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b > 0);
}

static inline int64_t round_up(int64_t a, int64_t b)
{
    return ceil_div(a, b) * b;
}

static inline int64_t gcd(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Mixes one word into a hash, for tables in memory. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, MIN(sizeof word, size - at));
        hash = hash_mix(hash, word);
    }
    return hash;
}

static inline uint64_t hash_string(uint64_t hash, const char *string)
{
    for (; *string; string++)
        hash = hash_mix(hash, (unsigned char)*string);
    return hash;
}

#endif
