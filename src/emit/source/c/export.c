/* Puts the header and the code together, around the one function that the user calls. */
#include <inttypes.h>

#include "base/numbers.h"
#include "emit/source/c/parts.h"
#include "format/convention.h"
#include "format/port.h"

enum {
    WORD = 8,
    WORDS_A_LINE = 4,
    MIN_LINED_SCRATCH = 4096, /* from here on, starting at a cache line is worth its bytes */
    INDENT = 4,
    MAX_INDENT = 64,
};

typedef struct {
    const CProgram *program;
    const char *prefix, *scratch_macro;
    const char *head;   /* of the public function */
    const char **ports; /* its parameters */
} Interface;

static const char *prefix_for(Arena *arena, const char *name)
{
    const char *word = c_word(arena, name);
    Text prefix = {.arena = arena};
    text_printf(&prefix, "%s%s", !*word ? "model" : *word <= '9' ? "model_" : "", word);
    return text_string(&prefix);
}

static Interface make_interface(Arena *arena, const CProgram *program)
{
    const char *prefix = prefix_for(arena, program->name);
    Text macro = {.arena = arena}, head = macro;
    for (const char *at = prefix; *at; at++)
        text_printf(&macro, "%c", *at >= 'a' ? *at - 'a' + 'A' : *at);
    text_printf(&macro, "_SCRATCH_BYTES");
    text_printf(&head, "int %s_run(\n", prefix);
    const char **ports = c_declare_ports(&head, program->signature, true);
    text_printf(&head, "    void *scratch)");
    return (Interface){program, prefix, text_string(&macro), text_string(&head), ports};
}

static int64_t scratch_alignment(const CProgram *program)
{
    return program->scratch_size < MIN_LINED_SCRATCH ? WORD : BLOCK_ALIGNMENT;
}

/* The block has room to be aligned in, so it may start anywhere. */
static void declare_entry(Text *text, const Interface *interface)
{
    const CProgram *program = interface->program;
    text_printf(text, "#define %s %" PRId64 "\n\n", interface->scratch_macro,
                program->scratch_size + scratch_alignment(program));
    text_printf(
        text,
        "/* Arrays are dense and row-major, and a result may overlap no argument and no\n"
        " * other result, unless its line says so. `scratch` is that many bytes of its own,\n"
        " * at any address, and keeps nothing between runs. Returns 0, or the status of a\n"
        " * function of yours that failed. */\n"
        "%s;\n",
        interface->head);
}

/* A result that takes an argument's memory starts as a copy of it, unless it is that argument. */
static void start_results(Text *text, const Interface *interface, bool *is_taken)
{
    const Signature *signature = interface->program->signature;
    for (int i = 0; i < signature->result_count; i++) {
        const Port *port = &signature->results[i];
        if (port->alias == NO_ALIAS)
            continue;
        is_taken[port->alias] = true;
        const char *to = interface->ports[signature->argument_count + i];
        const char *from = interface->ports[port->alias];
        if (port_size(port) > 0)
            text_printf(
                text,
                "    if ((const void *)%s != (const void *)%s)\n        memcpy(%s, %s, %zu);\n", to,
                from, to, from, port_size(port));
    }
}

/* An array without elements may be NULL, so the scratch stands in for it. */
static void define_entry(Text *text, const Interface *interface)
{
    const Signature *signature = interface->program->signature;
    int count = signature_port_count(signature);
    bool *is_taken = NEW_ARRAY(text->arena, bool, count);
    text_printf(text, "\n%s\n{\n", interface->head);
    text_printf(text, "    u8 *block = (u8 *)scratch + (0 - (uintptr_t)scratch) %% %" PRId64 ";\n",
                scratch_alignment(interface->program));
    start_results(text, interface, is_taken);
    Text arguments = {.arena = text->arena};
    for (int i = 0; i < count; i++) {
        const char *port = interface->ports[i];
        bool is_empty = !port || port_size(signature_port(signature, i)) == 0;
        if (port && is_empty)
            text_printf(text, "    (void)%s;\n", port);
        if (is_taken[i] || is_empty)
            text_printf(&arguments, ",\n        %s", is_taken[i] ? "0" : "at(block, 0)");
        else
            text_printf(&arguments, ",\n        (u8 *)%s", port);
    }
    text_printf(text,
                "    Mode mode = set_mode(OWN_MODE);\n"
                "    u32 status = function_0(mode, block%s);\n"
                "    set_mode(mode);\n    return (int)status;\n}\n",
                text_string(&arguments));
}

static void print_constants(Text *text, Bytes constants)
{
    text_printf(text, "\n#define CONSTANTS ((u8 *)constants)\nstatic const u64 constants[] = {");
    for (size_t at = 0; at < constants.size; at += WORD) {
        uint64_t word = 0;
        memcpy(&word, constants.at + at, MIN(constants.size - at, (size_t)WORD));
        text_printf(text, "%s0x%" PRIx64 "u,", at / WORD % WORDS_A_LINE ? " " : "\n    ", word);
    }
    text_printf(text, "\n};\n");
}

/* A block opens at the end of a line, and closes at the start of one. */
static void print_indented(Text *text, const char *code)
{
    int depth = 0;
    for (const char *end; (end = strchr(code, '\n')); code = end + 1) {
        depth -= *code == '}';
        text_printf(text, "%*s%.*s\n", MIN(depth * INDENT, MAX_INDENT), "", (int)(end - code),
                    code);
        depth += end > code && end[-1] == '{';
    }
}

static void begin_file(Text *text, const CProgram *program)
{
    text_printf(text, "/* The program %s, compiled to C99 by Sprat. Link with libm. */\n",
                c_remark(text->arena, program->title));
}

static const char *header_text(Arena *arena, const Interface *interface, const char *declarations)
{
    Text text = {.arena = arena};
    begin_file(&text, interface->program);
    text_printf(&text, "#ifndef SPRAT_EXPORTED_%s_H\n#define SPRAT_EXPORTED_%s_H\n\n",
                interface->prefix, interface->prefix);
    text_printf(&text,
                "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
                "%s\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n",
                declarations);
    return text_string(&text);
}

CSource emit_c(Arena *arena, const CProgram *program)
{
    Interface interface = make_interface(arena, program);
    Text declarations = {.arena = arena}, functions = declarations, sites = declarations;
    bool *called_sites = NEW_ARRAY(arena, bool, program->call_site_count);
    c_print_functions(&functions, program, called_sites);
    declare_entry(&declarations, &interface);
    c_print_sites(&declarations, &sites, program, interface.prefix, called_sites);

    Text code = {.arena = arena};
    begin_file(&code, program);
    c_print_prelude(&code, text_string(&functions), program->flushes_denormals);
    text_printf(&code, "\n%s\n", text_string(&declarations));
    text_printf(&code, "#if %s > PTRDIFF_MAX\n#error \"the scratch is too large here\"\n#endif\n",
                interface.scratch_macro);
    if (strstr(text_string(&functions), "CONSTANTS"))
        print_constants(&code, program->constants);
    print_indented(&code, text_string(&sites));
    print_indented(&code, text_string(&functions));
    define_entry(&code, &interface);
    return (CSource){header_text(arena, &interface, text_string(&declarations)),
                     text_string(&code)};
}
