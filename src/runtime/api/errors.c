/* Errors, as the public interface shows them. */
#include "base/error.h"
#include "sprat.h"

#define SAME_CODE(name) _Static_assert((int)ERROR_##name == (int)SPRAT_ERROR_##name, #name)
SAME_CODE(CANCELLED);
SAME_CODE(UNKNOWN);
SAME_CODE(INVALID_ARGUMENT);
SAME_CODE(NOT_FOUND);
SAME_CODE(RESOURCE_EXHAUSTED);
SAME_CODE(FAILED_PRECONDITION);
SAME_CODE(UNIMPLEMENTED);
SAME_CODE(INTERNAL);
SAME_CODE(DATA_LOSS);

SpratError *sprat_error_create(int code, const char *message)
{
    return error_from_outside(code, message);
}

int sprat_error_code(const SpratError *error)
{
    return (int)error->code;
}

const char *sprat_error_message(const SpratError *error)
{
    return error->message;
}

void sprat_error_free(SpratError *error)
{
    error_free(error);
}
