/* Replica groups as text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "expect_error.h"
#include "sprat_collectives.h"

static const SpratReplicaGroups *parse(const char *text)
{
    const SpratReplicaGroups *groups = NULL;
    Error *error = sprat_replica_groups_parse(text, &groups);
    if (error)
        fail_msg("%s", error->message);
    return groups;
}

static void print_lists(char *to, const SpratReplicaGroups *groups)
{
    for (int i = 0; i < groups->group_count * groups->group_size; i++)
        to += sprintf(to, "%s%d",
                      i == 0                   ? "{{"
                      : i % groups->group_size ? ","
                                               : "},{",
                      (int)groups->devices[i]);
    sprintf(to, "}}");
}

static void each_form_gives_its_devices_and_its_canonical_text(void **state)
{
    (void)state;
    const char *cases[][3] = {
        {"[2,4]<=[2,4]T(0,1)", "{{0,1,2,3},{4,5,6,7}}", "[2,4]<=[8]"},
        {"[4,2]<=[2,4]T(1,0)", "{{0,4},{1,5},{2,6},{3,7}}", "[4,2]<=[2,4]T(1,0)"},
        {" [ 2, 4 ] <= [4 ,2]\tT (1,0)\r\n", "{{0,2,4,6},{1,3,5,7}}", "[2,4]<=[4,2]T(1,0)"},
        {"[2,4]<=[2,2,2]T(1,0,2)", "{{0,1,4,5},{2,3,6,7}}", "[2,4]<=[2,2,2]T(1,0,2)"},
        {"[2,6]<=[2,3,2]T(2,0,1)", "{{0,2,4,6,8,10},{1,3,5,7,9,11}}", "[2,6]<=[6,2]T(1,0)"},
        {"[4,1]<=[1,4]T(1,0)", "{{0},{1},{2},{3}}", "[4,1]<=[4]"},
        {"[1,1]<=[1,1]T(1,0)", "{{0}}", "[1,1]<=[1]"},
        {"{ {0, 2}, {1, 3} }", "{{0,2},{1,3}}", "[2,2]<=[2,2]T(1,0)"},
        {"{{0,3},{1,2}}", "{{0,3},{1,2}}", "{{0,3},{1,2}}"},
        {"{{0,2}}", "{{0,2}}", "{{0,2}}"},
        {"{{7}}", "{{7}}", "{{7}}"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const SpratReplicaGroups *groups = parse(cases[i][0]);
        char lists[100];
        print_lists(lists, groups);
        assert_string_equal(lists, cases[i][1]);
        assert_string_equal(groups->text, cases[i][2]);
        sprat_replica_groups_free(groups);
    }
}

static void assert_spellings_agree(const int dims[4], const int axes[4])
{
    int count = dims[0] * dims[1] * dims[2] * dims[3];
    char text[4096];
    sprintf(text, "[%d,%d]<=[%d,%d,%d,%d]T(%d,%d,%d,%d)", dims[0], count / dims[0], dims[0],
            dims[1], dims[2], dims[3], axes[0], axes[1], axes[2], axes[3]);
    const SpratReplicaGroups *groups = parse(text);
    for (int i = 0; i < count; i++) {
        int index[4] = {0};
        for (int d = 3, rest = i; d >= 0; rest /= dims[axes[d]], d--)
            index[axes[d]] = rest % dims[axes[d]];
        assert_int_equal(groups->devices[i],
                         ((index[0] * dims[1] + index[1]) * dims[2] + index[2]) * dims[3] +
                             index[3]);
    }
    print_lists(text, groups);
    const SpratReplicaGroups *listed = parse(text), *again = parse(groups->text);
    assert_string_equal(listed->text, groups->text);
    assert_memory_equal(again->devices, groups->devices, count * sizeof(int64_t));
    sprat_replica_groups_free(groups);
    sprat_replica_groups_free(listed);
    sprat_replica_groups_free(again);
}

static void every_small_transposition_has_one_canonical_form(void **state)
{
    (void)state;
    for (int shape = 0; shape < 81; shape++)
        for (int order = 0; order < 256; order++) {
            int dims[] = {shape % 3 + 1, shape / 3 % 3 + 1, shape / 9 % 3 + 1, shape / 27 + 1};
            int axes[] = {order & 3, order >> 2 & 3, order >> 4 & 3, order >> 6};
            if ((1 << axes[0] | 1 << axes[1] | 1 << axes[2] | 1 << axes[3]) == 15)
                assert_spellings_agree(dims, axes);
        }
}

static void a_fault_is_named_with_its_column(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"", "column 1: expected a form like"},
        {"[8]<=[8]", "column 3: expected two numbers"},
        {"[2,2,2]<=[8]", "column 6: expected two numbers"},
        {"[2,4]<[8]", "column 6: expected `<=`"},
        {"[2,4]<=[2,4]", "column 13: expected T(...)"},
        {"[2,4]<=[8]T(0)", "column 11: one dimension takes no T"},
        {"[2,4]<=[2,4]T(0,2)", "column 17: an axis must be from 0 to 1"},
        {"[2,4]<=[2,4]T(0,0)", "column 17: axis 0 is given twice"},
        {"[2,4]<=[2,4]T(0)", "column 16: expected 2 axes"},
        {"[0,4]<=[0]", "column 2: a size must be at least 1"},
        {"[-2,-4]<=[8]", "column 2: a number may not be negative"},
        {"[2,4]<=[8] x", "column 12: expected nothing more"},
        {"[2,99999999999999999999]<=[8]", "column 4: there may be at most 65536"},
        {"[2,4]\xe2\x89\xa4[8]", "\n  [2,4]?[8]\n       ^"},
        {"[2,4]<=[6]", "hold 6 devices, but the groups need 8\n  [2,4]<=[6]\n          ^"},
        {"{}", "column 2: expected `{`"},
        {"{{0,1},{2}}", "column 8: expected 2 devices in each list, not 1"},
        {"{{0,1},{2,1}}", "column 11: device 1 is given twice"},
        {"{{0,65536}}", "column 5: a device must be from 0 to 65535"},
        {"{{0,1}", "column 7: expected `,` or `}`"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Error *error = sprat_replica_groups_parse(cases[i][0], &(const SpratReplicaGroups *){NULL});
        assert_int_equal(error ? error->code : 0, ERROR_INVALID_ARGUMENT);
        expect_error(error, cases[i][1]);
    }
}

static void the_largest_groups_pass_and_a_long_text_is_cut_in_messages(void **state)
{
    (void)state;
    const SpratReplicaGroups *groups = parse("[256,256]<=[2,32768]T(1,0)");
    char *text = malloc(5 << 20);
    print_lists(text, groups);
    const SpratReplicaGroups *listed = parse(text);
    assert_string_equal(listed->text, groups->text);
    text[100000] = 'x';
    Error *error = sprat_replica_groups_parse(text, &listed);
    assert_true(error && strlen(error->message) < 200);
    expect_error(error, "column 100001");
    memset(text, ' ', (5 << 20) - 1);
    text[(5 << 20) - 1] = 0;
    expect_error(sprat_replica_groups_parse(text, &listed), "longer than 4 MiB");
    free(text);
    sprat_replica_groups_free(groups);
    sprat_replica_groups_free(listed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_its_devices_and_its_canonical_text),
        cmocka_unit_test(every_small_transposition_has_one_canonical_form),
        cmocka_unit_test(a_fault_is_named_with_its_column),
        cmocka_unit_test(the_largest_groups_pass_and_a_long_text_is_cut_in_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
