/* Seeded random programs in finished kernel IR. No builder tidies them, so any native operation
 * can meet any kind of operand. */
#ifndef SPRAT_TESTS_RANDOM_KERNEL_H
#define SPRAT_TESTS_RANDOM_KERNEL_H

#include "kernel/ir.h"

/* A program reads the start of its memory, and writes anywhere in it. */
enum { RANDOM_KERNEL_INPUT = 1024, RANDOM_KERNEL_MEMORY = 1 << 15 };

/* The entry takes its memory, a function to call with that memory and five integers, and two
 * integers. Its results do not depend on the bits of a NaN, or on anything left open. */
KModule *random_kernel(Arena *arena, const Target *target, uint64_t seed);

#endif
