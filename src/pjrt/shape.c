/* Element types and layouts as PJRT gives and takes them, with the Layouts extension. */
#include "pjrt/shape.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "format/port.h"
#include "pjrt/objects.h"

enum { PJRT_PRED = 1, PJRT_TOKEN = 23 };

/* PJRT 0.112 has no 6-bit floats: they are 0 here, which is its invalid type. */
static const int pjrt_types[ELEMENT_COUNT] = {
    [ELEMENT_BOOL] = PJRT_PRED,
    [ELEMENT_I8] = 2,
    [ELEMENT_I16] = 3,
    [ELEMENT_I32] = 4,
    [ELEMENT_I64] = 5,
    [ELEMENT_U8] = 6,
    [ELEMENT_U16] = 7,
    [ELEMENT_U32] = 8,
    [ELEMENT_U64] = 9,
    [ELEMENT_F16] = 10,
    [ELEMENT_F32] = 11,
    [ELEMENT_F64] = 12,
    [ELEMENT_BF16] = 13,
    [ELEMENT_C64] = 14,
    [ELEMENT_C128] = 15,
    [ELEMENT_F8E5M2] = 16,
    [ELEMENT_F8E4M3FN] = 17,
    [ELEMENT_F8E4M3B11FNUZ] = 18,
    [ELEMENT_F8E5M2FNUZ] = 19,
    [ELEMENT_F8E4M3FNUZ] = 20,
    [ELEMENT_I4] = 21,
    [ELEMENT_U4] = 22,
    [ELEMENT_TOKEN] = PJRT_TOKEN,
    [ELEMENT_I2] = 24,
    [ELEMENT_U2] = 25,
    [ELEMENT_F8E4M3] = 26,
    [ELEMENT_F8E3M4] = 27,
    [ELEMENT_F8E8M0FNU] = 28,
    [ELEMENT_F4E2M1FN] = 29,
};

/* A token is given to JAX as the empty array of booleans that JAX itself uses for one. */
int element_to_pjrt(ElementType element)
{
    return element == ELEMENT_TOKEN ? PJRT_PRED : pjrt_types[element];
}

static Error *element_from_pjrt(int type, ElementType *out)
{
    for (int i = 0; type && i < ELEMENT_COUNT; i++) {
        if (pjrt_types[i] == type) {
            *out = (ElementType)i;
            return NULL;
        }
    }
    return errorf(ERROR_UNIMPLEMENTED, "Sprat does not support PJRT's element type %d", type);
}

Error *port_from_pjrt(int type, PjrtNumbers dims, const PjrtLayout *layout, Port *out)
{
    static const int64_t no_elements = 0;
    if (type == PJRT_TOKEN) {
        dims = (PjrtNumbers){&no_elements, 1};
        layout = NULL;
    }
    if (layout && (layout->type != LAYOUT_TILED || layout->tile_count ||
                   layout->minor_to_major.count != dims.count))
        return errorf(ERROR_UNIMPLEMENTED, "a layout must be an order of the array's dimensions, "
                                           "without tiles or strides");
    int rank = (int)MIN(dims.count, INT_MAX);
    *out = (Port){
        .rank = rank,
        .dims = dims.at,
        .minor_to_major = layout ? layout->minor_to_major.at : port_row_major(MIN(rank, MAX_RANK)),
        .alias = NO_ALIAS,
    };
    Error *error = element_from_pjrt(type, &out->element);
    return error ? error : port_check(out);
}

/* The caller frees this layout. It points into `port`, whose owner outlives it. */
static Error *new_layout(const Port *port, Port **out)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return error_out_of_memory();
    **out = (Port){.rank = port->rank, .minor_to_major = port->minor_to_major};
    return NULL;
}

Error *pjrt_default_layout(DefaultLayoutCall *call)
{
    Port port, *layout = NULL;
    Error *error = port_from_pjrt(call->type, call->dims, NULL, &port);
    if (error)
        return error;
    port.rank = (int)call->dims.count; /* 0 for a token */
    error = new_layout(&port, &layout);
    call->layout = layout;
    return error;
}

Error *pjrt_buffer_layout(ObjectQuery *call)
{
    Port *layout = NULL;
    Error *error = new_layout(&((const Buffer *)call->object)->port, &layout);
    call->answer = layout;
    return error;
}

/* As in "{1,0}". */
Error *pjrt_layout_text(OwnedListQuery *call)
{
    const Port *layout = call->object;
    size_t room = sizeof "{}" + layout->rank * strlen("63,"), length = 0;
    char *text = malloc(room);
    if (!text)
        return error_out_of_memory();
    text[length++] = '{';
    for (int i = 0; i < layout->rank; i++)
        length += snprintf(text + length, room - length, "%s%" PRId64, i ? "," : "",
                           layout->minor_to_major[i]);
    text[length++] = '}';
    *call = (OwnedListQuery){call->header, call->object, {text, length}, text, free};
    return NULL;
}
