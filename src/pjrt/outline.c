/* Writes the outline of an executable as StableHLO text. */
#include "pjrt/outline.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "format/collective.h"
#include "format/port.h"

static void write_string(Text *text, const char *string)
{
    text_printf(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++)
        text_printf(text, *at >= ' ' && *at <= '~' && !strchr("\"\\", *at) ? "%c" : "\\%02X", *at);
    text_printf(text, "\"");
}

static void write_element(Text *text, ElementType element)
{
    const ElementInfo *info = &element_info[element];
    if (info->class == CLASS_COMPLEX) {
        text_printf(text, "complex<f%d>", info->bits / 2);
    } else if (info->class != CLASS_FLOAT) {
        text_printf(text, "%si%d", info->class == CLASS_UNSIGNED ? "u" : "", info->bits);
    } else if (info->bits > 8) {
        text_printf(text, "%s", info->name);
    } else { /* as in f8E4M3FN */
        for (const char *at = info->name; *at; at++)
            text_printf(text, "%c", at == info->name ? *at : toupper(*at));
    }
}

static const char *type_of(Arena *arena, const Port *port)
{
    if (port->element == ELEMENT_TOKEN)
        return "!stablehlo.token";
    Text text = {.arena = arena};
    text_printf(&text, "tensor<");
    for (int i = 0; i < port->rank; i++)
        text_printf(&text, "%" PRId64 "x", port->dims[i]);
    write_element(&text, port->element);
    text_printf(&text, ">");
    return text_string(&text);
}

static void write_groups(Text *text, const Collective *collective)
{
    const int64_t *device = collective->devices;
    text_printf(text, "%s = dense<%s",
                collective->kind == COLLECTIVE_PERMUTE ? "source_target_pairs" : "replica_groups",
                collective->group_count ? "[" : "");
    for (int group = 0; group < collective->group_count; group++) {
        for (int i = 0; i < collective->group_size; i++)
            text_printf(text, "%s%" PRId64, i ? ", " : group ? ", [" : "[", *device++);
        text_printf(text, "]");
    }
    text_printf(text, "%s> : tensor<%dx%dxi64>", collective->group_count ? "]" : "",
                collective->group_count, collective->group_size);
}

static void write_combiner(Text *text, Reduction reduction, ElementType element)
{
    static const char *const names[REDUCTION_COUNT] = {
        [REDUCTION_ADD] = "add",         [REDUCTION_MULTIPLY] = "multiply",
        [REDUCTION_MAXIMUM] = "maximum", [REDUCTION_MINIMUM] = "minimum",
        [REDUCTION_AND] = "and",         [REDUCTION_OR] = "or",
        [REDUCTION_XOR] = "xor",
    };
    const char *type = type_of(text->arena, &(Port){.element = element});
    text_printf(text,
                "({^body(%%x: %s, %%y: %s):\n"
                "%%z = stablehlo.%s %%x, %%y : %s loc(unknown)\n"
                "stablehlo.return %%z : %s}) ",
                type, type, names[reduction], type, type);
}

/* The runtime cuts an array into consecutive blocks, whatever its shape. StableHLO cuts the first
 * dimension, so an array that it would cut otherwise is shown flat. */
static void flatten_unless_whole_rows(Arena *arena, const Collective *collective, Port *operand,
                                      Port *result)
{
    bool same = operand->rank > 0 && operand->rank == result->rank;
    for (int i = 1; same && i < operand->rank; i++)
        same = operand->dims[i] == result->dims[i];
    if (same && (collective->kind == COLLECTIVE_ALL_GATHER ||
                 operand->dims[0] % collective->group_size == 0))
        return;
    for (Port *port = operand; port; port = port == operand ? result : NULL) {
        int64_t *count = NEW(arena, int64_t);
        *count = (int64_t)port_size(port) / element_bytes(port->element);
        *port = (Port){.element = port->element, .rank = 1, .dims = count};
    }
}

