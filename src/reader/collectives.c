/* Translates collectives for a program on one device, whose only partner is itself. Their rows
 * give the devices that take part as the first attribute. */
#include <inttypes.h>

#include "reader/translators.h"

/* Returns whether the one device is named. */
static bool check_devices(const Translation *t)
{
    enum { PADDING = -1 };
    Ints devices = t->attrs[0];
    for (int i = 0; i < devices.count; i++)
        if (devices.at[i] != 0 && devices.at[i] != PADDING)
            bytecode_fail(t->decoder->file, ERROR_INVALID_ARGUMENT,
                          "it names device %" PRId64 ", but the program runs on one",
                          devices.at[i]);
    return ints_contain(devices, 0);
}

/* A reduction may give a wider type than it takes. */
void translate_collective(Translation *t)
{
    check_devices(t);
    Value **operands = require_arrays(t, t->operands.count);
    for (int i = 0; i < t->operands.count; i++)
        add_result(t, t->region_count == 0
                          ? operands[i]
                          : build_convert(t->builder, operands[i], declared_type(t, i).element));
}

/* A device that nothing is sent to gets zeros. */
void translate_collective_transfer(Translation *t)
{
    Value *x = require_arrays(t, 1)[0];
    add_result(t,
               check_devices(t) ? x : build_spread(t, build_zero(t, x->type.element), 0, x->type));
}
