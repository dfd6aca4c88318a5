/* Digits of mesh positions, and spreads made of them. */
#include "passes/partition/spread.h"

#include <string.h>

static bool are_independent(MeshAxis a, MeshAxis b)
{
    return a.stride % (b.stride * b.size) == 0 || b.stride % (a.stride * a.size) == 0;
}

static uint8_t number_digit(Numbering *numbering, MeshAxis digit)
{
    int number = 0;
    while (number < numbering->count &&
           memcmp(&numbering->digits[number], &digit, sizeof digit) != 0)
        number++;
    if (number < numbering->count)
        return (uint8_t)number;
    if (number == MAX_DIGITS)
        arena_failf(numbering->arena, ERROR_RESOURCE_EXHAUSTED,
                    "the program's meshes have more than %d different axes of prime size",
                    MAX_DIGITS);
    numbering->digits[numbering->count++] = digit;
    for (int other = 0; other <= number; other++) {
        bool clashes = !are_independent(digit, numbering->digits[other]);
        numbering->clashes[number] |= (DigitSet)clashes << other;
        numbering->clashes[other] |= (DigitSet)clashes << number;
    }
    return (uint8_t)number;
}

static bool same_digits(Digits a, Digits b)
{
    return a.count == b.count && common_prefix(a, b) == a.count;
}

static Digits axis_digits(Numbering *numbering, MeshAxis axis)
{
    Digits digits = {0};
    for (int left = axis.size, prime = 2; left > 1; prime++) {
        for (; left % prime == 0; left /= prime)
            digits.at[digits.count++] =
                number_digit(numbering, (MeshAxis){axis.stride * (left / prime), prime});
    }
    for (int i = 0; i < numbering->axes.count; i++)
        if (same_digits(numbering->axes.at[i], digits))
            return digits;
    PUSH(numbering->arena, numbering->axes, digits);
    return digits;
}

Digits axes_digits(Numbering *numbering, MeshAxes axes)
{
    Digits digits = {0};
    for (int i = 0; i < axes.count; i++)
        append_digits(&digits, axis_digits(numbering, axes.at[i]));
    return digits;
}

DigitSet digit_set(Digits digits)
{
    DigitSet set = 0;
    for (int i = 0; i < digits.count; i++)
        set |= (DigitSet)1 << digits.at[i];
    return set;
}

Digits digit_list(DigitSet set)
{
    Digits digits = {0};
    for (; set && digits.count < MAX_CUTS; set &= set - 1)
        digits.at[digits.count++] = (uint8_t)__builtin_ctzll(set);
    return digits;
}

Digits digits_in_mesh_order(const Numbering *numbering, DigitSet set)
{
    Digits digits = digit_list(set);
    for (int i = 1; i < digits.count; i++) {
        uint8_t digit = digits.at[i];
        int at = i;
        for (; at > 0 &&
               numbering->digits[digits.at[at - 1]].stride < numbering->digits[digit].stride;
             at--)
            digits.at[at] = digits.at[at - 1];
        digits.at[at] = digit;
    }
    return digits;
}

Digits digits_between(Digits digits, int first, int end)
{
    Digits range = {0};
    for (int i = first; i < end; i++)
        range.at[range.count++] = digits.at[i];
    return range;
}

/* A list can overflow only past a digit that clashes, where no caller reads. */
void append_digits(Digits *digits, Digits more)
{
    for (int i = 0; i < more.count && digits->count < MAX_CUTS; i++)
        digits->at[digits->count++] = more.at[i];
}

int common_prefix(Digits a, Digits b)
{
    int count = 0;
    while (count < a.count && count < b.count && a.at[count] == b.at[count])
        count++;
    return count;
}

int64_t parts_of(const Numbering *numbering, Digits digits)
{
    int64_t parts = 1;
    for (int i = 0; i < digits.count; i++)
        parts *= numbering->digits[digits.at[i]].size;
    return parts;
}

DigitSet clashing(const Numbering *numbering, DigitSet set)
{
    DigitSet clashes = 0;
    for (int digit = 0; digit < numbering->count; digit++)
        clashes |= has_digit(set, digit) ? numbering->clashes[digit] : 0;
    return clashes;
}

Digits usable_prefix(const Numbering *numbering, Digits digits, DigitSet taken, int64_t size)
{
    int count = 0;
    for (; count < digits.count; count++) {
        int digit = digits.at[count];
        if (numbering->clashes[digit] & taken || size % numbering->digits[digit].size != 0)
            break;
        size /= numbering->digits[digit].size;
        taken |= (DigitSet)1 << digit;
    }
    return digits_between(digits, 0, count);
}

/* Returns the length of the longest prefix made of whole axes. For the end of each such prefix,
 * `lengths` gets that of its last axis. */
