/* What the fuzzers share. Each is one file, fuzz_NAME.c, that libFuzzer calls with an input. */
#ifndef SPRAT_TESTS_FUZZ_H
#define SPRAT_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline _Noreturn void report_fault(const char *fault)
{
    (void)fprintf(stderr, "fault: %s\n", fault);
    abort();
}

#define CHECK(condition) ((condition) ? (void)0 : report_fault("not true: " #condition))

/* For what may not fail. */
static inline void require(const Error *error)
{
    if (error)
        report_fault(error->message);
}

/* For what may refuse its input. An internal error is no refusal, but a bug. */
static inline bool accepted(Error *error)
{
    if (!error)
        return true;
    if (error->code == ERROR_INTERNAL)
        report_fault(error->message);
    error_free(error);
    return false;
}

#endif
