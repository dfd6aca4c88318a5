/* Runs a program on buffers.
 *
 * Generated code takes bare addresses, and writes a result that has an alias straight over its
 * argument. So this file holds each argument, copies any that is in the wrong layout or memory, and
 * creates the results. An aliased result takes over its argument's bytes if the argument is donated
 * and nobody else holds it. Otherwise it starts as a copy.
 *
 * No argument is given up until everything else that can fail before the run has succeeded. */
#include "runtime/run.h"

#include <stdlib.h>

#include "format/port.h"

enum { PORTS_ON_STACK = 256 };

typedef struct {
    bool donated;     /* the signature asks for it, and the caller allows it */
    void *rearranged; /* a copy, if the buffer has the wrong layout or is in the wrong memory */
} ArgumentState;

/* The buffers of one device, and the addresses that its code is given for them. */
typedef struct {
    const Signature *signature;
    Buffer *const *arguments;
    Buffer **results;
    void **addresses;
    ArgumentState *states;
    int held; /* how many of the arguments have been given a hold */
    const Gpu *gpu;
} BoundBuffers;

static bool fits(const Port *port, const Buffer *buffer)
{
    /* JAX passes any empty array for a token. */
    return port_same_type(port, &buffer->port) || (port->element == ELEMENT_TOKEN && !buffer->size);
}

static Error *bind_argument(BoundBuffers *binding, int index)
{
    const Port *port = &binding->signature->arguments[index];
    Buffer *buffer = binding->arguments[index];
    ArgumentState *state = &binding->states[index];
    *state = (ArgumentState){.donated = port->donated};
    if (!fits(port, buffer))
        return errorf(ERROR_INVALID_ARGUMENT, "expected %s, but got %s", port_name(port).text,
                      port_name(&buffer->port).text);
    Error *error = buffer_hold(buffer, HOLD_USE);
    if (error)
        return error;
    binding->held++;
    binding->addresses[index] = buffer->data;
    if (port_same_layout(port, &buffer->port) && buffer->gpu == binding->gpu)
        return NULL;

    error = gpu_allocate(binding->gpu, buffer->size, &state->rearranged);
    binding->addresses[index] = state->rearranged;
    return error ? error
                 : buffer_read(buffer, port, (MemoryAddress){binding->gpu, state->rearranged});
}

/* Fails if a donated buffer is also passed as another argument. Such a buffer has two holds, so the
 * search is seldom needed. */
static Error *check_passed_once(const BoundBuffers *binding, int index)
{
    const Buffer *buffer = binding->arguments[index];
    if (buffer_hold_count(buffer, HOLD_USE) == 1)
        return NULL;
    for (int i = 0; i < binding->held; i++)
        if (i != index && binding->arguments[i] == buffer)
            return errorf(ERROR_INVALID_ARGUMENT,
                          "argument %d is donated, but the same buffer is also argument %d", index,
                          i);
    return NULL;
}

static Error *bind_arguments(BoundBuffers *binding, const RunArguments *given)
{
    int count = binding->signature->argument_count;
    for (int i = 0; i < count; i++) {
        Error *error = bind_argument(binding, i);
        if (error)
            return error_context(error, "argument %d", i);
    }
    for (size_t i = 0; i < given->kept_count; i++)
        if (given->kept[i] >= 0 && given->kept[i] < count)
            binding->states[given->kept[i]].donated = false;
    for (int i = 0; i < count; i++) {
        Error *error = binding->states[i].donated ? check_passed_once(binding, i) : NULL;
        if (error)
            return error;
    }
    return NULL;
}

/* Creates a result that has an alias. It takes over its argument's bytes if it may. Otherwise it
 * starts as a copy, which the code is also given in place of the argument. */
static Error *create_aliased(BoundBuffers *binding, const Port *port, Buffer **out)
{
    Buffer *argument = binding->arguments[port->alias];
    const ArgumentState *state = &binding->states[port->alias];
    if (state->donated && !state->rearranged) {
        Error *error = buffer_take_over(argument, port, out);
        if (error || *out)
            return error;
    }
    Error *error = buffer_create(binding->gpu, port, out);
    if (error)
        return error;
    binding->addresses[port->alias] = (*out)->data;
    return buffer_read(argument, &binding->signature->arguments[port->alias],
                       (MemoryAddress){binding->gpu, (*out)->data});
}

static Error *create_results(BoundBuffers *binding, bool aliased)
{
    const Signature *signature = binding->signature;
    for (int i = 0; i < signature->result_count; i++) {
        const Port *port = &signature->results[i];
        if ((port->alias != NO_ALIAS) != aliased)
            continue;
        Buffer **result = &binding->results[i];
        Error *error = aliased ? create_aliased(binding, port, result)
                               : buffer_create(binding->gpu, port, result);
        if (error)
            return error;
        binding->addresses[signature->argument_count + i] = (*result)->data;
    }
    return NULL;
}

static void unbind(const BoundBuffers *binding, bool ran)
{
    for (int i = 0; i < binding->held; i++) {
        Buffer *buffer = binding->arguments[i];
        if (ran && binding->states[i].donated && !buffer_hold_count(buffer, HOLD_EXPORT))
            buffer_delete(buffer);
        gpu_free(binding->gpu, binding->states[i].rearranged, buffer->size);
        buffer_drop(buffer, HOLD_USE);
    }
    for (int i = 0; !ran && i < binding->signature->result_count; i++) {
        buffer_destroy(binding->results[i]);
        binding->results[i] = NULL;
    }
}