static int find_axes(const Numbering *numbering, Digits digits, int lengths[MAX_CUTS + 1])
{
    int end = 0;
    for (int first = 0; first <= digits.count; first++) {
        if (first > 0 && !lengths[first])
            continue;
        end = first;
        Digits rest = digits_between(digits, first, digits.count);
        for (int i = 0; i < numbering->axes.count; i++) {
            int length = numbering->axes.at[i].count;
            if (length > 0 && common_prefix(rest, numbering->axes.at[i]) == length)
                lengths[first + length] = length;
        }
    }
    return end;
}

Digits nameable_prefix(const Numbering *numbering, Digits digits)
{
    return digits_between(digits, 0, find_axes(numbering, digits, (int[MAX_CUTS + 1]){0}));
}

MeshAxes named_axes(const Numbering *numbering, Digits digits)
{
    int lengths[MAX_CUTS + 1] = {0}, count = 0;
    MeshAxis *first = NEW_ARRAY(numbering->arena, MeshAxis, digits.count) + digits.count;
    for (int end = find_axes(numbering, digits, lengths); end > 0; end -= lengths[end], count++) {
        int64_t size = parts_of(numbering, digits_between(digits, end - lengths[end], end));
        *--first = (MeshAxis){numbering->digits[digits.at[end - 1]].stride, (int)size};
    }
    return (MeshAxes){first, count};
}

int64_t *devices_by_digits(const Numbering *numbering, Digits digits, const int64_t *order)
{
    int count = numbering->device_count;
    if (usable_prefix(numbering, digits, 0, count).count < digits.count)
        arena_failf(numbering->arena, ERROR_INVALID_ARGUMENT,
                    "the axes of the program's meshes overlap where they must not");
    int64_t parts = parts_of(numbering, digits);
    int64_t *devices = NEW_ARRAY(numbering->arena, int64_t, count);
    int *filled = NEW_ARRAY(numbering->arena, int, parts);
    for (int position = 0; position < count; position++) {
        int64_t part = 0;
        for (int i = 0; i < digits.count; i++) {
            MeshAxis digit = numbering->digits[digits.at[i]];
            part = part * digit.size + position / digit.stride % digit.size;
        }
        devices[part * (count / parts) + filled[part]++] = order ? order[position] : position;
    }
    return devices;
}

bool same_order(const Numbering *numbering, const int64_t *a, const int64_t *b)
{
    return a == b || (a && b && memcmp(a, b, numbering->device_count * sizeof *a) == 0);
}

Spread whole_spread(Arena *arena, int rank)
{
    return (Spread){rank, NEW_ARRAY(arena, Digits, rank), 0};
}

Spread copy_spread(Arena *arena, Spread spread)
{
    return spread_without(arena, spread, 0);
}

Spread spread_without(Arena *arena, Spread spread, DigitSet dropped)
{
    Spread rest = whole_spread(arena, spread.rank);
    rest.unreduced = spread.unreduced & ~dropped;
    for (int d = 0; d < spread.rank; d++)
        for (int i = 0; i < spread.dims[d].count; i++)
            if (!has_digit(dropped, spread.dims[d].at[i]))
                rest.dims[d].at[rest.dims[d].count++] = spread.dims[d].at[i];
    return rest;
}

bool same_spread(Spread a, Spread b)
{
    for (int d = 0; d < a.rank; d++)
        if (!same_digits(a.dims[d], b.dims[d]))
            return false;
    return a.unreduced == b.unreduced;
}

Digits spread_cuts(Spread spread)
{
    Digits cuts = {0};
    for (int d = 0; d < spread.rank; d++)
        append_digits(&cuts, spread.dims[d]);
    return cuts;
}

TensorType shard_type(const Numbering *numbering, TensorType whole, Spread spread)
{
    if (spread_cuts(spread).count == 0)
        return whole;
    int64_t dims[MAX_RANK];
    for (int d = 0; d < whole.rank; d++)
        dims[d] = whole.dims[d] / parts_of(numbering, spread.dims[d]);
    return tensor_type(numbering->arena, whole.element, whole.rank, dims);
}

Spread visible_spread(const Numbering *numbering, Spread spread)
{
    Spread visible = whole_spread(numbering->arena, spread.rank);
    for (int d = 0; d < spread.rank; d++)
        visible.dims[d] = nameable_prefix(numbering, spread.dims[d]);
    return visible;
}

Sharding sharding_of(const Numbering *numbering, Spread spread, const int64_t *order)
{
    int64_t *tiles = NEW_ARRAY(numbering->arena, int64_t, spread.rank);
    for (int d = 0; d < spread.rank; d++)
        tiles[d] = parts_of(numbering, spread.dims[d]);
    Digits digits = spread_cuts(spread),
           addends = digits_in_mesh_order(numbering, spread.unreduced);
    append_digits(&digits, addends);
    return (Sharding){tiles, parts_of(numbering, addends),
                      devices_by_digits(numbering, digits, order)};
}
