/* The hash table outside an arena, against an array of flags. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "base/table.h"

enum { KEYS = 32 };

static bool same_address(const void *stored, const void *sought)
{
    return stored == sought;
}

/* The hashes collide, and their runs of entries wrap round the end of the array. */
static uint64_t hash_of(int key)
{
    return 2 * KEYS - 6 + (uint64_t)key % 9;
}

static void removing_keeps_the_other_keys(void **state)
{
    (void)state;
    static TableEntry entries[2 * KEYS];
    bool is_present[KEYS] = {false};
    Table table = {0};
    assert_null(table_lookup(&table, 0, is_present, same_address));
    table_move(&table, entries, COUNT_OF(entries));
    for (uint64_t step = 0; step < 2000; step++) {
        int chosen = (int)(hash_mix(1, step) % KEYS), count = 0;
        bool *flag = &is_present[chosen];
        if (*flag)
            table_remove(&table, table_lookup(&table, hash_of(chosen), flag, same_address));
        else
            table_insert(&table, hash_of(chosen), flag)->number = chosen;
        *flag = !*flag;
        for (int key = 0; key < KEYS; key++) {
            TableEntry *entry = table_lookup(&table, hash_of(key), &is_present[key], same_address);
            assert_int_equal(entry ? entry->number : -1, is_present[key] ? key : -1);
            count += is_present[key];
        }
        assert_int_equal(table.count, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(removing_keeps_the_other_keys)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
