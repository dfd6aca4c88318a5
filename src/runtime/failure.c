/* Ends a run with one of the program's own messages. */
#include "runtime/failure.h"

#include "base/numbers.h"
#include "runtime/ffi/site.h"

static Error *fail(FfiCallFrame *frame)
{
    if (ffi_answer_metadata(frame))
        return NULL;
    FfiBuffer *const *operands = frame->operands.buffers;
    if (frame->operands.count != 2 || operands[0]->type != FFI_U8 || operands[0]->rank != 1 ||
        operands[1]->type != FFI_S32 || operands[1]->rank != 0)
        return errorf(ERROR_INVALID_ARGUMENT, TARGET_FAIL " takes a list of u8 and one i32");
    int64_t size = MIN(operands[0]->dims[0], INT32_MAX);
    int32_t place = *(const int32_t *)operands[1]->data;
    if (place < 0 || place >= size)
        return errorf(ERROR_INVALID_ARGUMENT, TARGET_FAIL " has no message at %d", place);
    return errorf(ERROR_FAILED_PRECONDITION, "%.*s", (int)(size - place),
                  (const char *)operands[0]->data + place);
}

Error *failure_register(void)
{
    SpratHandler handler = {SPRAT_TYPED, .execute = (SpratFunction)fail};
    if (ffi_find_handler(TARGET_FAIL, HOST_PLATFORM, SPRAT_TYPED))
        return NULL;
    return sprat_register_handler(TARGET_FAIL, HOST_PLATFORM, &handler);
}
