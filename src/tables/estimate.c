/* Estimates the time of a collective from the rows that are most like it.
 *
 * A table seldom has the very point that is asked for. So an estimate finds the nearest row, and
 * makes a curve of time against size from all the rows that differ from it only in size. It reads
 * the curve at the size in question, and scales the answer if the group's size differs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "format/port.h"
#include "tables/rows.h"

typedef struct {
    const CollectiveTable *table;
    TableQuery query;
    GroupsOutline outline;
} Search;

static bool is_usable(const TableRow *row)
{
    return row->shown.seconds > 0 && row->outline.size > 0 && row->kind < COLLECTIVE_KIND_COUNT;
}

static bool is_candidate(const Search *s, const TableRow *row)
{
    return is_usable(row) && row->kind == s->query.kind &&
           (!s->query.device || strcasecmp(row->shown.device, s->query.device) == 0);
}

static void print_contents(Text *text, const CollectiveTable *table)
{
    enum { SHOWN = 8 };
    const char *devices[SHOWN];
    int largest[SHOWN][COLLECTIVE_KIND_COUNT] = {0}, count = 0;
    bool has_more = false;
    for (size_t i = 0; i < table->count; i++) {
        const TableRow *row = table->rows[i];
        int d = 0;
        while (d < count && strcmp(devices[d], row->shown.device) != 0)
            d++;
        has_more |= d == SHOWN;
        if (d == SHOWN || !is_usable(row))
            continue;
        count = MAX(count, d + 1);
        devices[d] = row->shown.device;
        largest[d][row->kind] = MAX(largest[d][row->kind], row->outline.size);
    }
    if (!count)
        text_printf(text,
                    table->count ? "none of its rows is a measured collective" : "it has no rows");
    for (int d = 0; d < count; d++) {
        text_printf(text, "%sfor \"%s\" it has", d ? "; " : "", devices[d]);
        for (int kind = 0, listed = 0; kind < COLLECTIVE_KIND_COUNT; kind++)
            if (largest[d][kind])
                text_printf(text, "%s %s (groups of up to %d)", listed++ ? "," : "",
                            collective_names[kind], largest[d][kind]);
    }
    text_printf(text, "%s", has_more ? "; and more devices" : "");
}

static _Noreturn void fail_showing(Arena *arena, const Search *s, ErrorCode code, const char *fault)
{
    Text text = {.arena = arena};
    text_printf(&text, "the table %s %s over %.80s", fault, collective_names[s->query.kind],
                s->query.groups);
    if (s->query.device)
        text_printf(&text, " on \"%.255s\"", s->query.device);
    text_printf(&text, ": ");
    print_contents(&text, s->table);
    arena_failf(arena, code, "%s", text_string(&text));
}

static double ratio(double a, double b)
{
    return a > b ? a / b : b / a;
}

/* How unlike the query a row is, with what matters most first. */
typedef struct {
    double terms[6];
} Distance;

static Distance distance_to(const Search *s, const TableRow *row)
{
    return (Distance){{
        ratio(row->outline.size, s->outline.size),
        ratio(row->outline.count, s->outline.count),
        row->outline.pattern != s->outline.pattern,
        strcmp(row->shown.replica_groups, s->query.groups) != 0,
        row->element != s->query.element,
        ratio(element_info[row->element].bits, element_info[s->query.element].bits),
    }};
}

static bool is_nearer(Distance a, Distance b)
{
    for (int i = 0; i < COUNT_OF(a.terms); i++)
        if (a.terms[i] != b.terms[i])
            return a.terms[i] < b.terms[i];
    return false;
}

/* Returns the row that is most like the query. A group of one device sends nothing, so it is never
 * compared with a larger group. */
