/* Fuzzes the executable file, from its header to a loaded program. The code is never run. */
#include "base/numbers.h"
#include "fuzz.h"
#include "pjrt/sharding.h"
#include "runtime/program.h"
#include "sprat.h"
#include "tables/collective_table.h"

enum { SIZE_WORD = 2, CHECKSUM_WORD, HEADER_WORDS, LANES = 4 };

static uint64_t checksum_step(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0xd6e8feb86659fd93U;
    return sum ^ sum >> 29;
}

/* A copy with the size and the checksum that it should have, or no mutation would get past them. */
static uint64_t *with_mended_header(const uint8_t *data, size_t size)
{
    uint64_t *words = calloc(size / sizeof *words + HEADER_WORDS + LANES, sizeof *words);
    memcpy(words, data, size);
    uint64_t lanes[LANES] = {1, 2, 3, 4};
    for (size_t at = HEADER_WORDS; at * sizeof *words < size; at += LANES)
        for (int i = 0; i < LANES; i++)
            lanes[i] = checksum_step(lanes[i], words[at + i]);
    words[SIZE_WORD] = words[CHECKSUM_WORD] = size;
    for (int i = 0; i < LANES; i++)
        words[CHECKSUM_WORD] = checksum_step(words[CHECKSUM_WORD], lanes[i]);
    return words;
}

/* Padding need not survive, so it is the second copy that must equal the first. */
static void check_round_trip(const Executable *executable)
{
    Executable *first = NULL, *second = NULL;
    require(executable_create(executable_parts(executable), &first));
    require(executable_create(executable_parts(first), &second));
    CHECK(bytes_equal(executable_bytes(first), executable_bytes(second)));
    executable_release(first);
    executable_release(second);
}

static void write_shardings(const ExecutableParts *parts)
{
    const Signature *signature = &parts->signature;
    for (int i = 0; signature->shardings && i < signature_port_count(signature); i++) {
        const Sharding *sharding = &signature->shardings[i];
        int rank = signature_port(signature, i)->rank;
        size_t size = put_op_sharding(sharding, rank, parts->device_count, NULL);
        uint8_t *message = malloc(size);
        CHECK(put_op_sharding(sharding, rank, parts->device_count, message) == size);
        free(message);
    }
}

static void predict(const ExecutableParts *parts)
{
    static CollectiveTable *table;
    if (!table)
        require(collective_table_read("tests/c/data/table.pb", &table));
    double seconds = 0;
    accepted(collective_table_predict(table, parts, &seconds));
}

/* A device's driver would build the kernels, and that is code too. */
static void load(Executable *executable)
{
    const TargetId *target = NULL;
    LoadedProgram *program = NULL;
    if (accepted(target_find(executable_parts(executable)->target, &target)) &&
        !target_is_gpu(target) && accepted(program_load(executable, &program)))
        program_unload(program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t *words = with_mended_header(data, size);
    Executable *executable = NULL;
    Error *error = executable_decode((Bytes){(const uint8_t *)words, size}, &executable);
    free(words);
    CHECK(!error || !strstr(error->message, "checksum"));
    if (!accepted(error))
        return 0;

    check_round_trip(executable);
    char *text = NULL;
    accepted(sprat_executable_text(executable, &text)); /* which describes it, too */
    free(text);
    write_shardings(executable_parts(executable));
    predict(executable_parts(executable));
    load(executable);
    executable_release(executable);
    return 0;
}
