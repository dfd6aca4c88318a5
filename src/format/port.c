/* Questions about the shape and layout of an array. */
#include "format/port.h"

#include <inttypes.h>
#include <stdio.h>

/* Leaves room to add headers and padding to a size without overflow. */
#define LARGEST_SIZE (INT64_MAX / 4)

Error *port_check(const Port *port)
{
    if (port->rank < 0 || port->rank > MAX_RANK)
        return errorf(ERROR_INVALID_ARGUMENT, "an array may have at most %d dimensions, not %d",
                      MAX_RANK, port->rank);

    uint64_t seen = 0;
    int64_t size = element_bytes(port->element);
    for (int i = 0; i < port->rank; i++) {
        int64_t axis = port->minor_to_major[i], dim = port->dims[i];
        if (axis < 0 || axis >= port->rank || seen >> axis & 1)
            return errorf(ERROR_INVALID_ARGUMENT,
                          "the layout of %s must name each of its dimensions once",
                          port_name(port).text);
        seen |= UINT64_C(1) << axis;
        if (dim < 0)
            return errorf(ERROR_INVALID_ARGUMENT, "%s has a negative dimension",
                          port_name(port).text);
        /* Zeros are skipped, so that the strides of an empty array are within the bound too. */
        if (dim && (__builtin_mul_overflow(size, dim, &size) || size > LARGEST_SIZE))
            return errorf(ERROR_RESOURCE_EXHAUSTED, "%s is too large for any memory",
                          port_name(port).text);
    }
    return NULL;
}

size_t port_size(const Port *port)
{
    size_t size = (size_t)element_bytes(port->element);
    for (int i = 0; i < port->rank; i++)
        size *= (size_t)port->dims[i];
    return size;
}

const int64_t *port_row_major(int rank)
{
#define DOWN_8(n) n + 7, n + 6, n + 5, n + 4, n + 3, n + 2, n + 1, n
    static const int64_t descending[] = {DOWN_8(56), DOWN_8(48), DOWN_8(40), DOWN_8(32),
                                         DOWN_8(24), DOWN_8(16), DOWN_8(8),  DOWN_8(0)};
#undef DOWN_8
    _Static_assert(sizeof descending == MAX_RANK * sizeof(int64_t), "one entry for each dimension");
    return descending + MAX_RANK - rank;
}

void port_strides(const Port *port, int64_t *strides)
{
    int64_t stride = element_bytes(port->element);
    for (int i = 0; i < port->rank; i++) {
        strides[port->minor_to_major[i]] = stride;
        stride *= port->dims[port->minor_to_major[i]];
    }
}

static bool same_numbers(const int64_t *a, const int64_t *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

bool port_same_type(const Port *a, const Port *b)
{
    return a->element == b->element && a->rank == b->rank &&
           same_numbers(a->dims, b->dims, a->rank);
}

bool port_same_layout(const Port *a, const Port *b)
{
    return a->rank == b->rank && same_numbers(a->minor_to_major, b->minor_to_major, a->rank);
}

PortName port_name(const Port *port)
{
    PortName name;
    const int room = sizeof name.text;
    int length = snprintf(name.text, room, "%s[", element_info[port->element].name);
    for (int i = 0; i < port->rank && length < room; i++)
        length +=
            snprintf(name.text + length, room - length, "%s%" PRId64, i ? "," : "", port->dims[i]);
    if (length < room)
        snprintf(name.text + length, room - length, "]");
    return name;
}
