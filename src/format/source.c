/* Puts an executable's source together again. */
#include "format/source.h"

#include <string.h>

bool source_is_sound(const ProgramSource *source, Bytes constants)
{
    uint64_t kept = 0;
    uint64_t room = constants.size;
    for (size_t i = 0; i < source->cut_count; i++) {
        SourceCut cut = source->cuts[i];
        if (cut.kept < kept || cut.kept > source->rest.size || cut.size > room ||
            cut.constants_offset > constants.size - cut.size)
            return false;
        kept = cut.kept;
        room -= cut.size;
    }
    return true;
}

size_t source_size(const ProgramSource *source)
{
    size_t size = source->rest.size;
    for (size_t i = 0; i < source->cut_count; i++)
        size += source->cuts[i].size;
    return size;
}

void source_restore(const ProgramSource *source, Bytes constants, uint8_t *to)
{
    size_t done = 0;
    for (size_t i = 0; i < source->cut_count; i++) {
        SourceCut cut = source->cuts[i];
        memcpy(to, source->rest.at + done, cut.kept - done);
        to += cut.kept - done;
        memcpy(to, constants.at + cut.constants_offset, cut.size);
        to += cut.size;
        done = cut.kept;
    }
    memcpy(to, source->rest.at + done, source->rest.size - done);
}