/* Defines %cINDEX, and returns its type. */
static const char *write_collective(Text *text, const CallSite *site, const Collective *collective,
                                    int index)
{
    static const struct {
        const char *name, *attributes;
        bool combines, has_blocks;
    } forms[COLLECTIVE_KIND_COUNT] = {
        [COLLECTIVE_ALL_REDUCE] = {"all_reduce", "use_global_device_ids, ", .combines = true},
        [COLLECTIVE_ALL_GATHER] = {"all_gather", "use_global_device_ids, all_gather_dim = 0, ",
                                   .has_blocks = true},
        [COLLECTIVE_REDUCE_SCATTER] = {"reduce_scatter",
                                       "use_global_device_ids, scatter_dimension = 0, ", true,
                                       true},
        [COLLECTIVE_ALL_TO_ALL] = {"all_to_all", "split_dimension = 0, concat_dimension = 0, ",
                                   .has_blocks = true},
        [COLLECTIVE_PERMUTE] = {"collective_permute", .attributes = ""},
        [COLLECTIVE_BROADCAST] = {"collective_broadcast", .attributes = ""},
    };
    CollectiveKind kind = collective->kind;
    Port operand = *site->signature.arguments, result = *site->signature.results;
    if (forms[kind].has_blocks)
        flatten_unless_whole_rows(text->arena, collective, &operand, &result);
    else
        result = operand;
    const char *from = type_of(text->arena, &operand), *to = type_of(text->arena, &result);
    text_printf(text, "%%o%d = stablehlo.custom_call @sprat.local() : () -> %s loc(unknown)\n",
                index, from);
    text_printf(text, "%%c%d = \"stablehlo.%s\"(%%o%d) ", index, forms[kind].name, index);
    if (forms[kind].combines)
        write_combiner(text, collective->reduction, operand.element);
    text_printf(text, "{%s", forms[kind].attributes);
    if (kind == COLLECTIVE_ALL_TO_ALL)
        text_printf(text, "split_count = %d, ", collective->group_size);
    write_groups(text, collective);
    text_printf(text,
                ", channel_handle = #stablehlo.channel_handle<handle = %d, type = 1>, "
                "mhlo.frontend_attributes = {calls = \"%.0f\", source = ",
                index + 1, site->calls);
    write_string(text, site->origin);
    text_printf(text, "}} : (%s) -> %s loc(unknown)\n", from, to);
    return to;
}

/* The operands of the last call, which makes the results. */
typedef struct {
    Text names, types;
} Operands;

static void add_operand(Operands *operands, char letter, int index, const char *type)
{
    const char *comma = operands->names.chars.count ? ", " : "";
    text_printf(&operands->names, "%s%%%c%d", comma, letter, index);
    text_printf(&operands->types, "%s%s", comma, type);
}

static void write_body(Text *text, const ExecutableParts *parts, Operands *operands,
                       const char *result_types)
{
    for (int i = 0; i < parts->call_site_count; i++) {
        Collective collective;
        const CallSite *site = &parts->call_sites[i];
        if (collective_of_site(site, &collective))
            add_operand(operands, 'c', i, write_collective(text, site, &collective, i));
    }
    int count = parts->signature.result_count;
    if (count)
        text_printf(text, "%%r:%d = ", count);
    text_printf(text, "stablehlo.custom_call @sprat.local(%s) : (%s) -> (%s) loc(unknown)\n",
                text_string(&operands->names), text_string(&operands->types), result_types);
    text_printf(text, "\"func.return\"(");
    for (int i = 0; i < count; i++)
        text_printf(text, "%s%%r#%d", i ? ", " : "", i);
    text_printf(text, ") : (%s) -> ()\n", result_types);
}

void write_outline(Text *text, const ExecutableParts *parts)
{
    const Signature *signature = &parts->signature;
    Text results = {.arena = text->arena};
    for (int i = 0; i < signature->result_count; i++)
        text_printf(&results, "%s%s", i ? ", " : "", type_of(text->arena, &signature->results[i]));
    text_printf(text, "module @");
    write_string(text, parts->name);
    text_printf(text, " attributes {mhlo.num_partitions = %d : i32} {\nfunc.func @main(",
                parts->device_count);
    Operands operands = {{.arena = text->arena}, {.arena = text->arena}};
    for (int i = 0; i < signature->argument_count; i++) {
        const char *type = type_of(text->arena, &signature->arguments[i]);
        text_printf(text, "%s%%a%d: %s loc(unknown)", i ? ", " : "", i, type);
        add_operand(&operands, 'a', i, type);
    }
    text_printf(text, ") -> (%s) {\n", text_string(&results));
    write_body(text, parts, &operands, text_string(&results));
    text_printf(text, "}\n}\n");
}