/* Aliased results come last, so that no argument is lost to a bad one or to a lack of room. */
static inline Error *bind_all(const LoadedProgram *program, const Placement *placement,
                              const RunArguments *given, BoundBuffers *bindings, int count)
{
    for (int device = 0; device < count; device++)
        for (int i = 0; i < bindings->signature->result_count; i++)
            bindings[device].results[i] = NULL;
    Error *error = NULL;
    for (int i = 0, device = -1; program->gpu_code && !error && i < count; i++)
        error = next_gpu(program, placement, &device, &bindings[i].gpu);
    for (int device = 0; !error && device < count; device++) {
        error = bind_arguments(&bindings[device], given);
        if (!error)
            error = create_results(&bindings[device], false);
    }
    for (int device = 0; !error && device < count; device++)
        error = create_results(&bindings[device], true);
    return error ? error_context(error, "calling %s", program->parts->name) : NULL;
}

static Error *bind_and_call(const LoadedProgram *program, const RunArguments *given,
                            BoundBuffers *binding)
{
    Placement placement = {.ordinals = &given->options.device_ordinal};
    Error *error = bind_all(program, &placement, given, binding, 1);
    if (!error)
        error = program_call(program, binding->addresses, &given->options);
    unbind(binding, !error);
    return error;
}

static Error *check_argument_count(const ExecutableParts *parts, size_t count)
{
    if (count == (size_t)parts->signature.argument_count)
        return NULL;
    return errorf(ERROR_INVALID_ARGUMENT, "%s takes %d arguments, but got %zu", parts->name,
                  parts->signature.argument_count, count);
}

Error *program_run(const LoadedProgram *program, const RunArguments *given, Buffer **results)
{
    const Signature *signature = &program->parts->signature;
    Error *error = check_argument_count(program->parts, given->argument_count);
    if (error)
        return error;

    void *addresses[PORTS_ON_STACK];
    ArgumentState states[PORTS_ON_STACK];
    BoundBuffers binding = {signature, given->arguments, results, addresses, states, .held = 0};
    size_t ports = given->argument_count + signature->result_count;
    if (ports <= PORTS_ON_STACK)
        return bind_and_call(program, given, &binding);

    binding.addresses = malloc(ports * sizeof *addresses);
    binding.states = malloc(ports * sizeof *states);
    error = binding.addresses && binding.states ? bind_and_call(program, given, &binding)
                                                : error_out_of_memory();
    free(binding.addresses);
    free(binding.states);
    return error;
}

/* Allocates one block, which holds a BoundBuffers for each device, then a pointer to each one's
 * addresses, and then the addresses and the states themselves. */
static BoundBuffers *create_bindings(const Signature *signature, size_t count,
                                     Buffer *const *const *arguments, Buffer **const *results)
{
    size_t ports = (size_t)signature->argument_count + signature->result_count;
    BoundBuffers *bindings = malloc(count * (sizeof(BoundBuffers) + sizeof(void **) +
                                             ports * (sizeof(void *) + sizeof(ArgumentState))));
    if (!bindings)
        return NULL;
    void ***lists = (void ***)(bindings + count);
    void **addresses = (void **)(lists + count);
    ArgumentState *states = (ArgumentState *)(addresses + count * ports);
    for (size_t i = 0; i < count; i++) {
        lists[i] = addresses + i * ports;
        bindings[i] = (BoundBuffers){signature,
                                     signature->argument_count ? arguments[i] : NULL,
                                     signature->result_count ? results[i] : NULL,
                                     lists[i],
                                     states + i * ports,
                                     .held = 0};
    }
    return bindings;
}

static Error *run_one_device(const LoadedProgram *program, const Placement *placement,
                             Buffer *const *const *arguments, RunArguments given,
                             Buffer **const *results)
{
    given.arguments = given.argument_count ? *arguments : NULL;
    given.options.device_ordinal = placement->ordinals ? *placement->ordinals : 0;
    return program_run(program, &given, program->parts->signature.result_count ? *results : NULL);
}

Error *program_run_devices(const LoadedProgram *program, const Placement *placement,
                           Buffer *const *const *arguments, const RunArguments *given,
                           Buffer **const *results)
{
    const ExecutableParts *parts = program->parts;
    int count = 0;
    Error *error = placement_count(program, placement, &count);
    if (error || !count)
        return error;
    if (parts->device_count == 1)
        return run_one_device(program, placement, arguments, *given, results);

    error = check_argument_count(parts, given->argument_count);
    BoundBuffers *bindings =
        error ? NULL : create_bindings(&parts->signature, (size_t)count, arguments, results);
    if (!bindings)
        return placement_fail(program, placement, count, error ? error : error_out_of_memory());
    error = bind_all(program, placement, given, bindings, count);
    if (error)
        error = placement_fail(program, placement, count, error);
    else
        error = program_call_devices(program, placement, (void *const *const *)(bindings + count),
                                     &given->options);
    for (int i = 0; i < count; i++)
        unbind(&bindings[i], !error);
    free(bindings);
    return error;
}
