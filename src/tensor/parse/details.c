/* Reads signatures, call sites and shardings, in the order in which print/details.c prints them.
 *
 * No type rule looks inside these, and the passes trust them. So each is checked here. */
#include "tensor/parse/details.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "format/port.h"
#include "format/sharding.h"
#include "tensor/print/details.h"
#include "tensor/sharding.h"

/* ---- Shardings ---- */

typedef VEC(MeshAxis) AxisVector;

static MeshAxis scan_axis(Scanner *s, int device_count, AxisVector used)
{
    TextPosition where = next_position(s);
    MeshAxis axis = {.size = (int)scan_integer(s, 2, device_count)};
    scan_token(s, ":");
    axis.stride = (int)scan_integer(s, 1, device_count / axis.size);
    if (device_count % (axis.stride * axis.size) != 0)
        fail_at(s, where, "the axis does not divide %d devices", device_count);
    for (int i = 0; i < used.count; i++)
        if (axis.stride % (used.at[i].stride * used.at[i].size) != 0 &&
            used.at[i].stride % (axis.stride * axis.size) != 0)
            fail_at(s, where, "the axis overlaps an earlier one");
    return axis;
}

/* `used` has the axes that the same sharding has already named, and gains these. */
static MeshAxes scan_axes(Scanner *s, int device_count, AxisVector *used)
{
    AxisVector axes = {0};
    while (list_continues(s, "[]", axes.count)) {
        MeshAxis axis = scan_axis(s, device_count, *used);
        PUSH(s->arena, axes, axis);
        PUSH(s->arena, *used, axis);
    }
    return (MeshAxes){axes.at, axes.count};
}

static MeshSharding scan_sharding(Scanner *s, int rank, int device_count)
{
    MeshAxes *dims = NEW_ARRAY(s->arena, MeshAxes, rank);
    MeshSharding sharding = {rank, dims, .only_device = EVERY_DEVICE};
    AxisVector used = {0};
    scan_token(s, "<");
    for (int d = 0; d < rank; d++) {
        if (d > 0)
            scan_token(s, ",");
        dims[d] = scan_axes(s, device_count, &used);
    }
    Ints open = accept_token(s, "open=") ? scan_integers(s, 0, rank - 1) : (Ints){0};
    for (int i = 0; i < open.count; i++)
        sharding.open_dims |= UINT64_C(1) << open.at[i];
    if (accept_token(s, "replicated="))
        sharding.replicated = scan_axes(s, device_count, &used);
    if (accept_token(s, "unreduced="))
        sharding.unreduced = scan_axes(s, device_count, &used);
    if (accept_token(s, "order="))
        sharding.order = scan_permutation(s, device_count);
    if (accept_token(s, "device="))
        sharding.only_device = (int)scan_integer(s, 0, device_count - 1);
    scan_token(s, ">");
    return sharding;
}

static const MeshSharding *scan_new_sharding(Scanner *s, int rank, int device_count)
{
    MeshSharding sharding = scan_sharding(s, rank, device_count);
    return arena_copy(s->arena, &sharding, 1, sizeof sharding);
}

/* One for each of the types. */
static const MeshSharding *scan_shardings(Scanner *s, TypeList types, int device_count)
{
    MeshSharding *shardings = NEW_ARRAY(s->arena, MeshSharding, types.count);
    for (int i = 0; list_of_continues(s, "()", i, types.count); i++)
        shardings[i] = scan_sharding(s, types.at[i].rank, device_count);
    return shardings;
}

static const ManualRegion *scan_manual_region(Scanner *s, TypeList operands, TypeList results,
                                              int device_count)
{
    ManualRegion *manual = NEW(s->arena, ManualRegion);
    manual->result_types = results.at;
    manual->result_count = results.count;
    scan_token(s, "axes=");
    manual->takes_all_axes = accept_token(s, "all");
    if (!manual->takes_all_axes)
        manual->axes = scan_axes(s, device_count, &(AxisVector){0});
    if (accept_token(s, "order="))
        manual->order = scan_permutation(s, device_count);
    scan_token(s, "in=");
    manual->operands = scan_shardings(s, operands, device_count);
    scan_token(s, "out=");
    manual->results = scan_shardings(s, results, device_count);
    return manual;
}

