/* Whole files, read and replaced. Errors name the path. */
#ifndef SPRAT_BASE_FILE_H
#define SPRAT_BASE_FILE_H

#include <stdbool.h>

#include "base/bytes.h"
#include "base/error.h"

/* Reads a file or a pipe of at most `limit` bytes. The caller frees `out->at`, which has a NUL
 * after its end. A missing file is ERROR_NOT_FOUND. */
Error *file_read(const char *path, size_t limit, Bytes *out);

/* Replaces a file in one step: a reader finds the old contents or the new, whole, even after a
 * crash. A symbolic link is followed. Anything but a regular file, such as /dev/stdout, is simply
 * written to. */
Error *file_replace(const char *path, Bytes bytes);

/* The new contents of a file, in two parts so that a large one need not be copied. */
typedef struct {
    const char *path;
    Bytes head, body;
} FileContents;

/* The same for several files. None is replaced until all have been written. */
Error *files_replace(const FileContents *files, int count);

/* Whether the two paths lead to one regular file, by any links and spellings. */
bool files_are_same(const char *a, const char *b);

/* Makes the error for a system call that has just failed. `errno` chooses the code, and its text
 * ends the message. */
Error *error_from_errno(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
