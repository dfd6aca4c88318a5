/* A handler for a JAX custom call, in plain C: the running sum of a vector, from a given start.
 * running_sum.py builds and calls it. It needs only jaxlib's header, and also works on XLA. */
#include <stdbool.h>
#include <string.h>

#include "xla/ffi/api/c_api.h"

static XLA_FFI_Error *refuse(const XLA_FFI_CallFrame *frame, const char *message)
{
    XLA_FFI_Error_Create_Args error = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, NULL, message,
                                       XLA_FFI_Error_Code_INVALID_ARGUMENT};
    return frame->api->XLA_FFI_Error_Create(&error);
}

/* Registration calls a handler once, only to ask which version it was built for. */
static bool answer_metadata(const XLA_FFI_CallFrame *frame)
{
    XLA_FFI_Extension_Base *extension = frame->extension_start;
    if (!extension || extension->type != XLA_FFI_Extension_Metadata)
        return false;
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)extension)->metadata;
    metadata->api_version = (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, NULL,
                                                  XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    metadata->traits = 0;
    return true;
}

static const float *find_float(const XLA_FFI_Attrs *attributes, const char *name)
{
    for (int64_t i = 0; i < attributes->size; i++) {
        const XLA_FFI_ByteSpan *key = attributes->names[i];
        const XLA_FFI_Scalar *scalar = attributes->attrs[i];
        if (key->len == strlen(name) && memcmp(key->ptr, name, key->len) == 0 &&
            attributes->types[i] == XLA_FFI_AttrType_SCALAR &&
            scalar->dtype == XLA_FFI_DataType_F32)
            return scalar->value;
    }
    return NULL;
}

static bool is_float_vector(const XLA_FFI_Buffer *buffer)
{
    return buffer->dtype == XLA_FFI_DataType_F32 && buffer->rank == 1;
}

XLA_FFI_Error *running_sum(XLA_FFI_CallFrame *frame)
{
    if (answer_metadata(frame))
        return NULL;
    if (frame->args.size != 1 || frame->rets.size != 1)
        return refuse(frame, "expected one operand and one result");
    const XLA_FFI_Buffer *terms = frame->args.args[0], *sums = frame->rets.rets[0];
    if (!is_float_vector(terms) || !is_float_vector(sums) || terms->dims[0] != sums->dims[0])
        return refuse(frame, "expected float32 vectors of one length");
    const float *start = find_float(&frame->attrs, "start");
    if (!start)
        return refuse(frame, "expected the float32 attribute `start`");

    float sum = *start;
    for (int64_t i = 0; i < terms->dims[0]; i++) {
        sum += ((const float *)terms->data)[i];
        ((float *)sums->data)[i] = sum;
    }
    return NULL;
}
