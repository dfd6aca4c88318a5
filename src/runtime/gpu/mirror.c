/* Copies of a call's buffers, for a callee that cannot reach the memory that they are in. */
#include "runtime/gpu/mirror.h"

#include <stdlib.h>

#include "format/port.h"

static bool is_alias(const Signature *signature, int index)
{
    return index >= signature->argument_count &&
           signature_port(signature, index)->alias != NO_ALIAS;
}

/* Queues all the copies, and then waits once. */
static Error *copy_ports(const Mirror *mirror, int begin, int end, bool to_callee)
{
    const Gpu *gpu = mirror->caller ? mirror->caller : mirror->callee;
    CopyDirection direction = to_callee == (gpu == mirror->callee) ? COPY_TO_GPU : COPY_TO_HOST;
    Error *error = NULL;
    for (int i = begin; !error && i < end; i++) {
        void *ends[] = {mirror->originals[i], mirror->copies[i]};
        size_t size = port_size(signature_port(mirror->signature, i));
        if (size)
            error = gpu->driver->copy(gpu->info.handle, ends[to_callee], ends[!to_callee], size,
                                      direction);
    }
    return gpu_wait(gpu, error);
}

Error *mirror_open(Mirror *mirror)
{
    const Signature *signature = mirror->signature;
    int count = signature_port_count(signature);
    mirror->copies = calloc((size_t)count + 1, sizeof *mirror->copies);
    Error *error = mirror->copies ? NULL : error_out_of_memory();
    for (int i = 0; mirror->copies && !error && i < count; i++) {
        const Port *port = signature_port(signature, i);
        if (is_alias(signature, i))
            mirror->copies[i] = mirror->copies[port->alias];
        else
            error = gpu_allocate(mirror->callee, port_size(port), &mirror->copies[i]);
    }
    return error ? error : copy_ports(mirror, 0, signature->argument_count, true);
}

Error *mirror_return_results(const Mirror *mirror)
{
    return copy_ports(mirror, mirror->signature->argument_count,
                      signature_port_count(mirror->signature), false);
}

void mirror_close(const Mirror *mirror)
{
    for (int i = 0; mirror->copies && i < signature_port_count(mirror->signature); i++)
        if (!is_alias(mirror->signature, i))
            gpu_free(mirror->callee, mirror->copies[i],
                     port_size(signature_port(mirror->signature, i)));
    free((void *)mirror->copies);
}
