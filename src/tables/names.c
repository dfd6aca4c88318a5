/* Finds collectives, types and formats by the names that people give them. */
#include "base/words.h"
#include "tables/rows.h"
#include "tables/schema.h"

Error *collective_find(const char *name, CollectiveKind *out)
{
    for (int kind = 0; kind < COLLECTIVE_KIND_COUNT; kind++)
        if (names_match(name, collective_names[kind])) {
            *out = (CollectiveKind)kind;
            return NULL;
        }
#define X(id, known) " " known
    return errorf(ERROR_INVALID_ARGUMENT, "\"%.60s\" is not one of the collectives:%s", name,
                  SPRAT_COLLECTIVES(X));
#undef X
}

Error *data_type_find(const char *name, ElementType *out)
{
    for (int i = 0; i < ELEMENT_COUNT; i++)
        if (i != ELEMENT_TOKEN && (names_match(name, primitive_of((ElementType)i)->name) ||
                                   names_match(name, element_info[i].name))) {
            *out = (ElementType)i;
            return NULL;
        }
    return errorf(ERROR_INVALID_ARGUMENT, "\"%.60s\" is not a data type, as f32, bf16 and s8 are",
                  name);
}

Error *table_format_find(const char *name, TableFormat *out)
{
    static const char *const names[] = {[TABLE_PBTXT] = "pbtxt",
                                        [TABLE_PB] = "pb",
                                        [TABLE_CSV] = "csv",
                                        [TABLE_READABLE] = "readable"};
    for (int format = 0; format < TABLE_FORMAT_COUNT; format++)
        if (names_match(name, names[format])) {
            *out = (TableFormat)format;
            return NULL;
        }
    return errorf(ERROR_INVALID_ARGUMENT,
                  "the format must be pbtxt, pb, csv or readable, not \"%.60s\"", name);
}
