/* Prints signatures, call sites and shardings. parse/details.c reads them in the same order. */
#include "tensor/print/details.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "format/port.h"
#include "tensor/print/literals.h"
#include "tensor/sharding.h"

const char *const memory_words[] = {[MEMORY_DEVICE] = "device",
                                    [MEMORY_PINNED_HOST] = "pinned_host",
                                    [MEMORY_UNPINNED_HOST] = "unpinned_host"};

static void print_list(Text *text, const char *key, const int64_t *numbers, int count)
{
    text_printf(text, " %s=", key);
    print_numbers(text, (Ints){numbers, count});
}

static void print_text(Text *text, const char *key, const char *string)
{
    text_printf(text, " %s=", key);
    print_string(text, bytes_of_string(string));
}

/* ---- Shardings ---- */

static void print_axes(Text *text, const char *lead, MeshAxes axes)
{
    text_printf(text, "%s[", lead);
    for (int i = 0; i < axes.count; i++)
        text_printf(text, "%s%d:%d", i ? "," : "", axes.at[i].size, axes.at[i].stride);
    text_printf(text, "]");
}

static void print_sharding(Text *text, const MeshSharding *sharding, int device_count)
{
    int64_t open[MAX_RANK];
    int open_count = 0;
    text_printf(text, "<");
    for (int d = 0; d < sharding->rank; d++) {
        print_axes(text, d ? "," : "", sharding->dims[d]);
        if (sharding->open_dims >> d & 1)
            open[open_count++] = d;
    }
    if (open_count > 0)
        print_list(text, "open", open, open_count);
    if (sharding->replicated.count > 0)
        print_axes(text, " replicated=", sharding->replicated);
    if (sharding->unreduced.count > 0)
        print_axes(text, " unreduced=", sharding->unreduced);
    if (sharding->order)
        print_list(text, "order", sharding->order, device_count);
    if (sharding->only_device != EVERY_DEVICE)
        text_printf(text, " device=%d", sharding->only_device);
    text_printf(text, ">");
}

static void print_shardings(Text *text, const char *key, const MeshSharding *shardings, int count,
                            int device_count)
{
    text_printf(text, " %s=(", key);
    for (int i = 0; i < count; i++) {
        text_printf(text, "%s", i ? ", " : "");
        print_sharding(text, &shardings[i], device_count);
    }
    text_printf(text, ")");
}

static void print_manual_region(Text *text, const Op *op, int device_count)
{
    const ManualRegion *manual = op->data;
    if (manual->takes_all_axes)
        text_printf(text, " axes=all");
    else
        print_axes(text, " axes=", manual->axes);
    if (manual->order)
        print_list(text, "order", manual->order, device_count);
    print_shardings(text, "in", manual->operands, op->operand_count, device_count);
    print_shardings(text, "out", manual->results, manual->result_count, device_count);
}

static void print_factor_rule(Text *text, const FactorRule *rule, const Signature *call)
{
    print_list(text, "factor_sizes", rule->factor_sizes.at, rule->factor_sizes.count);
    text_printf(text, " factors=(");
    for (int i = 0; i < signature_port_count(call); i++) {
        text_printf(text, i ? ", [" : "[");
        for (int d = 0; d < signature_port(call, i)->rank; d++) {
            text_printf(text, "%s", d ? "," : "");
            print_numbers(text, rule->factors[i][d]);
        }
        text_printf(text, "]");
    }
    text_printf(text, ")");
    if (rule->reduced.count > 0)
        print_list(text, "reduced", rule->reduced.at, rule->reduced.count);
    if (rule->replicated.count > 0)
        print_list(text, "replicated", rule->replicated.at, rule->replicated.count);
}

/* ---- Signatures ---- */

static TensorType type_of_port(const Port *port)
{
    return (TensorType){port->element, port->rank, .dims = port->dims};
}

/* Prints the type, then whatever sets the port apart from a plain array. `module` is NULL for the
 * port of a custom call. */
static void print_port(Text *text, const Signature *signature, int index, const Module *module)
{
    const Port *port = signature_port(signature, index);
    print_type(text, type_of_port(port));
    if (signature->names && signature->names[index][0] != '\0')
        print_text(text, "name", signature->names[index]);
    if (!port_same_layout(
            port, &(Port){.rank = port->rank, .minor_to_major = port_row_major(port->rank)}))
        print_list(text, "layout", port->minor_to_major, port->rank);
    if (port->memory != MEMORY_DEVICE)
        text_printf(text, " memory=%s", memory_words[port->memory]);
    if (port->donated)
        text_printf(text, " donated");
    if (port->alias != NO_ALIAS)
        text_printf(text, " alias=%d", port->alias);
    if (module && module->port_shardings && module->port_shardings[index]) {
        text_printf(text, " sharding=");
        print_sharding(text, module->port_shardings[index], module->device_count);
    }
    if (module && signature->shardings) {
        const Sharding *sharding = &signature->shardings[index];
        print_list(text, "tiles", sharding->tiles, port->rank);
        if (sharding->partial_sums > 1)
            text_printf(text, " partial_sums=%" PRId64, sharding->partial_sums);
        print_list(text, "devices", sharding->devices, module->device_count);
    }
}

