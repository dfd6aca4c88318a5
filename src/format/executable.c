/* The executable file, which docs/format.md lays out. The decoded parts point straight into the
 * bytes, so loading copies only the code. */
#include "format/executable.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "format/call_site.h"
#include "format/convention.h"
#include "format/port.h"
#include "format/sharding.h"

enum { WORD = 8 };
enum { SMALLEST_PORT = 5 * WORD, SMALLEST_STRING = 2 * WORD, SMALLEST_CALL_SITE = 10 * WORD };

static const char magic[WORD] = {'S', 'P', 'R', 'A', 'T', 'E', 'X', 'E'};

typedef struct {
    char magic[WORD];
    uint64_t version, size, checksum;
} FileHeader;

struct SpratExecutable {
    atomic_int references;
    ExecutableParts parts;
    Port *ports; /* of the signature, then of each call site */
    const char **names, **imports;
    Sharding *shardings;
    CallSite *call_sites;
    size_t size;
    _Alignas(BLOCK_ALIGNMENT) uint8_t bytes[];
};

/* Each step is one-to-one in both inputs, so damage within one word always shows. */
static uint64_t checksum_step(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0xd6e8feb86659fd93U;
    return sum ^ sum >> 29;
}

static uint64_t checksum(const Executable *executable)
{
    enum { LANES = 4 }; /* independent chains, to keep the multiplier busy */
    uint64_t lanes[LANES] = {1, 2, 3, 4};
    for (size_t at = sizeof(FileHeader); at < executable->size; at += sizeof lanes) {
        uint64_t words[LANES];
        memcpy(words, executable->bytes + at, sizeof words);
        for (int i = 0; i < LANES; i++)
            lanes[i] = checksum_step(lanes[i], words[i]);
    }
    uint64_t sum = executable->size;
    for (int i = 0; i < LANES; i++)
        sum = checksum_step(sum, lanes[i]);
    return sum;
}

/* The bytes are followed by zeros up to a multiple of BLOCK_ALIGNMENT, which `checksum` reads. */
static Executable *allocate(size_t size)
{
    size_t padded = (size_t)round_up((int64_t)size, BLOCK_ALIGNMENT);
    Executable *executable = aligned_alloc(BLOCK_ALIGNMENT, sizeof *executable + padded);
    if (!executable)
        return NULL;
    *executable = (Executable){.references = 1, .size = size};
    memset(executable->bytes + size, 0, padded - size);
    return executable;
}

/* Writes the file. If `bytes` is NULL, it only counts their size. */
typedef struct {
    uint8_t *bytes;
    size_t size;
} Writer;

static void put_padded(Writer *writer, const void *data, size_t size, int alignment)
{
    size_t end = (size_t)round_up((int64_t)(writer->size + size), alignment);
    if (writer->bytes) {
        if (size)
            memcpy(writer->bytes + writer->size, data, size);
        memset(writer->bytes + writer->size + size, 0, end - writer->size - size);
    }
    writer->size = end;
}

static void put_word(Writer *writer, uint64_t word)
{
    put_padded(writer, &word, WORD, WORD);
}

static void put_bytes(Writer *writer, Bytes bytes, int alignment)
{
    put_padded(writer, &(uint64_t){bytes.size}, WORD, alignment);
    put_padded(writer, bytes.at, bytes.size, WORD);
}

static void put_string(Writer *writer, const char *string)
{
    put_bytes(writer, (Bytes){(const uint8_t *)string, strlen(string) + 1}, WORD);
}

static void put_port(Writer *writer, const Port *port, bool donated, int alias)
{
    put_word(writer, port->element);
    put_word(writer, (uint64_t)port->rank);
    put_word(writer, port->memory);
    put_word(writer, donated);
    put_word(writer, (uint64_t)(alias - NO_ALIAS));
    put_padded(writer, port->dims, (size_t)port->rank * WORD, WORD);
    put_padded(writer, port->minor_to_major, (size_t)port->rank * WORD, WORD);
}

