/* Writes a timeline in the format of XLA's profiler, which is the protobuf message XSpace.
 *
 * All events go in one plane. It has the name of jaxlib's plane for the host, so jaxlib merges the
 * two and every viewer shows them. Each thread has a line in the plane. So has each device of a
 * program with several, since devices that take turns on one thread would overlap. */
#include "pjrt/xspace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/proto_writer.h"

enum { SPACE_PLANES = 1 };
enum { PLANE_NAME = 2, PLANE_LINES = 3, PLANE_EVENT_METADATA = 4 };
enum { LINE_ID = 1, LINE_NAME = 2, LINE_TIMESTAMP_NS = 3, LINE_EVENTS = 4 };
enum { EVENT_METADATA_ID = 1, EVENT_OFFSET_PS = 2, EVENT_DURATION_PS = 3 };
enum { METADATA_ID = 1, METADATA_NAME = 2 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };

/* jaxlib numbers its lines by a hash, or by Linux's thread ids, which are all less than this. */
enum { FIRST_FREE_LINE = 1 << 22 };

enum { PICOSECONDS_PER_NANOSECOND = 1000 };

typedef struct {
    const Timeline *timeline;
    uint8_t *message;
    size_t size;
} XspaceExport;

static int compare_lines(const void *left, const void *right)
{
    const TimelineEvent *a = left, *b = right;
    return a->thread != b->thread ? a->thread - b->thread : a->device - b->device;
}

static void write_string(Text *to, int field, const char *string)
{
    proto_write_bytes(to, field, (Bytes){(const uint8_t *)string, strlen(string)});
}

/* Ids count from 1. */
static void write_name(Text *to, int index, const char *name)
{
    int entry = proto_begin(to, PLANE_EVENT_METADATA);
    proto_write_integer(to, ENTRY_KEY, index + 1);
    int metadata = proto_begin(to, ENTRY_VALUE);
    proto_write_integer(to, METADATA_ID, index + 1);
    write_string(to, METADATA_NAME, name);
    proto_end(to, metadata);
    proto_end(to, entry);
}

static void write_line(Text *to, const Timeline *timeline, int64_t id, const char *name,
                       const TimelineEvent *events, int count)
{
    int line = proto_begin(to, PLANE_LINES);
    proto_write_integer(to, LINE_ID, id);
    write_string(to, LINE_NAME, name);
    proto_write_integer(to, LINE_TIMESTAMP_NS, timeline->wall_start);
    for (const TimelineEvent *event = events; event < events + count; event++) {
        int begun = proto_begin(to, LINE_EVENTS);
        proto_write_integer(to, EVENT_METADATA_ID, event->name + 1);
        proto_write_integer(to, EVENT_OFFSET_PS, event->start * PICOSECONDS_PER_NANOSECOND);
        proto_write_integer(to, EVENT_DURATION_PS,
                            (event->end - event->start) * PICOSECONDS_PER_NANOSECOND);
        proto_end(to, begun);
    }
    proto_end(to, line);
}

static void write_lines(Text *to, const Timeline *timeline)
{
    const TimelineEvent *events = timeline->events;
    int64_t id = FIRST_FREE_LINE + 1;
    for (int first = 0, end = 0; first < timeline->event_count; first = end) {
        const TimelineEvent *event = &events[first];
        while (end < timeline->event_count && compare_lines(event, &events[end]) == 0)
            end++;
        Text name = {.arena = to->arena};
        if (event->device == NO_DEVICE)
            text_printf(&name, "Sprat/%d", event->thread);
        else
            text_printf(&name, "Sprat device %d/%d", event->device, event->thread);
        write_line(to, timeline, id++, text_string(&name), event, end - first);
    }
}

/* Reports dropped events as one event that spans the whole record, because viewers do not show a
 * trace's warnings. */
static void write_loss(Text *to, const Timeline *timeline)
{
    TimelineEvent event = {.name = timeline->name_count};
    for (int i = 0; i < timeline->event_count; i++)
        if (timeline->events[i].end > event.end)
            event.end = timeline->events[i].end;
    Text name = {.arena = to->arena};
    text_printf(&name, "Sprat dropped %" PRId64 " events", timeline->dropped);
    write_name(to, event.name, text_string(&name));
    write_line(to, timeline, FIRST_FREE_LINE, "Sprat", &event, 1);
}

static void write_space(Arena *arena, void *context)
{
    XspaceExport *job = context;
    const Timeline *timeline = job->timeline;
    Text to = {.arena = arena};
    int plane = proto_begin(&to, SPACE_PLANES);
    write_string(&to, PLANE_NAME, "/host:CPU");
    write_lines(&to, timeline);
    for (int i = 0; i < timeline->name_count; i++)
        write_name(&to, i, timeline->names[i]);
    if (timeline->dropped)
        write_loss(&to, timeline);
    proto_end(&to, plane);

    Bytes written = proto_written(&to);
    job->message = malloc(written.size);
    if (!job->message)
        arena_fail(arena, error_out_of_memory());
    memcpy(job->message, written.at, written.size);
    job->size = written.size;
}

Error *xspace_write(Timeline *timeline, uint8_t **out, size_t *size)
{
    qsort(timeline->events, (size_t)timeline->event_count, sizeof *timeline->events, compare_lines);
    XspaceExport job = {.timeline = timeline};
    Error *error = arena_run(write_space, &job);
    *out = job.message;
    *size = job.size;
    return error;
}
