/* Replica groups and collective tables, as the public interface shows them. */
#include <stdlib.h>
#include <string.h>

#include "tables/rows.h"

typedef struct {
    const char *text;
    SpratReplicaGroups *groups;
} Parsing;

/* The result, its devices and its text are one allocation. */
static void parse_groups(Arena *arena, void *context)
{
    Parsing *parsing = context;
    ReplicaGroups groups = replica_groups_parse(arena, parsing->text);
    const char *text = replica_groups_text(arena, &groups);
    const int64_t *devices = replica_groups_devices(arena, &groups);
    size_t size = groups.group_count * groups.group_size * sizeof *devices;
    SpratReplicaGroups *made = malloc(sizeof *made + size + strlen(text) + 1);
    if (!made)
        arena_fail(arena, error_out_of_memory());
    char *rest = (char *)(made + 1);
    *made = (SpratReplicaGroups){memcpy(rest + size, text, strlen(text) + 1), groups.group_count,
                                 groups.group_size, memcpy(rest, devices, size)};
    parsing->groups = made;
}

SpratError *sprat_replica_groups_parse(const char *text, const SpratReplicaGroups **out)
{
    Parsing parsing = {.text = text};
    Error *error = table_run(parse_groups, &parsing);
    if (!error)
        *out = parsing.groups;
    return error;
}

void sprat_replica_groups_free(const SpratReplicaGroups *groups)
{
    free((void *)groups);
}

SpratError *sprat_table_parse(const void *data, size_t size, SpratTable **out)
{
    return collective_table_parse((Bytes){data, size}, out);
}

SpratError *sprat_table_read(const char *path, SpratTable **out)
{
    return collective_table_read(path, out);
}

void sprat_table_free(SpratTable *table)
{
    collective_table_free(table);
}

size_t sprat_table_row_count(const SpratTable *table)
{
    return table->count;
}

const SpratTableRow *sprat_table_row(const SpratTable *table, size_t index)
{
    return index < table->count ? &table->rows[index]->shown : NULL;
}

SpratError *sprat_table_format(const SpratTable *table, const char *format, char **out,
                               size_t *size)
{
    TableFormat found = TABLE_READABLE;
    Bytes bytes = {0};
    Error *error = table_format_find(format, &found);
    if (!error)
        error = table_format(table, found, &bytes);
    if (!error) {
        *out = (char *)bytes.at;
        *size = bytes.size;
    }
    return error;
}

SpratError *sprat_table_write(const SpratTable *table, const char *path)
{
    return table_write(table, path);
}

SpratError *sprat_table_append(const SpratTable *table, const char *path)
{
    return table_append(table, path);
}

SpratError *sprat_table_merge(const SpratTable *const *tables, size_t count, SpratTable **out)
{
    return table_merge(tables, count, out);
}

SpratError *sprat_table_estimate(const SpratTable *table, const char *collective,
                                 int64_t size_bytes, const char *replica_groups,
                                 const char *data_type, const char *device, double *seconds)
{
    TableQuery query = {.groups = replica_groups, .size_bytes = size_bytes, .device = device};
    Error *error = collective_find(collective, &query.kind);
    if (!error)
        error = data_type_find(data_type ? data_type : "f32", &query.element);
    return error ? error : table_estimate(table, &query, seconds);
}

SpratError *sprat_table_predict(const SpratTable *table, const SpratExecutable *executable,
                                double *seconds)
{
    return collective_table_predict(table, executable_parts(executable), seconds);
}
