/* Switches stacks. The C library's `swapcontext` would make a system call each time. */
#include "runtime/collective/fiber.h"

#include <stdint.h>
#include <string.h>

#include "runtime/memory.h"

/* Pushes the registers that calls preserve, trades the stack pointer with `fiber->suspended`, and
 * pops the other side's. `fiber` stays in place, as the argument of a fiber that is starting. */
void fiber_switch(Fiber *fiber);

_Static_assert(offsetof(Fiber, suspended) == 8, "fiber_switch has this offset");

__asm__(".pushsection .text\n"
        ".globl fiber_switch\n"
        ".hidden fiber_switch\n"
        ".type fiber_switch, @function\n"
        "fiber_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov 8(%rdi), %rax\n"
        "    mov %rsp, 8(%rdi)\n"
        "    mov %rax, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size fiber_switch, . - fiber_switch\n"
        ".popsection");

/* What the first switch finds at the top of a stack. */
typedef struct {
    uintptr_t registers[6];
    void (*resume_at)(Fiber *);
    uintptr_t no_caller;
} FirstFrame;

static void start(Fiber *fiber)
{
    fiber->body(fiber->argument);
    fiber_switch(fiber);
}

Error *fiber_create(Fiber *fiber, size_t stack_size, void (*body)(void *), void *argument)
{
    *fiber = (Fiber){.body = body, .argument = argument};
    Error *error = memory_allocate(stack_size, &fiber->stack);
    if (error)
        return error;
    char *top = (char *)fiber->stack + stack_size - stack_size % 16;
    FirstFrame frame = {.resume_at = start};
    fiber->suspended = memcpy(top - sizeof frame, &frame, sizeof frame);
    return NULL;
}

void fiber_destroy(const Fiber *fiber)
{
    memory_free(fiber->stack);
}

void fiber_resume(Fiber *fiber)
{
    fiber_switch(fiber);
}

void fiber_yield(Fiber *fiber)
{
    fiber_switch(fiber);
}
