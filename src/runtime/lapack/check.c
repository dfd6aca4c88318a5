/* Checks a call site against its routine. LAPACK trusts its caller, and may end the process over
 * an argument that it does not like. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "format/port.h"
#include "runtime/lapack/call.h"
#include "runtime/lapack/lapack.h"

enum { OWN_STATE_TYPE = -1 }; /* any but 0: no handler asks for this state by its type */

static const struct {
    char name[8], letters[4];
} attributes[SVD_MODE + 1] = {
    [SIDE] = {"side", "LR"},     [UPLO] = {"uplo", "LU"},       [TRANSPOSE] = {"trans_x", "NTC"},
    [DIAGONAL] = {"diag", "NU"}, [EIGEN_MODE] = {"mode", "NV"}, [SVD_MODE] = {"mode", "NSA"},
};

/* The dimensions that each buffer has after those of the batch. */
static const uint8_t buffer_dims[INFO + 1][3] = {
    [INPUT] = {ROWS, COLUMNS},
    [MATRIX] = {ROWS, COLUMNS},
    [TRIANGLE] = {TRIANGLE_ROWS, TRIANGLE_ROWS},
    [TAU] = {RANK},
    [PIVOTS] = {RANK},
    [VALUES] = {RANK},
    [LEFT_VECTORS] = {ROWS, LEFT_COLUMNS},
    [RIGHT_VECTORS] = {RIGHT_ROWS, COLUMNS},
};

static Error *read_letter(LapackCall *call, Bytes dictionary, LapackSlot slot)
{
    const char *name = attributes[slot].name, *letters = attributes[slot].letters;
    for (CallAttribute given; call_attribute_take(&dictionary, &given);)
        if (strcmp((const char *)given.name.at, name) == 0 && given.kind == ATTRIBUTE_SCALAR &&
            given.element == ELEMENT_U8 && strchr(letters, *given.value.at))
            call->letters[slot] = (char)*given.value.at;
    if (call->letters[slot])
        return NULL;
    return errorf(ERROR_INVALID_ARGUMENT, "the attribute %s must be a u8, one of the letters %s",
                  name, letters);
}

/* Gives each of the routine's buffers its port. */
static Error *find_ports(const LapackRoutine *routine, const Signature *signature,
                         const Port **ports)
{
    int operand_count = (int)strlen((const char *)routine->operands);
    int result_count = (int)strlen((const char *)routine->results);
    if (signature->argument_count != operand_count || signature->result_count != result_count)
        return errorf(ERROR_INVALID_ARGUMENT,
                      "expected %d operands and %d results, but got %d and %d", operand_count,
                      result_count, signature->argument_count, signature->result_count);
    for (int i = 0; i < operand_count; i++)
        ports[routine->operands[i]] = &signature->arguments[i];
    for (int i = 0; i < result_count; i++)
        ports[routine->results[i]] = &signature->results[i];
    return NULL;
}

/* Returns the size of a dimension, where place 1 is the last. Returns -1 if there is none. */
static int64_t dim_from_end(const Port *port, int place)
{
    return port && port->rank >= place ? port->dims[port->rank - place] : -1;
}

