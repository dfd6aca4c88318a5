/* Turns an executable into a program that can run. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/settings.h"
#include "runtime/callback.h"
#include "runtime/collective/handlers.h"
#include "runtime/device/kernels.h"
#include "runtime/ffi/site.h"
#include "runtime/imports.h"
#include "runtime/machine.h"
#include "runtime/own_handlers.h"
#include "runtime/program.h"

static Error *bind_imports(LoadedProgram *program)
{
    for (int i = 0; i < program->parts->import_count; i++) {
        const char *name = program->parts->imports[i];
        program->imports[i] = import_find(name);
        if (!program->imports[i])
            return errorf(ERROR_NOT_FOUND, "there is no import named \"%s\"", name);
    }
    return NULL;
}

/* The pages are writable first and executable afterwards, never both. */
static Error *map_code(LoadedProgram *program)
{
    Bytes code = program->parts->code;
    void *pages = mmap(NULL, code.size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED)
        return error_from_errno("cannot map the code");
    program->code = memcpy(pages, code.at, code.size);
    __builtin___clear_cache(pages, (char *)pages + code.size);
    if (mprotect(pages, code.size, PROT_READ | PROT_EXEC))
        return error_from_errno("cannot make the code executable");
    program->entry = (EntryFunction)((uintptr_t)pages + program->parts->entry_offset);
    return NULL;
}

Error *program_load(Executable *executable, LoadedProgram **out)
{
    const ExecutableParts *parts = executable_parts(executable);
    LoadedProgram *program = malloc(sizeof *program + parts->import_count * sizeof(ImportFunction));
    if (!program)
        return error_out_of_memory();
    *program = (LoadedProgram){.executable = executable_retain(executable), .parts = parts};

    Error *error = settings_read_environment();
    if (!error)
        error = target_find(parts->target, &program->target);
    if (!error)
        error = machine_check_features(parts->target, parts->features, machine_features());
    if (!error)
        error = bind_imports(program);
    if (!error)
        error = map_code(program);
    if (!error && target_is_gpu(program->target))
        error = kernels_load(program);
    if (!error && callbacks_needed(parts))
        error = sprat_register_callbacks(NULL);
    if (!error)
        error = collectives_register();
    if (!error)
        error = own_handlers_register();
    if (!error)
        error = sites_bind(parts, program->target->platform, &program->sites);
    if (!error)
        error = collectives_bind(program);
    if (error) {
        error = error_context(error, "loading %s", parts->name);
        program_unload(program);
        return error;
    }
    *out = program;
    return NULL;
}

void program_unload(LoadedProgram *program)
{
    if (!program)
        return;
    if (program->code)
        munmap(program->code, program->parts->code.size);
    sites_unbind(program->sites, program->parts->call_site_count);
    kernels_unload(program->device_code);
    free(program->teamwork);
    executable_release(program->executable);
    free(program);
}
