/* Arguments and results as the parameters of a C function. */
#include <inttypes.h>

#include "emit/source/c/parts.h"
#include "format/port.h"

/* An element that C has no type for is its bits. */
const char *c_element_type(ElementType element)
{
    static const char *const types[ELEMENT_COUNT] = {
        [ELEMENT_BOOL] = "bool",     [ELEMENT_I8] = "int8_t",    [ELEMENT_I16] = "int16_t",
        [ELEMENT_I32] = "int32_t",   [ELEMENT_I64] = "int64_t",  [ELEMENT_U16] = "uint16_t",
        [ELEMENT_U32] = "uint32_t",  [ELEMENT_U64] = "uint64_t", [ELEMENT_F16] = "uint16_t",
        [ELEMENT_BF16] = "uint16_t", [ELEMENT_F32] = "float",    [ELEMENT_F64] = "double",
        [ELEMENT_C64] = "float",     [ELEMENT_C128] = "double",
    };
    return types[element] ? types[element] : "uint8_t";
}

static void print_numbers(Text *text, const int64_t *numbers, int count, const char *separator)
{
    for (int i = 0; i < count; i++)
        text_printf(text, "%s%" PRId64, i ? separator : "", numbers[i]);
}

/* The array is flat, since C99 does not let one of several dimensions become const. */
static void print_declarator(Text *text, const Port *port, const char *identifier)
{
    bool is_complex = element_is(port->element, CLASS_COMPLEX);
    size_t size = port_size(port);
    text_printf(text, "%s %s%s", c_element_type(port->element), size ? "" : "*", identifier);
    if (size == 0)
        return;
    text_printf(text, size > INT32_MAX ? "[(int64_t)" : "[");
    print_numbers(text, port->dims, port->rank, " * ");
    if (port->rank == 0)
        text_printf(text, is_complex ? "2]" : "1]");
    else
        text_printf(text, is_complex ? " * 2]" : "]");
}

static void print_type(Text *text, const Port *port)
{
    text_printf(text, "%s[", element_info[port->element].name);
    print_numbers(text, port->dims, port->rank, ",");
    text_printf(text, "]");
    Port row_major = *port;
    row_major.minor_to_major = port_row_major(port->rank);
    if (port_same_layout(port, &row_major))
        return;
    text_printf(text, ", with its dimensions from minor to major in the order ");
    print_numbers(text, port->minor_to_major, port->rank, ",");
}

/* JAX names each result by a path that starts with this word. */
static const char *without_result(const char *name)
{
    size_t length = strlen("result");
    bool is_path =
        strncmp(name, "result", length) == 0 && name[length] && strchr("[.", name[length]);
    return is_path ? name + length : name;
}

const char **c_declare_ports(Text *text, const Signature *signature, bool more_follow)
{
    Arena *arena = text->arena;
    int end = signature_port_count(signature);
    const char **identifiers = NEW_ARRAY(arena, const char *, end);
    while (end > 0 && signature_port(signature, end - 1)->element == ELEMENT_TOKEN)
        end--;
    NameTable scope = {0};
    for (int i = 0; i < end; i++) {
        const Port *port = signature_port(signature, i);
        if (port->element == ELEMENT_TOKEN)
            continue;
        const char *name = signature->names && signature->names[i] ? signature->names[i] : "";
        int result = i - signature->argument_count;
        identifiers[i] = result < 0
                             ? c_declare(arena, &scope, "in_", name, i)
                             : c_declare(arena, &scope, "out_", without_result(name), result);
        text_printf(text, "    %s", result < 0 ? "const " : "");
        print_declarator(text, port, identifiers[i]);
        text_printf(text, "%s /* %s%s", more_follow || i + 1 < end ? "," : "",
                    c_remark(arena, name), *name ? ": " : "");
        print_type(text, port);
        if (result >= 0 && port->alias != NO_ALIAS && identifiers[port->alias])
            text_printf(text, "; it may be %s itself", identifiers[port->alias]);
        text_printf(text, " */\n");
    }
    return identifiers;
}