static Error *read_sizes(LapackCall *call, const Port *const *ports)
{
    const LapackRoutine *routine = call->routine;
    int64_t rows = dim_from_end(ports[INPUT], 2), columns = dim_from_end(ports[INPUT], 1);
    if (rows < 0 || (routine->shape == SQUARE && rows != columns) ||
        (routine->shape == TALL && rows < columns)) {
        static const char *const kinds[] = {
            [ANY_SHAPE] = "matrices", [SQUARE] = "square matrices", [TALL] = "tall matrices"};
        return errorf(ERROR_INVALID_ARGUMENT, "expected %s, but got %s", kinds[routine->shape],
                      port_name(ports[INPUT]).text);
    }

    int64_t rank = MIN(rows, columns), reflectors = dim_from_end(ports[TAU], 1);
    if (slots_contain(routine->operands, TAU) && reflectors >= 0)
        rank = MIN(rank, reflectors);
    bool wants_vectors = lapack_wants_vectors(call);
    if (MAX(rows, columns) > INT32_MAX ||
        (routine->largest_rank && wants_vectors && rank > routine->largest_rank))
        return errorf(ERROR_RESOURCE_EXHAUSTED, "%s is too large for LAPACK's 32-bit sizes",
                      port_name(ports[INPUT]).text);

    /* Vectors that are not wanted still have buffers, of either size. */
    bool is_full = wants_vectors ? call->letters[SVD_MODE] == 'A'
                                 : dim_from_end(ports[LEFT_VECTORS], 1) == rows &&
                                       dim_from_end(ports[RIGHT_VECTORS], 2) == columns;
    call->sizes[ROWS] = (int32_t)rows;
    call->sizes[COLUMNS] = (int32_t)columns;
    call->sizes[RANK] = (int32_t)rank;
    call->sizes[TRIANGLE_ROWS] = (int32_t)(call->letters[SIDE] == 'L' ? rows : columns);
    call->sizes[LEFT_COLUMNS] = (int32_t)(is_full ? rows : rank);
    call->sizes[RIGHT_ROWS] = (int32_t)(is_full ? columns : rank);
    return NULL;
}

static Error *check_buffer(LapackCall *call, const Port *input, LapackSlot slot, const Port *port)
{
    int64_t dims[MAX_RANK];
    Port expected = {.element = call->element, .rank = input->rank - 2, .dims = dims};
    if (slot == PIVOTS || slot == INFO)
        expected.element = ELEMENT_I32;
    if (slot == VALUES)
        expected.element = call->real_element;
    memcpy(dims, input->dims, (size_t)expected.rank * sizeof *dims);
    call->bytes[slot] = (size_t)element_bytes(expected.element);
    for (const uint8_t *size = buffer_dims[slot]; *size; size++) {
        dims[expected.rank++] = call->sizes[*size];
        call->bytes[slot] *= (size_t)call->sizes[*size];
    }
    if (port_same_type(&expected, port))
        return NULL;
    return errorf(ERROR_INVALID_ARGUMENT, "expected %s, but got %s", port_name(&expected).text,
                  port_name(port).text);
}

static Error *check_buffers(LapackCall *call, const Port *const *ports, const uint8_t *list,
                            const char *kind)
{
    for (int i = 0; list[i]; i++) {
        Error *error = check_buffer(call, ports[INPUT], list[i], ports[list[i]]);
        if (error)
            return error_context(error, "%s %d", kind, i);
    }
    return NULL;
}

static Error *check_site(LapackCall *call, const CallSite *site)
{
    const LapackRoutine *routine = call->routine;
    const Port *ports[INFO + 1] = {0};
    Error *error = find_ports(routine, &site->signature, ports);
    if (error)
        return error;
    assert(ports[INPUT]);
    for (const uint8_t *slot = routine->arguments; !error && *slot; slot++)
        if (slot_is_letter(*slot))
            error = read_letter(call, site->attributes, *slot);
    if (!error)
        error = read_sizes(call, ports);
    if (!error)
        error = check_buffers(call, ports, routine->operands, "operand");
    if (!error)
        error = check_buffers(call, ports, routine->results, "result");
    if (error)
        return error;
    call->batch = 1;
    for (int i = 0; i < ports[INPUT]->rank - 2; i++)
        call->batch *= ports[INPUT]->dims[i];
    return NULL;
}

Error *lapack_bind(BoundSite *bound)
{
    static const SpratHandler handler = {SPRAT_TYPED, .execute = (SpratFunction)lapack_execute};
    LapackCall *call = calloc(1, sizeof *call);
    if (!call)
        return error_out_of_memory();
    bound->handler = &handler;
    bound->instance = (HandlerState){OWN_STATE_TYPE, call, lapack_call_free};

    Error *error = routine_find(bound->site->target, &call->routine, &call->element);
    if (error)
        return error;
    bool is_single = call->element == ELEMENT_F32 || call->element == ELEMENT_C64;
    call->real_element = is_single ? ELEMENT_F32 : ELEMENT_F64;
    error = check_site(call, bound->site);
    if (!error)
        error = routine_load(call->routine, call->element, &call->function);
    if (!error)
        lapack_plan_workspaces(call);
    return error;
}
