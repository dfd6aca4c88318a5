/* The plugin's topologies, executables and shardings, called as a host would call them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "artifact.h"
#include "expect_error.h"
#include "pjrt/objects.h"
#include "pjrt/options.h"
#include "pjrt/sharding.h"

static void *create_topology(const char *name)
{
    CreateTopologyCall call = {.name = pjrt_text(name)};
    assert_null(pjrt_topology_create(&call));
    return call.topology;
}

static void *create_client(int device_count)
{
    NamedValue count = {
        .name = pjrt_text("device_count"), .type = NAMED_INT64, .number = device_count};
    CreateClientCall call = {.options = &count, .option_count = 1};
    assert_null(pjrt_client_create(&call));
    return call.client;
}

static uint64_t fingerprint(void *topology)
{
    SizeQuery call = {.object = topology};
    assert_null(pjrt_topology_fingerprint(&call));
    return call.answer;
}

static void a_topology_is_saved_as_its_name(void **state)
{
    (void)state;
    static const char *const names[] = {"x86-64-v3:1", "x86-64-v4:1", "x86-64-v3:12",
                                        "x86-64-v3:1,10,1"};
    uint64_t previous = 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        OwnedListQuery saved = {.object = create_topology(names[i])};
        assert_null(pjrt_topology_serialize(&saved));
        DeserializeTopologyCall restored = {.bytes = {saved.answer.items, saved.answer.count}};
        assert_true(pjrt_text_is(restored.bytes, names[i]));
        assert_null(pjrt_topology_deserialize(&restored));
        assert_true(fingerprint(restored.topology) == fingerprint(saved.object));
        assert_true(fingerprint(restored.topology) != previous);
        previous = fingerprint(restored.topology);
        saved.release(saved.owner);
        assert_null(pjrt_topology_destroy(&(ObjectCall){.object = saved.object}));
        assert_null(pjrt_topology_destroy(&(ObjectCall){.object = restored.topology}));
    }
}

/* Options that assign one device. */
typedef struct {
    uint8_t bytes[32];
    size_t size;
} Options;

static Options assigning(int id)
{
    uint8_t *assignment = NULL;
    size_t size = 0;
    assert_null(assignment_write(&id, 1, &assignment, &size));
    Options options = {{3 << 3 | 2, (uint8_t)(size + 2), 9 << 3 | 2, (uint8_t)size}, size + 4};
    memcpy(options.bytes + 4, assignment, size);
    free(assignment);
    return options;
}

static PjrtText text_of(const Options *options)
{
    return (PjrtText){(const char *)options->bytes, options->size};
}

/* The executable outlives its topology. */
static void *compile_for_device(int id)
{
    Artifact artifact = load_artifact("loop");
    PjrtProgram program = {.code = {(const char *)artifact.bytes, artifact.size},
                           .format = pjrt_text("mlir")};
    Options options = assigning(id);
    CompileOnlyCall call = {
        .topology = create_topology(":4"), .program = &program, .options = text_of(&options)};
    assert_null(pjrt_compile(&call));
    assert_null(pjrt_topology_destroy(&(ObjectCall){.object = call.topology}));
    return call.executable;
}

static void expect_on_device_and_destroy(void *loaded, int id)
{
    ListQuery devices = {.object = loaded};
    assert_null(pjrt_loaded_devices(&devices));
    assert_int_equal(devices.answer.count, 1);
    assert_int_equal((*(PjrtDevice *const *)devices.answer.items)->id, id);
    assert_null(pjrt_loaded_destroy(&(ObjectCall){.object = loaded}));
}

static void loading_keeps_the_device_unless_the_options_have_one(void **state)
{
    (void)state;
    LoadCall call = {.client = create_client(3), .executable = compile_for_device(2)};
    assert_null(pjrt_load(&call));
    expect_on_device_and_destroy(call.loaded, 2);
    Options options = assigning(1);
    call.options = text_of(&options);
    assert_null(pjrt_load(&call));
    expect_on_device_and_destroy(call.loaded, 1);
    options = assigning(3);
    expect_error(pjrt_load(&call), "is for device 3, but the last is 2");
    release_executable(call.executable);
    free(call.client);
}

static void every_cut_and_every_changed_byte_is_refused(void **state)
{
    (void)state;
    OwnedListQuery saved = {.object = compile_for_device(1)};
    assert_null(pjrt_executable_serialize(&saved));
    char *bytes = saved.owner;
    DeserializeCall call = {.client = create_client(2), .bytes = {bytes, saved.answer.count}};
    assert_null(pjrt_deserialize_and_load(&call));
    expect_on_device_and_destroy(call.loaded, 1);
    for (size_t i = 0; i < saved.answer.count; i++) {
        call.bytes.size = i;
        expect_error(pjrt_deserialize_and_load(&call), "damaged");
        call.bytes.size = saved.answer.count;
        bytes[i] ^= 1;
        expect_error(pjrt_deserialize_and_load(&call), "");
        bytes[i] ^= 1;
    }
    saved.release(saved.owner);
    release_executable(saved.object);
    free(call.client);
}

static void a_run_takes_no_table_with_too_many_callbacks(void **state)
{
    (void)state;
    Artifact artifact = load_artifact("jit_callback");
    PjrtProgram program = {.code = {(const char *)artifact.bytes, artifact.size},
                           .format = pjrt_text("mlir")};
    CompileCall compile = {.client = create_client(1), .program = &program};
    assert_null(pjrt_compile_and_load(&compile));
    ObjectCall context = {0};
    SpratCallbacks table = {(SpratCallback[2]){{0}}, 2};
    assert_null(pjrt_context_create(&context));
    assert_null(pjrt_context_add_user_data(&(AddUserDataCall){
        .context = context.object, .type_id = SPRAT_CALLBACKS_TYPE, .data = &table}));
    ExecuteCall call = {.loaded = compile.loaded,
                        .options = &(ExecuteOptions){.context = context.object},
                        .arguments = (void *[]){NULL},
                        .device_count = 1};
    expect_error(pjrt_execute(&call), "has 1 callback, but was given 2");
    free(context.object);
    expect_on_device_and_destroy(compile.loaded, 0);
    free(compile.client);
}

static void expect_op_sharding(int64_t tiles, int64_t partial_sums, const char *expected,
                               size_t size)
{
    static const int64_t devices[] = {1, 2, 3, 0};
    Sharding sharding = {&tiles, partial_sums, devices};
    uint8_t message[32];
    assert_int_equal(put_op_sharding(&sharding, 1, 4, NULL), size);
    assert_int_equal(put_op_sharding(&sharding, 1, 4, message), size);
    assert_memory_equal(message, expected, size);
}

static void shardings_take_xlas_forms(void **state)
{
    (void)state;
    expect_op_sharding(1, 1, "\x08\0", 2);
    expect_op_sharding(1, 4, "\x08\6", 2);
    expect_op_sharding(4, 1, "\x08\3\x18\4 \1 \2 \3 \0", 12);
    expect_op_sharding(2, 1, "\x08\3\x18\2\x18\2\x30\1 \1 \2 \3 \0", 16);
    expect_op_sharding(1, 2, "\x08\3\x18\1\x18\2\x40\0\x18\2\x40\6 \1 \3 \2 \0", 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_topology_is_saved_as_its_name),
        cmocka_unit_test(loading_keeps_the_device_unless_the_options_have_one),
        cmocka_unit_test(every_cut_and_every_changed_byte_is_refused),
        cmocka_unit_test(a_run_takes_no_table_with_too_many_callbacks),
        cmocka_unit_test(shardings_take_xlas_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