/* What follows "factor_sizes=". */
static const FactorRule *scan_factor_rule(Scanner *s, const Signature *call)
{
    FactorRule *rule = NEW(s->arena, FactorRule);
    rule->factor_sizes = scan_integers(s, INT64_MIN, INT64_MAX);
    int last = rule->factor_sizes.count - 1, count = signature_port_count(call);
    const Ints **factors = NEW_ARRAY(s->arena, const Ints *, count);
    scan_token(s, "factors=");
    for (int i = 0; list_of_continues(s, "()", i, count); i++) {
        int rank = signature_port(call, i)->rank;
        Ints *dims = NEW_ARRAY(s->arena, Ints, rank);
        for (int d = 0; list_of_continues(s, "[]", d, rank); d++)
            dims[d] = scan_integers(s, 0, last);
        factors[i] = dims;
    }
    rule->factors = factors;
    if (accept_token(s, "reduced="))
        rule->reduced = scan_integers(s, 0, last);
    if (accept_token(s, "replicated="))
        rule->replicated = scan_integers(s, 0, last);
    return rule;
}

/* ---- Signatures ---- */

/* The ports of a signature that is being read: the arguments, then the results. */
typedef struct {
    Module *module; /* NULL for a custom call, whose ports have no names and no shardings */
    VEC(Port) ports;
    VEC(const char *) names;
    VEC(const MeshSharding *) requests;
    VEC(Sharding) shardings;
} PortList;

static Port plain_port(TensorType type)
{
    return (Port){type.element, type.rank, type.dims, port_row_major(type.rank), .alias = NO_ALIAS};
}

static Signature plain_signature(Arena *arena, TypeList arguments, TypeList results)
{
    Port *ports = NEW_ARRAY(arena, Port, arguments.count + results.count);
    for (int i = 0; i < arguments.count; i++)
        ports[i] = plain_port(arguments.at[i]);
    for (int i = 0; i < results.count; i++)
        ports[arguments.count + i] = plain_port(results.at[i]);
    return (Signature){arguments.count, results.count, ports, .results = ports + arguments.count};
}

static MemoryKind scan_memory_kind(Scanner *s)
{
    for (int kind = 0; kind < COUNT_OF(memory_words); kind++)
        if (accept_token(s, memory_words[kind]))
            return kind;
    fail_at(s, next_position(s), "expected a kind of memory");
}

/* What `partition` leaves on each port. */
static Sharding scan_tiling(Scanner *s, const Port *port, int device_count)
{
    TextPosition where = next_position(s);
    Ints tiles = scan_integers(s, 1, device_count);
    Sharding sharding = {tiles.at, .partial_sums = 1};
    if (accept_token(s, "partial_sums="))
        sharding.partial_sums = scan_integer(s, 1, device_count);
    scan_token(s, "devices=");
    sharding.devices = scan_permutation(s, device_count);
    Error *error = tiles.count == port->rank ? sharding_check(&sharding, port, device_count) : NULL;
    error_free(error);
    if (error || tiles.count != port->rank)
        fail_at(s, where, "the tiles do not fit the port and the devices");
    return sharding;
}

static void scan_port_sharding(Scanner *s, PortList *list, const Port *port)
{
    int device_count = list->module->device_count;
    const MeshSharding *request = NULL;
    if (device_count > 1 && accept_token(s, "sharding="))
        request = scan_new_sharding(s, port->rank, device_count);
    PUSH(s->arena, list->requests, request);

    TextPosition where = next_position(s);
    if (device_count > 1 && !request && accept_token(s, "tiles="))
        PUSH(s->arena, list->shardings, scan_tiling(s, port, device_count));
    if (list->shardings.count > 0 && list->shardings.count != list->requests.count)
        fail_at(s, where, "either every port has tiles, or none has");
}

