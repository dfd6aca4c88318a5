/* Fuzzes the text of tensor IR. Whatever is read must verify, and must print as text that reads
 * back the same. */
#include "fuzz.h"
#include "tensor/parse.h"
#include "tensor/print.h"

static const char *read_and_print(Arena *arena, Bytes bytes)
{
    const Module *module = parse_module(arena, "input", bytes);
    verify_module(arena, module);
    Text text = {.arena = arena};
    print_module(&text, module, PRINT_EXACT);
    return text_string(&text);
}

static void check_unchanged(Arena *arena, void *text)
{
    CHECK(strcmp(read_and_print(arena, bytes_of_string(text)), text) == 0);
}

static void check_input(Arena *arena, void *input)
{
    require(arena_run(check_unchanged, (void *)read_and_print(arena, *(const Bytes *)input)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    accepted(arena_run(check_input, &(Bytes){data, size}));
    return 0;
}