static void put_ports(Writer *writer, const Signature *signature)
{
    for (int i = 0; i < signature->argument_count; i++)
        put_port(writer, &signature->arguments[i], signature->arguments[i].donated, NO_ALIAS);
    for (int i = 0; i < signature->result_count; i++)
        put_port(writer, &signature->results[i], false, signature->results[i].alias);
}

static void put_call_site(Writer *writer, const CallSite *site)
{
    put_string(writer, site->target);
    put_string(writer, site->origin);
    put_word(writer, (uint64_t)site->api_version);
    put_word(writer, site->returns_tuple);
    put_padded(writer, &site->calls, sizeof site->calls, WORD);
    put_bytes(writer, site->attributes, WORD);
    put_word(writer, (uint64_t)site->signature.argument_count);
    put_word(writer, (uint64_t)site->signature.result_count);
    put_ports(writer, &site->signature);
}

static void put_port_notes(Writer *writer, const Signature *signature, int device_count)
{
    for (int i = 0; i < signature_port_count(signature); i++) {
        put_string(writer, signature->names && signature->names[i] ? signature->names[i] : "");
        if (device_count <= 1)
            continue;
        const Sharding *sharding = &signature->shardings[i];
        put_padded(writer, sharding->tiles, (size_t)signature_port(signature, i)->rank * WORD,
                   WORD);
        put_word(writer, (uint64_t)sharding->partial_sums);
        put_padded(writer, sharding->devices, (size_t)device_count * WORD, WORD);
    }
}

static void put_parts(Writer *writer, const ExecutableParts *parts)
{
    const Signature *signature = &parts->signature;
    put_word(writer, (uint64_t)signature->argument_count);
    put_word(writer, (uint64_t)signature->result_count);
    put_word(writer, (uint64_t)parts->import_count);
    put_word(writer, (uint64_t)parts->call_site_count);
    uint64_t ports = (uint64_t)signature_port_count(signature);
    for (int i = 0; i < parts->call_site_count; i++)
        ports += (uint64_t)signature_port_count(&parts->call_sites[i].signature);
    put_word(writer, ports);
    put_string(writer, parts->name);
    put_string(writer, parts->target);
    put_string(writer, parts->symbols ? parts->symbols : "");
    put_word(writer, parts->features);
    put_word(writer, parts->flushes_denormals);
    put_word(writer, (uint64_t)MAX(parts->device_count, 1));
    put_word(writer, parts->entry_offset);
    put_word(writer, parts->scratch_size);
    put_word(writer, parts->worker_scratch_size);
    put_word(writer, parts->stack_size);
    put_padded(writer, &parts->cost, sizeof parts->cost, WORD);
    put_ports(writer, signature);
    put_port_notes(writer, signature, parts->device_count);
    for (int i = 0; i < parts->import_count; i++)
        put_string(writer, parts->imports[i]);
    for (int i = 0; i < parts->call_site_count; i++)
        put_call_site(writer, &parts->call_sites[i]);
    put_string(writer, parts->kernel_source ? parts->kernel_source : "");
    size_t launches_size = (size_t)parts->launch_count * sizeof(KernelLaunch);
    put_bytes(writer, (Bytes){(const uint8_t *)parts->launches, launches_size}, WORD);
    size_t cuts_size = parts->source.cut_count * sizeof(SourceCut);
    put_bytes(writer, (Bytes){(const uint8_t *)parts->source.cuts, cuts_size}, WORD);
    put_bytes(writer, parts->source.rest, WORD);
    put_bytes(writer, parts->code, WORD);
    put_bytes(writer, parts->constants, BLOCK_ALIGNMENT);
}

/* A read that fails sets `malformed` and gives a harmless value. */
typedef struct {
    const uint8_t *bytes;
    size_t at, size;
    bool malformed;
    Port *next_port;
    int ports_left;
} Reader;

