/* Lists of devices as HLO writes them, in replica groups and in shardings alike.
 *
 * Most such lists are *iotas*. "[4,2]T(1,0)" stands for the numbers 0 to 7, laid out as a 4 by 2
 * array, transposed, and read in row-major order: 0,2,4,6,1,3,5,7. */
#ifndef SPRAT_FORMAT_DEVICE_LIST_H
#define SPRAT_FORMAT_DEVICE_LIST_H

#include "base/arena.h"
#include "format/executable.h"

/* One dimension of a transposed iota. A step along it adds `stride` to the number of the device. */
typedef struct {
    int size, stride;
} IotaDim;

/* The dimensions go from major to minor. The example above has {2, 1} and then {4, 2}. */
typedef struct {
    int rank;
    IotaDim dims[MAX_RANK];
} DeviceIota;

const int64_t *iota_devices(Arena *arena, const DeviceIota *iota);

/* Finds the iota with the fewest dimensions that gives a list of distinct devices, if there is
 * one. */
bool find_iota(Arena *arena, const int64_t *devices, int count, DeviceIota *iota);

/* Text that is being parsed, and the numbers that have been read from it. Numbers that did not come
 * from a text can be checked in the same way: they then have no places. */
typedef struct DeviceText {
    Arena *arena;
    /* Consumes a fault at `place`, which may be NULL, and returns the error that is to end the
     * job. */
    Error *(*explain)(const struct DeviceText *s, const char *place, Error *fault);
    const char *text, *at;
    VEC(int64_t) numbers;
    VEC(const char *) places;
} DeviceText;

_Noreturn void device_text_fail(const DeviceText *s, const char *place, const char *format, ...)
    PRINTF_LIKE(3, 4);
const char *place_of_number(const DeviceText *s, int index);

/* These skip white space first. */
char device_text_peek(DeviceText *s);
bool device_text_accept(DeviceText *s, const char *token);
void device_text_expect(DeviceText *s, const char *token);

/* Reads a number that is not negative, and adds it to `numbers`. */
int64_t parse_device_number(DeviceText *s);

/* Reads numbers with commas between them, and then `close` unless that is NULL. Returns how
 * many. */
int parse_device_numbers(DeviceText *s, const char *close);

/* Returns the product of `count` of the numbers, which must be sizes of at most MAX_DEVICES in
 * all. */
int check_device_product(const DeviceText *s, int first, int count);

/* Checks an iota of `device_count` devices. From `first` on, the numbers are its `rank` dimensions
 * and then their order. */
DeviceIota check_iota(const DeviceText *s, int first, int rank, int device_count);

/* Reads what follows "<=". */
DeviceIota parse_iota(DeviceText *s, int device_count);

#endif
