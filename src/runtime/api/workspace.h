/* What one run on whole arrays needs besides them: scratch, and room for each shard that a device
 * cannot use where it lies. One workspace serves any number of runs, one after another. */
#ifndef SPRAT_RUNTIME_API_WORKSPACE_H
#define SPRAT_RUNTIME_API_WORKSPACE_H

#include "runtime/program.h"
#include "sprat.h"

typedef struct Workspace Workspace;

Error *workspace_create(const LoadedProgram *program, const SpratDescription *description,
                        Workspace **out);
void workspace_free(Workspace *workspace);

/* The arrays fit the description. It fails if a result overlaps another array. */
Error *workspace_run(Workspace *workspace, const SpratArray *arguments, const SpratArray *results,
                     RunOptions options);

#endif