static const void *take_padded(Reader *reader, uint64_t size, int alignment)
{
    size_t start = reader->at;
    if (size > reader->size - start) {
        reader->malformed = true;
        return NULL;
    }
    reader->at = MIN((size_t)round_up((int64_t)(start + size), alignment), reader->size);
    return reader->bytes + start;
}

static uint64_t take_word(Reader *reader, uint64_t largest)
{
    const uint64_t *word = take_padded(reader, WORD, WORD);
    if (word && *word <= largest)
        return *word;
    reader->malformed = true;
    return 0;
}

static int take_count(Reader *reader, size_t smallest_item)
{
    return (int)take_word(reader, MIN(reader->size / smallest_item, INT_MAX / 2));
}

static Bytes take_bytes(Reader *reader, int alignment)
{
    uint64_t size = take_word(reader, reader->size);
    take_padded(reader, 0, alignment);
    const uint8_t *at = take_padded(reader, size, WORD);
    return (Bytes){at, at ? size : 0};
}

static const char *take_string(Reader *reader)
{
    Bytes bytes = take_bytes(reader, WORD);
    if (bytes.size && !bytes.at[bytes.size - 1])
        return (const char *)bytes.at;
    reader->malformed = true;
    return "";
}

static Port take_port(Reader *reader, int argument_count)
{
    Port port;
    port.element = (ElementType)take_word(reader, ELEMENT_COUNT - 1);
    port.rank = (int)take_word(reader, MAX_RANK);
    port.memory = (MemoryKind)take_word(reader, MEMORY_UNPINNED_HOST);
    port.donated = take_word(reader, 1);
    port.alias = (int)take_word(reader, (uint64_t)argument_count) + NO_ALIAS;
    port.dims = take_padded(reader, (size_t)port.rank * WORD, WORD);
    port.minor_to_major = take_padded(reader, (size_t)port.rank * WORD, WORD);
    return port;
}

static Signature take_ports(Reader *reader, int arguments, int results)
{
    if (arguments + results > reader->ports_left) {
        reader->malformed = true;
        return (Signature){0};
    }
    Port *ports = reader->next_port;
    reader->next_port += arguments + results;
    reader->ports_left -= arguments + results;
    for (int i = 0; i < arguments + results; i++)
        ports[i] = take_port(reader, i < arguments ? 0 : arguments);
    return (Signature){arguments, results, ports, .results = ports + arguments};
}

static void take_port_notes(Reader *reader, Executable *executable)
{
    Signature *signature = &executable->parts.signature;
    int devices = executable->parts.device_count;
    signature->names = executable->names;
    signature->shardings = devices > 1 ? executable->shardings : NULL;
    for (int i = 0; i < signature_port_count(signature); i++) {
        signature->names[i] = take_string(reader);
        if (!signature->shardings)
            continue;
        Sharding *sharding = &signature->shardings[i];
        sharding->tiles =
            take_padded(reader, (size_t)signature_port(signature, i)->rank * WORD, WORD);
        sharding->partial_sums = (int64_t)take_word(reader, MAX_DEVICES);
        sharding->devices = take_padded(reader, (size_t)devices * WORD, WORD);
    }
}

static double take_double(Reader *reader)
{
    const double *number = take_padded(reader, sizeof *number, WORD);
    return number ? *number : 0;
}

static CallSite take_call_site(Reader *reader)
{
    CallSite site;
    site.target = take_string(reader);
    site.origin = take_string(reader);
    site.api_version = (int)take_word(reader, API_TYPED);
    site.returns_tuple = take_word(reader, 1);
    site.calls = take_double(reader);
    site.attributes = take_bytes(reader, WORD);
    if (!call_attributes_are_sound(site.attributes))
        reader->malformed = true;
    int arguments = take_count(reader, SMALLEST_PORT);
    site.signature = take_ports(reader, arguments, take_count(reader, SMALLEST_PORT));
    return site;
}

