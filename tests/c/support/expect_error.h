/* An assertion about an error's message. Include it after cmocka.h. */
#ifndef SPRAT_TESTS_EXPECT_ERROR_H
#define SPRAT_TESTS_EXPECT_ERROR_H

#include <string.h>

#include "base/error.h"

/* Fails the test unless there is an error whose message contains `part`. Frees the error. */
static inline void expect_error(Error *error, const char *part)
{
    if (!error || !strstr(error->message, part))
        fail_msg("expected an error with \"%s\", but got: %s", part,
                 error ? error->message : "success");
    error_free(error);
}

#endif
