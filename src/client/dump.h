/* Writes the stages of one compile as ROOT/0007-PROGRAM/03-STAGE.txt. */
#ifndef SPRAT_CLIENT_DUMP_H
#define SPRAT_CLIENT_DUMP_H

#include "base/error.h"

typedef struct {
    char text[65];
} SafeName;

/* Makes a program's name fit for a path or a line of text. A program chooses its own name, which
 * could otherwise lead out of a folder or break a line. */
SafeName safe_name(const char *name);

/* Start one as `Dump dump = {.root = folder}`. */
typedef struct {
    const char *root;
    unsigned number; /* of this compile's folder */
    int stages;      /* written so far */
} Dump;

/* The `dump` of CompileOptions, whose context is a Dump. It creates the folders that it needs. */
Error *dump_stage(void *context, const char *program, const char *stage, const char *text);

#endif
