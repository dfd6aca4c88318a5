/* The protobuf wire format, and the compile options that travel in it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/protobuf.h"
#include "expect_error.h"
#include "pjrt/options.h"

#define BYTES(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})

static void varints_round_trip_at_every_length(void **state)
{
    (void)state;
    for (int bits = 1; bits <= 64; bits++) {
        uint64_t value = UINT64_MAX >> (64 - bits), read = 0;
        uint8_t encoded[PROTO_VARINT_BYTES];
        Bytes whole = {encoded, proto_put_varint(encoded, value)}, cut = {encoded, whole.size - 1};
        assert_int_equal(whole.size, (bits + 6) / 7);
        assert_false(proto_take_varint(&cut, &read));
        assert_true(proto_take_varint(&whole, &read));
        assert_true(read == value && whole.size == 0);
    }
}

static void finding_skips_other_fields_and_takes_the_last(void **state)
{
    (void)state;
    Bytes message = BYTES("\x08\x01\x11zzzzzzzz\x1a\x02hi\x25zzzz\x08\x96\x01");
    ProtoValue value;
    assert_true(proto_find(message, 1, &value) && value.number == 150);
    assert_true(proto_find(message, 3, &value) && value.bytes.size == 2);
    assert_memory_equal(value.bytes.at, "hi", 2);
    assert_true(proto_find(message, 9, &value) && !value.number && !value.bytes.size);
    assert_false(proto_find(BYTES("\x1a\x03hi"), 3, &value));
    assert_false(proto_find(BYTES("\x0b"), 1, &value));
}

static void an_assignment_is_read_back(void **state)
{
    (void)state;
    const int ids[] = {3, 0, 200, 65535};
    int read[4] = {0};
    uint8_t *bytes = NULL;
    size_t size = 0;
    assert_null(assignment_write(ids, 4, &bytes, &size));
    assert_null(assignment_read((Bytes){bytes, size}, 4, read));
    assert_memory_equal(read, ids, sizeof ids);
    expect_error(assignment_read((Bytes){bytes, size - 1}, 4, read), "malformed");
    expect_error(assignment_read((Bytes){bytes, size}, 2, read), "for 2 devices, but 4 are");
    free(bytes);
}

static void options_give_the_free_ports_and_the_settings(void **state)
{
    (void)state;
    Bytes message = BYTES("\x1a\x08\x92\x01\x02\x00\x01\x62\x01\x01"
                          "\x3a\x15\x0a\x0fsprat_vectorize\x12\x02\x10\x00");
    PjrtOptions options;
    assert_null(options_parse(message, &options));
    assert_true(options.free_arguments.size == 2 && options.free_results.size == 1);
    assert_memory_equal(options.free_arguments.at, "\0\1", 2);
    assert_true(!snapshot_vectorize(&options.settings) && snapshot_fuse_loops(&options.settings));
    settings_release(&options.settings);
    message.size--;
    expect_error(options_parse(message, &options), "malformed");
}

static void replicas_are_refused(void **state)
{
    (void)state;
    PjrtOptions options;
    expect_error(options_parse(BYTES("\x1a\x02\x20\x04"), &options), "4 replicas");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(varints_round_trip_at_every_length),
        cmocka_unit_test(finding_skips_other_fields_and_takes_the_last),
        cmocka_unit_test(an_assignment_is_read_back),
        cmocka_unit_test(options_give_the_free_ports_and_the_settings),
        cmocka_unit_test(replicas_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
