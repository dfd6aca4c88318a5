/* Machine code that jumps to a C function, for executables that tests make by hand. */
#ifndef SPRAT_TESTS_JUMP_H
#define SPRAT_TESTS_JUMP_H

#include <string.h>

#include "format/convention.h"
#include "format/target.h"

enum { JUMP_BYTES = 16 };

/* The code is for HOST_TARGET. */
static inline void write_jump(uint8_t *code, EntryFunction entry)
{
#ifdef __aarch64__
    static const uint32_t jump[] = {0x58000050, 0xd61f0200}; /* ldr x16, . + 8; br x16 */
#else
    static const uint8_t jump[8] = {0xff, 0x25, 2}; /* jmp [. + 8] */
#endif
    memcpy(code, jump, sizeof jump);
    memcpy(code + sizeof jump, (const void *)&entry, sizeof entry);
}

#endif