static Cost take_cost(Reader *reader)
{
    const Cost *cost = take_padded(reader, sizeof *cost, WORD);
    return cost ? *cost : (Cost){0};
}

static void take_kernels(Reader *reader, ExecutableParts *parts)
{
    parts->kernel_source = take_string(reader);
    Bytes launches = take_bytes(reader, WORD);
    parts->launches = (const KernelLaunch *)launches.at;
    parts->launch_count = (int)MIN(launches.size / sizeof(KernelLaunch), INT_MAX);
    for (int i = 0; i < parts->launch_count; i++) {
        KernelLaunch launch = parts->launches[i];
        if (launch.kernel < 0 || launch.kernel >= parts->launch_count || launch.groups < 1 ||
            launch.group_size < 1 || launch.word_count < 0)
            reader->malformed = true;
    }
}

static ProgramSource take_source(Reader *reader)
{
    Bytes cuts = take_bytes(reader, WORD);
    return (ProgramSource){take_bytes(reader, WORD), (const SourceCut *)cuts.at,
                           cuts.size / sizeof(SourceCut)};
}

/* Each alias is to a donated argument of the same size, which no other result takes. */
static Error *check_aliases(const Signature *signature)
{
    bool *taken = calloc((size_t)signature->argument_count + 1, sizeof *taken);
    if (!taken)
        return error_out_of_memory();
    Error *error = NULL;
    for (int i = 0; i < signature->result_count && !error; i++) {
        const Port *result = &signature->results[i];
        if (result->alias == NO_ALIAS)
            continue;
        const Port *argument = &signature->arguments[result->alias];
        if (!argument->donated || taken[result->alias] || port_size(argument) != port_size(result))
            error = errorf(ERROR_INVALID_ARGUMENT, "result %d cannot take over argument %d", i,
                           result->alias);
        taken[result->alias] = true;
    }
    free(taken);
    return error;
}

static Error *check_ports(const Executable *executable, int count)
{
    const ExecutableParts *parts = &executable->parts;
    Error *error = NULL;
    for (int i = 0; i < count && !error; i++)
        error = port_check(&executable->ports[i]);
    const Signature *signature = &parts->signature;
    for (int i = 0; signature->shardings && i < signature_port_count(signature) && !error; i++)
        error = sharding_check(&signature->shardings[i], signature_port(signature, i),
                               parts->device_count);
    for (int i = 0; i < parts->call_site_count && !error; i++)
        error = check_aliases(&parts->call_sites[i].signature);
    return error ? error : check_aliases(signature);
}

static Error *take_parts(Executable *executable)
{
    Reader reader = {executable->bytes, .at = sizeof(FileHeader), .size = executable->size};
    ExecutableParts *parts = &executable->parts;
    int arguments = take_count(&reader, SMALLEST_PORT);
    int results = take_count(&reader, SMALLEST_PORT);
    parts->import_count = take_count(&reader, SMALLEST_STRING);
    int sites = parts->call_site_count = take_count(&reader, SMALLEST_CALL_SITE);
    int ports = reader.ports_left = take_count(&reader, SMALLEST_PORT);
    reader.next_port = executable->ports = calloc((size_t)ports + 1, sizeof(Port));
    parts->call_sites = executable->call_sites = calloc((size_t)sites + 1, sizeof(CallSite));
    parts->imports = executable->imports = calloc((size_t)parts->import_count + 1, sizeof(char *));
    executable->names = calloc((size_t)arguments + results + 1, sizeof(char *));
    executable->shardings = calloc((size_t)arguments + results + 1, sizeof(Sharding));
    if (!executable->ports || !parts->call_sites || !parts->imports || !executable->names ||
        !executable->shardings)
        return error_out_of_memory();

    parts->name = take_string(&reader);
    parts->target = take_string(&reader);
    parts->symbols = take_string(&reader);
    parts->features = (uint32_t)take_word(&reader, UINT32_MAX);
    parts->flushes_denormals = take_word(&reader, 1);
    parts->device_count = (int)take_word(&reader, MAX_DEVICES);
    parts->entry_offset = take_word(&reader, UINT64_MAX);
    parts->scratch_size = take_word(&reader, UINT64_MAX);
    parts->worker_scratch_size = take_word(&reader, UINT64_MAX);
    parts->stack_size = take_word(&reader, UINT64_MAX);
    parts->cost = take_cost(&reader);
    parts->signature = take_ports(&reader, arguments, results);
    take_port_notes(&reader, executable);
    for (int i = 0; i < parts->import_count; i++)
        executable->imports[i] = take_string(&reader);
    for (int i = 0; i < sites; i++)
        executable->call_sites[i] = take_call_site(&reader);
    take_kernels(&reader, parts);
    parts->source = take_source(&reader);
    parts->code = take_bytes(&reader, WORD);
    parts->constants = take_bytes(&reader, BLOCK_ALIGNMENT);
    if (reader.malformed || reader.at != reader.size || reader.ports_left || !parts->device_count ||
        parts->entry_offset >= parts->code.size ||
        !source_is_sound(&parts->source, parts->constants))
        return errorf(ERROR_DATA_LOSS, "the executable is malformed");
    return check_ports(executable, ports);
}

