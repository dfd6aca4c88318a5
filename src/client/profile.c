/* Writes compile times and the names of generated functions, a line for each. */
#include "client/profile.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "client/dump.h"
#include "runtime/trace.h"

Stopwatch stopwatch_start(void)
{
    return (Stopwatch){.ends = {now_in_nanoseconds()}};
}

void stopwatch_lap(void *context, const char *stage)
{
    Stopwatch *watch = context;
    if (watch->count == MAX_STAGES)
        return;
    watch->stages[watch->count++] = stage;
    watch->ends[watch->count] = now_in_nanoseconds();
}

void trace_compile(const Executable *executable, const Stopwatch *watch)
{
    const char *name = executable ? executable_parts(executable)->name : "(failed)";
    trace_report((TraceEvent){TRACE_COMPILE, watch->ends[0], .name = name});
    for (int i = 0; i < watch->count; i++)
        trace_report((TraceEvent){TRACE_STAGE, watch->ends[i], watch->ends[i + 1],
                                  .name = watch->stages[i]});
}

static FILE *open_log(const char *folder, const char *stem, const char *suffix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-%d.%s", folder, stem, (int)getpid(), suffix);
    FILE *file = fopen(path, "ae");
    if (file)
        setvbuf(file, NULL, _IOLBF, 0); /* so that the lines of two threads do not mix */
    return file;
}

static Error *close_log(FILE *file, const char *folder)
{
    bool written = file && !ferror(file);
    if (file && fclose(file) == 0 && written)
        return NULL;
    return error_from_errno("cannot write in %s, as the setting profile_dir asks", folder);
}

Error *profile_compile(const char *folder, const Executable *executable, const Stopwatch *watch)
{
    FILE *file = open_log(folder, "compile-times", "txt");
    if (file) {
        fputs(safe_name(executable_parts(executable)->name).text, file);
        for (int i = 0; i < watch->count; i++)
            fprintf(file, " %s=%" PRId64, watch->stages[i],
                    (watch->ends[i + 1] - watch->ends[i]) / 1000);
        fputs("\n", file);
    }
    return close_log(file, folder);
}

Error *profile_load(const char *folder, const LoadedProgram *program)
{
    FILE *file = open_log(folder, "perf", "map");
    for (const char *line = program->parts->symbols; file && *line;) {
        char *rest = NULL;
        uintptr_t offset = strtoull(line, &rest, 16);
        int length = (int)strcspn(rest, "\n");
        fprintf(file, "%" PRIxPTR "%.*s\n", (uintptr_t)program->code + offset, length, rest);
        line = rest + length + (rest[length] != '\0');
    }
    return close_log(file, folder);
}
