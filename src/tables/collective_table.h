/* A table of what collectives cost, in XLA's format, and estimates from it. */
#ifndef SPRAT_TABLES_COLLECTIVE_TABLE_H
#define SPRAT_TABLES_COLLECTIVE_TABLE_H

#include "format/executable.h"

/* Threads may share one that nobody is adding to. */
typedef struct SpratTable CollectiveTable;

/* These take text or binary. The error of a file names it. */
Error *collective_table_parse(Bytes bytes, CollectiveTable **out);
Error *collective_table_read(const char *path, CollectiveTable **out);

/* Accepts NULL. */
void collective_table_free(CollectiveTable *table);

/* Estimates the time that one run spends in collectives, which is 0 if it has none. The error is
 * ERROR_NOT_FOUND if the table has nothing like one of them, and its message then says what the
 * table has. */
Error *collective_table_predict(const CollectiveTable *table, const ExecutableParts *parts,
                                double *seconds);

#endif
