/* Runs a program on whole, row-major arrays in the caller's memory, as the C interface does.
 *
 * Each device needs only its own shard of an array, and may need it in another layout. A shard that
 * already lies in the whole array as the device needs it is used there. Any other is staged: copied
 * into or out of memory that the workspace owns. A workspace also keeps the scratch, so later runs
 * allocate nothing. It serves one run at a time. */
#ifndef SPRAT_RUNTIME_API_WORKSPACE_H
#define SPRAT_RUNTIME_API_WORKSPACE_H

#include "runtime/program.h"
#include "sprat.h"

typedef struct Workspace Workspace;

Error *workspace_create(const LoadedProgram *program, const SpratDescription *description,
                        Workspace **out);
void workspace_free(Workspace *workspace);

/* The caller has checked the arrays against the description. This fails if a result overlaps
 * another array. */
Error *workspace_run(Workspace *workspace, const SpratArray *arguments, const SpratArray *results,
                     RunOptions options);

#endif
