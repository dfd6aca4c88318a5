/* The parser of flags that all subcommands share.
 *
 * A flag is written `--name=value`, `--name value`, `-o value` or `-ovalue`; a switch has no value.
 * Case does not matter in a name, `_` may stand for `-`, and one dash will do. After two dashes,
 * so will the start of a name if no other shares it. No word after `--` is a flag. */
#ifndef SPRAT_CLI_FLAGS_H
#define SPRAT_CLI_FLAGS_H

#include <stdbool.h>

#include "base/error.h"

typedef struct {
    const char *name;  /* NULL for a row that this subcommand does not offer */
    const char *value; /* what the help calls its value; NULL for a switch */
    const char *help;
    char letter; /* its short form, or 0 */
} Flag;

typedef struct {
    const Flag *flags;
    int count;
    char *const *words; /* those still to be read, up to a NULL */
    /* As in XLA's tools, a switch may be given "true" or "false", and a word that starts with two
     * dashes is never a value. */
    bool follows_xla;
    bool is_past_flags;
} FlagReader;

enum { NOT_A_FLAG = -1 };

typedef struct {
    int row;           /* in the table of flags, or NOT_A_FLAG for a word such as a file's name */
    const char *value; /* or that word; "true" for a switch that stands alone */
} FlagWord;

/* Reads the next flag or other word. Returns false at the end, and also on a fault, which it stores
 * in `*error`. That must start as NULL. */
bool flags_next(FlagReader *reader, FlagWord *out, Error **error);

#endif
