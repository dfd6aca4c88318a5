/* The FFI's registry, frames, stages and services. The executables' code is a jump to `call_sites`,
 * which calls as generated code would. */
#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "base/settings.h"
#include "expect_error.h"
#include "format/call_site.h"
#include "jump.h"
#include "pjrt/functions.h"
#include "runtime/ffi/abi.h"
#include "runtime/ffi/registry.h"
#include "runtime/processor.h"
#include "runtime/program.h"
#include "sprat.h"

enum { SITES = 2, ROUNDS = 3, SIZE = 5 };

static const int64_t dims[] = {SIZE}, layout[] = {0};
static const Port vector = {ELEMENT_U8, 1, dims, layout, .alias = NO_ALIAS};

static FfiHandler behaviour;
static int handler_version = FFI_MINOR_VERSION;

/* Answers for the metadata, and leaves the rest to the test in hand. */
static FfiError *handler(FfiCallFrame *frame)
{
    if (!frame->head.extensions)
        return behaviour(frame);
    ((FfiMetadataExtension *)frame->head.extensions)->metadata->version.minor = handler_version;
    return NULL;
}

#define STAGE ((SpratFunction)handler)
static const SpratHandler plain = {SPRAT_TYPED, .execute = STAGE};
static const SpratHandler staged = {SPRAT_TYPED, 0, STAGE, STAGE, STAGE, STAGE};

static int32_t call_sites(RunContext *run, void *const *buffers, void *scratch)
{
    (void)scratch;
    int32_t status = STATUS_OK;
    for (int i = 0; i < SITES * ROUNDS && !status; i++) {
        status = ((CustomCallFunction)run->imports[0])(run, i % SITES, buffers);
        if (!(get_float_mode() & FLUSH_DENORMALS))
            return STATUS_IMPORT_FAILED;
    }
    return status;
}

static CallSite site_for(const char *target)
{
    static Port ports[2];
    ports[0] = ports[1] = vector;
    return (CallSite){target, "model.py:7", API_TYPED,
                      .signature = {1, 1, ports, .results = ports + 1}};
}

static Error *try_create(CallSite site, Executable **out)
{
    uint8_t code[JUMP_BYTES];
    write_jump(code, call_sites);
    ExecutableParts parts = {
        .name = "caller",
        .target = HOST_TARGET,
        .flushes_denormals = true,
        .code = {code, sizeof code},
        .import_count = 1,
        .imports = (const char *[]){IMPORT_CUSTOM_CALL},
        .call_site_count = SITES,
        .call_sites = (CallSite[]){site, site},
    };
    return executable_create(&parts, out);
}

static Error *try_load(CallSite site, LoadedProgram **out)
{
    Executable *executable = NULL;
    assert_null(try_create(site, &executable));
    Error *error = program_load(executable, out);
    executable_release(executable);
    return error;
}

static Error *run_on(CallSite site, FfiHandler what, void *const *buffers, RunOptions options)
{
    behaviour = what;
    LoadedProgram *program = NULL;
    Error *error = try_load(site, &program);
    if (!error)
        error = program_call(program, buffers, &options);
    program_unload(program);
    return error;
}

static Error *run(const char *target, FfiHandler what)
{
    uint8_t in[SIZE] = {0}, out[SIZE];
    return run_on(site_for(target), what, (void *[]){in, out}, (RunOptions){0});
}

static FfiError *failure(const FfiCallFrame *frame, int code, const char *message)
{
    return frame->api->error_create(&(FfiErrorCreate){.message = message, .code = code});
}

static FfiError *succeed(FfiCallFrame *frame)
{
    return failure(frame, 0, "the code OK is no error");
}

static void a_name_has_one_handler_on_each_platform(void **state)
{
    (void)state;
    assert_null(sprat_register_handler("plain", "HOST", &plain));
    expect_error(sprat_register_handler("plain", "cpu", &staged), "a different handler already");
    assert_null(sprat_register_handler("plain", "SYCL", &staged));
    expect_error(sprat_register_handler("plain", "oneapi", &plain),
                 "plain for the platform oneapi");
    assert_null(sprat_register_handler("elsewhere", "CUDA", &plain));

    Error *error = run("elsewhere", succeed);
    assert_int_equal(sprat_error_code(error), ERROR_NOT_FOUND);
    expect_error(error, "model.py:7: custom call elsewhere: No FFI handler registered");
    assert_null(run("plain", succeed));
}

