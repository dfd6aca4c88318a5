/* The callback handler with C functions, on the host and on a device whose memory is scrambled. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "expect_error.h"
#include "runtime/callback.h"
#include "runtime/ffi/host.h"

enum { MANY = 40, SCRAMBLE = 0x5a };

#define BY_VALUE "xla_ffi_python_cpu_callback"
#define IN_PLACE "xla_buffer_python_cpu_callback"

/* ---- The device. Its copies take effect only when they are waited for. ---- */

typedef struct {
    uint8_t *to;
    const uint8_t *from;
    size_t size;
} Copy;

static struct {
    Copy queue[2 * MANY];
    int queued, copies, failing_copy;
    size_t bytes;
} device;

static Error *enqueue(void *stream, void *to, const void *from, size_t size)
{
    assert_ptr_equal(stream, &device);
    if (++device.copies == device.failing_copy)
        return errorf(ERROR_DATA_LOSS, "the copy failed");
    device.queue[device.queued++] = (Copy){to, from, size};
    device.bytes += size;
    return NULL;
}

static Error *drain(void *stream)
{
    assert_ptr_equal(stream, &device);
    for (int i = 0; i < device.queued; i++)
        for (size_t j = 0; j < device.queue[i].size; j++)
            device.queue[i].to[j] = device.queue[i].from[j] ^ SCRAMBLE;
    device.queued = 0;
    return NULL;
}

static const GpuCopies device_copies = {enqueue, enqueue, drain};

static Error *device_stream(FfiStreamGet *call)
{
    call->stream = &device;
    return NULL;
}

static Error *by_value_on_gpu(FfiCallFrame *frame)
{
    return callback_execute(frame, &device_copies, false);
}

static Error *in_place_on_device(FfiCallFrame *frame)
{
    return callback_execute(frame, &device_copies, true);
}

/* ---- Calls ---- */

typedef struct {
    const char *platform, *target;
    FfiBuffer *buffers;
    int operand_count, result_count;
    UserData table;
    uint64_t index;
    FfiType index_type;
} Call;

static Error *make_call(Call call)
{
    FfiBuffer *pointers[2 * MANY];
    for (int i = 0; i < call.operand_count + call.result_count; i++)
        pointers[i] = &call.buffers[i];
    FfiScalar index = {call.index_type ? call.index_type : FFI_U64, &call.index};

    FfiCallFrame frame = ffi_empty_frame(FFI_EXECUTE);
    FfiApi api = *frame.api;
    api.stream_get = device_stream;
    frame.api = &api;
    RunOptions options = {.user_data = &call.table, .user_data_count = 1};
    frame.context = &(FfiContext){.run = &(Run){.options = &options}};
    frame.operands = (FfiBuffers){.count = call.operand_count, .buffers = pointers};
    frame.results =
        (FfiBuffers){.count = call.result_count, .buffers = pointers + call.operand_count};
    frame.attributes = (FfiAttributes){.count = 1,
                                       .kinds = (FfiAttributeKind[]){FFI_ATTRIBUTE_SCALAR},
                                       .names = (const FfiString *[]){&(FfiString){"index", 5}},
                                       .values = (const void *[]){&index}};
    const SpratHandler *handler = ffi_find_handler(call.target, call.platform, SPRAT_TYPED);
    assert_non_null(handler);
    Error *error = ((FfiHandler)handler->execute)(&frame);
    assert_int_equal(device.queued, 0);
    return error;
}

static Error *call_function(Call call, SpratCallbackFunction function, void *context)
{
    SpratCallback callbacks[] = {{0}, {function, context}};
    call.table = (UserData){SPRAT_CALLBACKS_TYPE, &(SpratCallbacks){callbacks, 2}};
    call.index = 1;
    return make_call(call);
}

static FfiBuffer vector(FfiType type, void *data, const int64_t *size)
{
    return (FfiBuffer){.type = type, .data = data, .rank = 1, .dims = size};
}

