/* The PJRT functions whose answer is the same for every object. */
#include <stdlib.h>

#include "pjrt/objects.h"

Error *pjrt_nothing(PjrtHeader *call)
{
    (void)call;
    return NULL;
}

Error *pjrt_free(ObjectCall *call)
{
    free(call->object);
    return NULL;
}

Error *pjrt_itself(ObjectQuery *call)
{
    call->answer = call->object;
    return NULL;
}

/* JAX chooses its lowering rules by the platform's name, and some features by the device's kind. */
Error *pjrt_cpu(TextQuery *call)
{
    call->answer = pjrt_text("cpu");
    return NULL;
}

Error *pjrt_one(SizeQuery *call)
{
    call->answer = 1;
    return NULL;
}

Error *pjrt_empty_list(ListQuery *call)
{
    call->answer = (PjrtList){0};
    return NULL;
}

Error *pjrt_empty_counted_list(CountedListQuery *call)
{
    *call = (CountedListQuery){call->header, call->object, .count = 0};
    return NULL;
}

Error *pjrt_empty_owned_list(OwnedListQuery *call)
{
    *call = (OwnedListQuery){call->header, call->object, .release = free};
    return NULL;
}