static void unusable_handlers_are_refused(void **state)
{
    (void)state;
    SpratHandler untyped = staged, strange = plain;
    untyped.convention = SPRAT_UNTYPED;
    strange.convention = (SpratConvention)4;
    expect_error(sprat_register_handler("a", "cpu", &untyped), "only the execute stage");
    expect_error(sprat_register_handler("a", "cpu", &strange), "API version is 4");
    expect_error(sprat_register_handler("a", "cpu", &(SpratHandler){0}), "no execute stage");
    expect_error(sprat_register_handler(NULL, "cpu", &plain), "needs a name");
    for (handler_version = 0; handler_version <= 7; handler_version += 7)
        expect_error(sprat_register_handler("a", "cpu", &plain), "Sprat supports 0.1 to 0.6");
    handler_version = FFI_MINOR_VERSION;
}

static void types_keep_their_names_and_ids(void **state)
{
    (void)state;
    int64_t first = 0, again = 0, proposed = 7;
    assert_null(sprat_register_type("first", &first, free));
    assert_null(sprat_register_type("first", &again, free));
    assert_true(first > 0 && again == first);
    assert_null(sprat_register_type("second", &proposed, NULL));
    assert_int_equal(proposed, 7);
    expect_error(sprat_register_type("third", &proposed, NULL),
                 "third clashes with the type second");
    expect_error(sprat_register_type("first", &proposed, free), "first clashes");
    expect_error(sprat_register_type("first", &(int64_t){0}, NULL), "first clashes");
}

static void pjrt_shares_the_registry(void **state)
{
    (void)state;
    RegisterHandlerCall call = {.name = {"pjrt_", 4}, STAGE, {"Host_", 4}};
    assert_null(pjrt_register_handler(&call));
    assert_null(run("pjrt", succeed));
    RegisterTypeCall type = {.name = {"pjrt_", 4}, .info = &(PjrtTypeInfo){free}};
    assert_null(pjrt_register_type(&type));
    int64_t id = 0;
    assert_null(sprat_register_type("pjrt", &id, free));
    assert_int_equal(id, type.type_id);
}

static Bytes text(const char *string)
{
    return (Bytes){(const uint8_t *)string, strlen(string)};
}

static Bytes encode(uint8_t *to, int count, const CallAttribute *attributes)
{
    uint8_t *end = to;
    for (int i = 0; i < count; i++)
        end = call_attribute_put(end, &attributes[i]);
    return (Bytes){to, (size_t)(end - to)};
}

static Bytes some_attributes(void)
{
    static const double numbers[] = {0.5, -2};
    static uint8_t inner[64], outer[256];
    CallAttribute scalar = {text("letter"), ATTRIBUTE_SCALAR, ELEMENT_U8, text("L")};
    CallAttribute all[] = {
        {text("a"), ATTRIBUTE_DICTIONARY, .value = encode(inner, 1, &scalar)},
        {text("ab"), ATTRIBUTE_ARRAY, ELEMENT_F64, {(const uint8_t *)numbers, sizeof numbers}},
        {text("b"), ATTRIBUTE_STRING, .value = text("12345678")},
    };
    return encode(outer, COUNT_OF(all), all);
}

static FfiError *check_attributes(FfiCallFrame *frame)
{
    const FfiAttributes *outer = &frame->attributes, *inner = outer->values[0];
    assert_int_equal(outer->count, 3);
    FfiAttributeKind kinds[] = {FFI_ATTRIBUTE_DICTIONARY, FFI_ATTRIBUTE_ARRAY,
                                FFI_ATTRIBUTE_STRING};
    assert_memory_equal(outer->kinds, kinds, sizeof kinds);
    assert_string_equal(inner->names[0]->at, "letter");
    const FfiScalar *scalar = inner->values[0];
    assert_true(scalar->type == FFI_U8 && *(const char *)scalar->value == 'L');
    const FfiArray *array = outer->values[1];
    assert_true(array->type == FFI_F64 && array->count == 2 &&
                ((const double *)array->data)[1] == -2);
    const FfiString *string = outer->values[2];
    assert_true(string->size == 8 && strcmp(string->at, "12345678") == 0);
    return NULL;
}

static void every_stage_sees_the_attributes(void **state)
{
    (void)state;
    CallSite site = site_for("staged");
    site.attributes = some_attributes();
    assert_null(run_on(site, check_attributes, (void *[2]){0}, (RunOptions){0}));
}

