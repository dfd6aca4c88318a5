/* Copies of a call's buffers, for a callee that cannot reach the memory that they are in. */
#ifndef SPRAT_RUNTIME_GPU_MIRROR_H
#define SPRAT_RUNTIME_GPU_MIRROR_H

#include "format/executable.h"
#include "runtime/gpu/gpu.h"

/* Of the two sides, one is the host, which is NULL. */
typedef struct {
    const Signature *signature;
    const Gpu *caller, *callee;
    void *const *originals;
    void **copies;
} Mirror;

/* Makes `copies`, and fills those of the arguments. A result with an alias shares its copy. */
Error *mirror_open(Mirror *mirror);
Error *mirror_return_results(const Mirror *mirror);

/* It may have failed to open, or be all zeros. */
void mirror_close(const Mirror *mirror);

#endif
