/* The handlers of test_ffi.py, written against jaxlib's own header. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "xla/ffi/api/c_api.h"

static bool answer_metadata(const XLA_FFI_CallFrame *frame)
{
    if (!frame->extension_start)
        return false;
    ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata->api_version =
        (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, NULL, XLA_FFI_API_MAJOR,
                              XLA_FFI_API_MINOR};
    return true;
}

#define HANDLER(name)                                              \
    static XLA_FFI_Error *name##_body(XLA_FFI_CallFrame *frame);   \
    XLA_FFI_Error *name(XLA_FFI_CallFrame *frame)                  \
    {                                                              \
        return answer_metadata(frame) ? NULL : name##_body(frame); \
    }                                                              \
    static XLA_FFI_Error *name##_body(XLA_FFI_CallFrame *frame)

#define OPERAND(i) ((XLA_FFI_Buffer *)frame->args.args[i])
#define RESULT(i) ((XLA_FFI_Buffer *)frame->rets.rets[i])
#define INT(buffer) (*(int32_t *)(buffer)->data)

static size_t bits_of(XLA_FFI_DataType type)
{
    switch (type) {
    case XLA_FFI_DataType_TOKEN:
        return 0;
    case XLA_FFI_DataType_S2:
    case XLA_FFI_DataType_U2:
        return 2;
    case XLA_FFI_DataType_S4:
    case XLA_FFI_DataType_U4:
    case XLA_FFI_DataType_F4E2M1FN:
        return 4;
    case XLA_FFI_DataType_S16:
    case XLA_FFI_DataType_U16:
    case XLA_FFI_DataType_F16:
    case XLA_FFI_DataType_BF16:
        return 16;
    case XLA_FFI_DataType_S32:
    case XLA_FFI_DataType_U32:
    case XLA_FFI_DataType_F32:
        return 32;
    case XLA_FFI_DataType_S64:
    case XLA_FFI_DataType_U64:
    case XLA_FFI_DataType_F64:
    case XLA_FFI_DataType_C64:
        return 64;
    case XLA_FFI_DataType_C128:
        return 128;
    default:
        return 8;
    }
}

static size_t bytes_of(const XLA_FFI_Buffer *buffer)
{
    size_t bits = bits_of(buffer->dtype);
    for (int64_t d = 0; d < buffer->rank; d++)
        bits *= (size_t)buffer->dims[d];
    return (bits + 7) / 8;
}

static void print_bytes(FILE *out, const void *data, size_t size)
{
    fputc('=', out);
    for (size_t i = 0; i < size; i++)
        fprintf(out, "%02x", ((const unsigned char *)data)[i]);
    fputc(' ', out);
}

static void print_attributes(FILE *out, const XLA_FFI_Attrs *attributes)
{
    fputs("{ ", out);
    for (int64_t i = 0; i < attributes->size; i++) {
        const void *value = attributes->attrs[i];
        const XLA_FFI_Scalar *scalar = value;
        const XLA_FFI_Array *array = value;
        const XLA_FFI_ByteSpan *string = value, *name = attributes->names[i];
        fprintf(out, "%.*s:%d", (int)name->len, name->ptr, attributes->types[i]);
        if (attributes->types[i] == XLA_FFI_AttrType_SCALAR) {
            fprintf(out, ":%d", scalar->dtype);
            print_bytes(out, scalar->value, bits_of(scalar->dtype) / 8);
        } else if (attributes->types[i] == XLA_FFI_AttrType_ARRAY) {
            fprintf(out, ":%d", array->dtype);
            print_bytes(out, array->data, array->size * bits_of(array->dtype) / 8);
        } else if (attributes->types[i] == XLA_FFI_AttrType_STRING) {
            print_bytes(out, string->ptr, string->len);
        } else {
            print_attributes(out, value);
        }
    }
    fputs("} ", out);
}

/* Writes all that it is given, as text, to its result. */
HANDLER(describe)
{
    size_t size = bytes_of(RESULT(0));
    FILE *out = fmemopen(memset(RESULT(0)->data, 0, size), size, "w");
    for (int64_t i = 0; i < frame->args.size; i++) {
        fprintf(out, "%d", OPERAND(i)->dtype);
        for (int64_t d = 0; d < OPERAND(i)->rank; d++)
            fprintf(out, "[%d]", (int)OPERAND(i)->dims[d]);
        print_bytes(out, OPERAND(i)->data, bytes_of(OPERAND(i)));
    }
    print_attributes(out, &frame->attrs);
    fclose(out);
    return NULL;
}