static void expect_refused(CallSite site, const char *reason)
{
    Executable *executable = NULL;
    expect_error(try_create(site, &executable), reason);
}

static void unsound_call_sites_are_refused(void **state)
{
    (void)state;
    static uint8_t bytes[2][4096];
    const CallAttribute sound = {text("b"), ATTRIBUTE_STRING, .value = text("")};
    const CallAttribute unsound[] = {
        sound,
        {text("a"), ATTRIBUTE_STRING, .value = text("out of order")},
        {text("c"), ATTRIBUTE_SCALAR, ELEMENT_I32, text("abc")},
        {text("c"), ATTRIBUTE_ARRAY, ELEMENT_I16, text("abc")},
        {text("c"), ATTRIBUTE_SCALAR, ELEMENT_I4, text("a")},
        {text("c"), ATTRIBUTE_DICTIONARY, .value = text("abc")},
    };
    CallSite site = site_for("plain");
    for (int i = 0; i < COUNT_OF(unsound); i++) {
        site.attributes = encode(bytes[0], 2, (CallAttribute[]){sound, unsound[i]});
        expect_refused(site, "malformed");
    }
    site.attributes = (Bytes){0};
    for (int i = 0; i < MAX_ATTRIBUTE_DEPTH; i++)
        site.attributes = encode(
            bytes[i % 2], 1, &(CallAttribute){text("a"), ATTRIBUTE_DICTIONARY, 0, site.attributes});
    expect_refused(site, "malformed");

    site = site_for("plain");
    site.api_version = API_TYPED + 1;
    expect_refused(site, "malformed");
    site = site_for("plain");
    site.signature.results[0].alias = 0;
    expect_refused(site, "result 0 cannot take over argument 0");
    site.signature.results[0].alias = 1;
    expect_refused(site, "malformed");
    site = site_for("plain");
    site.signature.arguments[0].minor_to_major = dims;
    expect_refused(site, "must name each of its dimensions once");
}

/* Whatever is accepted is also loaded, which walks all of it under the sanitizers. */
static void damaged_attributes_are_refused_or_harmless(void **state)
{
    (void)state;
    Bytes whole = some_attributes();
    uint8_t damaged[256];
    int refusals = 0;
    for (size_t bit = 0; bit < whole.size * 8; bit++) {
        memcpy(damaged, whole.at, whole.size);
        damaged[bit / 8] ^= 1 << bit % 8;
        CallSite site = site_for("plain");
        site.attributes = (Bytes){damaged, whole.size};
        Executable *executable = NULL;
        Error *error = try_create(site, &executable);
        refusals += error != NULL;
        if (!error)
            assert_null(run_on(site, succeed, (void *[2]){0}, (RunOptions){0}));
        error_free(error);
        executable_release(executable);
    }
    assert_in_range(refusals, whole.size * 4, whole.size * 8 - 1);
}

static char journal[64];
static int64_t letter_type;

static void note(char letter)
{
    journal[strlen(journal)] = letter;
}

static void destroy_letter(void *letter)
{
    note((char)(*(char *)letter - 'a' + 'A'));
    free(letter);
}

static FfiStateUse state_use(const FfiCallFrame *frame, FfiStage stage, const int64_t *type)
{
    return (FfiStateUse){FFI_HEAD(FfiStateUse, state), frame->context, stage, type, NULL};
}

/* Each stage but the last leaves its letter as its state, and checks those of the earlier ones. */
static FfiError *keep_states(FfiCallFrame *frame)
{
    static const char letters[] = "spie";
    note(letters[frame->stage]);
    assert_int_equal(frame->operands.count, frame->stage != FFI_INSTANTIATE);
    for (FfiStage stage = 0; stage < frame->stage; stage++) {
        FfiStateUse use = state_use(frame, stage, &letter_type);
        assert_null(frame->api->state_get(&use));
        assert_int_equal(*(char *)use.state, letters[stage]);
        expect_error(frame->api->state_set(&use), "can set its state, and once");
        use.type = &(int64_t){99};
        expect_error(frame->api->state_get(&use), "not 99");
    }
    if (frame->stage == FFI_EXECUTE)
        return NULL;
    FfiStateUse use = state_use(frame, frame->stage, &(int64_t){99});
    expect_error(frame->api->state_get(&use), "has set no state");
    expect_error(frame->api->state_set(&use), "no type is registered with the id 99");
    use.type = &letter_type;
    use.state = strndup(&letters[frame->stage], 1);
    return frame->api->state_set(&use);
}

