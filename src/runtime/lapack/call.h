/* A checked call to a routine, for each matrix of a batch. */
#ifndef SPRAT_RUNTIME_LAPACK_CALL_H
#define SPRAT_RUNTIME_LAPACK_CALL_H

#include "runtime/ffi/abi.h"
#include "runtime/lapack/routines.h"

typedef struct LapackWorkspace LapackWorkspace;

/* A call site of a routine, checked and sized. The arrays are indexed by slot. Runs change only
 * `spare`. */
typedef struct {
    const LapackRoutine *routine;
    SpratFunction function;
    ElementType element, real_element;
    int64_t batch;
    char letters[SLOT_COUNT];
    int32_t sizes[SLOT_COUNT];
    size_t bytes[SLOT_COUNT]; /* the size of a buffer or a workspace, for one matrix */
    _Atomic(LapackWorkspace *) spare;
} LapackCall;

static inline bool lapack_wants_vectors(const LapackCall *call)
{
    return call->letters[EIGEN_MODE] != 'N' && call->letters[SVD_MODE] != 'N';
}

/* Sizes the workspaces, once all else is known. */
void lapack_plan_workspaces(LapackCall *call);

/* The handler. The site's instance is its LapackCall. */
FfiError *lapack_execute(FfiCallFrame *frame);

void lapack_call_free(void *object);

#endif
