/* The protobuf wire format, and the compile options that travel in it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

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

static void the_assigned_device_is_read_back(void **state)
{
    (void)state;
    for (int id = 0; id < 70000; id = 5 * id + 1) {
        uint8_t options[4 + ASSIGNMENT_BYTES] = {PROTO_BYTES_KEY(3), 0, PROTO_BYTES_KEY(9)};
        options[3] = (uint8_t)options_put_assignment(options + 4, id);
        options[1] = options[3] + 2;
        int64_t device = -1;
        assert_null(options_device((Bytes){options, options[1] + 2U}, &device));
        assert_int_equal(device, id);
        expect_error(options_device((Bytes){options, options[1] + 1U}, &device), "malformed");
    }
}

static void several_devices_are_refused(void **state)
{
    (void)state;
    int64_t device = 0;
    expect_error(options_device(BYTES("\x1a\x04\x20\x01\x28\x04"), &device), "for 4 devices");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(varints_round_trip_at_every_length),
        cmocka_unit_test(finding_skips_other_fields_and_takes_the_last),
        cmocka_unit_test(the_assigned_device_is_read_back),
        cmocka_unit_test(several_devices_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
