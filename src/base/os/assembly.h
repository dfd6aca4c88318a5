/* The directives that define a function in assembly language. These are for ELF. */
#ifndef SPRAT_BASE_OS_ASSEMBLY_H
#define SPRAT_BASE_OS_ASSEMBLY_H

/* Use it at file scope. The function is visible within its library only. */
#define ASSEMBLY_FUNCTION(name, instructions)                                                     \
    __asm__(".pushsection .text\n"                                                                \
            ".balign 16\n"                                                                        \
            ".globl " #name "\n"                                                                  \
            ".hidden " #name "\n"                                                                 \
            ".type " #name ", %function\n" #name ":\n" instructions ".size " #name ", . - " #name \
            "\n"                                                                                  \
            ".popsection")

#endif