static Error *finish(Executable *executable, Executable **out)
{
    Error *error = take_parts(executable);
    if (error)
        executable_release(executable);
    else
        *out = executable;
    return error;
}

Error *executable_create(const ExecutableParts *parts, Executable **out)
{
    Writer measure = {.size = sizeof(FileHeader)};
    put_parts(&measure, parts);
    Executable *executable = allocate(measure.size);
    if (!executable)
        return error_out_of_memory();
    put_parts(&(Writer){executable->bytes, sizeof(FileHeader)}, parts);

    FileHeader header = {.version = FORMAT_VERSION, measure.size, checksum(executable)};
    memcpy(header.magic, magic, sizeof magic);
    memcpy(executable->bytes, &header, sizeof header);
    return finish(executable, out);
}

Error *executable_decode(Bytes bytes, Executable **out)
{
    FileHeader header;
    if (bytes.size < sizeof header || memcmp(bytes.at, magic, sizeof magic) != 0)
        return errorf(ERROR_INVALID_ARGUMENT, "these bytes are not a Sprat executable");
    memcpy(&header, bytes.at, sizeof header);
    if (header.version != FORMAT_VERSION)
        return errorf(ERROR_FAILED_PRECONDITION,
                      "the executable has format version %" PRIu64 ", but this Sprat reads %d",
                      header.version, FORMAT_VERSION);
    if (header.size != bytes.size)
        return errorf(ERROR_DATA_LOSS,
                      "the executable is damaged: it has %zu bytes, but should have %" PRIu64,
                      bytes.size, header.size);

    Executable *executable = allocate(bytes.size);
    if (!executable)
        return error_out_of_memory();
    memcpy(executable->bytes, bytes.at, bytes.size);
    if (header.checksum != checksum(executable)) {
        executable_release(executable);
        return errorf(ERROR_DATA_LOSS, "the executable is damaged: its checksum is wrong");
    }
    return finish(executable, out);
}

const ExecutableParts *executable_parts(const Executable *executable)
{
    return &executable->parts;
}

Bytes executable_bytes(const Executable *executable)
{
    return (Bytes){executable->bytes, executable->size};
}

uint64_t executable_checksum(const Executable *executable)
{
    return ((const FileHeader *)executable->bytes)->checksum;
}

Executable *executable_retain(Executable *executable)
{
    atomic_fetch_add(&executable->references, 1);
    return executable;
}

void executable_release(Executable *executable)
{
    if (!executable || atomic_fetch_sub(&executable->references, 1) > 1)
        return;
    free(executable->ports);
    free(executable->names);
    free(executable->shardings);
    free(executable->imports);
    free(executable->call_sites);
    free(executable);
}
