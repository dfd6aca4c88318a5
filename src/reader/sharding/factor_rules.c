/* Reads the rule that relates the dimensions of a custom call's operands and results.
 *
 * Each dimension is a product of *factors*, and dimensions that share a factor are cut alike. A
 * product of matrices would have the rule ([i, k], [k, j]) -> ([i, j]), with k summed. */
#include <stdlib.h>

#include "format/port.h"
#include "reader/sharding/shardings.h"

/* The roles that a factor may have, as a set. */
enum { IN_OPERAND = 1, IN_RESULT = 2, SUMMED = 4, KEPT_WHOLE = 8 };

typedef struct {
    const MlirModule *mlir;
    Ints sizes;
    uint8_t *roles; /* of each factor */
    /* The rule of `custom_partitioning` only passes shardings on. Any other rule cuts the work. */
    bool only_propagates;
} RuleReader;

static void add_role(const RuleReader *reader, Ints factors, uint8_t role)
{
    for (int i = 0; i < factors.count; i++)
        reader->roles[checked_index(reader->mlir, (uint64_t)factors.at[i], reader->sizes.count)] |=
            role;
}

/* A dimension that is not the product of its factors is never cut, so it gets none. */
static Ints dimension_factors(const RuleReader *reader, Ints factors, int64_t size, uint8_t role)
{
    add_role(reader, factors, role);
    int64_t product = 1;
    bool fits = true;
    for (int i = 0; i < factors.count; i++) {
        int64_t factor = reader->sizes.at[factors.at[i]];
        fits &= factor >= 0 && !__builtin_mul_overflow(product, factor, &product);
    }
    if (fits && (product == size || reader->only_propagates))
        return factors;
    add_role(reader, factors, KEPT_WHOLE);
    return (Ints){0};
}

static const Ints *port_factors(const RuleReader *reader, MlirTensorFactors written,
                                const Port *port, uint8_t role)
{
    require_well_formed(reader->mlir, written.rank == port->rank || written.rank == 0,
                        "a sharding rule does not fit its call");
    Ints *dims = NEW_ARRAY(reader->mlir->arena, Ints, port->rank);
    for (int d = 0; d < written.rank; d++)
        dims[d] = dimension_factors(reader, written.dims[d], port->dims[d], role);
    return dims;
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

/* With `num_batch_dims`, a call promises that so many leading dimensions are a batch. That holds
 * only if they are alike in all its arrays. */
static const FactorRule *find_batch_rule(MlirModule *mlir, MlirAttribute *dictionary,
                                         const Signature *call)
{
    MlirAttribute *hints = mlir_find(mlir, dictionary, "mhlo.frontend_attributes");
    MlirAttribute *attribute = mlir_find(mlir, hints, "num_batch_dims");
    long batch = !attribute ? 0 : strtol(mlir_string(mlir, attribute), NULL, 10);
    if (batch <= 0 || call->argument_count == 0)
        return NULL;
    Arena *arena = mlir->arena;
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

const FactorRule *find_factor_rule(MlirModule *mlir, MlirAttribute *dictionary,
                                   const CallSite *site)
{
    const Signature *call = &site->signature;
    MlirAttribute *attribute = mlir_find(mlir, dictionary, "sdy.sharding_rule");
    if (!attribute)
        return find_batch_rule(mlir, dictionary, call);
    const MlirFactorRule *written = mlir_expect(mlir, attribute, MLIR_FACTOR_RULE)->factor_rule;
    int count = call->argument_count;
    require_well_formed(
        mlir, written->operand_count == count && written->result_count == call->result_count,
        "a sharding rule does not fit its call");
    Arena *arena = mlir->arena;
    RuleReader reader = {mlir, written->factor_sizes,
                         NEW_ARRAY(arena, uint8_t, written->factor_sizes.count),
                         strcmp(site->target, TARGET_CUSTOM_PARTITIONING) == 0};
    const Ints **factors = NEW_ARRAY(arena, const Ints *, signature_port_count(call));
    for (int i = 0; i < count; i++)
        factors[i] = port_factors(&reader, written->operands[i], &call->arguments[i], IN_OPERAND);
    for (int i = 0; i < call->result_count; i++)
        factors[count + i] =
            port_factors(&reader, written->results[i], &call->results[i], IN_RESULT);
    add_role(&reader, written->reduction, SUMMED);
    add_role(&reader, written->need_replication, KEPT_WHOLE);
    add_role(&reader, written->permutation, KEPT_WHOLE); /* its parts would have to be exchanged */

    FactorRule *rule = NEW(arena, FactorRule);
    *rule = (FactorRule){reader.sizes, factors, .reduced = written->reduction};
    if (!reader.only_propagates)
        rule->replicated = whole_factors(&reader, arena);
    return rule;
}
