/* Parses, checks and expands lists of devices. */
#include "format/device_list.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The list so far is repeated along each dimension in turn, from minor to major. */
const int64_t *iota_devices(Arena *arena, const DeviceIota *iota)
{
    int count = 1;
    for (int d = 0; d < iota->rank; d++)
        count *= iota->dims[d].size;
    int64_t *devices = NEW_ARRAY(arena, int64_t, count);
    for (int d = iota->rank - 1, filled = 1; d >= 0; filled *= iota->dims[d--].size)
        for (int i = filled; i < filled * iota->dims[d].size; i++)
            devices[i] = devices[i - filled] + iota->dims[d].stride;
    return devices;
}

/* The first device of each block of the minor dimensions tells the stride of the next one. */
bool find_iota(Arena *arena, const int64_t *devices, int count, DeviceIota *iota)
{
    iota->rank = 0;
    for (int64_t block = 1, size = 0; block < count; block *= size) {
        for (size = 2; block * size < count && devices[block * size] == devices[block] * size;)
            size++;
        if (count % (block * size) != 0)
            return false;
        memmove(iota->dims + 1, iota->dims, (size_t)iota->rank++ * sizeof *iota->dims);
        iota->dims[0] = (IotaDim){(int)size, (int)devices[block]};
    }
    /* The strides of an iota are products of its sizes, so it has each device below the count. */
    for (int i = 0; i < count; i++)
        if (devices[i] >= count)
            return false;
    return memcmp(devices, iota_devices(arena, iota), (size_t)count * sizeof *devices) == 0;
}

void device_text_fail(const DeviceText *s, const char *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Error *fault = verrorf(ERROR_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    arena_fail(s->arena, s->explain(s, place, fault));
}

const char *place_of_number(const DeviceText *s, int index)
{
    return index < s->places.count ? s->places.at[index] : NULL;
}

char device_text_peek(DeviceText *s)
{
    while (isspace((uint8_t)*s->at))
        s->at++;
    return *s->at;
}

bool device_text_accept(DeviceText *s, const char *token)
{
    bool found = device_text_peek(s) && strncmp(s->at, token, strlen(token)) == 0;
    s->at += found ? strlen(token) : 0;
    return found;
}

void device_text_expect(DeviceText *s, const char *token)
{
    if (!device_text_accept(s, token))
        device_text_fail(s, s->at, "expected `%s`", token);
}

static void add_number(DeviceText *s, int64_t number, const char *place)
{
    PUSH(s->arena, s->numbers, number);
    PUSH(s->arena, s->places, place);
}

int64_t parse_device_number(DeviceText *s)
{
    if (!isdigit((uint8_t)device_text_peek(s)))
        device_text_fail(s, s->at,
                         *s->at == '-' ? "a number may not be negative" : "expected a number");
    char *end = NULL;
    int64_t number = strtoll(s->at, &end, 10);
    add_number(s, number, s->at);
    s->at = end;
    return number;
}

int parse_device_numbers(DeviceText *s, const char *close)
{
    int before = s->numbers.count;
    do
        parse_device_number(s);
    while (device_text_accept(s, ","));
    if (close && !device_text_accept(s, close))
        device_text_fail(s, s->at, "expected `,` or `%s`", close);
    return s->numbers.count - before;
}

int check_device_product(const DeviceText *s, int first, int count)
{
    int product = 1;
    for (int i = first; i < first + count; i++) {
        int64_t size = s->numbers.at[i];
        if (size < 1)
            device_text_fail(s, place_of_number(s, i), "a size must be at least 1, not %" PRId64,
                             size);
        if (size > MAX_DEVICES / product)
            device_text_fail(s, place_of_number(s, i), "there may be at most %d devices",
                             MAX_DEVICES);
        product *= (int)size;
    }
    return product;
}

DeviceIota check_iota(const DeviceText *s, int first, int rank, int device_count)
{
    if (rank < 1 || rank > MAX_RANK)
        device_text_fail(s, place_of_number(s, first + MAX_RANK),
                         "there must be from 1 to %d dimensions", MAX_RANK);
    int held = check_device_product(s, first, rank);
    if (held != device_count)
        device_text_fail(s, place_of_number(s, first),
                         "the dimensions hold %d devices, but the groups need %d", held,
                         device_count);
    const int64_t *sizes = s->numbers.at + first, *order = sizes + rank;
    DeviceIota iota = {.rank = rank};
    bool is_taken[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        const char *place = place_of_number(s, first + rank + i);
        if (order[i] < 0 || order[i] >= rank)
            device_text_fail(s, place, "an axis must be from 0 to %d, not %" PRId64, rank - 1,
                             order[i]);
        int axis = (int)order[i];
        if (is_taken[axis])
            device_text_fail(s, place, "axis %d is given twice", axis);
        is_taken[axis] = true;
        iota.dims[i] =
            (IotaDim){(int)sizes[axis], check_device_product(s, first + axis + 1, rank - 1 - axis)};
    }
    return iota;
}

/* As in XLA, the order is given if and only if there are several dimensions. */
DeviceIota parse_iota(DeviceText *s, int device_count)
{
    int first = s->numbers.count;
    device_text_expect(s, "[");
    int rank = parse_device_numbers(s, "]");
    if (rank == 1 && device_text_peek(s) == 'T')
        device_text_fail(s, s->at, "one dimension takes no T(...)");
    if (rank == 1) {
        add_number(s, 0, NULL);
    } else {
        if (!device_text_accept(s, "T"))
            device_text_fail(s, s->at, "expected T(...), with the order of the %d dimensions",
                             rank);
        device_text_expect(s, "(");
        int given = parse_device_numbers(s, ")");
        if (given != rank)
            device_text_fail(s, given > rank ? place_of_number(s, first + 2 * rank) : s->at - 1,
                             "expected %d axes, one for each dimension, not %d", rank, given);
    }
    return check_iota(s, first, rank, device_count);
}