static void stages_run_in_order_and_their_states_are_freed(void **state)
{
    (void)state;
    memset(journal, 0, sizeof journal);
    behaviour = keep_states;
    LoadedProgram *program = NULL;
    assert_null(try_load(site_for("staged"), &program));
    for (int i = 0; i < 2; i++) {
        note(' ');
        assert_null(program_call(program, (void *[2]){0}, &(RunOptions){0}));
    }
    note(' ');
    program_unload(program);
    assert_string_equal(journal, "ss piepieeeeeIPIP piepieeeeeIPIP SS");
}

static size_t failing_step;

static FfiError *fail_midway(FfiCallFrame *frame)
{
    return strlen(journal) == failing_step ? failure(frame, 11, "100%s wrong") : keep_states(frame);
}

static void an_error_in_any_stage_ends_the_work(void **state)
{
    (void)state;
    static const char *const journals[] = {"", "sS", "ssSS", "sspPSS", "sspiIPSS"};
    for (failing_step = 0; failing_step < COUNT_OF(journals); failing_step++) {
        memset(journal, 0, sizeof journal);
        Error *error = run("staged", fail_midway);
        assert_int_equal(sprat_error_code(error), SPRAT_ERROR_OUT_OF_RANGE);
        expect_error(error, "model.py:7: custom call staged: 100%s wrong");
        assert_string_equal(journal, journals[failing_step]);
    }
}

static int64_t last_run_id;
static int runs_seen;

static FfiError *use_services(FfiCallFrame *frame)
{
    const FfiApi *api = frame->api;
    FfiUserDataGet data = {.context = frame->context, .type = &(int64_t){5}};
    assert_null(api->user_data_get(&data));
    assert_ptr_equal(data.data, journal);
    data.type = &(int64_t){6};
    expect_error(api->user_data_get(&data), "no user data of the type with the id 6");

    FfiMemoryAllocate memory = {.context = frame->context, .size = 100, .alignment = 4096};
    assert_null(api->memory_allocate(&memory));
    assert_int_equal((uintptr_t)memset(memory.data, 0, 100) % 4096, 0);
    assert_null(api->memory_free(
        &(FfiMemoryFree){.context = memory.context, .size = 100, .data = memory.data}));
    memory.alignment = 3;
    expect_error(api->memory_allocate(&memory), "power of 2");

    FfiDeviceOrdinalGet device = {.context = frame->context};
    FfiRunIdGet id = {.context = frame->context};
    assert_null(api->device_ordinal_get(&device));
    assert_int_equal(device.ordinal, 2);
    assert_null(api->run_id_get(&id));
    runs_seen += id.id != last_run_id;
    last_run_id = id.id;
    expect_error(api->stream_get(&(FfiStreamGet){.context = frame->context}), "no stream");
    return NULL;
}

static FfiError *use_later_services(FfiCallFrame *frame)
{
    const FfiApi *api = frame->api;
    FfiExtensionFind find = {.context = frame->context, .type = 1, .extension = api};
    assert_null(api->extension_find(&find));
    assert_null(find.extension);

    FfiCustomOptionsGet custom = {.context = frame->context};
    assert_null(api->custom_options_get(&custom));
    assert_int_equal(custom.options->count, 0);

    FfiLogicalDeviceGet device = {.context = frame->context, .replica = 9, .partition = 9};
    assert_null(api->logical_device_get(&device));
    assert_true(device.replica == 0 && device.replica_count == 1);
    assert_true(device.partition == 0 && device.partition_count == 1);
    return NULL;
}

static FfiError *read_an_error(FfiCallFrame *frame)
{
    FfiErrorUse use = {FFI_HEAD(FfiErrorUse, message), failure(frame, ERROR_NOT_FOUND, "lost"),
                       NULL, -1};
    frame->api->error_details(&use);
    assert_string_equal(use.message, "lost");
    assert_int_equal(use.code, -1);
    use.head.struct_size = FFI_SIZE(FfiErrorUse, code);
    frame->api->error_details(&use);
    assert_int_equal(use.code, ERROR_NOT_FOUND);
    frame->api->error_destroy(&use);
    return NULL;
}

