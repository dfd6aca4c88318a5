/* Errors, as the public interface shows them. */
#include "base/error.h"
#include "sprat.h"

SpratError *sprat_error_create(int code, const char *message)
{
    return errorf((ErrorCode)code, "%s", message);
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