/* Converts between what the host means and what the platform stores. */
static void translate(const char *platform, void *data, size_t size)
{
    for (size_t i = 0; strcmp(platform, "cpu") != 0 && i < size; i++)
        ((uint8_t *)data)[i] ^= SCRAMBLE;
}

/* Each result is its operand with the bytes reversed. */
static SpratError *reverse(void *context, const SpratCallbackCall *call)
{
    if (context)
        memcpy(context, call->operands, (size_t)call->operand_count * sizeof(SpratArray));
    for (int i = 0; i < call->result_count; i++) {
        const SpratArray *from = &call->operands[i], *to = &call->results[i];
        assert_int_equal(from->size, to->size);
        for (size_t j = 0; j < to->size; j++)
            ((uint8_t *)to->data)[j] = ((const uint8_t *)from->data)[to->size - 1 - j];
    }
    return NULL;
}

static SpratError *refuse(void *context, const SpratCallbackCall *call)
{
    (void)call;
    return sprat_error_create(ERROR_FAILED_PRECONDITION, context);
}

static const char *const platforms[] = {"cpu", "device"};

static int set_up(void **state)
{
    (void)state;
    memset(&device, 0, sizeof device);
    assert_null(sprat_register_callbacks(NULL));
    assert_null(callback_register("device", by_value_on_gpu, in_place_on_device));
    return 0;
}

static void only_a_device_copies_and_only_what_has_elements(void **state)
{
    (void)state;
    for (int p = 0; p < COUNT_OF(platforms); p++) {
        uint8_t in[] = {1, 2, 3, 4, 5, 6}, out[6];
        const int64_t three = 3, none = 0;
        FfiBuffer token = {.type = FFI_TOKEN}, empty = vector(FFI_F64, NULL, &none);
        FfiBuffer buffers[] = {token, vector(FFI_BF16, in, &three),  empty,
                               token, vector(FFI_BF16, out, &three), empty};
        SpratArray seen[3];
        translate(platforms[p], in, sizeof in);
        Call call = {platforms[p], BY_VALUE, buffers, 3, .result_count = 3};
        assert_null(call_function(call, reverse, seen));
        translate(platforms[p], out, sizeof out);

        assert_memory_equal(out, ((uint8_t[]){6, 5, 4, 3, 2, 1}), sizeof out);
        assert_string_equal(seen[0].type, "token");
        assert_string_equal(seen[1].type, "bf16");
        assert_true(seen[1].rank == 1 && seen[1].dims[0] == 3);
        assert_int_equal(seen[1].data == in, p == 0);
        assert_int_equal(device.copies, 2 * p);
    }
}

static void packed_elements_get_a_byte_each(void **state)
{
    (void)state;
    for (int p = 0; p < COUNT_OF(platforms); p++) {
        /* The operands, then the results: 1 2 15, and 3 0 1 2 2. */
        uint8_t memory[4][2] = {{0x21, 0x0f}, {0x93, 0x02}, {0xff, 0xff}, {0xff, 0xff}};
        const int64_t three = 3, five = 5;
        FfiBuffer buffers[] = {vector(FFI_S4, memory[0], &three), vector(FFI_U2, memory[1], &five),
                               vector(FFI_S4, memory[2], &three), vector(FFI_U2, memory[3], &five)};
        translate(platforms[p], memory, sizeof memory);
        Call call = {platforms[p], BY_VALUE, buffers, 2, .result_count = 2};
        assert_null(call_function(call, reverse, NULL));
        translate(platforms[p], memory, sizeof memory);
        assert_memory_equal(memory[2], ((uint8_t[]){0x2f, 0x01}), 2);
        assert_memory_equal(memory[3], ((uint8_t[]){0x1a, 0x03}), 2);
    }
    assert_int_equal(device.bytes, 8);
}