static const TableRow *nearest_row(Arena *arena, const Search *s)
{
    const TableRow *nearest = NULL;
    Distance least = {0};
    for (size_t i = 0; i < s->table->count; i++) {
        const TableRow *row = s->table->rows[i];
        if (!is_candidate(s, row) || (row->outline.size == 1) != (s->outline.size == 1))
            continue;
        if (nearest && strcmp(row->shown.device, nearest->shown.device) != 0)
            fail_showing(arena, s, ERROR_INVALID_ARGUMENT,
                         "has several devices, so one must be named to estimate");
        Distance distance = distance_to(s, row);
        if (!nearest || is_nearer(distance, least)) {
            nearest = row;
            least = distance;
        }
    }
    return nearest;
}

typedef struct {
    double bytes, seconds;
} Sample;

typedef VEC(Sample) Curve;

static int compare_samples(const void *left, const void *right)
{
    const Sample *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? -1 : 1;
    return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

/* The rows that differ from `like` in size alone, with the median time at each size. */
static Curve curve_through(Arena *arena, const Search *s, const TableRow *like)
{
    Curve curve = {0};
    PUSH(arena, curve, (Sample){(double)like->shown.size_bytes, like->shown.seconds});
    for (size_t i = 0; i < s->table->count; i++) {
        const TableRow *row = s->table->rows[i];
        if (row != like && is_candidate(s, row) && row->element == like->element &&
            strcmp(row->shown.replica_groups, like->shown.replica_groups) == 0)
            PUSH(arena, curve, (Sample){(double)row->shown.size_bytes, row->shown.seconds});
    }
    qsort(curve.at, curve.count, sizeof *curve.at, compare_samples);
    int kept = 0;
    for (int first = 0, end = 0; first < curve.count; first = end) {
        while (end < curve.count && curve.at[end].bytes == curve.at[first].bytes)
            end++;
        double low = curve.at[(first + end - 1) / 2].seconds;
        double high = curve.at[(first + end) / 2].seconds;
        curve.at[kept++] = (Sample){curve.at[first].bytes, (low + high) / 2};
    }
    curve.count = kept;
    return curve;
}

/* Returns the seconds for each further byte beyond the end of the curve at `edge`. The slope is
 * taken to a sample far enough inward that noise does not matter. It is at most the seconds per
 * byte at that end, since latency cannot be negative. */
static double slope_beyond(Curve curve, int edge, int inward)
{
    Sample end = curve.at[edge];
    int inner = edge;
    while (inner + inward >= 0 && inner + inward < curve.count &&
           ratio(curve.at[inner].bytes, end.bytes) < 2)
        inner += inward;
    double average = end.seconds / end.bytes;
    if (inner == edge)
        return inward < 0 ? average : 0;
    double slope = (end.seconds - curve.at[inner].seconds) / (end.bytes - curve.at[inner].bytes);
    /* Even if latency is all that was measured, more bytes must in the end take longer. */
    return fmin(fmax(slope, inward < 0 ? average / 8 : 0), average);
}

/* Between two samples, time is a latency plus bytes over a bandwidth. */
static double curve_at(Curve curve, double bytes)
{
    int next = 0;
    while (next < curve.count && curve.at[next].bytes <= bytes)
        next++;
    Sample from = curve.at[MAX(next - 1, 0)];
    double slope = next == 0             ? slope_beyond(curve, 0, 1)
                   : next == curve.count ? slope_beyond(curve, next - 1, -1)
                                         : (curve.at[next].seconds - from.seconds) /
                                               (curve.at[next].bytes - from.bytes);
    return fmax(from.seconds + slope * (bytes - from.bytes), 0);
}

static double estimate(Arena *arena, const Search *s)
{
    const TableRow *like = nearest_row(arena, s);
    int size = s->outline.size;
    if (!like && size == 1)
        return 0;
    if (!like)
        fail_showing(arena, s, ERROR_NOT_FOUND, "has nothing like");
    Curve curve = curve_through(arena, s, like);
    double seconds = curve_at(curve, (double)s->query.size_bytes);
    if (size == like->outline.size || like->kind == COLLECTIVE_PERMUTE)
        return seconds;
    /* Latency grows with the depth of a tree over the group, and the rest with its traffic. */
    double latency = fmin(curve_at(curve, 0), seconds);
    return latency * log2(size) / log2(like->outline.size) +
           (seconds - latency) * bus_factor(like->kind, size) /
               bus_factor(like->kind, like->outline.size);
}

static void set_groups(Arena *arena, Search *s, const ReplicaGroups *groups)
{
    s->query.groups = replica_groups_text(arena, groups);
    s->outline = groups_outline(s->query.kind, groups);
}

typedef struct {
    Search search;
    const ExecutableParts *parts;
    double seconds;
} Estimation;

static void estimate_one(Arena *arena, void *context)
{
    Estimation *job = context;
    const TableQuery *query = &job->search.query;
    if (query->size_bytes < 0)
        arena_failf(arena, ERROR_INVALID_ARGUMENT, "the size may not be negative");
    ReplicaGroups groups = query->kind == COLLECTIVE_PERMUTE
                               ? permute_pairs_parse(arena, query->groups)
                               : replica_groups_parse(arena, query->groups);
    set_groups(arena, &job->search, &groups);
    job->seconds = estimate(arena, &job->search);
}

Error *table_estimate(const CollectiveTable *table, const TableQuery *query, double *seconds)
{
    Estimation job = {.search = {.table = table, .query = *query}};
    Error *error = table_run(estimate_one, &job);
    if (!error)
        *seconds = job.seconds;
    return error;
}

static bool has_candidate(const Search *s)
{
    for (size_t i = 0; i < s->table->count; i++)
        if (is_candidate(s, s->table->rows[i]))
            return true;
    return false;
}

/* Chooses the device key to estimate from: the target's, measured in one process or else over MPI.
 * NULL stands for the only key that the table has. */
static const char *device_for(Arena *arena, const CollectiveTable *table, const char *target)
{
    Text over_mpi = {.arena = arena};
    text_printf(&over_mpi, "%s" MPI_KEY_SUFFIX, target);
    const char *found = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const char *device = table->rows[i]->shown.device;
        if (is_usable(table->rows[i]) && strcmp(device, target) == 0)
            return device;
        if (is_usable(table->rows[i]) && strcmp(device, text_string(&over_mpi)) == 0)
            found = device;
    }
    return found;
}