/* A result may take the memory of one of the first `alias_limit` ports. */
static void scan_port(Scanner *s, PortList *list, int alias_limit)
{
    Port port = plain_port(scan_type(s));
    const char *name = list->module && accept_token(s, "name=") ? scan_text(s) : "";
    if (accept_token(s, "layout="))
        port.minor_to_major = scan_permutation(s, port.rank);
    if (accept_token(s, "memory="))
        port.memory = scan_memory_kind(s);
    port.donated = accept_token(s, "donated");
    if (alias_limit > 0 && accept_token(s, "alias=")) {
        TextPosition where = next_position(s);
        port.alias = (int)scan_integer(s, 0, alias_limit - 1);
        const Port *argument = &list->ports.at[port.alias];
        if (!argument->donated || port_size(argument) != port_size(&port))
            fail_at(s, where, "expected a donated argument of the same size");
    }
    if (list->module)
        scan_port_sharding(s, list, &port);
    PUSH(s->arena, list->ports, port);
    PUSH(s->arena, list->names, name);
}

static Signature scan_signature(Scanner *s, PortList *list)
{
    RESERVE(s->arena, list->ports, 1); /* so that even an empty list has an address */
    for (int i = 0; list_continues(s, "()", i); i++)
        scan_port(s, list, 0);
    int arguments = list->ports.count;
    scan_token(s, "->");
    for (int i = 0; list_continues(s, "()", i); i++)
        scan_port(s, list, arguments);

    Port *ports = list->ports.at;
    Signature signature = {arguments, list->ports.count - arguments, ports, ports + arguments,
                           .shardings = list->shardings.at};
    for (int i = 0; i < list->names.count; i++)
        if (list->names.at[i][0] != '\0')
            signature.names = list->names.at;
    return signature;
}

bool parse_module_header(Scanner *s, Module *module)
{
    module->name = "main";
    module->device_count = 1;
    if (accept_token(s, "module")) {
        module->name = scan_symbol(s);
        if (accept_token(s, "devices="))
            module->device_count = (int)scan_integer(s, 1, MAX_DEVICES);
        scan_line_end(s);
    }
    if (!accept_token(s, "signature"))
        return false;
    PortList list = {.module = module};
    module->signature = scan_signature(s, &list);
    if (module->device_count > 1 && !module->signature.shardings)
        module->port_shardings = list.requests.at;
    scan_line_end(s);
    return true;
}

static TypeList types_of(Arena *arena, Value *const *values, int count)
{
    TensorType *types = NEW_ARRAY(arena, TensorType, count);
    for (int i = 0; i < count; i++)
        types[i] = values[i]->type;
    return (TypeList){types, count};
}

/* After `expand` the entry has each array in the order of its layout, so only sizes are compared.
 * After `effects` it may yield one more value than the signature has. */
static bool signature_fits(const Signature *given, const Signature *implied)
{
    int extra = implied->result_count - given->result_count;
    bool fits = given->argument_count == implied->argument_count && (extra == 0 || extra == 1);
    for (int i = 0; fits && i < signature_port_count(given); i++) {
        const Port *a = signature_port(given, i), *b = signature_port(implied, i);
        fits = a->element == b->element && a->rank == b->rank && port_size(a) == port_size(b);
    }
    return fits;
}

void settle_signature(Scanner *s, Module *module, bool is_given, TextPosition entry)
{
    Arena *arena = s->arena;
    const Block *body = module->functions.at[module->functions.count - 1]->body;
    int count = body->argument_count;
    TypeList arguments = types_of(arena, addresses_of(arena, body->arguments, count), count);
    Signature implied =
        plain_signature(arena, arguments, types_of(arena, body->yields, body->yield_count));
    if (is_given && !signature_fits(&module->signature, &implied))
        fail_at(s, entry, "the last function is the entry, but it does not fit the signature");
    if (!is_given)
        module->signature = implied;
    if (module->device_count > 1 && !module->signature.shardings && !module->port_shardings)
        module->port_shardings =
            NEW_ARRAY(arena, const MeshSharding *, signature_port_count(&module->signature));
}

/* ---- Custom calls ---- */

static Bytes scan_dictionary(Scanner *s, int depth);

