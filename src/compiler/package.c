/* Packs what the pipeline made into an executable. */
#include "compiler/package.h"

#include <stdlib.h>
#include <string.h>

#include "format/call_site.h"

enum { MIN_CUT_SIZE = 1024 };

static int by_start(const void *a, const void *b)
{
    const SourceCut *first = a;
    const SourceCut *second = b;
    if (first->kept != second->kept)
        return first->kept < second->kept ? -1 : 1;
    return first->constants_offset < second->constants_offset ? -1 : 1;
}

/* The constants that were copied straight from the artifact, with `kept` their place in it. */
static SourceCut *find_cuts(Arena *arena, Bytes artifact, const PooledConstants *pooled,
                            size_t *count)
{
    SourceCut *cuts = NEW_ARRAY(arena, SourceCut, pooled->count);
    for (int i = 0; i < pooled->count; i++) {
        PooledConstant constant = pooled->at[i];
        uintptr_t start = (uintptr_t)constant.bytes.at - (uintptr_t)artifact.at;
        if (start < artifact.size && constant.bytes.size >= MIN_CUT_SIZE)
            cuts[(*count)++] = (SourceCut){start, constant.offset, constant.bytes.size};
    }
    qsort(cuts, *count, sizeof *cuts, by_start);
    return cuts;
}

static ProgramSource cut_source(Arena *arena, Bytes artifact, const PooledConstants *pooled)
{
    size_t found = 0;
    SourceCut *cuts = find_cuts(arena, artifact, pooled, &found);
    if (found == 0)
        return (ProgramSource){.rest = artifact};

    /* Only the pages that are written cost anything. */
    uint8_t *rest = arena_uninitialized(arena, artifact.size);
    size_t size = 0;
    size_t count = 0;
    size_t done = 0;
    for (size_t i = 0; i <= found; i++) {
        SourceCut cut = i < found ? cuts[i] : (SourceCut){.kept = artifact.size};
        if (cut.kept < done)
            continue; /* two functions have the same constant */
        memcpy(rest + size, artifact.at + done, cut.kept - done);
        size += cut.kept - done;
        done = cut.kept + cut.size;
        cut.kept = size;
        if (i < found)
            cuts[count++] = cut;
    }
    return (ProgramSource){{rest, size}, cuts, count};
}

static void print_one_line(Text *text, const char *name)
{
    int start = text->chars.count;
    text_printf(text, "%s", name);
    for (int i = start; i < text->chars.count; i++)
        if ((unsigned char)text->chars.at[i] < ' ')
            text->chars.at[i] = ' ';
}

static int compare_names(const void *first, const void *second)
{
    const CodeName *a = first, *b = second;
    return a->offset != b->offset ? a->offset - b->offset : a->order - b->order;
}

static const char *list_symbols(Arena *arena, const Products *products)
{
    CodeNames names = products->machine.names;
    qsort(names.at, names.count, sizeof *names.at, compare_names);
    Text text = {.arena = arena};
    for (int i = 0; i < names.count; i++) {
        int start = names.at[i].offset;
        int end =
            i + 1 < names.count ? names.at[i + 1].offset : (int)products->machine.literal_offset;
        if (end == start)
            continue;
        text_printf(&text, "%x %x ", start, end - start);
        print_one_line(&text, products->module->name);
        text_printf(&text, ": ");
        print_one_line(&text, names.at[i].name);
        text_printf(&text, "\n");
    }
    return text_string(&text);
}

static const CallSite *later_callback(const CallSite *latest, const CallSite *site)
{
    return call_site_callback(site) > (latest ? call_site_callback(latest) : -1) ? site : latest;
}

static const CallSite *last_callback(const CallSite *latest, const Block *block)
{
    for (int i = 0; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        if (op->code == OP_CUSTOM_CALL)
            latest = later_callback(latest, op->data);
        for (int r = 0; r < op->region_count; r++)
            latest = last_callback(latest, op->regions[r]);
    }
    return latest;
}

/* The highest index among the sites tells a loader how many callbacks to expect, which must not
 * depend on what the passes drop. So the program's last one keeps a site, which nothing calls. */
static CallSites list_call_sites(Arena *arena, const Products *products)
{
    CallSites sites = products->lowered.call_sites;
    const CallSite *live = NULL;
    for (int i = 0; i < sites.count; i++)
        live = later_callback(live, &sites.at[i]);
    const CallSite *last = live;
    for (int i = 0; i < products->as_read->functions.count; i++)
        last = last_callback(last, products->as_read->functions.at[i]->body);
    if (last != live)
        PUSH(arena, sites,
             (CallSite){last->target, last->origin, last->api_version,
                        .attributes = last->attributes});
    return sites;
}

Executable *package(Arena *arena, const Products *products, const CompileOptions *options)
{
    const Lowered *lowered = &products->lowered;
    CallSites sites = list_call_sites(arena, products);
    /* Code that makes no use of an extension runs without it. */
    const TargetId *target =
        k_uses_extension(lowered->kernels) ? options->target : target_base(options->target);
    ExecutableParts parts = {
        .name = products->module->name,
        .target = target->name,
        .features = target->features,
        .flushes_denormals = options->flush_denormals,
        .device_count = products->module->device_count,
        .signature = products->module->signature,
        .code = products->machine.code,
        .entry_offset = products->machine.entry_offset,
        .symbols = list_symbols(arena, products),
        .constants = lowered->constants,
        .scratch_size = (uint64_t)lowered->scratch_size,
        .worker_scratch_size = (uint64_t)lowered->worker_scratch_size,
        .stack_size = products->machine.stack_size,
        .import_count = lowered->kernels->imports.count,
        .imports = lowered->kernels->imports.at,
        .call_site_count = sites.count,
        .call_sites = sites.at,
        .kernel_source = products->kernel_source,
        .launch_count = products->split.launches.count,
        .launches = products->split.launches.at,
        .cost = products->cost,
        .source = cut_source(arena, products->artifact, &lowered->pooled),
    };
    Executable *executable = NULL;
    Error *error = executable_create(&parts, &executable);
    if (error)
        arena_fail(arena, error);
    return executable;
}