static void a_call_may_have_many_arrays(void **state)
{
    (void)state;
    for (int p = 0; p < COUNT_OF(platforms); p++) {
        uint8_t memory[2 * MANY];
        FfiBuffer buffers[2 * MANY];
        for (int i = 0; i < 2 * MANY; i++) {
            memory[i] = (uint8_t)i;
            buffers[i] = (FfiBuffer){.type = FFI_U8, .data = &memory[i]};
        }
        Call call = {platforms[p], BY_VALUE, buffers, MANY, .result_count = MANY};
        assert_null(call_function(call, reverse, NULL));
        assert_memory_equal(memory, memory + MANY, MANY);
    }
}

static SpratError *bump_first(void *context, const SpratCallbackCall *call)
{
    (void)context;
    assert_true(call->in_place);
    ++*(uint8_t *)call->results[0].data;
    return NULL;
}

static void in_place_a_result_starts_as_its_alias(void **state)
{
    (void)state;
    for (int p = 0; p < COUNT_OF(platforms); p++) {
        uint8_t memory[] = {7, 8, 9};
        const int64_t three = 3;
        FfiBuffer buffers[] = {vector(FFI_U8, memory, &three), vector(FFI_U8, memory, &three)};
        translate(platforms[p], memory, sizeof memory);
        Call call = {platforms[p], IN_PLACE, buffers, 1, .result_count = 1};
        assert_null(call_function(call, bump_first, NULL));
        translate(platforms[p], memory, sizeof memory);
        assert_memory_equal(memory, ((uint8_t[]){8, 8, 9}), sizeof memory);
    }
}

static void an_error_ends_the_call_with_no_copy_in_flight(void **state)
{
    (void)state;
    uint8_t memory[4] = {0};
    FfiBuffer buffers[4];
    for (int i = 0; i < 4; i++)
        buffers[i] = (FfiBuffer){.type = FFI_U8, .data = &memory[i]};
    Call call = {"device", BY_VALUE, buffers, 2, .result_count = 2};

    Error *error = call_function(call, refuse, "not %s today");
    assert_int_equal(sprat_error_code(error), ERROR_FAILED_PRECONDITION);
    expect_error(error, "not %s today");
    assert_int_equal(device.copies, 2);
    for (device.failing_copy = 1; device.failing_copy <= 4; device.failing_copy++) {
        device.copies = 0;
        expect_error(call_function(call, reverse, NULL), "the copy failed");
        assert_int_equal(device.copies, device.failing_copy);
    }
}

static void the_index_picks_from_the_runs_table(void **state)
{
    (void)state;
    Call call = {"cpu", BY_VALUE, .index = 1};
    expect_error(make_call(call), "the run was not given callback 1");
    call.table = (UserData){SPRAT_CALLBACKS_TYPE, &(SpratCallbacks){&(SpratCallback){0}, 1}};
    expect_error(make_call(call), "the run was not given callback 1");
    call.index = 0;
    expect_error(make_call(call), "the run was not given callback 0");

    assert_null(sprat_register_callbacks(refuse));
    call.table = (UserData){JAX_CALLBACKS_TYPE, &(JaxCallbacks){(void *[]){"first", "second"}, 2}};
    call.index = 1;
    expect_error(make_call(call), "second");
    call.index = 2;
    expect_error(make_call(call), "the run was not given callback 2");
    call.index_type = FFI_S32;
    expect_error(make_call(call), "needs the attribute index");
    expect_error(call_function((Call){"cpu", .target = BY_VALUE}, refuse, "own"), "own");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(only_a_device_copies_and_only_what_has_elements, set_up),
        cmocka_unit_test_setup(packed_elements_get_a_byte_each, set_up),
        cmocka_unit_test_setup(a_call_may_have_many_arrays, set_up),
        cmocka_unit_test_setup(in_place_a_result_starts_as_its_alias, set_up),
        cmocka_unit_test_setup(an_error_ends_the_call_with_no_copy_in_flight, set_up),
        cmocka_unit_test_setup(the_index_picks_from_the_runs_table, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