/* The entry's ports take a line each, and those of a custom call stay on its line. */
static void print_ports(Text *text, const Signature *signature, int first, int count,
                        const Module *module)
{
    text_printf(text, "(");
    for (int i = 0; i < count; i++) {
        text_printf(text, "%s%s", i ? "," : "", module ? "\n  " : i ? " " : "");
        print_port(text, signature, first + i, module);
    }
    text_printf(text, module && count > 0 ? "\n)" : ")");
}

/* Whether the signature says no more than the types of these operands and results do. */
static bool is_plain(Arena *arena, const Signature *signature, const Module *module,
                     TensorType type_at(const void *owner, int index), const void *owner)
{
    for (int i = 0; i < signature_port_count(signature); i++) {
        Text port = {.arena = arena};
        print_port(&port, signature, i, module);
        if (strcmp(text_string(&port), type_string(arena, type_at(owner, i))) != 0)
            return false;
    }
    return true;
}

static void print_signature(Text *text, const Signature *signature, const Module *module)
{
    print_ports(text, signature, 0, signature->argument_count, module);
    text_printf(text, " -> ");
    print_ports(text, signature, signature->argument_count, signature->result_count, module);
}

static TensorType block_port_type(const void *owner, int index)
{
    const Block *block = owner;
    int result = index - block->argument_count;
    return result < 0 ? block->arguments[index].type : block->yields[result]->type;
}

void print_module_header(Text *text, const Module *module)
{
    int start = text->chars.count;
    if (strcmp(module->name, "main") != 0 || module->device_count > 1) {
        text_printf(text, "module ");
        print_symbol(text, module->name);
        if (module->device_count > 1)
            text_printf(text, " devices=%d", module->device_count);
        text_printf(text, "\n");
    }
    const Block *entry = module->functions.at[module->functions.count - 1]->body;
    const Signature *signature = &module->signature;
    if (signature->result_count != entry->yield_count ||
        !is_plain(text->arena, signature, module, block_port_type, entry)) {
        text_printf(text, "signature ");
        print_signature(text, signature, module);
        text_printf(text, "\n");
    }
    if (text->chars.count > start)
        text_printf(text, "\n");
}

/* ---- Custom calls ---- */

static void print_dictionary(Text *text, Bytes dictionary, PrintStyle style)
{
    text_printf(text, "{");
    CallAttribute attribute;
    for (int i = 0; call_attribute_take(&dictionary, &attribute); i++) {
        text_printf(text, "%s", i ? ", " : "");
        print_string(text, attribute.name);
        text_printf(text, "=");
        if (attribute.kind == ATTRIBUTE_STRING) {
            print_string(text, attribute.value);
        } else if (attribute.kind == ATTRIBUTE_DICTIONARY) {
            print_dictionary(text, attribute.value, style);
        } else {
            int64_t count = (int64_t)attribute.value.size / element_bytes(attribute.element);
            TensorType type = {attribute.element, attribute.kind == ATTRIBUTE_ARRAY, &count, count};
            print_type(text, type);
            text_printf(text, " ");
            print_elements(text, type, attribute.value.at, style);
        }
    }
    text_printf(text, "}");
}

static TensorType op_port_type(const void *op, int index)
{
    return op_tensor(op, index)->type;
}

static void print_call_site(Text *text, const Op *op, PrintStyle style)
{
    const CallSite *site = op->data;
    print_text(text, "target", site->target);
    if (site->api_version != API_TYPED)
        text_printf(text, " api=%d", site->api_version);
    if (site->returns_tuple)
        text_printf(text, " returns_tuple");
    if (site->origin[0] != '\0')
        print_text(text, "origin", site->origin);
    if (site->attributes.size > 0) {
        text_printf(text, " attributes=");
        print_dictionary(text, site->attributes, style);
    }
    if (site->signature.argument_count != op->operand_count ||
        !is_plain(text->arena, &site->signature, NULL, op_port_type, op)) {
        text_printf(text, " signature=");
        print_signature(text, &site->signature, NULL);
    }
}

static void print_call_sharding(Text *text, const Op *op, int device_count)
{
    const Signature *call = &((const CallSite *)op->data)->signature;
    if (op->sharding->results)
        print_shardings(text, "out", op->sharding->results, MAX(call->result_count, 1),
                        device_count);
    if (op->sharding->rule)
        print_factor_rule(text, op->sharding->rule, call);
}

void print_op_details(Text *text, const Op *op, int device_count, PrintStyle style)
{
    if (op->code == OP_SHAPE_ASSERTION) {
        print_text(text, "message", op->data);
    } else if (op->code == OP_SHARDING) {
        text_printf(text, " sharding=");
        print_sharding(text, op->data, device_count);
    } else if (op->code == OP_MANUAL) {
        print_manual_region(text, op, device_count);
    } else if (op->code == OP_CUSTOM_CALL) {
        print_call_site(text, op, style);
        if (op->sharding)
            print_call_sharding(text, op, device_count);
    }
}