/* Copies the bytes of each operand to the result in the same position. */
HANDLER(copy)
{
    for (int64_t i = 0; i < frame->args.size; i++)
        memmove(RESULT(i)->data, OPERAND(i)->data, bytes_of(OPERAND(i)));
    return NULL;
}

/* Changes one byte, and so relies on its result being its operand. */
HANDLER(bump)
{
    *(unsigned char *)RESULT(0)->data += RESULT(0)->data == OPERAND(0)->data;
    return NULL;
}

HANDLER(halve)
{
    XLA_FFI_Error_Create_Args odd = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, NULL, "it is odd",
                                     XLA_FFI_Error_Code_CANCELLED};
    INT(RESULT(0)) = INT(OPERAND(0)) / 2;
    return INT(OPERAND(0)) % 2 ? frame->api->XLA_FFI_Error_Create(&odd) : NULL;
}

int64_t digits;

HANDLER(append_digit)
{
    digits = digits * 10 + INT(OPERAND(frame->args.size - 1));
    return NULL;
}

HANDLER(device_ordinal)
{
    XLA_FFI_DeviceOrdinal_Get_Args call = {XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, NULL,
                                           frame->ctx, 0};
    XLA_FFI_Error *error = frame->api->XLA_FFI_DeviceOrdinal_Get(&call);
    INT(RESULT(0)) = call.device_ordinal;
    return error;
}

int counters_alive;

static void free_counter(void *counter)
{
    counters_alive--;
    free(counter);
}

XLA_FFI_TypeId counter_id;
XLA_FFI_TypeInfo counter_info = {XLA_FFI_TypeInfo_STRUCT_SIZE, NULL, free_counter};

HANDLER(make_counter)
{
    counters_alive++;
    return frame->api->XLA_FFI_State_Set(&(XLA_FFI_State_Set_Args){
        XLA_FFI_State_Set_Args_STRUCT_SIZE, NULL, frame->ctx, XLA_FFI_ExecutionStage_INSTANTIATE,
        &counter_id, calloc(1, sizeof(int32_t))});
}

HANDLER(count)
{
    XLA_FFI_State_Get_Args call = {XLA_FFI_State_Get_Args_STRUCT_SIZE, NULL,        frame->ctx,
                                   XLA_FFI_ExecutionStage_INSTANTIATE, &counter_id, NULL};
    XLA_FFI_Error *error = frame->api->XLA_FFI_State_Get(&call);
    if (!error)
        INT(RESULT(0)) = ++*(int32_t *)call.state;
    return error;
}

void untyped_sum(int32_t *out, const int32_t **in)
{
    *out = *in[0] + *in[1];
}

/* Gives its operand plus the last byte of its config, and the size of the config. */
void untyped_list(int32_t **out, const int32_t **in, const char *config, size_t size, void *status)
{
    (void)status;
    *out[0] = *in[0] + config[size - 1];
    *out[1] = (int32_t)size;
}

void untyped_single(int32_t **out, const int32_t **in)
{
    *out[0] = -*in[0];
}

/* What XlaCustomCallStatusSetFailure does to libstdc++'s std::optional<std::string>. */
typedef struct {
    char *text;
    size_t size;
    char short_text[16];
    bool engaged;
} Status;

void untyped_failure(int32_t *out, const int32_t **in, Status *status)
{
    *out = *in[0];
    if (*in[0] == 0)
        return;
    status->text =
        *in[0] == 1 ? strcpy(status->short_text, "brief") : strdup("a complaint of some length");
    status->size = strlen(status->text);
    status->engaged = true;
}
