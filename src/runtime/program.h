/* A loaded executable, ready to run on any number of threads at once. */
#ifndef SPRAT_RUNTIME_PROGRAM_H
#define SPRAT_RUNTIME_PROGRAM_H

#include "format/convention.h"
#include "format/executable.h"
#include "runtime/buffer.h"

typedef struct {
    Executable *executable;
    const ExecutableParts *parts;
    void *code;
    EntryFunction entry;
    ImportFunction imports[];
} LoadedProgram;

/* Checks the CPU, maps the code and binds the imports. The program retains the executable. */
Error *program_load(Executable *executable, LoadedProgram **out);
void program_unload(LoadedProgram *program);

/* The bytes that a run would take for temporaries, with the threads that it would have now. */
size_t program_scratch_size(const LoadedProgram *program);

/* Runs on memory that is laid out as the signature and format/convention.h say. */
Error *program_call(const LoadedProgram *program, void *const *addresses);

typedef struct {
    Buffer *const *arguments;
    size_t argument_count;
    const int64_t *kept; /* the indices of the arguments that must not be donated this time */
    size_t kept_count;
} RunArguments;

/* Checks the arguments, creates the results, runs, and deletes the donated arguments, except those
 * that are exported. On failure there are no results. */
Error *program_run(const LoadedProgram *program, const RunArguments *given, Buffer **results);

#endif
