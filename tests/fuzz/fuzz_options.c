/* Fuzzes the protobuf messages that come through PJRT: compile options and device assignments. */
#include "fuzz.h"
#include "pjrt/options.h"

enum { MOST_DEVICES = 4 };

static void check_assignment(Bytes assignment, int count)
{
    int ids[MOST_DEVICES] = {0}, again[MOST_DEVICES] = {0};
    if (!accepted(assignment_read(assignment, count, ids)))
        return;
    uint8_t *written = NULL;
    size_t size = 0;
    require(assignment_write(ids, count, &written, &size));
    require(assignment_read((Bytes){written, size}, count, again));
    CHECK(memcmp(ids, again, sizeof ids) == 0);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PjrtOptions options;
    if (!accepted(options_parse((Bytes){data, size}, &options)))
        return 0;
    for (int count = 1; count <= MOST_DEVICES; count++)
        check_assignment(options.assignment, count);
    settings_release(&options.settings);
    return 0;
}