static FfiError *register_in_both_layouts(FfiCallFrame *frame)
{
    FfiHandlerRegister call = {FFI_HEAD(FfiHandlerRegister, early_traits),
                               {"early", 5},
                               {"cpu", 3},
                               .early_traits = 1,
                               .traits = 8};
    call.stages[FFI_EXECUTE] = (FfiHandler)plain.execute;
    assert_null(frame->api->handler_register(&call));
    assert_int_equal(ffi_find_handler("early", "cpu", SPRAT_TYPED)->traits, 1);

    call.head.struct_size = FFI_SIZE(FfiHandlerRegister, traits);
    call.name = (FfiString){"late", 4};
    call.record = succeed;
    assert_null(frame->api->handler_register(&call));
    assert_int_equal(ffi_find_handler("late", "cpu", SPRAT_TYPED)->traits, 8);
    return NULL;
}

static void handlers_of_each_version_get_their_own_layouts(void **state)
{
    (void)state;
    assert_null(run("plain", use_later_services));
    assert_null(run("plain", read_an_error));
    assert_null(run("plain", register_in_both_layouts));
}

static void a_handler_can_ask_about_its_run(void **state)
{
    (void)state;
    RunOptions options = {(UserData[]){{4, NULL}, {5, journal}}, 2, .device_ordinal = 2};
    for (int i = 0; i < 2; i++)
        assert_null(run_on(site_for("plain"), use_services, (void *[2]){0}, options));
    assert_int_equal(runs_seen, 2);
}

static FfiError *disturb_float_mode(FfiCallFrame *frame)
{
    bool flushes = get_float_mode() & FLUSH_DENORMALS;
    fesetround(FE_UPWARD);
    return flushes ? failure(frame, ERROR_INTERNAL, "the mode is the program's") : NULL;
}

static void a_handler_has_the_callers_float_mode_and_cannot_change_it(void **state)
{
    (void)state;
    unsigned mode = get_float_mode();
    assert_null(run("plain", disturb_float_mode));
    assert_int_equal(get_float_mode(), mode);
}

static void *finish_later(void *argument)
{
    FfiCallFrame *frame = argument;
    sched_yield();
    FfiFutureUse use = {.future = frame->future};
    if (++*(uint8_t *)frame->results.buffers[0]->data <= SITES * ROUNDS)
        return frame->api->future_set_available(&use);
    use.error = failure(frame, ERROR_DATA_LOSS, "too late");
    return frame->api->future_set_error(&use);
}

static FfiError *promise(FfiCallFrame *frame)
{
    FfiFutureUse use = {0};
    assert_null(frame->api->future_create(&use));
    frame->future = use.future;
    pthread_t thread = 0;
    assert_int_equal(pthread_create(&thread, NULL, finish_later, frame), 0);
    pthread_detach(thread);
    return NULL;
}

static void a_call_waits_for_its_future(void **state)
{
    (void)state;
    uint8_t count[SIZE] = {0};
    void *buffers[] = {NULL, count};
    assert_null(run_on(site_for("plain"), promise, buffers, (RunOptions){0}));
    assert_int_equal(count[0], SITES * ROUNDS);
    expect_error(run_on(site_for("plain"), promise, buffers, (RunOptions){0}), "plain: too late");
}

typedef struct {
    const FfiCallFrame *frame;
    int depth;
    sem_t *done;
} Task;

static atomic_int leaves, leaves_elsewhere;
static pthread_t test_thread;

/* Each task starts two more and blocks until they end, which would hang a pool with a queue. */
static void branch(void *data)
{
    const Task *task = data;
    if (task->depth == 0) {
        leaves++;
        leaves_elsewhere += !pthread_equal(pthread_self(), test_thread);
    } else {
        sem_t done;
        sem_init(&done, 0, 0);
        Task child = {task->frame, task->depth - 1, &done};
        FfiSchedule call = {.context = task->frame->context, .task = branch, .data = &child};
        for (int i = 0; i < 2; i++)
            task->frame->api->schedule(&call);
        for (int i = 0; i < 2; i++)
            sem_wait(&done);
        sem_destroy(&done);
    }
    if (task->done)
        sem_post(task->done);
}

static FfiError *spread(FfiCallFrame *frame)
{
    int64_t count = 0;
    frame->api->thread_count(&(FfiThreadCount){.context = frame->context, .count = &count});
    assert_int_equal(count, setting_threads());
    branch(&(Task){frame, 5, NULL});
    return NULL;
}

