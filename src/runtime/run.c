/* Runs a program on buffers: checks the arguments, creates the results and carries out donation. */
#include <stdlib.h>

#include "format/port.h"
#include "runtime/memory.h"
#include "runtime/program.h"

enum { PORTS_ON_STACK = 256 };

typedef struct {
    bool donated;     /* the signature asks for it, and the caller allows it */
    void *rearranged; /* a copy, if the buffer's layout is not the program's */
} ArgumentState;

typedef struct {
    const Signature *signature;
    Buffer *const *arguments;
    Buffer **results;
    void **addresses;
    ArgumentState *states;
    int held; /* how many of the arguments */
} Binding;

static bool fits(const Port *port, const Buffer *buffer)
{
    /* JAX passes any empty array for a token. */
    return port_same_type(port, &buffer->port) || (port->element == ELEMENT_TOKEN && !buffer->size);
}

static Error *bind_argument(Binding *binding, int index)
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
    if (port_same_layout(port, &buffer->port))
        return NULL;

    error = memory_allocate(buffer->size, &state->rearranged);
    if (!error) {
        buffer_read(buffer, port, state->rearranged);
        binding->addresses[index] = state->rearranged;
    }
    return error;
}

/* A buffer that is passed twice has two uses, so the search is rare. */
static Error *check_passed_once(const Binding *binding, int index)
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

static Error *bind_arguments(Binding *binding, const RunArguments *given)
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

/* The result takes its argument's memory, or else starts as a copy and stands in for it. */
static Error *create_aliased(Binding *binding, const Port *port, Buffer **out)
{
    Buffer *argument = binding->arguments[port->alias];
    const ArgumentState *state = &binding->states[port->alias];
    if (state->donated && !state->rearranged) {
        Error *error = buffer_take_over(argument, port, out);
        if (error || *out)
            return error;
    }
    Error *error = buffer_create(port, out);
    if (!error) {
        buffer_read(argument, &binding->signature->arguments[port->alias], (*out)->data);
        binding->addresses[port->alias] = (*out)->data;
    }
    return error;
}

static Error *create_results(Binding *binding, bool aliased)
{
    const Signature *signature = binding->signature;
    for (int i = 0; i < signature->result_count; i++) {
        const Port *port = &signature->results[i];
        if ((port->alias != NO_ALIAS) != aliased)
            continue;
        Buffer **result = &binding->results[i];
        Error *error =
            aliased ? create_aliased(binding, port, result) : buffer_create(port, result);
        if (error)
            return error;
        binding->addresses[signature->argument_count + i] = (*result)->data;
    }
    return NULL;
}

static void unbind_arguments(const Binding *binding, bool ran)
{
    for (int i = 0; i < binding->held; i++) {
        Buffer *buffer = binding->arguments[i];
        if (ran && binding->states[i].donated && !buffer_hold_count(buffer, HOLD_EXPORT))
            buffer_delete(buffer);
        buffer_drop(buffer, HOLD_USE);
        memory_free(binding->states[i].rearranged);
    }
}

static Error *bind_and_call(const LoadedProgram *program, const RunArguments *given,
                            Binding *binding)
{
    int result_count = binding->signature->result_count;
    for (int i = 0; i < result_count; i++)
        binding->results[i] = NULL;

    Error *error = bind_arguments(binding, given);
    /* Fresh results come first, so that no argument is lost if there is no room for them. */
    if (!error)
        error = create_results(binding, false);
    if (!error)
        error = create_results(binding, true);
    if (error)
        error = error_context(error, "calling %s", program->parts->name);
    else
        error = program_call(program, binding->addresses, &given->options);
    unbind_arguments(binding, !error);

    for (int i = 0; error && i < result_count; i++) {
        buffer_destroy(binding->results[i]);
        binding->results[i] = NULL;
    }
    return error;
}

Error *program_run(const LoadedProgram *program, const RunArguments *given, Buffer **results)
{
    const Signature *signature = &program->parts->signature;
    if (given->argument_count != (size_t)signature->argument_count)
        return errorf(ERROR_INVALID_ARGUMENT, "%s takes %d arguments, but got %zu",
                      program->parts->name, signature->argument_count, given->argument_count);

    void *addresses[PORTS_ON_STACK];
    ArgumentState states[PORTS_ON_STACK];
    Binding binding = {signature, given->arguments, results, addresses, states, .held = 0};
    size_t ports = given->argument_count + signature->result_count;
    if (ports <= PORTS_ON_STACK)
        return bind_and_call(program, given, &binding);

    binding.addresses = malloc(ports * sizeof *addresses);
    binding.states = malloc(ports * sizeof *states);
    Error *error = binding.addresses && binding.states ? bind_and_call(program, given, &binding)
                                                       : error_out_of_memory();
    free(binding.addresses);
    free(binding.states);
    return error;
}
