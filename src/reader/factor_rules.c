/* Decodes the rule that relates the dimensions of a custom call. */
#include <stdlib.h>

#include "format/port.h"
#include "reader/shardings.h"

enum { IN_OPERAND = 1, IN_RESULT = 2, SUMMED = 4, KEPT_WHOLE = 8 };

typedef struct {
    Decoder *decoder;
    Ints sizes;
    uint8_t *roles; /* of each factor */
    /* The rule of `custom_partitioning` only passes shardings on. Another rule cuts the work. */
    bool only_propagates;
} RuleReader;

static Ints take_factors(const RuleReader *reader, Cursor *c, uint8_t role)
{
    Ints factors = take_ints(c);
    for (int i = 0; i < factors.count; i++)
        reader->roles[checked_index(c->file, (uint64_t)factors.at[i], reader->sizes.count)] |= role;
    return factors;
}

/* A dimension that is not the product of its factors is never cut. */
static Ints decode_dimension_factors(const RuleReader *reader, int attribute, int64_t size,
                                     uint8_t role)
{
    Cursor c = open_sdy_expected(reader->decoder, attribute, SDY_DIMENSION_FACTORS);
    Ints factors = take_factors(reader, &c, role);
    int64_t product = 1;
    bool fits = true;
    for (int i = 0; i < factors.count; i++) {
        int64_t factor = reader->sizes.at[factors.at[i]];
        fits &= factor >= 0 && !__builtin_mul_overflow(product, factor, &product);
    }
    if (fits && (product == size || reader->only_propagates))
        return factors;
    for (int i = 0; i < factors.count; i++)
        reader->roles[factors.at[i]] |= KEPT_WHOLE;
    return (Ints){0};
}

static void take_port_factors(const RuleReader *reader, Cursor *c, const Port *ports, int count,
                              uint8_t role, const Ints **out)
{
    const char *fault = "a sharding rule does not fit its call";
    require_well_formed(c->file, take_count(c) == count, fault);
    for (int i = 0; i < count; i++) {
        Cursor tensor = open_sdy_expected(reader->decoder, take_attribute(c), SDY_TENSOR_FACTORS);
        int rank = take_count(&tensor);
        require_well_formed(c->file, rank == ports[i].rank || rank == 0, fault);
        Ints *dims = NEW_ARRAY(c->file->arena, Ints, ports[i].rank);
        for (int d = 0; d < rank; d++)
            dims[d] =
                decode_dimension_factors(reader, take_attribute(&tensor), ports[i].dims[d], role);
        out[i] = dims;
    }
}

/* A handler can work on a part of a factor only if it goes from an operand to a result, or is
 * summed. JAX's rules for LAPACK name the rows and columns of each matrix, and say no more. */
static Ints whole_factors(const RuleReader *reader, Arena *arena)
{
    int64_t *factors = NEW_ARRAY(arena, int64_t, reader->sizes.count);
    int count = 0;
    for (int i = 0; i < reader->sizes.count; i++)
        if (reader->roles[i] != (IN_OPERAND | IN_RESULT) &&
            reader->roles[i] != (IN_OPERAND | SUMMED))
            factors[count++] = i;
    return (Ints){factors, count};
}

/* The call promises that this many leading dimensions, alike in all its arrays, are a batch. */
static const FactorRule *find_batch_rule(Decoder *decoder, int dictionary, const Signature *call)
{
    int hints = find_attribute(decoder, dictionary, "mhlo.frontend_attributes");
    int attribute = find_attribute(decoder, hints, "num_batch_dims");
    long batch = attribute == NO_ENTRY ? 0 : strtol(decode_string(decoder, attribute), NULL, 10);
    if (batch <= 0 || call->argument_count == 0)
        return NULL;
    Arena *arena = decoder->file->arena;
    const Port *first = call->arguments;
    int count = signature_port_count(call);
    const Ints **factors = NEW_ARRAY(arena, const Ints *, count);
    for (int i = 0; i < count; i++) {
        const Port *port = signature_port(call, i);
        Ints *dims = NEW_ARRAY(arena, Ints, port->rank);
        for (int64_t d = 0; d < batch; d++) {
            if (d >= port->rank || port->dims[d] != first->dims[d])
                return NULL;
            dims[d] = (Ints){arena_copy(arena, &d, 1, sizeof d), 1};
        }
        factors[i] = dims;
    }
    FactorRule rule = {.factor_sizes = {first->dims, (int)batch}, .factors = factors};
    return arena_copy(arena, &rule, 1, sizeof rule);
}

const FactorRule *find_factor_rule(Decoder *decoder, int dictionary, const CallSite *site)
{
    const Signature *call = &site->signature;
    int attribute = find_attribute(decoder, dictionary, "sdy.sharding_rule");
    if (attribute == NO_ENTRY)
        return find_batch_rule(decoder, dictionary, call);
    Cursor c = open_sdy_expected(decoder, attribute, SDY_RULE);
    Arena *arena = c.file->arena;
    RuleReader reader = {decoder, take_ints(&c), NULL,
                         strcmp(site->target, TARGET_CUSTOM_PARTITIONING) == 0};
    reader.roles = NEW_ARRAY(arena, uint8_t, reader.sizes.count);
    const Ints **factors =
        NEW_ARRAY(arena, const Ints *, call->argument_count + call->result_count);
    take_port_factors(&reader, &c, call->arguments, call->argument_count, IN_OPERAND, factors);
    take_port_factors(&reader, &c, call->results, call->result_count, IN_RESULT,
                      factors + call->argument_count);

    FactorRule *rule = NEW(arena, FactorRule);
    rule->factor_sizes = reader.sizes;
    rule->factors = factors;
    rule->reduced = take_factors(&reader, &c, SUMMED);
    take_factors(&reader, &c, KEPT_WHOLE); /* those that need replication, */
    take_factors(&reader, &c, KEPT_WHOLE); /* and those whose parts would have to be exchanged */
    if (!reader.only_propagates)
        rule->replicated = whole_factors(&reader, arena);
    return rule;
}
