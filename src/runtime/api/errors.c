/* Errors, as the public interface shows them. */
#include "base/error.h"
#include "sprat.h"

SpratError *sprat_error_create(int code, const char *message)
{
    enum { UNKNOWN = 2, LAST_CODE = 16 };
    return errorf((ErrorCode)(code >= 1 && code <= LAST_CODE ? code : UNKNOWN), "%s",
                  message ? message : "");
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
