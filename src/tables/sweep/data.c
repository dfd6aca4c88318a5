/* The operands of a trial, and the results that they must give.
 *
 * Elements are small whole numbers, so that every sum is exact in any order. They repeat with a
 * prime period, so that a block out of place shows, and a check is mostly comparing memory. */
#include <string.h>

#include "base/numbers.h"
#include "tables/sweep/sweep.h"

enum { PERIOD = 509, WIDEST = 8, NOBODY = -1, EVERYBODY = -2 };

static const int mantissa_bits[ELEMENT_COUNT] = {
    [ELEMENT_F64] = 52, [ELEMENT_F32] = 23,     [ELEMENT_F16] = 10,
    [ELEMENT_BF16] = 7, [ELEMENT_F8E4M3FN] = 3, [ELEMENT_F8E5M2] = 2,
};

bool trial_allows(ElementType element)
{
    return mantissa_bits[element] ||
           (element_is_integer(element) && element_info[element].bits >= 4);
}

static uint64_t encode(ElementType element, uint64_t number)
{
    int mantissa = mantissa_bits[element];
    if (!mantissa || !number)
        return number;
    int power = 63 - __builtin_clzll(number);
    uint64_t bias = ((uint64_t)1 << (element_info[element].bits - mantissa - 2)) - 1;
    /* The leading bit of the number adds one to the exponent. */
    return ((bias + power - 1) << mantissa) + (number << mantissa >> power);
}

/* Returns one element of a member's operand. In a large group only some members add anything at
 * each element, so that the sums stay small. */
static uint64_t number_at(const Trial *trial, int place, int phase)
{
    const TablePoint *point = &trial->point;
    int largest = element_info[point->element].bits <= 8 ? 7 : 255;
    int size = collective_reduces(point->kind) ? point->groups.group_size : 1;
    int adding = MIN(size, largest);
    if ((place + phase) % size >= adding)
        return 0;
    return hash_mix(hash_mix(1, trial->devices[place]), phase) % (largest / adding + 1);
}

/* Writes one period of a member's operand, or of the sum of all the operands, for the group that
 * starts at `first`. */
static void make_period(const Trial *trial, int first, int member, uint8_t *period)
{
    ElementType element = trial->point.element;
    for (int phase = 0; phase < PERIOD; phase++) {
        uint64_t number = member >= 0 ? number_at(trial, first + member, phase) : 0;
        for (int m = 0; member == EVERYBODY && m < trial->point.groups.group_size; m++)
            number += number_at(trial, first + m, phase);
        uint64_t bits = encode(element, number);
        memcpy(period + phase * element_bytes(element), &bits, element_bytes(element));
    }
}

/* Searches every `step`th of the listed devices from `first` on. Returns the device's place, or
 * NOBODY. */
static int find_place(const Trial *trial, int device, int first, int step)
{
    const ReplicaGroups *groups = &trial->point.groups;
    for (int place = first; place < groups->group_count * groups->group_size; place += step)
        if (trial->devices[place] == device)
            return place;
    return NOBODY;
}

void trial_fill(const Trial *trial, int device, uint8_t *operand)
{
    uint8_t period[PERIOD * WIDEST];
    int place = find_place(trial, device, 0, 1);
    make_period(trial, 0, place, period);
    int64_t width = element_bytes(trial->point.element), size = trial_operand_count(trial) * width;
    for (int64_t done = 0; done < size; done += PERIOD * width)
        memcpy(operand + done, period, MIN(PERIOD * width, size - done));
}

/* Whether `count` elements are those from `offset` on of what `make_period` makes. */
static bool matches(const Trial *trial, int first, int member, int64_t offset, int64_t count,
                    const uint8_t *elements)
{
    uint8_t period[PERIOD * WIDEST];
    make_period(trial, first, member, period);
    int width = element_bytes(trial->point.element);
    for (int64_t done = 0, run = 0; done < count; done += run) {
        int64_t phase = (offset + done) % PERIOD;
        run = MIN(PERIOD - phase, count - done);
        if (memcmp(elements + done * width, period + phase * width, run * width) != 0)
            return false;
    }
    return true;
}

static bool is_right(const Trial *trial, int device, const uint8_t *result)
{
    CollectiveKind kind = trial->point.kind;
    int64_t count = trial_result_count(trial);
    int size = trial->point.groups.group_size;
    int place = kind == COLLECTIVE_PERMUTE ? find_place(trial, device, 1, 2)
                                           : find_place(trial, device, 0, 1);
    if (place == NOBODY)
        return kind != COLLECTIVE_PERMUTE || matches(trial, 0, NOBODY, 0, count, result);
    int member = place % size, first = place - member;
    if (collective_reduces(kind))
        return matches(trial, first, EVERYBODY, collective_has_blocks(kind) ? member * count : 0,
                       count, result);
    if (!collective_has_blocks(kind))
        return matches(trial, first, 0, 0, count, result);
    int64_t block = count / size, offset = kind == COLLECTIVE_ALL_TO_ALL ? member * block : 0;
    for (int m = 0; m < size; m++)
        if (!matches(trial, first, m, offset, block,
                     result + m * block * element_bytes(trial->point.element)))
            return false;
    return true;
}

Error *trial_check(const Trial *trial, int device, const uint8_t *result)
{
    return is_right(trial, device, result)
               ? NULL
               : errorf(ERROR_INTERNAL, "device %d got a wrong result", device);
}