static CallAttribute scan_call_attribute(Scanner *s, int depth)
{
    CallAttribute attribute = {.name = scan_string(s)};
    scan_token(s, "=");
    TextPosition where = next_position(s);
    if (peek_token(s) == '"') {
        attribute.kind = ATTRIBUTE_STRING;
        attribute.value = scan_string(s);
    } else if (peek_token(s) == '{') {
        attribute.kind = ATTRIBUTE_DICTIONARY;
        attribute.value = scan_dictionary(s, depth + 1);
    } else {
        TensorType type = scan_type(s);
        if (type.rank > 1 || !call_attribute_allows(type.element))
            fail_at(s, where, "a handler cannot take an attribute of this type");
        attribute.kind = type.rank ? ATTRIBUTE_ARRAY : ATTRIBUTE_SCALAR;
        attribute.element = type.element;
        attribute.value = (Bytes){scan_elements(s, type), (size_t)type_bytes(type)};
    }
    return attribute;
}

static Bytes scan_dictionary(Scanner *s, int depth)
{
    if (depth >= MAX_ATTRIBUTE_DEPTH)
        fail_at(s, next_position(s), "attributes nest more than %d deep", MAX_ATTRIBUTE_DEPTH);
    VEC(uint8_t) bytes = {0};
    CallAttribute previous = {0};
    for (int i = 0; list_continues(s, "{}", i); i++) {
        TextPosition where = next_position(s);
        CallAttribute attribute = scan_call_attribute(s, depth);
        if (i > 0 && call_attribute_compare(&previous, &attribute) >= 0)
            fail_at(s, where, "attributes must be in the order of their names");
        RESERVE(s->arena, bytes, bytes.count + call_attribute_size(&attribute));
        bytes.count = (int)(call_attribute_put(bytes.at + bytes.count, &attribute) - bytes.at);
        previous = attribute;
    }
    return (Bytes){bytes.at, (size_t)bytes.count};
}

static const CallSite *scan_call_site(Scanner *s, TypeList operands, TypeList results)
{
    CallSite *site = NEW(s->arena, CallSite);
    scan_token(s, "target=");
    site->target = scan_text(s);
    site->api_version = accept_token(s, "api=") ? (int)scan_integer(s, 0, API_TYPED) : API_TYPED;
    site->returns_tuple = accept_token(s, "returns_tuple");
    site->origin = accept_token(s, "origin=") ? scan_text(s) : "";
    if (accept_token(s, "attributes="))
        site->attributes = scan_dictionary(s, 0);
    site->signature = accept_token(s, "signature=") ? scan_signature(s, &(PortList){0})
                                                    : plain_signature(s->arena, operands, results);
    return site;
}

/* A call without results has one sharding all the same, to say which device runs it. */
static const CallSharding *scan_call_sharding(Scanner *s, const Signature *call, TypeList results,
                                              int device_count)
{
    CallSharding sharding = {0};
    TensorType nothing = scalar_type(ELEMENT_TOKEN);
    results.count = MIN(results.count, call->result_count);
    if (accept_token(s, "out="))
        sharding.results =
            scan_shardings(s, results.count ? results : (TypeList){&nothing, 1}, device_count);
    if (accept_token(s, "factor_sizes="))
        sharding.rule = scan_factor_rule(s, call);
    if (!sharding.results && !sharding.rule)
        return NULL;
    return arena_copy(s->arena, &sharding, 1, sizeof sharding);
}

void parse_op_details(Scanner *s, OpSpec *spec, TypeList results, int device_count)
{
    TypeList operands = types_of(s->arena, spec->operands, spec->operand_count);
    if (spec->code == OP_SHAPE_ASSERTION) {
        scan_token(s, "message=");
        spec->data = scan_text(s);
    } else if (spec->code == OP_SHARDING) {
        scan_token(s, "sharding=");
        spec->data = scan_new_sharding(s, spec->type.rank, device_count);
    } else if (spec->code == OP_MANUAL) {
        spec->data = scan_manual_region(s, operands, results, device_count);
    } else if (spec->code == OP_CUSTOM_CALL) {
        const CallSite *site = scan_call_site(s, operands, results);
        spec->data = site;
        spec->sharding = scan_call_sharding(s, &site->signature, results, device_count);
    }
}
