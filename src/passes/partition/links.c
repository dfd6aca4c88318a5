/* The worklist of propagation: passes cuts along dimension maps until no wish changes. */
#include "passes/partition/factors.h"
#include "passes/partition/wishes.h"

struct Link {
    LinkKind kind;
    DimensionMap map;
    Wish **wishes;
    bool is_queued;
};

static void enqueue(Worklist *work, Link *link)
{
    LinkQueue *queue = link->kind == LINK_OTHER ? &work->other : &work->simple;
    if (!link->is_queued)
        PUSH(work->numbering->arena, queue->links, link);
    link->is_queued = true;
}

void add_link(Worklist *work, LinkKind kind, DimensionMap map, Wish **wishes)
{
    Link *link = NEW(map.arena, Link);
    *link = (Link){kind, map, wishes, false};
    for (int i = 0; i < map.tensor_count; i++) {
        PUSH(map.arena, wishes[i]->links, link);
        if (spread_digits(wishes[i]->spread))
            enqueue(work, link);
    }
}

static void enqueue_links(Worklist *work, const Wish *changed)
{
    for (int i = 0; i < changed->links.count; i++)
        enqueue(work, changed->links.at[i]);
}

static void extend(Worklist *work, Wish *wish, int dim, Digits wanted)
{
    Digits *cuts = &wish->spread.dims[dim];
    if (!(wish->open_dims >> dim & 1) || common_prefix(*cuts, wanted) < cuts->count)
        return;
    Digits more = usable_prefix(work->numbering, digits_between(wanted, cuts->count, wanted.count),
                                spread_digits(wish->spread) | wish->barred,
                                wish->type.dims[dim] / parts_of(work->numbering, *cuts));
    append_digits(cuts, more);
    if (more.count > 0)
        enqueue_links(work, wish);
}

static bool has_factor(DimFactors factors, int factor)
{
    for (int k = 0; k < factors.count; k++)
        if (factors.at[k] == factor)
            return true;
    return false;
}

static void share_cuts(Worklist *work, const Link *link)
{
    const DimensionMap *map = &link->map;
    Spread *spreads = NEW_ARRAY(map->arena, Spread, map->tensor_count);
    for (int i = 0; i < map->tensor_count; i++)
        spreads[i] = link->wishes[i]->spread;
    Votes votes = count_votes(work->numbering, map, spreads);
    for (int place = 0; place < votes.cut_count; place++)
        for (int i = 0; i < map->tensor_count; i++)
            for (int d = 0; d < map->types[i].rank; d++)
                if (has_factor(map->dims[i][d], votes.ranking[place]))
                    extend(work, link->wishes[i], d,
                           dimension_cuts(work->numbering, map, votes.cuts, map->dims[i][d]));
}

static void share_unreduced(Worklist *work, const Link *link)
{
    DigitSet unreduced = 0;
    for (int i = 0; i < link->map.tensor_count && !unreduced; i++)
        unreduced = link->wishes[i]->spread.unreduced;
    DigitSet clashes = clashing(work->numbering, unreduced);
    for (int i = 0; i < link->map.tensor_count && unreduced; i++) {
        Wish *wish = link->wishes[i];
        if (wish->may_be_unreduced && !wish->spread.unreduced &&
            !(clashes & (spread_digits(wish->spread) | wish->barred))) {
            wish->spread.unreduced = unreduced;
            enqueue_links(work, wish);
        }
    }
}

static Link *dequeue(LinkQueue *queue)
{
    return queue->next < queue->links.count ? queue->links.at[queue->next++] : NULL;
}

void settle_links(Worklist *work)
{
    for (;;) {
        Link *link = dequeue(&work->simple);
        link = link ? link : dequeue(&work->other);
        if (!link)
            return;
        /* It still counts as queued, since its own changes give it nothing new. */
        if (link->kind == LINK_EQUAL)
            share_unreduced(work, link);
        share_cuts(work, link);
        link->is_queued = false;
    }
}