static int64_t port_bytes(const Port *port)
{
    return packed_bytes(port->element, (int64_t)port_size(port) / element_bytes(port->element));
}

static double estimate_site(Arena *arena, Search s, const Collective *c, const Signature *ports)
{
    s.query.kind = c->kind;
    s.query.element = ports->results[0].element;
    s.query.size_bytes = MAX(port_bytes(&ports->arguments[0]), port_bytes(&ports->results[0]));
    ReplicaGroups groups =
        c->kind == COLLECTIVE_PERMUTE
            ? permute_pairs_from_list(arena, c->group_count * c->group_size / 2, c->devices)
            : replica_groups_from_list(arena, c->group_count, c->group_size, c->devices);
    set_groups(arena, &s, &groups);
    /* XLA's tables have no broadcasts. An all-gather brings each device as many bytes. */
    if (c->kind == COLLECTIVE_BROADCAST && !has_candidate(&s))
        s.query.kind = COLLECTIVE_ALL_GATHER;
    return estimate(arena, &s);
}

static void estimate_sites(Arena *arena, void *context)
{
    Estimation *job = context;
    job->search.query.device = device_for(arena, job->search.table, job->parts->target);
    for (int i = 0; i < job->parts->call_site_count; i++) {
        const CallSite *site = &job->parts->call_sites[i];
        Collective collective;
        if (collective_of_site(site, &collective) && collective.group_count &&
            site->signature.argument_count == 1 && site->signature.result_count == 1)
            job->seconds +=
                site->calls * estimate_site(arena, job->search, &collective, &site->signature);
    }
}

Error *collective_table_predict(const CollectiveTable *table, const ExecutableParts *parts,
                                double *seconds)
{
    Estimation job = {.search = {.table = table}, .parts = parts};
    Error *error = table_run(estimate_sites, &job);
    if (!error)
        *seconds = job.seconds;
    return error;
}