static void tasks_use_the_threads_allowed_and_never_deadlock(void **state)
{
    (void)state;
    test_thread = pthread_self();
    static const char *const counts[] = {"1", "2", "4"};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        assert_null(settings_set(SETTINGS_OF_THREAD, "threads", counts[i]));
        leaves = leaves_elsewhere = 0;
        assert_null(run("plain", spread));
        assert_int_equal(leaves, 32 * SITES * ROUNDS);
        assert_int_equal(leaves_elsewhere > 0, i > 0);
    }
}

static LoadedProgram *shared_program;

/* Counts down to 0 by running its own program, and reads its frame only afterwards. */
static FfiError *count_by_recursion(FfiCallFrame *frame)
{
    uint8_t less = *(uint8_t *)frame->operands.buffers[0]->data, count = 0;
    Error *error = NULL;
    if (less-- > 0)
        error = program_call(shared_program, (void *[]){&less, &count}, &(RunOptions){0});
    *(uint8_t *)frame->results.buffers[0]->data = count + 1;
    return error;
}

static void *register_and_recurse(void *wrong_answers)
{
    for (int i = 0; i < 200; i++) {
        char name[32];
        snprintf(name, sizeof name, "racing %d", i);
        Error *error = sprat_register_handler(name, "cpu", &plain);
        uint8_t depth = i % 3, count = 0;
        if (!error)
            error = program_call(shared_program, (void *[]){&depth, &count}, &(RunOptions){0});
        *(atomic_int *)wrong_answers += error || count != depth + 1;
    }
    return NULL;
}

static void threads_and_nested_runs_share_a_program(void **state)
{
    (void)state;
    behaviour = count_by_recursion;
    assert_null(try_load(site_for("plain"), &shared_program));
    atomic_int wrong_answers = 0;
    pthread_t threads[4];
    for (int i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, register_and_recurse, &wrong_answers),
                         0);
    for (int i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(wrong_answers, 0);
    program_unload(shared_program);
}

static FfiError *copy_nibbles_to_pairs(FfiCallFrame *frame)
{
    assert_memory_equal(frame->operands.buffers[0]->data, "\x21\xf3\x05", 3);
    memcpy(frame->results.buffers[0]->data, "\xe4\xfe", 2);
    return NULL;
}

static void narrow_elements_are_packed_for_the_handler(void **state)
{
    (void)state;
    CallSite site = site_for("plain");
    site.signature.arguments[0].element = ELEMENT_I4;
    site.signature.results[0].element = ELEMENT_U2;
    uint8_t in[SIZE] = {1, 2, 3, 0xff, 5}, out[SIZE];
    assert_null(run_on(site, copy_nibbles_to_pairs, (void *[]){in, out}, (RunOptions){0}));
    assert_memory_equal(out, "\0\1\2\3\2", SIZE);
    site.signature.results[0].element = ELEMENT_F6E2M3FN;
    expect_error(run_on(site, succeed, NULL, (RunOptions){0}), "the FFI has no type for f6e2m3fn");
}

static int register_handlers(void **state)
{
    (void)state;
    return sprat_register_handler("plain", "cpu", &plain) ||
           sprat_register_handler("staged", "Host", &staged) ||
           sprat_register_type("letter", &letter_type, destroy_letter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_has_one_handler_on_each_platform),
        cmocka_unit_test(unusable_handlers_are_refused),
        cmocka_unit_test(types_keep_their_names_and_ids),
        cmocka_unit_test(pjrt_shares_the_registry),
        cmocka_unit_test(every_stage_sees_the_attributes),
        cmocka_unit_test(unsound_call_sites_are_refused),
        cmocka_unit_test(damaged_attributes_are_refused_or_harmless),
        cmocka_unit_test(stages_run_in_order_and_their_states_are_freed),
        cmocka_unit_test(an_error_in_any_stage_ends_the_work),
        cmocka_unit_test(a_handler_can_ask_about_its_run),
        cmocka_unit_test(handlers_of_each_version_get_their_own_layouts),
        cmocka_unit_test(a_handler_has_the_callers_float_mode_and_cannot_change_it),
        cmocka_unit_test(a_call_waits_for_its_future),
        cmocka_unit_test(tasks_use_the_threads_allowed_and_never_deadlock),
        cmocka_unit_test(threads_and_nested_runs_share_a_program),
        cmocka_unit_test(narrow_elements_are_packed_for_the_handler),
    };
    return cmocka_run_group_tests(tests, register_handlers, NULL);
}
